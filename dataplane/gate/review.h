/*
 * Puts a flow to the judges, and keeps what they said in it:
 *
 *   opaque        a `tcp`, `udp` or `icmp` rule allows it, so nothing is held and no name is judged
 *   named         a `tls`, `http` or `quic` rule may
 *   needs_label   every opaque rule that fits has `apps`. If it is `named` too, it is held, and
 *                 becomes opaque only if its bytes turn out to have no name
 *   weighs_label  some rule that fits has `apps`
 */
#pragma once

#include "gate/shard.h"
#include "policy/judge.h"

/* Each is good until the next call of either. */
struct destination review_destination(struct shard *shard, struct sandbox *sandbox,
				      struct addr addr);
struct destination review_packet_destination(struct shard *shard, struct sandbox *sandbox,
					     const struct packet *packet);
struct destination review_flow_destination(struct shard *shard, struct flow *flow);

/* Of the connection, with nDPI's label if it has one. */
struct ruling review_connection(struct shard *shard, struct flow *flow);
struct ruling review_opening(struct shard *shard, struct flow *flow, const struct opening *opening);
/* Keeps a ruling, whether it allows or not. False if there was no room, which has cut the flow. */
bool review_adopt(struct shard *shard, struct flow *flow, const struct ruling *ruling);

/* Judges it afresh if its sandbox has changed since the last time, and cuts it if it must. */
void review_if_stale(struct shard *shard, struct flow *flow);
