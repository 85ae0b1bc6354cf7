/*
 * What correlators keep in Redis: the lease, and beside it what a successor needs. Only the lease's
 * holder can write. One thread.
 */
#pragma once

#include <jansson.h>

#include "base/cursor.h"
#include "feed/link.h"

#define DESK_ASIDE_BYTES 4096

enum desk_shelf {
	DESK_STATUS, /* counters, `holder`, `position`, and a `revision` of the other two */
	DESK_CASES,
	DESK_PENDING,
	DESK_ASIDE, /* unreadable entries, by id: a stream, which is never read here */
	DESK_SHELVES,
};

enum desk_answer {
	DESK_FAILED, /* and `fault` says why */
	DESK_TAKEN, /* the lease is another's, or has run out */
	DESK_HELD,
};

struct desk {
	struct link *link;
	const char *holder;
	uint64_t lease;
	/* For the next commit, by field. A string is written as it is, and null deletes. */
	json_t *changes[DESK_SHELVES];
};

/* An entry's id in the stream. */
struct desk_id {
	uint64_t milliseconds, sequence;
};

/* The stream of events at a commit. */
struct desk_extent {
	uint64_t added, length;
	struct desk_id first, last;
};

enum desk_answer desk_acquire(struct desk *desk, struct fault *fault);
/* Renews the lease, and writes and clears `changes`, all or nothing. */
enum desk_answer desk_commit(struct desk *desk, struct desk_extent *extent, struct fault *fault);
void desk_release(struct desk *desk);

/* A shelf as an object of strings, to be released, or NULL. */
json_t *desk_load(struct desk *desk, enum desk_shelf shelf, struct fault *fault);
/* Redis's clock, which its ids follow, in milliseconds. 0 on failure. */
uint64_t desk_clock(struct desk *desk, struct fault *fault);

typedef void desk_take(void *context, struct desk_id id, struct span event);
/* Passes on the next entries, the event empty if there is none. Returns how many, or -1. */
int desk_read(struct desk *desk, struct desk_id after, uint64_t patience, desk_take *take,
	      void *context, struct fault *fault);

struct desk_id desk_id_parse(const char *text);
const char *desk_id_format(struct arena *arena, struct desk_id id);

static inline bool
desk_id_is_before(struct desk_id a, struct desk_id b)
{
	return a.milliseconds != b.milliseconds ? a.milliseconds < b.milliseconds
						: a.sequence < b.sequence;
}
