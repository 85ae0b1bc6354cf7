#include "respond/advice/recall.h"

#include "io/clock.h"

/* Small, as the bounds stop the reading only between pages. */
#define PAGE 2000

static bool
is_place(struct place place)
{
	return place.epoch != 0 || place.seq != 0;
}

static bool
is_late(const struct recall *recall, uint64_t deadline)
{
	return clock_now() > deadline || atomic_load(recall->is_stopping);
}

static void
count_line(void *count, struct span line)
{
	(void)line;
	++*(uint64_t *)count;
}

/* Going back parses nothing. `*start` is zeros if the journal's start is near enough. */
static bool
find_start(struct recall *recall, struct place *start, uint64_t *count)
{
	struct history_search search = {
		.filter = recall->filter,
		.newest_first = true,
		.limit = HISTORY_PAGE_MAX,
		.take = count_line,
		.context = count,
	};

	do {
		if (!history_search(recall->history, &search, start))
			return false;
		search.cursor = *start;
		search.limit = least(HISTORY_PAGE_MAX, RECALL_EVENTS_MAX - *count);
	} while (is_place(*start) && search.limit > 0 &&
		 !is_late(recall, recall->deadline - RECALL_TIME / 2));
	recall->is_partial = is_place(*start);
	start->seq -= start->seq > 0;
	return true;
}

static bool
has_room(const struct recall *recall)
{
	return recall->trail->memory->entries <= RECALL_ENTRIES_MAX &&
	       !is_late(recall, recall->deadline);
}

static void
take_line(void *context, struct span line)
{
	struct recall *recall = context;

	if (!has_room(recall))
		return;
	json_t *event = json_loadb((const char *)line.data, line.length, 0, NULL);

	if (event != NULL)
		trail_take(recall->trail, event);
	else
		recall->unreadable++;
	json_decref(event);
}

bool
recall_walk(struct recall *recall)
{
	struct history_search search = {
		.filter = recall->filter,
		.take = take_line,
		.context = recall,
	};
	uint64_t count = 0;

	recall->deadline = clock_now() + RECALL_TIME;
	if (!find_start(recall, &search.cursor, &count))
		return false;
	for (uint64_t taken = 0; taken < count && has_room(recall);) {
		struct place next;

		search.limit = least(PAGE, count - taken);
		if (!history_search(recall->history, &search, &next))
			return false;
		taken = recall->trail->events + recall->unreadable;
		search.cursor = next;
		if (!is_place(next))
			break;
	}
	recall->is_partial |= recall->trail->events + recall->unreadable < count;
	return true;
}
