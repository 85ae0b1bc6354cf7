/*
 * Capture's index file: a log of shelves, in which each generation's last entry counts. It spares a
 * start the reading of every file, and holds the times and causes of losses. One thread at a time.
 */
#pragma once

#include "capture/catalogue.h"

#define INVENTORY_FILE "index"

/* Starts with `file` at -1. */
struct inventory {
	int folder;
	int file;
	uint64_t size; /* of its whole entries */
	uint64_t compact_size;
	bool is_stale; /* it has entries that no later one will replace */
};

/* Reads up to the first damage, and returns how far that is. */
uint64_t inventory_read(int folder, struct catalogue *catalogue);
/* Goes on after `inventory->size` bytes, if the file is there. */
void inventory_resume(struct inventory *inventory);
/* Adds the shelves that have changed, or writes all anew. False with errno set. */
bool inventory_save(struct inventory *inventory, const struct catalogue *catalogue);
