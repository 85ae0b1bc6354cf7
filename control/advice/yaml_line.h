/* Writes a rule, or another part of a policy, as one line of YAML. Any thread. */
#pragma once

#include <jansson.h>

#include "util/arena.h"

void yaml_line_print(FILE *stream, json_t *value);
const char *yaml_line_format(struct arena *arena, json_t *value);
