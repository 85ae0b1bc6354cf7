/* The object in a bulletin (events/bulletin.h), whose keys and values anybody may have chosen. */
#pragma once

#include <jansson.h>

#include "events/line.h"

void eve_detail_write(struct line *line, const char *key, const json_t *detail);
