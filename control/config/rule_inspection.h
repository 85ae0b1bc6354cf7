/* Reads the keys of a rule that are about inspection. One thread for each reader. */
#pragma once

#include "config/reader.h"
#include "policy/rule.h"

#define RULE_MAX_OUTPUT_DEFAULT 32000

/* Those that both a host and a preset take. */
#define RULE_INSPECTION_KEYS                                                                       \
	"inspect", "credential", "sandbox_keys", "access", "models", "server_tools", "max_output", \
		"context_window"

/*
 * Reads those keys, and `api`, of a `host` rule whose other keys are read already. Where `ports`
 * and `protocols` are left out, the rule has none yet. `inspect` is then what the rule itself asks
 * for.
 */
void rule_inspection_read_host(struct reader *reader, const struct node *node, struct rule *rule);
/* Once the rule has its protocols: applies the policy's `inspect`, and checks that all agree. */
void rule_inspection_finish_host(struct reader *reader, const struct node *node, struct rule *rule);
/* Reads those keys of a {preset: ...} entry whose limits are read already. */
void rule_inspection_read_preset(struct reader *reader, const struct node *node, struct rule *rule);
/* The first of the entry's limits that counts requests, or NULL. */
const struct node *rule_inspection_find_limit(const struct node *node);
