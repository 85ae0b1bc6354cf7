/* Judges every hello in a UDP flow's QUIC Initials, and holds long-header datagrams until it has.
 */
#pragma once

#include "gate/inspection.h"

/* The sandbox's datagram, on a flow that is `reading`. */
void quic_gate_take(struct shard *shard, struct flow *flow, struct packet *packet);

/* For gate/inspection.h. `state` may be NULL. */
uint64_t quic_gate_due(const struct quic_state *state);
void quic_gate_wake(struct shard *shard, struct flow *flow);
void quic_gate_tidy(struct shard *shard, struct flow *flow);
void quic_gate_forget(struct shard *shard, struct flow *flow);
void quic_gate_forfeit(struct shard *shard, struct flow *flow);
