/* The mbufs that ports and workers share: a pool on each port's node. For the control thread. */
#pragma once

#include <rte_mbuf_core.h>

#include "base/side.h"
#include "io/device.h"

#define MBUFS_CACHE 256

struct mbufs_plan {
	uint32_t count;
	uint32_t frame_size;
	bool for_xdp;
	int node; /* plans with the same one share a pool */
};

/* `frames_held` is the most that the workers hold, beside the devices' rings. */
bool mbufs_plan(struct mbufs_plan plans[SIDE_COUNT], const struct device devices[SIDE_COUNT],
		uint32_t frames_held, struct fault *fault);
/* How much of the EAL's memory it will take, at most. */
uint64_t mbufs_bytes(const struct mbufs_plan *plan);
/* It lasts as long as the EAL. Where its node has no room, its `socket_id` is another. */
struct rte_mempool *mbufs_create(const struct mbufs_plan *plan, struct fault *fault);

/* For any thread. A frame of `length` bytes, or NULL. */
struct rte_mbuf *mbufs_take(struct rte_mempool *pool, uint16_t length);
