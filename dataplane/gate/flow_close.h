/*
 * Marks a flow as ended. gate/flow_lifecycle.h frees it once the packet has been handled. Only the
 * worker that owns the shard calls it.
 */
#pragma once

#include "gate/shard.h"

/* Marks the flow for removal from the table, and sends nothing to either end. */
void flow_close_silently(struct flow *flow, enum flow_end end);
/*
 * Forwards nothing more of the flow. Both ends of a TCP connection get a reset, on both legs if
 * it is diverted, and the sandbox of a UDP flow an ICMP error.
 */
void flow_close_abort(struct shard *shard, struct flow *flow);
