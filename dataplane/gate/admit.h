/* Whether a packet may begin a flow, and the limits on connections. */
#pragma once

#include "gate/deny.h"

/*
 * For a packet of no flow, from either side, that is no datagram for port 53. Returns its new flow,
 * for which it has still to go through the gates, or NULL if it has been dealt with.
 */
struct flow *admit_packet(struct shard *shard, struct sandbox *sandbox, struct packet *packet);
/* The same, once the rules have had their say. In monitor mode `ruling` need not allow. */
struct flow *admit_flow(struct shard *shard, struct sandbox *sandbox, const struct packet *packet,
			const struct ruling *ruling);

/* Denies `denial->packet`. If that is enforced, this tells a sandbox that sent it, and returns
 * true. */
bool admit_refuse(struct shard *shard, struct sandbox *sandbox, const struct denial *denial);

/* Counts a flow that is about to carry data towards `connections_per_host`. False if that cuts it.
 */
bool admit_to_host(struct shard *shard, struct flow *flow);
/* Denies a packet of a sandbox that has used up its quota of inspection. */
void admit_shed(struct shard *shard, struct sandbox *sandbox, const struct packet *packet);

/* These two count nothing. They give the limit that one more connection would meet, if any. */
enum reason admit_weigh_connection(struct shard *shard, struct sandbox *sandbox);
/* `addr` may be NULL if the ruling has a name. */
enum reason admit_weigh_host(const struct shard *shard, const struct sandbox *sandbox,
			     const struct ruling *ruling, const struct addr *addr);
