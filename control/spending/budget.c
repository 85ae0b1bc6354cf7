#include "spending/budget.h"

#include "policy/rule_set.h"

const char *const spending_scope_names[] = ENUM_NAMES(SPENDING_SCOPES);
const char *const spending_unit_names[] = ENUM_NAMES(SPENDING_UNITS);

/* A search among the rules for a row's host. */
struct successor_search {
	const struct spending_row *row;
	const struct rule *rule;
	enum spending_unit unit;
	bool has_own_rule; /* the rule that the row was charged to is still there */
	bool covers; /* `rule` would take the row's calls */
};

static const char *
label_of(struct arena *arena, const struct sandbox_def *def, const char *key)
{
	for (uint32_t i = 0; i < def->label_count; i++) {
		if (strcmp(def->labels[i].key, key) == 0)
			return arena_format(arena, "%s=%s", key, def->labels[i].value);
	}
	return key;
}

struct spending_labels
spending_labels_of(struct store *store, struct arena *arena, const struct spending_account *account)
{
	const struct credential *credential = account->credential;

	if (credential == NULL || credential->per == NULL)
		return (struct spending_labels){{credential != NULL ? "" : NULL}};
	const char *current = label_of(arena, account->def, credential->per);
	const char *first =
		spending_rows_first_label(store, arena, account->generation, credential);

	return (struct spending_labels){
		{"", current, first != NULL && strcmp(first, current) != 0 ? first : NULL}};
}

static struct spending_budget
with_use(struct spending_budget budget, const struct spending_amounts *amounts)
{
	uint64_t total =
		budget.unit == SPENDING_TOKENS ? amounts->input + amounts->output : amounts->spend;

	budget.reserved = min_u64(amounts->reserved[budget.unit], total);
	budget.used = total - budget.reserved;
	return budget;
}

static struct spending_budget
budget_of_policy(const struct policy *policy, enum spending_unit unit, struct spending_rows rows)
{
	struct spending_amounts sum = {0};

	for (size_t i = 0; i < rows.count; i++)
		spending_amounts_add(&sum, &rows.all[i].amounts);
	return with_use((struct spending_budget){SPENDING_POLICY, unit, policy->name, "",
						 spending_limit(&policy->limits, unit)},
			&sum);
}

static void
visit_rule(const struct rule *rule, void *context)
{
	struct successor_search *search = context;
	const struct spending_row *row = search->row;

	if (rule->limits == NULL || spending_limit(rule->limits, search->unit) == UNLIMITED)
		return;
	search->has_own_rule |= strcmp(rule->budget_key, row->budget_keys[search->unit]) == 0;
	search->covers |= strcmp(rule->budget_key, search->rule->budget_key) == 0 &&
			  (row->model[0] == '\0' || rule_allows_model(rule, row->model));
}

static bool
counts_against(const struct sandbox_def *def, const struct spending_row *row,
	       const struct rule *rule, enum spending_unit unit)
{
	struct successor_search search = {row, rule, unit};

	if (strcmp(row->budget_keys[unit], rule->budget_key) == 0)
		return true;
	if (row->budget_keys[unit][0] == '\0')
		return false;
	rule_set_visit_name(def->allow, row->host, visit_rule, &search);
	rule_set_visit_name(def->policy->allow, row->host, visit_rule, &search);
	return search.covers && !search.has_own_rule;
}

struct spending_budget
spending_budget_of_rule(const struct sandbox_def *def, const struct rule *rule,
			enum spending_unit unit, struct spending_rows rows)
{
	struct spending_amounts sum = {0};

	for (size_t i = 0; i < rows.count; i++) {
		if (counts_against(def, &rows.all[i], rule, unit))
			spending_amounts_add(&sum, &rows.all[i].amounts);
	}
	return with_use((struct spending_budget){SPENDING_RULE, unit, rule->budget_name, "",
						 spending_limit(rule->limits, unit)},
			&sum);
}

struct spending_budget
spending_budget_of_credential(struct store *store, const struct credential *credential,
			      const char *label, enum spending_unit unit)
{
	uint64_t limit = unit == SPENDING_TOKENS ? credential->tokens : credential->spend;
	const struct spending_amounts amounts =
		spending_rows_read_credential(store, credential->name, label);

	if (credential->per != NULL && label[0] == '\0')
		limit = UNLIMITED;
	return with_use(
		(struct spending_budget){SPENDING_CREDENTIAL, unit, credential->name, label, limit},
		&amounts);
}

static void
append(struct spending_budgets *budgets, struct spending_budget budget)
{
	if (budget.limit != UNLIMITED)
		budgets->all[budgets->count++] = budget;
}

struct spending_budgets
spending_budgets_of(struct store *store, const struct spending_account *account,
		    struct spending_rows rows, const struct spending_labels *labels)
{
	struct spending_budgets budgets = {0};

	for (enum spending_unit unit = 0; unit < SPENDING_UNIT_COUNT; unit++) {
		if (account->rules[unit] != NULL)
			append(&budgets, spending_budget_of_rule(account->def, account->rules[unit],
								 unit, rows));
		append(&budgets, budget_of_policy(account->def->policy, unit, rows));
		for (const char *const *label = labels->all; *label != NULL; label++)
			append(&budgets, spending_budget_of_credential(store, account->credential,
								       *label, unit));
	}
	return budgets;
}

enum reason
spending_find_exhausted(struct store *store, const struct spending_account *account)
{
	arena_auto_t arena = {0};
	const struct spending_labels labels = spending_labels_of(store, &arena, account);
	const struct spending_budgets budgets = spending_budgets_of(
		store, account, spending_rows_read(store, &arena, account->generation), &labels);

	for (size_t i = 0; i < budgets.count; i++) {
		if (budgets.all[i].used >= budgets.all[i].limit)
			return spending_reason(budgets.all[i].unit);
	}
	return REASON_NONE;
}
