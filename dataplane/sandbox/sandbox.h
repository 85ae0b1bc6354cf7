/*
 * A worker's struct for one sandbox. Every worker knows each registered sandbox's addresses. Only
 * the worker that owns the sandbox uses the rest, so nothing here is locked.
 */
#pragma once

#include <rte_common.h>
#include <sys/queue.h>

#include "base/hash_map.h"
#include "base/side.h"
#include "base/timer.h"
#include "base/token_bucket.h"
#include "channel/query.h"
#include "sandbox/budget.h"
#include "sandbox/mac_table.h"
#include "sandbox/quota.h"

enum flow_list {
	FLOWS_ACTIVE,
	FLOWS_EVICTABLE, /* flows with nothing left to do, which new ones may evict */
	FLOWS_ENDED, /* waiting for room for their last record */
	FLOW_LISTS,
};

enum counter_list {
	COUNTERS_RULE_BUDGETS,
	COUNTERS_ACTIVE, /* counters that are unsaved, or have a lease */
	COUNTERS_IDLE,
	COUNTER_LISTS,
};

enum pin_kind {
	PIN_ADDRESS,
	PIN_ALIAS,
	PIN_KINDS,
};

/* A definition that is no longer in force, but still referenced; see gate/sandbox/old_defs.h. */
struct old_def {
	TAILQ_ENTRY(old_def) link;
	struct ref *ref;
	const struct sandbox_def *def; /* set if what it allowed has a grace period */
	uint64_t until;
};

TAILQ_HEAD(flow_queue, flow);
TAILQ_HEAD(pin_queue, pin);
TAILQ_HEAD(sandbox_queue, sandbox);

struct sandbox_capture {
	struct ring_usage ring_usage;
	uint64_t name_valid_until; /* when its CAPTURE_ENTRY_SANDBOX must be repeated */
	uint64_t lost; /* lost packets that no CAPTURE_ENTRY_LOSS has reported yet */
	uint64_t lost_since;
	TAILQ_ENTRY(sandbox) link; /* in the worker's list while `lost` is not 0 */
	uint8_t first_violations[SEVERITY_HIGH + 1]; /* marked ones, by severity */
	bool marks_next; /* for a first violation that has no packet of its own */
};

/* See sandbox/violation.h. */
struct violations {
	struct violation *list;
	struct violation_key *keys; /* sorted by hash */
	uint32_t listed;
	uint32_t key_count;
	uint32_t counts[2][VIOLATION_KINDS]; /* by `monitored` */
};

/* See gate/deferred_for_lease.h. */
struct deferred_frames {
	TAILQ_HEAD(, deferred_frame) frames;
	struct quota_share share; /* bytes, which count as held too */
	uint32_t count;
	uint64_t due; /* when the first reply is sent, whether the state is stored or not */
	/*
	 * The numbers of the snapshots that frames wait for. struct flow has no room for one, so
	 * flows share these.
	 */
	uint32_t flows_snapshots[8];
	uint32_t replies_snapshot;
	uint32_t no_flow_snapshot;
};

/* An overrun whose denial is postponed; see postpone_overrun() in gate/meter.c. */
struct pending_overrun {
	uint64_t due; /* 0 if there is none */
	struct flow *flow; /* may have ended: compare `flow_id` */
	uint64_t flow_id;
	uint32_t bytes;
	uint8_t side;
};

struct sandbox {
	/* All that an established flow's packet needs, unless there is an upload rate. */
	struct budget budgets[SIDE_COUNT]; /* by the side that sends */
	uint64_t last_seen;
	struct token_bucket upload;
	uint8_t mac[MAC_SIZE];
	bool has_mac : 1;
	bool has_upload_rate : 1;
	bool needs_reeval; /* some of its flows have yet to be evaluated under `epoch` */

	const struct sandbox_def *def; /* NULL in the placeholder for unknown senders */
	uint64_t generation;
	uint64_t start;
	struct addr key;
	uint32_t owner;
	uint32_t epoch; /* rises with each change under which open flows must be re-evaluated */
	bool in_use;
	bool contained;
	bool locked_down;
	bool removed;
	bool removal_logged; /* its last event is queued */
	bool runtime_reported; /* its `runtime` has been reported */
	bool in_work_queue;
	uint8_t status; /* enum sandbox_status */
	/* A bit for each enum sandbox_action that is still to be published. */
	uint8_t pending_events;
	uint8_t contained_cause;
	uint8_t contained_reason;
	uint8_t removed_cause;
	uint64_t contained_at;

	/* The queue where the sandbox waits to be saved; NULL if this worker never saves it. */
	struct sandbox_queue *unsaved;
	TAILQ_ENTRY(sandbox) unsaved_link;
	bool is_unsaved;
	uint8_t unsaved_parts; /* of enum state_part */
	uint64_t saved_at;
	uint32_t snapshots; /* snapshots of its state that have been taken for storing */
	uint32_t stored_snapshot; /* the last of them that is on disk */
	struct deferred_frames deferred;
	struct pending_overrun pending_overrun;

