/*
 * Gives a rule with limits its `budget_key`, by which what it has used is stored. One thread for
 * each reader.
 *
 * A key must outlast edits and upgrades, so it says little: a preset's name, or else the target,
 * depth, protocols and ports, with the defaults of a rule that is not inspected. Only where that
 * would make rules for different requests share a budget does it also say which requests.
 */
#pragma once

#include "config/rule_list.h"

/* For a rule that has its ports and protocols, and not yet its policy's `inspect`. */
const char *rule_budget_key(struct arena *arena, const struct node *node, const struct rule *rule);
/*
 * Makes the keys of a list's rules differ from each other's, and from those of `inherited`, where
 * the rules are for different requests. Sets each `budget_name`.
 */
void rule_budget_separate(struct arena *arena, struct rule *rules,
			  const struct rule_origin *origins, uint32_t count,
			  const struct rule_set *inherited);
