#include "gate/flow_lifecycle.h"

#include "gate/deferred_for_lease.h"
#include "gate/flow_close.h"
#include "gate/flow_policy.h"
#include "gate/inspect/dns_pending.h"
#include "gate/inspect/lifecycle.h"
#include "gate/inspect/state.h"
#include "gate/log/capture.h"
#include "gate/log/event.h"
#include "gate/meter.h"
#include "gate/proxy/lifecycle.h"
#include "gate/sandbox/work_queue.h"

#define TCP_IDLE (3 * HOUR)
#define UDP_IDLE (2 * MINUTE)
#define ECHO_IDLE (30 * SECOND)
#define HANDSHAKE_IDLE (30 * SECOND) /* while a connection opens or closes */
#define LINGER (2 * SECOND) /* for the last ACK, and segments in flight */
#define REPORT_PERIOD MINUTE

static uint64_t
idle_timeout(const struct shard *shard, const struct flow *flow)
{
	enum flow_state state = proxy_flow_state(shard, flow);

	if (flow_is_udp(flow))
		return flow->protocol == PROTOCOL_DNS ? DNS_PENDING_TIMEOUT : UDP_IDLE;
	if (!flow_is_tcp(flow))
		return ECHO_IDLE;
	if (state >= FLOW_CLOSED)
		return LINGER;
	return state == FLOW_OPEN ? TCP_IDLE : HANDSHAKE_IDLE;
}

static uint64_t
next_report(const struct flow *flow)
{
	return flow->start + flow->reported_age * SECOND + REPORT_PERIOD;
}

static uint8_t
fast_path_flags(const struct shard *shard, const struct flow *flow)
{
	uint8_t fast_path =
		FAST_PATH_ON |
		meter_has_rule_budget(flow, SIDE_SANDBOX) * FAST_PATH_RULE_BUDGET << SIDE_SANDBOX |
		meter_has_rule_budget(flow, SIDE_WORLD) * FAST_PATH_RULE_BUDGET << SIDE_WORLD;

	if (flow->state != FLOW_OPEN || flow->fins || !flow->labelled ||
	    (flow->opaque && !flow->host_counted) || flow->protocol == PROTOCOL_DNS ||
	    flow->is_deferred || flow->has_gap || flow->took_unanswered || flow->is_server_leg ||
	    inspection_monitors_dns(shard, flow))
		return 0;
	if (log_capture_wants(shard, flow))
		fast_path |= FAST_PATH_CAPTURE;
	if (flow_is_tcp(flow))
		return flow->parsing_client || flow->inspection ? 0 : fast_path;
	if (flow->parsing_client)
		return flow->has_request ? fast_path | FAST_PATH_QUIC : 0;
	return fast_path;
}

static void
move_to(struct sandbox *sandbox, struct flow *flow, enum flow_list list)
{
	TAILQ_REMOVE(&sandbox->flows[flow->list], flow, link);
	flow->list = list;
	TAILQ_INSERT_TAIL(&sandbox->flows[list], flow, link);
}

static enum flow_list
list_for(const struct shard *shard, const struct sandbox *sandbox, const struct flow *flow)
{
	if (flow_is_tcp(flow))
		return proxy_flow_state(shard, flow) >= FLOW_CLOSED ? FLOWS_EVICTABLE
								    : FLOWS_ACTIVE;
	return flow->protocol == PROTOCOL_DNS && !dns_pending_has_flow(sandbox, flow)
		       ? FLOWS_EVICTABLE
		       : FLOWS_ACTIVE;
}

bool
flow_lifecycle_free(struct shard *shard, struct flow *flow)
{
	struct sandbox *sandbox = shard_sandbox(shard, flow);

	if (!log_event_publish_flow(shard, flow))
		return false;
	name_table_put(&shard->name_table, flow->name);
	flow_policy_set_pin(shard, flow, NULL);
	name_table_put(&shard->name_table, flow->label_host);
	TAILQ_REMOVE(&sandbox->flows[flow->list], flow, link);
	quota_release(&sandbox->shares[POOL_FLOWS], 1);
	flow_table_release(&shard->flow_table, flow);
	return true;
}

