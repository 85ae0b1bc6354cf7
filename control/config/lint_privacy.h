/* The warnings about policies with `private_data: true`. One thread for each reader. */
#pragma once

#include "config/lint_rules.h"

/* `node` is the policy's. */
void lint_privacy_policy(struct linter *linter, const struct node *node,
			 const struct policy_source *source);
/* `node` is that of a sandbox's own `allow`. */
void lint_privacy_sandbox(struct linter *linter, const struct node *node,
			  const struct rule_list *list, const struct policy_source *source);
