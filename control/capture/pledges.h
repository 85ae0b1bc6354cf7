/* The generations that open incidents keep. Any thread; no call waits for a disk. */
#pragma once

#include <pthread.h>

#include "base/util.h"

struct pledges {
	pthread_mutex_t lock;
	void *tree;
};

void pledges_init(struct pledges *pledges);
void pledges_free(struct pledges *pledges);

/* Calls are counted. */
void pledges_add(struct pledges *pledges, uint64_t generation);
void pledges_remove(struct pledges *pledges, uint64_t generation);
bool pledges_hold(struct pledges *pledges, uint64_t generation);
