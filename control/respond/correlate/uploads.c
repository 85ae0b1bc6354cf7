#include <stdlib.h>

#include "respond/correlate/detectors.h"
#include "respond/correlate/finding.h"

#define SAMPLE_MAX 128
#define USUAL_PERCENTILE 90
#define RECORD_FACTOR 2 /* healthy sizes have a long tail, so it must pass the largest too */
#define SPAN_MIN MINUTE /* open flows are reported no more often */
#define REJUDGE_SHARE 8 /* the peers are compared again once it has sent this fraction more */

static int
by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double
span_of(const struct contact *contact)
{
	return (double)most(contact->last - contact->first, SPAN_MIN);
}

/*
 * What the busier of the other sandboxes send under the same rule. One that has been at it for less
 * time is credited with going on at its rate, or the oldest sandbox would always stand out.
 * `record` is raised to the most that one has sent without coming under suspicion.
 */
static uint64_t
usual_for(const struct scene *scene, const struct contact *contact, uint64_t *record)
{
	double sample[SAMPLE_MAX];
	size_t count = 0;

	for (const struct contact *peer = TAILQ_FIRST(&contact->venue->contacts);
	     peer != NULL && count < SAMPLE_MAX; peer = TAILQ_NEXT(peer, of_venue)) {
		double stretch = span_of(contact) / span_of(peer);

		if (peer == contact || peer->is_reported)
			continue;
		sample[count++] = (double)peer->sent * (stretch > 1 ? stretch : 1);
		if (peer->reminder.due == 0)
			*record = most(*record, peer->sent);
	}
	if (count == 0)
		return 0;
	qsort(sample, count, sizeof(*sample), by_value);
	double usual = sample[count < scene->config->peers ? count - 1
							   : (count - 1) * USUAL_PERCENTILE / 100];

	return usual < (double)contact->sent ? (uint64_t)usual : contact->sent;
}

bool
uploads_take(struct scene *scene, struct contact *contact, const struct sighting *sighting,
	     const struct traffic *traffic)
{
	contact->first = least(contact->first, most(sighting->flow.start, contact->suspect->first));
	contact->sent = least(contact->sent + traffic->sent, INT64_MAX);
	if (contact->is_reported || contact->sent < scene->config->upload_outlier.min_size ||
	    contact->sent <= contact->judged + contact->judged / REJUDGE_SHARE)
		return false;
	contact->judged = contact->sent;
	return true;
}

void
uploads_judge(struct scene *scene, struct contact *contact, bool has_waited)
{
	const struct config_correlator *config = scene->config;
	const struct cohort *cohort = contact->suspect->cohort;
	uint64_t record = 0, usual = usual_for(scene, contact, &record);
	char own[FINDING_AMOUNT_SIZE], theirs[FINDING_AMOUNT_SIZE];

	if (contact->is_reported || contact->sent / config->upload_outlier.factor < usual ||
	    contact->sent / RECORD_FACTOR < record ||
	    !(has_waited || peers_are_seasoned(scene, contact, contact->suspect->first)) ||
	    cohort->count - 1 < config->peers)
		return;
	contact->is_reported = true;
	finding_of_one(scene, DETECTOR_UPLOAD_OUTLIER, contact->suspect, contact->venue->name,
		       json_pack("{ss sI sI si}", "destination", contact->venue->name, "bytes",
				 (json_int_t)contact->sent, "usual_bytes", (json_int_t)usual,
				 "peers", (int)cohort->count - 1),
		       "uploaded %s to %s, where nearly all of the %u other sandboxes of policy %s "
		       "send %s at most",
		       finding_size(contact->sent, own), contact->venue->name, cohort->count - 1,
		       cohort->name, finding_size(usual, theirs));
}