	struct budget_detail budget_details[SIDE_COUNT];
	struct quota_share shares[POOL_COUNT];
	/* In the first two lists, flows of older epochs come first. */
	struct flow_queue flows[FLOW_LISTS];
	uint32_t open_connections;
	struct budget lookups; /* names that only a wildcard allows */
	struct budget_detail lookups_detail;
	struct budget_overrun *overrun; /* NULL unless a budget contained the sandbox */
	struct token_bucket connections;
	struct token_bucket requests;
	struct token_bucket rejects;
	struct token_bucket unanswered; /* small packets to peers that have not answered */
	struct token_bucket
		half_open_resets; /* resets for the world's segments that have no flow */
	struct token_bucket link_local;
	struct token_bucket cpu_quota;

	struct pin_queue pins[PIN_KINDS]; /* least recently used first */
	uint32_t pin_counts[PIN_KINDS];
	uint16_t pin_skips[PIN_KINDS]; /* pins in use that evictions have skipped; see evict() */
	uint32_t new_pins; /* added since the whole list was last saved */
	/* Hashes of the search domains that it has used and `search_domains` lacks; 0 if unused. */
	uint32_t suffixes[GLOBAL_SEARCH_DOMAINS_MAX];
	bool has_failed_lookup;
	TAILQ_HEAD(, dns_pending) pending_dns;
	uint32_t pending_dns_count;
	LIST_HEAD(, counter) counters[COUNTER_LISTS];
	uint32_t counter_count;
	TAILQ_HEAD(, quic_hello_hash) hello_hashes;
	LIST_HEAD(, binding) bindings;
	uint32_t binding_count;
	struct mac_use source_mac; /* the source of its latest frame that had no flow */
	struct violations violations;
	TAILQ_HEAD(, old_def) old_defs; /* the latest first */
	STAILQ_HEAD(, kept_event) kept_events; /* see log_event_publish_or_keep() */

	TAILQ_HEAD(, alert_group) alert_groups;
	uint32_t alert_group_count;
	uint64_t alert_groups_due;
	/* A Bloom filter of the groups' keys, which avoids most searches. */
	uint64_t alert_group_filter[4];
	struct alert_group *last_sum; /* the sum last added to, which saves a search */
	uint64_t alert_minute; /* when the minute that is being counted began */
	uint32_t alerts_written;
	uint32_t alerts_distinct;
	struct ring_usage records;
	struct sandbox_capture capture;

	struct timer timer;
	struct map_node by_generation;
	struct map_node by_mac;
	TAILQ_ENTRY(sandbox) work_link;
	struct sandbox *next_free;
} __rte_cache_aligned;

_Static_assert(offsetof(struct sandbox, def) == 64, "the hot fields fill one cache line");

static inline const struct policy *
sandbox_policy(const struct sandbox *sandbox)
{
	return sandbox->def->policy;
}

static inline bool
sandbox_in_monitor_mode(const struct sandbox *sandbox)
{
	return sandbox->def && sandbox_policy(sandbox)->monitor;
}

static inline bool
sandbox_is_present(const struct sandbox *sandbox)
{
	return sandbox->in_use && !sandbox->removed;
}

static inline bool
sandbox_is_cut_off(const struct sandbox *sandbox)
{
	return sandbox->contained || sandbox->locked_down;
}

/* Whether denials can contain the sandbox. */
static inline bool
sandbox_can_be_contained(const struct sandbox *sandbox)
{
	const struct policy *policy = sandbox_policy(sandbox);

	return !policy->monitor && (policy->violations || policy->denied_lookups);
}

static inline struct budget_handle
sandbox_lookups(struct sandbox *sandbox)
{
	return (struct budget_handle){&sandbox->lookups, &sandbox->lookups_detail};
}

static inline struct budget_handle
sandbox_budget(struct sandbox *sandbox, enum side side)
{
	return (struct budget_handle){&sandbox->budgets[side], &sandbox->budget_details[side]};
}

/* Call after any change to the sandbox's state. `parts` are the lists that have changed too. */
static inline void
sandbox_mark_unsaved(struct sandbox *sandbox, unsigned int parts)
{
	if (!sandbox->unsaved)
		return;
	if (!sandbox->is_unsaved)
		TAILQ_INSERT_TAIL(sandbox->unsaved, sandbox, unsaved_link);
	sandbox->is_unsaved = true;
	sandbox->unsaved_parts |= parts;
}

static inline void
sandbox_mark_saved(struct sandbox *sandbox, unsigned int parts, uint64_t now)
{
	if (sandbox->is_unsaved)
		TAILQ_REMOVE(sandbox->unsaved, sandbox, unsaved_link);
	sandbox->is_unsaved = false;
	sandbox->unsaved_parts &= ~parts;
	sandbox->saved_at = now;
}
