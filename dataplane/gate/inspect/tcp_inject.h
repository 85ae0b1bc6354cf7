/*
 * Sends the client of a held connection TCP segments on behalf of the server. Only the worker that
 * owns the shard calls it.
 */
#pragma once

#include "gate/inspect/state.h"

/* Repeats the latest ACK. Under SACK it also reports `segment`, which came out of order. */
void tcp_inject_ack(struct shard *shard, const struct flow *flow, const struct packet *segment);
/* Sends the client data, on a connection that is about to be reset. */
void tcp_inject_data(struct shard *shard, struct flow *flow, struct span data);
/*
 * The same with an HTTP response that gives the reason. Without the policy's `reveal` only a 429 is
 * sent, so that the client still backs off.
 */
void tcp_inject_http_refusal(struct shard *shard, struct flow *flow, enum reason reason);
