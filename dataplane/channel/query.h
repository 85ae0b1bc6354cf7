/*
 * A query from the control side to the workers. COMMAND_QUERY carries one query for each worker,
 * which fills in the result a little at a time, with memory from malloc. The sender must not touch
 * the queries until the command is done. Results need no room in the record queue.
 */
#pragma once

#include "channel/sandbox_state.h"

enum channel_query_kind {
	QUERY_STATS,
	/* The state of the named sandboxes that the worker owns, unless they have been removed. */
	QUERY_SANDBOXES,
	/*
	 * The state of up to `limit` sandboxes that have changed since the last such query, with
	 * the parts that changed. COMMAND_SAVED says when they are on disk. A removed sandbox keeps
	 * its slot until it has been in such a result.
	 */
	QUERY_UNSAVED,
	/* Up to `limit` open flows from `cursor` on, of the one sandbox named or else of all. */
	QUERY_FLOWS,
};

enum sandbox_pool {
	POOL_FLOWS,
	POOL_PINS,
	POOL_HELD, /* bytes */
	POOL_COUNTERS, /* counters and hello_hashes entries */
	POOL_PROBES,
	POOL_REQUESTS, /* inspected ones, until their events are queued */
	POOL_COUNT,
};

/*
 * Counters are totals since the worker started. Arrays of two are indexed by the side that sends.
 */
struct worker_stats {
	uint64_t received[SIDE_COUNT]; /* frames, less those handed to another worker */
	uint64_t forwarded[SIDE_COUNT];
	uint64_t forwarded_bytes[SIDE_COUNT];
	uint64_t handed_over;
	uint64_t denials[REASON_COUNT];
	uint64_t would_be_denials[REASON_COUNT];
	uint64_t flows_opened;
	uint64_t containments;
	uint64_t deferred; /* packets that waited for their budget's next lease to be stored */
	uint64_t deferred_dropped; /* packets that had to wait, but found no room */
	uint64_t requests[VERDICT_ALLOW + 1]; /* inspected ones that have ended, by verdict */
	uint64_t model_calls; /* that were sent, and have ended */
	struct model_cost model_cost;

	uint64_t pool_used[POOL_COUNT];
	uint64_t pool_size[POOL_COUNT];
	uint64_t queue_used; /* bytes of records */
	uint64_t queue_size;
	uint32_t sandboxes[STATUS_COMPROMISED + 1]; /* those that the worker owns, by status */
	uint32_t contained;
};

struct channel_query {
	enum channel_query_kind kind;
	const uint64_t *generations;
	size_t generation_count;
	size_t limit;
	unsigned int parts; /* QUERY_SANDBOXES: the lists that are wanted */
	bool flush_alerts; /* QUERY_SANDBOXES: first queue the counts of their grouped alerts */
	/* QUERY_UNSAVED: also sandboxes that only spent bytes that no limit counts. */
	bool include_non_urgent;
	/* QUERY_FLOWS: also closed flows whose last record is not queued yet. */
	bool include_closed;
	uint64_t cursor; /* QUERY_FLOWS: 0 at first; then where to continue, or 0 at the end */

	/* The result. It starts zeroed. */
	bool failed; /* memory ran out; nothing unsaved has been lost */
	size_t count;
	struct worker_stats stats;
	struct sandbox_state *states;
	/*
	 * RECORD_FLOW records. They point into the definitions in force, which must not be replaced
	 * while the result is in use.
	 */
	struct record **flows;
	size_t capacity; /* this and `progress` are private to the worker */
	size_t progress;
};

/* Frees the result, and keeps the parameters. */
void channel_query_clear(struct channel_query *query);
