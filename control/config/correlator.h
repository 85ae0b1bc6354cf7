/* Reads `correlator`. One thread for each reader. */
#pragma once

#include "config/reader.h"

struct config_correlator {
	uint32_t count;
};

struct config_correlator correlator_read(struct reader *reader, const struct node *node);
