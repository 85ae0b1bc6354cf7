/*
 * Follows sandboxes through their events: it rebuilds their pins and aliases from the answers, and
 * tells of each attempt once, however many events it left. One thread at a time.
 */
#pragma once

#include "respond/advice/attempt.h"
#include "respond/advice/memory.h"

struct trail {
	struct memory *memory;
	const struct site *site; /* with no resolvers, any server may be one */
	const struct rule_set *deny; /* answers that lead through these names pin nothing */
	void (*take)(void *context, const struct attempt *attempt);
	void *context;
	json_t *sandboxes;
	uint64_t events; /* taken so far */
};

/* Oldest first. The caller bounds the walk, by `memory->entries`. */
void trail_take(struct trail *trail, const json_t *event);
void trail_free(struct trail *trail);
