/* What becomes of a sandbox's new traffic once its quota of inspection is used up. */
#pragma once

#include "gate/shard.h"

/* Denies a packet of no flow, or a query. */
void shed_packet(struct shard *shard, struct sandbox *sandbox, const struct packet *packet);
