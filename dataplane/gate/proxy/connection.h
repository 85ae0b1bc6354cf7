/*
 * The connections that a worker has diverted to the proxy. Only the worker that owns the shard
 * calls it.
 *
 * A connection's flow stays in the table as its server leg, with the proxy in the sandbox's place.
 * It has the connection's id in events, its name, its rule and its budgets. flow_close_abort() and
 * the denials of gate/deny.h cut both legs, and free nothing. Whoever began the work then calls
 * flow_lifecycle_update() on the flow, which frees the connection 2 s after both legs have closed.
 */
#pragma once

#include "gate/proxy/socket.h"
#include "gate/shard.h"

/* For gate/proxy/request.h alone. It starts as zeros. */
struct proxy_requests {
	LIST_HEAD(, proxy_request) open;
};

struct proxy_connection {
	struct flow *flow;
	uint32_t id; /* in messages and on the TUN device */
	struct proxy_requests requests;
	struct map_node by_id;
};

/* All that a worker has for the proxy. */
struct proxy_link {
	struct map by_id;
	struct proxy_socket socket;
};

/* NULL if there is none. `id` may be any number. */
struct proxy_connection *proxy_connection_find(const struct shard *shard, uint32_t id);
/*
 * Queues a message about the connection, for the end of the tick, and fills in its `size`,
 * `connection` and `lengths`. `texts` may be NULL. If the proxy has stopped reading, or is gone,
 * the message is lost and all its connections are reset.
 */
void proxy_connection_send(struct shard *shard, const struct proxy_connection *connection,
			   const struct proxy_message *message,
			   const struct span texts[PROXY_TEXT_COUNT]);
