/* Warns of what weakens a valid configuration. One thread for each reader. */
#pragma once

#include "config/config.h"

struct linter {
	struct reader *reader;
	const struct global_config *global;
	/* host to a preset that allows it, if possible without uploads */
	struct strmap *preset_hosts;
	const char **upload_hosts; /* the presets' hosts that accept uploads, then NULL */
	uint64_t steps; /* left for comparing rules with each other */
	bool warned_of_resolvers;
	const struct node *entry; /* the last list entry that was warned of */
	struct strmap *exposures; /* of policies with private data */
};

struct linter lint_init(struct reader *reader, const struct global_config *global);
void lint_policy(struct reader *reader, const struct node *node, const struct global_config *global,
		 const struct config_policy *parsed);
/* `list` is the sandbox's own `allow`. */
void lint_sandbox(struct linter *linter, const struct node *node, const struct sandbox_def *sandbox,
		  const struct rule_list *list);
/* `config` was read from `root` without an error. */
void lint_config(struct reader *reader, const struct node *root, const struct config *config);

/* The rest is shared by the files of this folder. */

/* The rule that is being checked. */
struct rule_context {
	struct linter *linter;
	const struct node *node; /* of the list */
	const struct rule_list *list;
	const struct config_policy *parsed;
	const struct rule *rule;
};

/* The entry of the list `node` at which a rule was written. */
const struct node *lint_find_entry(struct linter *linter, const struct node *node,
				   const struct rule_origin *origin);
/* Where the rule was written, and its entry there. */
#define lint_origin(ctx) (&(ctx)->list->origins[(ctx)->rule - (ctx)->list->rules])
#define lint_node(ctx) lint_find_entry((ctx)->linter, (ctx)->node, lint_origin(ctx))
#define lint_warn(context, ...) \
	diagnostics_add(&(context)->linter->reader->warnings, lint_node(context), __VA_ARGS__)
bool lint_is_read_only(const struct rule *rule);
bool lint_has_upload_limit(const struct limits *limits);

bool lint_share_port(const struct rule *a, const struct rule *b);
bool lint_is_private_range(const struct prefix *range);
/* Whether the rule allows traffic without checking a name in it. */
bool lint_is_opaque(const struct rule *rule);

/*
 * Any matching rule allows, so an opaque rule makes a named one for the same host pointless.
 * Warns if a rule of `list` shadows this one or is shadowed by it. Each comparison takes one of the
 * linter's `steps`, and at 0 the search gives up.
 */
void lint_shadowing(const struct rule_context *ctx, const struct rule_list *list);

/* Warns if a policy with `private_data: true` can leak that data. `node` is the policy's. */
void lint_private_data_policy(struct linter *linter, const struct node *node,
			      const struct config_policy *parsed);
/* The same for a sandbox under such a policy. `node` is the sandbox's own `allow`. */
void lint_private_data_sandbox(struct linter *linter, const struct node *node,
			       const struct rule_list *list, const struct config_policy *parsed);

/* `node` is the list's. The list is the policy's own, or that of a sandbox under the policy. */
void lint_inspected_rules(struct linter *linter, const struct node *node,
			  const struct rule_list *list, const struct config_policy *parsed);
/* Warns if a policy's limits on requests see no HTTPS. `node` is its `limits`. */
void lint_request_limits(struct linter *linter, const struct node *node,
			 const struct config_policy *parsed);

/* Warns of an `allow` rule under which real clients fail. */
void lint_usability(const struct rule_context *ctx);
