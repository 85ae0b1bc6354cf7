/*
 * Finds the `allow` rules of one sandbox that match a name or an address, for the eval_*.c files.
 * Pure.
 */
#pragma once

#include "base/hostname.h"
#include "policy/eval.h"

/* Where a rule comes from, in order of precedence. */
enum match_rank {
	RANK_OWN,
	RANK_POLICY,
	RANK_APPROVED,
};

/* The caller embeds this in its own state, which `on_rule` reaches with CONTAINER_OF. */
struct matcher {
	const struct sandbox_def *def;
	void (*on_rule)(struct matcher *matcher, const struct rule *rule);
	const char *name; /* the name being matched; NULL when matching by address */
	enum match_rank rank;
};

/* The first, by precedence, of the rules passed to match_keep_first(). Zeroed, it has none. */
struct match_choice {
	const struct rule *rule;
	const char *name;
	enum match_rank rank;
};

/* The rules that allow the traffic. */
struct matches {
	struct match_choice first;
	struct match_choice charged;
	bool certain; /* one of them does not depend on nDPI's label */
};

/* Finds nothing for a name that is not plain. */
void match_by_name(struct matcher *matcher, const char *name);
void match_by_addr(struct matcher *matcher, const struct addr *addr);
void match_set_by_addr(struct matcher *matcher, const struct rule_set *set,
		       const struct addr *addr);

/* Whether any `allow` rule has the name, whatever `deny` says. */
bool match_allows_name(const struct sandbox_def *def, const char *name);
/* Whether any `allow` rule's host is below the zone. */
bool match_has_zone(const struct sandbox_def *def, const char *zone);
/*
 * Whether `name` with `domain` after it is allowed, as `full`. A rule for the whole domain counts
 * only for a single label, or every name in the world would be short for an allowed one.
 */
bool match_with_domain(const struct sandbox_def *def, const char *name, const char *domain,
		       char full[NAME_SIZE]);
/* The same for the first search domain that gives an allowed name. */
bool match_with_search_domains(const struct sandbox_def *def, const char *name,
			       char full[NAME_SIZE]);

/*
 * The `ignore` entry that covers the name, or NULL. An entry that an allowed preset brought does
 * not cover a name that any rule allows, so a misuse of that name is still a violation.
 */
const struct rule *match_ignored(const struct sandbox_def *def, const char *name);

void match_keep_first(const struct matcher *matcher, struct match_choice *choice,
		      const struct rule *rule);
/* Adds a rule that matches in every other way, unless its `apps` exclude `label`. */
bool match_add(const struct matcher *matcher, struct matches *matches, const struct rule *rule,
	       const struct app_label *label);
struct policy_verdict match_allow_verdict(const struct matches *matches);

/* Whether the rule that is being matched has the proxy decrypt TLS. */
bool match_inspects(const struct matcher *matcher, const struct rule *rule);

/* What the rules for one name and port do with TLS. Start with zeros. */
struct inspection_matches {
	bool by_policy; /* a rule inspects it that is no approval */
	bool by_approval;
	bool has_undecrypted;
};

void match_add_inspection(const struct matcher *matcher, struct inspection_matches *matches,
			  const struct rule *rule);

/* An approval only adds, so it does not take away the requests that cross undecrypted. */
static inline bool
inspection_matches_decrypt(const struct inspection_matches *matches)
{
	return matches->by_policy || (matches->by_approval && !matches->has_undecrypted);
}

/* Whether some rule inspects the name on that port, or on any port if that is 0. */
bool match_is_inspected(const struct sandbox_def *def, const char *name, uint16_t port);

/* Whether a `host` rule's names may be pinned to an address of this kind. */
bool match_may_pin(const struct rule *rule, enum addr_kind kind);
enum addr_kind match_addr_kind(const struct destination *to);
/* The earliest `cidr` rule of `set` that covers the destination, or NULL. */
const struct rule *match_cidr(const struct rule_set *set, const struct destination *to);
