#include "gate/proxy/lifecycle.h"

#include "gate/deny.h"
#include "gate/flow_close.h"
#include "gate/proxy/divert.h"
#include "gate/proxy/request.h"

/* For which the server leg may stay open, once the connection has stopped counting as open. */
#define SERVER_LEG_GRACE (30 * SECOND)

/* Without room the CLOSE is left out. The proxy has also had a FIN or a reset on each leg. */
static void
end_connection(struct shard *shard, struct proxy_connection *connection)
{
	if (connection->has_ended)
		return;
	connection->has_ended = true;
	LIST_REMOVE(connection, link);
	proxy_divert_free_handshake(shard, connection);
	if (proxy_socket_has_room(&shard->proxy->socket))
		proxy_connection_send(shard, connection,
				      &(struct proxy_message){.type = PROXY_CLOSE}, NULL);
}

void
proxy_lifecycle_update(struct shard *shard, struct proxy_connection *connection)
{
	const struct flow *flow = connection->flow;

	if (connection->epoch != flow->epoch) {
		connection->epoch = flow->epoch;
		proxy_request_reevaluate(shard, connection);
	}
	if (proxy_flow_state(shard, flow) >= FLOW_CLOSED)
		end_connection(shard, connection);
	if (connection->client_leg.state >= FLOW_CLOSING && flow->state < FLOW_CLOSING)
		connection->deadline = min_u64(connection->deadline, shard->now + SERVER_LEG_GRACE);
	else if (!connection->handshake)
		connection->deadline = NEVER;
}

uint64_t
proxy_lifecycle_deadline(const struct proxy_connection *connection)
{
	return min_u64(connection->deadline, connection->requests.waits_until ?: NEVER);
}

void
proxy_lifecycle_handle_timer(struct shard *shard, struct proxy_connection *connection)
{
	if (connection->requests.waits_until && connection->requests.waits_until <= shard->now)
		proxy_request_resume(shard, connection);
	if (connection->deadline > shard->now)
		return;
	if (connection->handshake)
		deny_flow(shard, connection->flow, REASON_NO_ROOM);
	else
		flow_close_abort(shard, connection->flow);
}

void
proxy_lifecycle_free(struct shard *shard, struct proxy_connection *connection)
{
	flow_close_abort(shard, connection->flow);
	end_connection(shard, connection);
	proxy_request_end_all(shard, connection);
	proxy_connection_destroy(shard, connection);
}
