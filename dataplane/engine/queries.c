#include "engine/queries.h"

#include <stdlib.h>

#include "engine/sandbox_state.h"
#include "gate/flow_lifecycle.h"
#include "gate/flow_policy.h"
#include "gate/log/alert.h"
#include "gate/log/event.h"
#include "gate/meter.h"
#include "gate/proxy/connection.h"
#include "gate/sandbox/work_queue.h"

/*
 * The work of one tick. Visiting a sandbox or flow costs 1. Copying it, or an entry of its lists,
 * costs COPY_COST.
 */
#define COST_PER_TICK 4096
#define COPY_COST 16
/*
 * Of a longer list of pins, only the new ones are saved at once, so that one sandbox cannot
 * monopolise the disk. The whole list follows within a second, or after this many new ones.
 */
#define PROMPT_PINS_MAX 256

static void *
grow_array(struct channel_query *query, void *items, size_t size)
{
	if (query->count < query->capacity)
		return items;
	size_t room = max_u64(2 * query->capacity, 16);

	items = reallocarray(items, room, size);
	query->capacity = items ? room : query->capacity;
	query->failed = !items;
	return items;
}

/* Returns the cost, towards COST_PER_TICK. */
static size_t
add_state(struct channel_query *query, struct sandbox *sandbox, unsigned int parts)
{
	struct sandbox_state *states = grow_array(query, query->states, sizeof(*states));

	if (!states)
		return 0;
	struct sandbox_state *state = &states[query->count];

	query->states = states;
	query->failed = query->kind == QUERY_UNSAVED
				? !engine_state_copy_unsaved(sandbox, parts, state)
				: !engine_state_copy(sandbox, parts, state);
	query->count += !query->failed;
	return COPY_COST *
	       (1 + (size_t)state->pin_count + state->counter_count + state->violation_count);
}

static bool
answer_stats(struct shard *shard, struct channel_query *query)
{
	struct worker_stats *stats = &query->stats;

	*stats = shard->stats;
	for (int pool = 0; pool < POOL_COUNT; pool++) {
		stats->pool_used[pool] = shard->pools[pool].used;
		stats->pool_size[pool] = shard->pools[pool].size;
	}
	stats->queue_used = ring_backlog(channel_records(shard->channel));
	stats->queue_size = channel_records(shard->channel)->size;
	for (uint32_t i = 1; i < shard->sandbox_table.high_water; i++) {
		const struct sandbox *sandbox = &shard->sandbox_table.slots[i];

		if (sandbox_is_present(sandbox) && shard_owns(shard, sandbox)) {
			stats->sandboxes[sandbox->status]++;
			stats->contained += sandbox->contained;
		}
	}
	return true;
}

static bool
answer_sandboxes(struct shard *shard, struct channel_query *query)
{
	for (size_t cost = 0; cost < COST_PER_TICK && !query->failed; cost++) {
		if (query->progress == query->generation_count)
			return true;
		struct sandbox *sandbox =
			shard_find_owned(shard, query->generations[query->progress++]);

		if (sandbox && query->flush_alerts)
			log_alert_flush(shard, sandbox, true);
		/*
		 * The state that is shown of a single sandbox is stored next, so that a crash does
		 * not lower its counts.
		 */
		if (sandbox && query->generation_count == 1)
			meter_check_leases(sandbox, shard->now);
		if (sandbox)
			cost += add_state(query, sandbox, query->parts);
	}
	return query->failed;
}

/* Marks as unsaved what is stored only periodically: long lists, spending, and unused leases. */
static bool
mark_periodic_saves(struct shard *shard, struct channel_query *query)
{
	size_t end = min_u64(query->progress + COST_PER_TICK, shard->sandbox_table.high_water);

	for (; query->progress < end; query->progress++) {
		struct sandbox *sandbox = &shard->sandbox_table.slots[query->progress];

		if (!sandbox_is_present(sandbox) || !sandbox->unsaved)
			continue;
		meter_check_leases(sandbox, shard->now);
		if (sandbox->unsaved_parts || sandbox->saved_at < sandbox->last_seen)
			sandbox_mark_unsaved(sandbox, 0);
	}
	return query->progress >= shard->sandbox_table.high_water;
}

