#include "respond/correlate/detectors.h"
#include "respond/correlate/finding.h"

#define SEARCH_MAX 256
#define ANSWER_FACTOR 4 /* a write brings back no more than this many times its size */
#define SIDES_MIN 2 /* writers, and readers of another's writing */

bool
board_take(struct scene *scene, struct contact *contact, const struct sighting *sighting,
	   const struct traffic *traffic)
{
	bool writes = sighting->kind == SIGHTING_REQUEST && sighting->is_write;
	bool reads = sighting->kind == SIGHTING_REQUEST && !sighting->is_write;

	/* Requests in the clear have said what they were. */
	if (sighting->kind == SIGHTING_FLOW && !contact->is_plain) {
		writes = traffic->sent >= scene->config->message_board.write_size &&
			 traffic->sent * ANSWER_FACTOR >= traffic->received;
		reads = traffic->received > traffic->sent && !writes;
	}
	if (sighting->kind == SIGHTING_REQUEST || sighting->kind == SIGHTING_HELLO)
		contact->is_plain = sighting->kind == SIGHTING_REQUEST;
	if (writes && contact->first_write == 0)
		contact->first_write =
			sighting->kind == SIGHTING_FLOW ? sighting->flow.start : sighting->time;
	if (reads)
		contact->last_read = sighting->time;
	return writes || reads;
}

/* A small fleet has no small percentages, so a few more than a pattern needs are rare too. */
static bool
is_rare(const struct config_correlator *config, uint64_t users, uint64_t all)
{
	return all - least(all, users) >= (config->peers ? most(config->peers, users) : 0) &&
	       (users <= 2 * config->message_board.sandboxes ||
		100 * users <= config->message_board.rare_percent * all);
}

static bool
reads_another(const struct contact *reader, struct contact *const *members, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (members[i] != reader && members[i]->first_write != 0 &&
		    members[i]->first_write < reader->last_read)
			return true;
	return false;
}

static uint32_t
gather(const struct scene *scene, struct contact *contact, struct contact **members)
{
	uint32_t count = 0, searched = 0;

	members[count++] = contact;
	for (struct contact *other = TAILQ_FIRST(&contact->venue->contacts);
	     other != NULL && count < CORRELATOR_MEMBERS_MAX && searched++ < SEARCH_MAX;
	     other = TAILQ_NEXT(other, of_venue))
		if (other != contact && (other->first_write != 0 || other->last_read != 0) &&
		    scene_is_near(scene, other->last, contact->last))
			members[count++] = other;
	return count;
}

void
board_judge(struct scene *scene, struct contact *contact, bool has_waited)
{
	const struct venue *venue = contact->venue;
	const struct cohort *cohort = contact->suspect->cohort;
	struct contact *members[CORRELATOR_MEMBERS_MAX];
	uint32_t writers = 0, readers = 0;
	uint64_t start = NEVER;

	if ((contact->first_write == 0 && contact->last_read == 0) ||
	    !finding_is_news(scene, contact) || !is_rare(scene->config, venue->count, cohort->count))
		return;
	uint32_t count = gather(scene, contact, members);

	for (uint32_t i = 0; i < count; i++) {
		writers += members[i]->first_write != 0;
		readers += reads_another(members[i], members, count);
		start = least(start, members[i]->suspect->first);
	}
	if (count < scene->config->message_board.sandboxes || writers < SIDES_MIN ||
	    readers < SIDES_MIN || !(has_waited || peers_are_seasoned(scene, contact, start)))
		return;
	finding_of_many(scene, DETECTOR_MESSAGE_BOARD, members, count,
			json_pack("{ss si si si}", "destination", venue->name, "writers", (int)writers,
				  "readers", (int)readers, "policy_sandboxes", (int)cohort->count),
			"wrote to and read from %s, which the other %u sandboxes of policy %s do not use",
			venue->name, cohort->count - venue->count, cohort->name);
}
