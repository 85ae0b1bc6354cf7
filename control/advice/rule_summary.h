/* Describes the entries of a policy's `allow`, with their defaults filled in. Any thread. */
#pragma once

#include <jansson.h>

#include "config/rule_list.h"

/* The OpenAPI document's RuleSummary for each of the list's first `most` entries. */
json_t *rule_summary_list(const struct rule_list *list, size_t most);
