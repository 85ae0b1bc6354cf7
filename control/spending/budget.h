/*
 * The budgets of tokens and money, and how much of each is used. Any thread, inside a transaction.
 *
 * A policy's budget counts all the calls of a sandbox. A rule's counts those that were made under
 * its `budget_key`. An edit can change that key, so it also counts the calls of rules that are
 * gone, if it covers their host and model. A credential's counts the calls of all sandboxes, or
 * with `per` of all that have the same label.
 */
#pragma once

#include "spending/rows.h"

#define SPENDING_SCOPES(X)           \
	X(SPENDING_POLICY, "policy") \
	X(SPENDING_RULE, "rule")     \
	X(SPENDING_CREDENTIAL, "credential")

enum spending_scope {
	SPENDING_SCOPES(ENUMERATOR)
};

extern const char *const spending_scope_names[];
extern const char *const spending_unit_names[];

struct spending_budget {
	enum spending_scope scope;
	enum spending_unit unit;
	const char *name; /* of the policy, rule or credential */
	const char *label; /* as in rows.h; "" unless it is a credential's with `per` */
	uint64_t limit; /* UNLIMITED if there is no such budget */
	uint64_t used; /* by calls that have ended */
	uint64_t reserved; /* by open ones */
};

/* The rows of a credential that a sandbox's calls are added to: "" first, and NULL last. */
struct spending_labels {
	const char *all[4];
};

/* An account's budgets that have a limit. */
struct spending_budgets {
	struct spending_budget all[4 * SPENDING_UNIT_COUNT];
	size_t count;
};

/*
 * With `per`, the second label is the one that the sandbox has. If it had another at its first
 * call, that is the third: a sandbox cannot leave a spent budget by changing its label. The list is
 * empty if the account has no credential.
 */
struct spending_labels spending_labels_of(struct store *store, struct arena *arena,
					  const struct spending_account *account);

/* `rows` are the sandbox's. */
struct spending_budget spending_budget_of_rule(const struct sandbox_def *def,
					       const struct rule *rule, enum spending_unit unit,
					       struct spending_rows rows);
struct spending_budget spending_budget_of_credential(struct store *store,
						     const struct credential *credential,
						     const char *label, enum spending_unit unit);
struct spending_budgets spending_budgets_of(struct store *store,
					    const struct spending_account *account,
					    struct spending_rows rows,
					    const struct spending_labels *labels);

/* The reason of a budget of the account that has nothing left, or REASON_NONE. */
enum reason spending_find_exhausted(struct store *store, const struct spending_account *account);
