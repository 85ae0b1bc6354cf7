/* Detects several sandboxes that try the same denied destination. */
#include <libpsl.h>

#include "correlator/detectors/detectors.h"
#include "correlator/finding.h"

#define SEARCH_MAX 1024
#define RANDOM_LABEL_MIN 12

/* Names that differ only in a generated first label count as one destination. */
static const char *
strip_random_label(const struct parsed_event *event, const char *destination, char text[NAME_SIZE])
{
	const char *name = event->name;
	size_t length = strcspn(name, ".");

	if (destination != name || length < RANDOM_LABEL_MIN || name[length] == '\0' ||
	    strcspn(name, "0123456789") > length ||
	    psl_is_public_suffix(psl_builtin(), name + length + 1))
		return destination;
	snprintf(text, NAME_SIZE, "*%s", name + length);
	return text;
}

void
shared_denial_update(struct tracker *tracker, struct tracked_sandbox *sandbox,
		     const struct parsed_event *event, const char *destination)
{
	char text[NAME_SIZE];
	struct contact *contact = tracker_contact(tracker, sandbox, CONTACT_DENIED,
						  strip_random_label(event, destination, text));
	const struct destination *dest = contact->dest;
	struct contact *members[CORRELATOR_MEMBERS_MAX];
	uint64_t first = contact->last, last = contact->last;
	uint32_t count = 0, searched = 0;
	char span[FINDING_AMOUNT_SIZE];

	if (!finding_has_changed(tracker, contact))
		return;
	for (struct contact *other = TAILQ_FIRST(&dest->contacts);
	     other != NULL && count < COUNT_OF(members) && searched++ < SEARCH_MAX;
	     other = TAILQ_NEXT(other, of_dest)) {
		if (!tracker_within_window(tracker, min_u64(first, other->last),
					   max_u64(last, other->last)))
			continue;
		first = min_u64(first, other->last);
		last = max_u64(last, other->last);
		members[count++] = other;
	}
	if (count < tracker->config->shared_denial.sandboxes)
		return;
	finding_report_group(tracker, DETECTOR_SHARED_DENIAL, members, count,
			     json_pack("{ss ss si sI}", "destination", dest->name, "reason",
				       reason_name(event->reason), "sandboxes", (int)count,
				       "seconds", (json_int_t)((last - first) / SECOND)),
			     "tried the same denied destination, %s, within %s", dest->name,
			     finding_duration(last - first, span));
}