static unsigned int
parts_due(const struct shard *shard, const struct channel_query *query,
	  const struct sandbox *sandbox)
{
	unsigned int parts = sandbox->unsaved_parts;

	if (sandbox->removed)
		return STATE_PART_COUNTERS | STATE_PART_VIOLATIONS;
	if (!(parts & STATE_PART_PINS))
		return parts;
	bool takes_all_pins = query->include_non_urgent || shard->phase == SHARD_HALTED ||
			      sandbox->shares[POOL_PINS].used <= PROMPT_PINS_MAX ||
			      sandbox->new_pins > PROMPT_PINS_MAX;

	return takes_all_pins ? parts | STATE_PART_NEW_PINS : parts & ~STATE_PART_PINS;
}

static size_t
add_unsaved(struct shard *shard, struct channel_query *query, struct sandbox *sandbox)
{
	unsigned int parts = parts_due(shard, query, sandbox);
	/* A sandbox that is being removed is marked unsaved again when its last event is queued. */
	size_t cost =
		sandbox->removed && !sandbox->removal_logged ? 0 : add_state(query, sandbox, parts);

	if (query->failed)
		return 0;
	sandbox_mark_saved(sandbox, parts, shard->now);
	if (sandbox->removal_logged) {
		sandbox->unsaved = NULL;
		work_queue_add(shard, sandbox);
	}
	return cost;
}

static bool
answer_unsaved(struct shard *shard, struct channel_query *query)
{
	if (query->include_non_urgent && !mark_periodic_saves(shard, query))
		return false;
	for (size_t cost = 0; cost < COST_PER_TICK; cost++) {
		if (TAILQ_EMPTY(&shard->unsaved) || query->count >= query->limit || query->failed)
			return true;
		cost += add_unsaved(shard, query, TAILQ_FIRST(&shard->unsaved));
	}
	return false;
}

static bool
is_wanted(const struct shard *shard, const struct channel_query *query, const struct flow *flow)
{
	return !(flow->key.rest & FLOW_KEY_REMOVED) &&
	       (query->include_closed || proxy_flow_state(shard, flow) < FLOW_CLOSED);
}

static void
add_flow(struct shard *shard, struct channel_query *query, struct flow *flow)
{
	struct span texts[TEXT_COUNT] = {0};

	flow_policy_reevaluate(shard, flow);
	flow_lifecycle_update(shard, flow);
	struct record **flows = is_wanted(shard, query, flow)
					? grow_array(query, query->flows, sizeof(struct record *))
					: NULL;

	if (!flows)
		return;
	struct record record = log_event_flow_counters(shard, flow, texts);

	query->flows = flows;
	flows[query->count] = malloc(record_size(texts));
	query->failed = !flows[query->count];
	if (!query->failed)
		record_copy(flows[query->count++], &record, texts);
}

static bool
answer_flows(struct shard *shard, struct channel_query *query)
{
	const struct sandbox *sandbox =
		query->generation_count ? shard_find_owned(shard, query->generations[0]) : NULL;
	bool has_none =
		query->generation_count && (!sandbox || sandbox->shares[POOL_FLOWS].used == 0);

	for (size_t cost = 0; cost < COST_PER_TICK; cost++, query->cursor++) {
		if (has_none || query->cursor >= shard->flow_table.high_water) {
			query->cursor = 0;
			return true;
		}
		struct flow *flow = &shard->flow_table.flows[query->cursor];

		if (!is_wanted(shard, query, flow) ||
		    (sandbox && shard_sandbox(shard, flow) != sandbox))
			continue;
		if (query->count >= query->limit || query->failed)
			return true;
		add_flow(shard, query, flow);
		cost += COPY_COST;
	}
	return false;
}

bool
engine_queries_answer(struct shard *shard, struct channel_query *query)
{
	switch (query->kind) {
	case QUERY_STATS:
		return answer_stats(shard, query);
	case QUERY_SANDBOXES:
		return answer_sandboxes(shard, query);
	case QUERY_UNSAVED:
		return answer_unsaved(shard, query);
	case QUERY_FLOWS:
		return answer_flows(shard, query);
	}
	return true;
}
