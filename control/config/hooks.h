/* Reads `hooks`. One thread for each reader. */
#pragma once

#include "config/reader.h"

struct config_hooks {
	uint32_t count;
};

struct config_hooks hooks_read(struct reader *reader, const struct node *node);
