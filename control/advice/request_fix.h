/*
 * Finds the narrowest change that allows a hello or request inside TLS, where inspection has a part
 * in it: its name is inspected, or a preset knows it. One thread for each arena.
 */
#pragma once

#include "policy/eval.h"
#include "util/arena.h"

/* The names are those of a remedy's `fix`. */
#define FIX_KINDS(X)              \
	X(FIX_NONE, "none")       \
	X(FIX_RULE, "rule")       \
	X(FIX_CHANGE, "change")   \
	X(FIX_SETTING, "setting") \
	X(FIX_LIMIT, "limit")     \
	X(FIX_DENY, "deny")       \
	X(FIX_ALLOWED, "allowed")

enum fix_kind {
	FIX_KINDS(ENUMERATOR)
};

struct fix {
	enum fix_kind kind;
	const char *advice; /* what to do, in whole sentences */
	/* One line of YAML: a rule to add, or for FIX_CHANGE the keys to set on the closest rule.
	 */
	const char *rule;
};

struct denied_request {
	const struct sandbox_def *def;
	const struct addr *addr; /* that its name led to, or NULL for a public one */
	uint16_t port;
	struct app_request request; /* without a method, if only its name is known */
};

/*
 * False if the rules allow it, or if a rule for the host alone is the fix. A rule is offered only
 * if the request is allowed once that rule is added.
 */
bool request_fix_find(struct arena *arena, const struct denied_request *denied, struct fix *fix);
/* The fix for a limit. `contains` says that reaching it has contained the sandbox. */
struct fix request_fix_limit(struct arena *arena, const struct limit *limit, bool contains);