/*
 * An ended flow keeps its slot until its last event is queued, so a full queue never loses that
 * event.
 */
static void
remove_flow(struct shard *shard, struct sandbox *sandbox, struct flow *flow)
{
	if (flow->protocol == PROTOCOL_DNS)
		dns_pending_remove_flow(shard, sandbox, flow);
	timers_cancel(&shard->flow_timers, &flow->timer);
	flow_table_remove(&shard->flow_table, flow);
	if (flow_lifecycle_free(shard, flow))
		return;
	move_to(sandbox, flow, FLOWS_ENDED);
	work_queue_add(shard, sandbox);
}

void
flow_lifecycle_update(struct shard *shard, struct flow *flow)
{
	struct proxy_connection *connection = proxy_connection_of(shard, flow);
	struct sandbox *sandbox = shard_sandbox(shard, flow);

	/* This may release held bytes, and so reach a limit that aborts the flow. */
	if (flow->inspection && flow->state < FLOW_CLOSED && !flow->finished)
		inspect_lifecycle_update(shard, flow);
	if (connection)
		proxy_lifecycle_update(shard, connection);
	if (connection && flow->finished)
		proxy_lifecycle_free(shard, connection);
	if (flow->counts_as_open &&
	    (proxy_flow_at_sandbox(shard, flow)->state >= FLOW_CLOSING || flow->finished)) {
		flow->counts_as_open = false;
		sandbox->open_connections--;
	}
	if (flow->state >= FLOW_CLOSED || flow->finished) {
		flow->parsing_client = false;
		inspect_lifecycle_free(shard, flow);
	}
	if (flow->finished) {
		remove_flow(shard, sandbox, flow);
		return;
	}
	flow->is_deferred = deferred_is_waiting(sandbox, flow);
	flow->fast_path = fast_path_flags(shard, flow);
	enum flow_list list = list_for(shard, sandbox, flow);

	if (list != flow->list)
		move_to(sandbox, flow, list);
	uint64_t due = min_u64(flow->last_seen + idle_timeout(shard, flow), next_report(flow));

	if (connection)
		due = min_u64(due, proxy_lifecycle_deadline(connection));
	timers_arm_by(&shard->flow_timers, &flow->timer,
		      min_u64(due, inspect_lifecycle_deadline(flow)));
}

static void
report_periodically(struct shard *shard, struct flow *flow)
{
	bool has_new_bytes = flow_bytes(flow, SIDE_SANDBOX) != flow->reported_bytes[SIDE_SANDBOX] ||
			     flow_bytes(flow, SIDE_WORLD) != flow->reported_bytes[SIDE_WORLD];

	if (has_new_bytes && flow->state < FLOW_CLOSED)
		log_event_publish_flow(shard, flow);
	flow->reported_age = (shard->now - flow->start) / SECOND;
}

void
flow_lifecycle_handle_timer(struct shard *shard, struct flow *flow)
{
	struct proxy_connection *connection = proxy_connection_of(shard, flow);

	flow_policy_reevaluate(shard, flow);
	if (connection)
		proxy_lifecycle_handle_timer(shard, connection);
	if (!flow->finished && flow->state < FLOW_CLOSED &&
	    inspect_lifecycle_deadline(flow) <= shard->now)
		inspect_lifecycle_handle_timer(shard, flow);
	if (flow->last_seen + idle_timeout(shard, flow) <= shard->now)
		flow_close_silently(flow, FLOW_END_TIMEOUT);
	if (!flow->finished && next_report(flow) <= shard->now)
		report_periodically(shard, flow);
	flow_lifecycle_update(shard, flow);
}
