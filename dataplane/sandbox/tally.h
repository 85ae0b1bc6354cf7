/*
 * What a sandbox has used over its lifetime, by rule or by name, where a limit asks for it. A tally
 * is known by its standing_tally_id() alone. Each worker has its own.
 */
#pragma once

#include "sandbox/sandbox.h"

#define TALLIES_MAX 65536 /* for one sandbox */

struct account {
	const struct limits *limits; /* as of the last flow that was judged under it */
	struct budget budgets[SIDE_COUNT];
	struct credit credits[SIDE_COUNT];
};

struct tally {
	struct map_node node;
	LIST_ENTRY(tally) link;
	uint64_t id;
	enum tally_kind kind;
	uint64_t count;
	struct account account[]; /* one, for TALLY_ACCOUNT */
};

static inline struct purse
tally_purse(struct tally *tally, enum side side)
{
	return (struct purse){&tally->account->budgets[side], &tally->account->credits[side]};
}

/* Of a rule that has limits. */
static inline uint64_t
tally_account_id(const struct rule *rule)
{
	return standing_tally_id(TALLY_ACCOUNT, 0, span_of_text(rule->account));
}

struct tally *tally_find(const struct map *tallies, const struct sandbox *sandbox, uint64_t id);
/* Finds it, or starts it at zero. NULL if there is no room. */
struct tally *tally_take(struct map *tallies, struct sandbox *sandbox, enum tally_kind kind,
			 uint64_t id);
/* Removes up to `count` tallies. False if there were none. */
bool tally_remove_some(struct sandbox *sandbox, size_t count);
