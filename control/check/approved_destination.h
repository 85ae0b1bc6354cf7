/*
 * The destination that an approval opens: parses its text, and builds the workers' rules. Any
 * thread.
 */
#pragma once

#include "channel/approved_rules.h"
#include "check/approval_db.h"
#include "config/url.h"

/* The name of an approval's rule is this prefix and the approval's id. */
#define APPROVED_RULE_PREFIX "approval "

/* What is asked for. All but `destination` may be NULL or false. */
struct approved_fields {
	const char *destination; /* a name, a URL or HOST:PORT */
	const char *const *methods; /* ends in NULL */
	const char *credential;
	bool sandbox_keys;
};

/*
 * On success the result's body is the destination as a rule in normal form, and `url` is a URL that
 * the rule covers.
 */
struct result approved_destination_parse(const struct approved_fields *fields, struct url *url);
/* What such a rule opens, in a sentence for the approver. */
const char *approved_destination_describe(struct arena *arena, const json_t *rule,
					  const struct url *url);

/*
 * Inside a transaction: the sandbox's approved rules, with one reference for the caller, or NULL if
 * it has none.
 */
const struct approved_rules *approved_destination_rules(struct store *store, uint64_t generation,
							uint64_t now);
