/* Every generation that capture knows of. One thread at a time. */
#pragma once

#include "capture/shelf.h"

/* Its shelf holds the losses of those that are forgotten, and its `stored` the last of them. */
#define CATALOGUE_FORGOTTEN UINT64_MAX

struct catalogue {
	struct map map;
	struct shelf **shelves;
	size_t count;
};

void catalogue_init(struct catalogue *catalogue);
void catalogue_free(struct catalogue *catalogue);

/* NULL if it is not there. */
struct shelf *catalogue_find(const struct catalogue *catalogue, uint64_t generation);
/* Made if it is not there. It stays in place until catalogue_forget(). */
struct shelf *catalogue_take(struct catalogue *catalogue, uint64_t generation);
/*
 * If more than `limit` generations have nothing left but losses, forgets the oldest quarter or more
 * of them. Returns whether it did.
 */
bool catalogue_forget(struct catalogue *catalogue, size_t limit);
/* The greatest that it has known. */
uint64_t catalogue_last_generation(const struct catalogue *catalogue);
