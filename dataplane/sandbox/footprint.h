/*
 * How much of a ring one sandbox may still be taking up. Nobody tells the worker whose entries have
 * been consumed, so it counts those of the last two laps, which bounds them.
 */
#pragma once

#include "base/util.h"

struct footprint {
	uint64_t lap;
	uint64_t bytes[2];
};

/* Adds `bytes`, and returns the bound. The ring's `size` is a power of two. */
static inline uint64_t
footprint_add(struct footprint *footprint, uint64_t position, size_t size, size_t bytes)
{
	uint64_t lap = position >> __builtin_ctzll(size);

	if (lap != footprint->lap)
		*footprint = (struct footprint){
			lap, {0, lap == footprint->lap + 1 ? footprint->bytes[0] : 0}};
	footprint->bytes[0] += bytes;
	return footprint->bytes[0] + footprint->bytes[1];
}
