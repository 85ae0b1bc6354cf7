/* Reads policies. One thread for each reader. */
#pragma once

#include "config/rule_list.h"
#include "config/tools.h"
#include "policy/policy.h"
#include "util/strmap.h"

#define POLICIES_MAX 100000

/*
 * A compiled policy, with what the control plane needs beside it. Every `struct policy` is the
 * first member of one of these.
 */
struct config_policy {
	struct policy policy;
	struct rule_list lists[LIST_KIND_COUNT];
	struct tools tools;
	bool private_data;
	uint64_t digest;
	const char *definition; /* as JSON */
};

struct policies {
	const struct config_policy *all;
	uint32_t count;
	struct strmap *by_name;
};

void policies_read_one(struct reader *reader, const struct node *node, const char *name,
		       struct config_policy *parsed);
/* Checks the credentials that a policy names. Its `node` may be NULL. */
void policies_check_credentials(struct reader *reader, const struct node *node,
				const struct config_policy *parsed,
				const struct global_config *global);
/* Reads a mapping of names to policies. */
struct policies policies_read(struct reader *reader, const struct node *node,
			      const struct global_config *global);
/* The policy that `node` names, or NULL after recording an error. */
const struct config_policy *policies_find(struct reader *reader, const struct policies *policies,
					  const struct node *node);
/* Where the rule was written, or NULL if it is in none of the policy's lists. */
const struct rule_origin *config_policy_origin(const struct policy *policy,
					       const struct rule *rule);

static inline const struct config_policy *
config_policy_of(const struct policy *policy)
{
	return (const struct config_policy *)policy;
}
