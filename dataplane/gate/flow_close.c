#include "gate/flow_close.h"

#include "gate/inspect/state.h"
#include "gate/proxy/connection.h"
#include "gate/reject.h"

void
flow_close_silently(struct flow *flow, enum flow_end end)
{
	if (!flow->end)
		flow->end = flow->state >= FLOW_CLOSING ? FLOW_END_CLOSED : end;
	flow->finished = true;
}

static void
reset_ends(struct shard *shard, struct flow *flow)
{
	if (flow->state >= FLOW_CLOSED)
		return;
	if (flow_is_tcp(flow)) {
		reject_tcp_flow(shard, flow, SIDE_SANDBOX);
		reject_tcp_flow(shard, flow, SIDE_WORLD);
	} else if (flow_is_udp(flow) && flow->protocol != PROTOCOL_DNS) {
		reject_udp_flow(shard, flow);
	}
	flow->state = FLOW_RESET;
}

void
flow_close_abort(struct shard *shard, struct flow *flow)
{
	struct proxy_connection *connection = proxy_connection_of(shard, flow);

	if (proxy_flow_state(shard, flow) >= FLOW_CLOSED)
		return;
	inspection_capture_held(shard, flow);
	if (connection) {
		connection->client_leg.reason = flow->reason;
		reset_ends(shard, &connection->client_leg);
	}
	reset_ends(shard, flow);
	if (!flow->end)
		flow->end = FLOW_END_FORCED;
	flow->last_seen = shard->now;
	/*
	 * If a new flow would start with a fresh limit or label, this one stays to deny its
	 * datagrams.
	 */
	if (!flow_is_tcp(flow) && flow->reason != REASON_LIMIT_FLOW_UPLOAD &&
	    flow->reason != REASON_APP_DENIED)
		flow->finished = true;
}
