/*
 * Hands a connection to the proxy once its hello names an inspected host. Only the worker that owns
 * the shard calls it.
 *
 * By then the client and the server have made their handshake, and no byte has crossed. So a server
 * that refuses or does not answer looks as it does without the proxy, and other names on the same
 * address never depend on it. The gateway repeats the handshake on the TUN device, for each leg:
 *
 *   gateway                                 proxy
 *   OPEN                               →
 *                                      ←    SYN, from its connect()
 *   the server's SYN-ACK               →
 *   the client's SYN                   →    to its listener
 *                                      ←    SYN-ACK
 *   the client's ACK, with the hello   →
 */
#pragma once

#include "gate/proxy/connection.h"

/* The most of a hello's records, which must fit the proxy's first window. */
#define PROXY_HELLO_MAX (48 * KIB)

/* Whether all that the client has sent is still held, and the server has sent nothing. */
bool proxy_divert_is_possible(const struct shard *shard, const struct flow *flow);
/*
 * Diverts a flow whose held bytes start with a hello of `size` bytes. False if there is no room.
 * The held bytes stay, until proxy_divert_restart_inspection() makes way for the proxy's own.
 */
bool proxy_divert(struct shard *shard, struct flow *flow, size_t size);
void proxy_divert_restart_inspection(struct flow *flow);

/*
 * Checks a hello of `size` bytes that the proxy sends to the server, which must have the name that
 * the client asked for. It is not logged. False if the flow has been aborted.
 */
bool proxy_divert_check_hello(struct shard *shard, struct flow *flow, const char *name,
			      size_t size);
/* Denies what the proxy has sent in the place of such a hello. */
void proxy_divert_deny_hello(struct shard *shard, struct flow *flow);

/* Handles the proxy's SYN on the server leg, or its SYN-ACK on the client leg. */
void proxy_divert_handle_syn(struct shard *shard, struct proxy_connection *connection,
			     enum proxy_leg leg, const struct tun_path *path,
			     const struct packet *syn);
/* Sends the client's SYN, or sends it again, if the server leg is connected. */
void proxy_divert_send_syn(struct shard *shard, struct proxy_connection *connection);
/* Call it once the proxy has acknowledged the hello, or never will. */
void proxy_divert_free_handshake(struct shard *shard, struct proxy_connection *connection);
