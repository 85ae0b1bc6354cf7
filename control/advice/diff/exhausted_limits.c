#include "advice/diff/exhausted_limits.h"

#include "base/clock.h"
#include "registry/lookup.h"
#include "registry/spending.h"
#include "sandbox/limit_counter.h"
#include "sandbox/rule_budget_migrate.h"
#include "util/json.h"

struct limit_search {
	struct registry *registry;
	const struct policy *draft;
	uint64_t sandboxes;
	json_t *exhausted;
};

struct edited_rule_search {
	const struct sandbox_state *state;
	const struct counter_state *counter;
	json_t *reached;
};

/* `reached` is keyed by the limit and its rule, which may be NULL. */
static void
check_budget(json_t *reached, const char *limit, const struct rule *rule,
	     const struct budget_state *budget, uint64_t allowed)
{
	if (budget->spent < allowed)
		return;
	json_auto_t *key = json_sprintf("%s %s", limit, rule ? rule->budget_key : "");

	json_object_set_new(reached, json_string_value(key),
			    json_pack("{ss ss* sI sI sI}", "limit", limit, "rule",
				      rule ? rule_budget_name(rule) : NULL, "used",
				      (json_int_t)budget_state_used(budget), "forfeited",
				      (json_int_t)budget->forfeited, "allowed",
				      (json_int_t)allowed));
}

/* For a limit of the policy of which a crash forfeits nothing. */
static void
check_limit(json_t *reached, const char *limit, uint64_t used, uint64_t allowed)
{
	check_budget(reached, limit, NULL, &(struct budget_state){.spent = used}, allowed);
}

static void
check_budgets(json_t *reached, const struct rule *rule,
	      const struct budget_state budgets[SIDE_COUNT], const struct limits *limits)
{
	check_budget(reached, "total_upload", rule, &budgets[SIDE_SANDBOX], limits->total_upload);
	check_budget(reached, "total_download", rule, &budgets[SIDE_WORLD], limits->total_download);
}

static bool
check_rule_budget(const struct rule *rule, const struct budget_state budgets[SIDE_COUNT],
		  void *reached)
{
	check_budgets(reached, rule, budgets, rule->limits);
	return true;
}

/* A rule that is edited takes over the spending of the rule that it replaces. */
static void
check_edited_rule(const struct rule *rule, void *context)
{
	const struct edited_rule_search *edited = context;

	if (rule->limits != NULL && sandbox_entry_rule_budget(edited->state, rule)->spent == 0)
		check_budgets(edited->reached, rule, edited->counter->budgets, rule->limits);
}

static void
find_spending_limit(const struct rule *rule, void *is_found)
{
	*(bool *)is_found |=
		rule->credential != NULL ||
		(rule->limits && min_u64(rule->limits->tokens, rule->limits->spend) != UNLIMITED);
}

/* What is used is in state.db, which is read only if some budget of tokens or money may apply. */
static void
check_spending(json_t *reached, struct registry *registry, const struct sandbox_snapshot *snapshot)
{
	const struct sandbox_def *def = snapshot->def;
	bool has_budget =
		min_u64(def->policy->limits.tokens, def->policy->limits.spend) != UNLIMITED;
	json_t *budget;
	size_t i;

	rule_set_visit_all(def->policy->allow, find_spending_limit, &has_budget);
	json_auto_t *spending = has_budget ? registry_spending_of(registry, snapshot) : NULL;

	json_array_foreach(json_object_get(spending, "budgets"), i, budget) {
		json_t *used = json_object_get(budget, "used"),
		       *limit = json_object_get(budget, "limit");
		const char *scope = json_get_text(budget, "scope"),
			   *unit = json_get_text(budget, "unit");
		const char *name =
			strcmp(scope, "policy") == 0 ? "" : json_get_text(budget, "name");
		json_auto_t *key = json_sprintf("%s %s %s", unit, scope, name);

		if (json_number_value(used) < json_number_value(limit))
			continue;
		json_t *row = json_pack("{ss sO si sO}", "limit", unit, "used", used, "forfeited",
					0, "allowed", limit);

		if (name[0] != '\0')
			json_object_set_new(row, scope, json_string(name));
		json_object_set_new(reached, json_string_value(key), row);
	}
}

static json_t *
find_reached(struct registry *registry, const struct sandbox_snapshot *snapshot,
	     const struct policy *policy)
{
	const struct sandbox_state *state = &snapshot->state;
	const struct limits *limits = &policy->limits;
	/* Violations in monitor mode never count towards `contain`. */
	const uint32_t *counts = state->counts[false];
	uint64_t age = max_u64(clock_now(), state->start) - state->start;
	struct sandbox_def def = *snapshot->def;
	struct sandbox_snapshot under_policy = *snapshot;
	json_t *reached = json_object();

	if (policy->monitor)
		return reached;
	if (age >= limits->runtime)
		check_limit(reached, "runtime", age / SECOND, limits->runtime / SECOND);
	check_budgets(reached, NULL, state->budgets, limits);
	def.policy = policy;
	under_policy.def = &def;
	check_spending(reached, registry, &under_policy);
	if (state->counter_count > 0)
		snapshot_each_rule_budget(&under_policy, check_rule_budget, reached);
	for (uint32_t i = 0; i < state->counter_count; i++) {
		const struct counter_state *counter = &state->counters[i];

		rule_budget_visit_successors(&def, counter->id, &counter->migration,
					     check_edited_rule,
					     &(struct edited_rule_search){state, counter, reached});
	}
	check_budget(reached, "lookups", NULL, &state->lookups, limits->lookups);
	check_limit(reached, "open_connections", state->open_connections, limits->open_connections);
	check_limit(reached, "violations",
		    counts[VIOLATION_OTHER] +
			    (policy->denied_lookups ? 0 : counts[VIOLATION_LOOKUP]),
		    policy->violations ?: UNLIMITED);
	check_limit(reached, "denied_lookups", counts[VIOLATION_LOOKUP],
		    policy->denied_lookups ?: UNLIMITED);
	check_limit(reached, "tool_violations", counts[VIOLATION_TOOL_CALL],
		    policy->tool_violations ?: UNLIMITED);
	return reached;
}

static void
compare_sandbox(const struct sandbox_snapshot *snapshot, void *context)
{
	struct limit_search *search = context;

	search->sandboxes++;
	if (snapshot->state.contained_cause != CAUSE_NONE)
		return;
	json_auto_t *after = find_reached(search->registry, snapshot, search->draft);
	json_auto_t *before = json_object_size(after) ? find_reached(search->registry, snapshot,
								     snapshot->def->policy)
						      : NULL;
	const char *key;
	json_t *row;

	json_object_foreach(after, key, row) {
		if (json_object_get(before, key) != NULL)
			continue;
		json_object_set_new(row, "sandbox", json_string(snapshot->entry->id));
		json_array_append(search->exhausted, row);
	}
}

json_t *
exhausted_limits_find(struct registry *registry, const char *name, const struct policy *draft)
{
	struct limit_search search = {registry, draft, .exhausted = json_array()};

	if (lookup_each_sandbox(registry, name, compare_sandbox, &search))
		return json_pack("{sI so}", "sandboxes", (json_int_t)search.sandboxes, "exhausted",
				 search.exhausted);
	json_decref(search.exhausted);
	return NULL;
}
