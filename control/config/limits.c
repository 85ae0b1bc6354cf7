/* Reads a `limits` mapping, by the table in policy/limits.h. */
#include "config/rule.h"
#include "config/units.h"

#define COUNT_MAX 1000000000
#define TOKENS_MAX UINT64_C(1000000000000000)
/* A rate times SECOND fits in 64 bits. */
#define SIZE_RATE_MAX (10 * GB)

static const struct units_range ranges[] = {
	[LIMIT_UNIT_SIZE] = {UNITS_SIZE, 0, UNITS_SIZE_MAX},
	[LIMIT_UNIT_SIZE_RATE] = {UNITS_SIZE, 1, SIZE_RATE_MAX},
	[LIMIT_UNIT_COUNT] = {UNITS_COUNT, 0, COUNT_MAX},
	[LIMIT_UNIT_COUNT_RATE] = {UNITS_COUNT, 1, COUNT_MAX},
	[LIMIT_UNIT_DURATION] = {UNITS_DURATION, MILLISECOND, UNITS_DURATION_MAX},
	[LIMIT_UNIT_TOKENS] = {UNITS_COUNT, 0, TOKENS_MAX},
	[LIMIT_UNIT_MONEY] = {UNITS_MONEY, 0, UNITS_MONEY_MAX},
};

uint64_t
config_read_limit(struct reader *reader, const struct node *node, enum limit_unit unit)
{
	return units_read(reader, node, ranges[unit], UNLIMITED);
}

struct limits
config_read_policy_limits(struct reader *reader, const struct node *node)
{
	const char *keys[LIMIT_COUNT + 1] = {NULL};
	struct limits limits = {0};

	for (size_t i = 0; i < LIMIT_COUNT; i++)
		keys[i] = limit_table[i].key;
	reader_map(reader, node, &(struct map_keys){.optional = keys});
	for (const struct limit *limit = limit_table; limit < limit_table + LIMIT_COUNT; limit++)
		*(uint64_t *)((char *)&limits + limit->offset) =
			config_read_limit(reader, node_get(node, limit->key), limit->unit);
	return limits;
}

static void
fail_policy_limit(struct reader *reader, const struct node *node)
{
	const char *others = NULL, *last = NULL;
	arena_auto_t temp = {0};

	for (const struct limit *limit = limit_table; limit < limit_table + LIMIT_COUNT; limit++) {
		if (limit->scope != LIMIT_SCOPE_RULE)
			continue;
		others = others ? arena_format(&temp, "%s, %s", others, last) : last;
		last = limit->key;
	}
	reader_fail(reader, node, "only a policy has this limit; a rule takes %s and %s", others,
		    last);
}

const struct limits *
config_read_rule_limits(struct reader *reader, const struct node *node)
{
	if (node == NULL)
		return NULL;
	struct limits limits = config_read_policy_limits(reader, node);

	for (const struct limit *limit = limit_table; limit < limit_table + LIMIT_COUNT; limit++)
		if (limit->scope != LIMIT_SCOPE_RULE && node_get(node, limit->key) != NULL)
			fail_policy_limit(reader, node_get(node, limit->key));
	return node->first ? arena_copy(reader->arena, &limits, 1, sizeof(limits)) : NULL;
}
