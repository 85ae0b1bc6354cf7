/*
 * Counters of what a sandbox has used over its lifetime, by rule or by name, where a limit needs
 * them. A counter is identified by its counter_id() alone. Each worker has its own map of them.
 */
#pragma once

#include "sandbox/sandbox.h"

#define COUNTERS_MAX 65536 /* for one sandbox */

struct rule_budget {
	struct budget budgets[SIDE_COUNT];
	struct budget_detail budget_details[SIDE_COUNT];
	/* `limits` and `rule` are those of the last flow that was evaluated under this budget. */
	const struct limits *limits;
	const struct rule *rule;
	struct token_bucket requests;
	struct rule_budget_state migration;
	const struct counter *inherited_from; /* used only within rule_budget_migrate() */
};

struct counter {
	struct map_node node;
	LIST_ENTRY(counter) link;
	uint64_t id;
	enum counter_kind kind;
	bool is_unsaved;
	struct rule_budget rule_budget[]; /* one element, or none if the kind has no budgets */
};

/* `index` is below counter_budget_count(). For a rule's budget it is a side. */
static inline struct budget_handle
counter_budget(struct counter *counter, int index)
{
	return (struct budget_handle){&counter->rule_budget->budgets[index],
				      &counter->rule_budget->budget_details[index]};
}

/* What reports call a rule's budget. A preset's rules share one, named after the preset. */
static inline const char *
rule_budget_name(const struct rule *rule)
{
	return rule->budget_name;
}

/* The id of the counter of a rule that has limits. */
static inline uint64_t
rule_budget_id(const struct rule *rule)
{
	return counter_id(COUNTER_RULE_BUDGET, 0, span_of_text(rule->budget_key));
}

struct counter *counter_find(const struct map *counters, const struct sandbox *sandbox,
			     uint64_t id);
/* Finds the counter, or adds it at zero. NULL if there is no room. */
struct counter *counter_find_or_add(struct map *counters, struct sandbox *sandbox,
				    enum counter_kind kind, uint64_t id);
/* `counter` may be NULL, for a change to one of the sandbox's own budgets. */
void counter_mark_unsaved(struct sandbox *sandbox, struct counter *counter);
/* Moves a counter from the active list to the idle one, if it is saved and has no lease. */
void counter_deactivate(struct sandbox *sandbox, struct counter *counter);
/* Removes up to `count` counters. False if there were none. */
bool counter_remove_some(struct sandbox *sandbox, size_t count);
