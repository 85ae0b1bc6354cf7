/* Finds out what a capture folder holds, whatever its index says. It writes nothing. Any thread. */
#pragma once

#include "capture/catalogue.h"

/* Empty, and there while a gateway writes to the folder. A start that finds it follows a crash. */
#define STOCKTAKE_MARK "running"

/* Fills an empty catalogue, and says how much of the index is sound. False with errno set. */
bool stocktake(int folder, struct catalogue *catalogue, uint64_t *index_size);
