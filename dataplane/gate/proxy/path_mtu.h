/*
 * Path MTU discovery for the legs of diverted connections. The gateway splits the proxy's segments,
 * so it takes the ICMP errors itself. The proxy's kernel gets none: it would apply a path's MTU to
 * other sandboxes' connections, which share their addresses there. Only the worker that owns the
 * shard calls it.
 */
#pragma once

#include "gate/proxy/connection.h"

/* Takes an ICMP error that quotes the connection, from either side. `seq` is the quote's. */
void proxy_path_mtu_input(struct proxy_connection *connection, const struct packet *error,
			  uint32_t seq);
