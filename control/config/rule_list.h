/* Reads an `allow`, `deny`, `ignore` or `inbound` list. One thread for each reader. */
#pragma once

#include "config/preset.h"
#include "config/rule.h"
#include "policy/rule_set.h"

#define RULE_LIST_TOTAL_MAX 1000000 /* in one document, with presets expanded */
#define RULE_LIST_WHY_MAX 1024

/* Where a rule was written. */
struct rule_origin {
	uint32_t line;
	uint32_t entry; /* its index in the list, which the rules of one preset share */
	const char *why; /* or NULL */
	const struct preset *preset; /* or NULL */
};

struct rule_list {
	const struct rule *rules;
	const struct rule_origin *origins; /* one for each rule */
	uint32_t count;
	/* The number of its presets' `ignore` entries, which follow the rules in both arrays. */
	uint32_t preset_ignore_count;
	uint8_t protocols; /* all that its rules list */
	bool inspects; /* some rule has the proxy decrypt TLS */
	const struct rule_set *set;
	const struct rule_set *preset_ignore; /* NULL if there are none */
	uint64_t digest;
};

/* How many rules the list counts towards RULE_LIST_TOTAL_MAX. */
static inline uint32_t
rule_list_size(const struct rule_list *list)
{
	return list->count + list->preset_ignore_count;
}

/* Reads the list of this kind in `map`. It is empty once the reader has met an error. */
struct rule_list rule_list_read(struct reader *reader, const struct node *map, enum list_kind kind);
/* The `why` in `map`, or NULL if it is missing or empty. */
const char *rule_list_read_why(struct reader *reader, const struct node *map);
/* NULL if the rule is not in this list. */
const struct rule_origin *rule_list_origin(const struct rule_list *list, const struct rule *rule);
