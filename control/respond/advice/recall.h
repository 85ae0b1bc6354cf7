/* Gives a trail the newest events of a running gateway, within bounds on the work. Any thread. */
#pragma once

#include "events/history.h"
#include "respond/advice/trail.h"

#define RECALL_EVENTS_MAX 100000
#define RECALL_ENTRIES_MAX 100000
#define RECALL_TIME (10 * SECOND)

/* Start with the first four set, and the rest zero. */
struct recall {
	struct history *history;
	struct history_filter filter;
	struct trail *trail;
	const atomic_bool *is_stopping;

	bool is_partial; /* a bound left some out */
	uint64_t unreadable;
	uint64_t deadline;
};

/* False with errno set. */
bool recall_walk(struct recall *recall);
