#include "sandbox/placement.h"

/* The sum of its digits, so that addresses a subnet apart are dealt out as neighbours are. */
uint32_t
placement_of_bucket(uint32_t bucket, uint32_t workers)
{
	uint32_t sum = 0;

	for (; bucket > 0 && workers > 1; bucket /= workers)
		sum += bucket % workers;
	return sum % workers;
}

uint32_t
placement_of_ipv4(const struct addr *addr, uint32_t workers)
{
	uint32_t bucket = 0;

	for (int group = 0; group < PLACEMENT_GROUPS; group++)
		bucket ^= ntohl(addr->words[3]) >> group * PLACEMENT_BITS;
	return placement_of_bucket(bucket % PLACEMENT_BUCKETS, workers);
}

static const struct addr *
first_ipv4(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->address_count; i++) {
		if (addr_is_v4(&profile->addresses[i].addr))
			return &profile->addresses[i].addr;
	}
	return NULL;
}

uint32_t
placement_choose(const struct profile *profile, const uint32_t *owned, uint32_t workers)
{
	const struct addr *addr = first_ipv4(profile);
	uint32_t idlest = 0;

	for (uint32_t worker = 1; worker < workers; worker++) {
		if (owned[worker] < owned[idlest])
			idlest = worker;
	}
	uint32_t natural = addr != NULL ? placement_of_ipv4(addr, workers) : idlest;

	return owned[natural] <= owned[idlest] + owned[idlest] / 4 ? natural : idlest;
}
