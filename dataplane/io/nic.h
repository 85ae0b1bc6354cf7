/* What to ask of a port's driver, given what it says that it can do. Pure. */
#pragma once

#include <rte_ethdev.h>

#include "io/port.h"

#define NIC_KEY_MAX 128
#define NIC_TABLE_MAX 2048

struct nic_plan {
	uint16_t rx_queues;
	uint16_t tx_queues;
	uint32_t mtu; /* 0 leaves the driver's */
	bool verifies_checksums; /* and its word may be taken */
	enum nic_rss rss;
	uint64_t rss_types;
	/* For NIC_RSS_STEERED. */
	uint8_t key_size;
	uint16_t table_size;
	uint8_t key[NIC_KEY_MAX];
	struct rte_eth_rss_reta_entry64 table[NIC_TABLE_MAX / RTE_ETH_RETA_GROUP_SIZE];
};

bool nic_plan(struct nic_plan *plan, const struct device *device,
	      const struct rte_eth_dev_info *info, struct nic_wish wish, struct fault *fault);
/* It points into the plan. */
struct rte_eth_conf nic_conf(struct nic_plan *plan);

/*
 * A worker polls this receive queue, and every `workers`th after it. The side shifts it, so that
 * two ports of one queue each go to two workers.
 */
static inline uint32_t
nic_first_queue(enum side side, uint32_t worker, uint32_t workers)
{
	return (worker + side) % workers;
}
