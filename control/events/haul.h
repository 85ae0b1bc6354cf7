/* Fetches one generation's events from the history, a page at a time. Any thread. */
#pragma once

#include "events/history.h"

struct haul {
	char *lines; /* each with its newline; for the caller to free, even after a failure */
	size_t length;
	struct place last;
};

/* The cursor after which the events take no more than `room`: zeros if all of them fit. */
struct place haul_find_start(struct history *history, uint64_t generation, uint64_t room);
/* The page after `*cursor`, which it moves on, or sets to zeros at the end. */
bool haul_page(struct history *history, uint64_t generation, struct place *cursor,
	       struct haul *haul);
