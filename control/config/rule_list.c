#include "config/rule_list.h"

#include "config/digest.h"
#include "config/preset_entry.h"
#include "config/rule_budget.h"

/* One entry, which stands for its preset's rules if it has one, with its own options. */
struct entry {
	struct rule rule;
	struct rule_origin origin;
	uint32_t count; /* of the rules that it stands for */
};

const char *
rule_list_read_why(struct reader *reader, const struct node *map)
{
	const struct node *node = node_get(map, "why");

	if (node == NULL || node->kind == NODE_NULL ||
	    (node->text && node->text[strspn(node->text, " \t\r\n")] == '\0'))
		return NULL;
	return reader_string(reader, node, RULE_LIST_WHY_MAX, NULL);
}

static void
destroy_set(void *set)
{
	rule_set_destroy(set);
}

static const struct rule_set *
index_rules(struct arena *arena, const struct rule *rules, uint32_t count)
{
	if (count == 0)
		return NULL;
	struct rule_set *set = rule_set_create(rules, count);

	arena_adopt(arena, set, destroy_set);
	return set;
}

static struct rule_list
compile(struct arena *arena, const struct entry *entry, uint32_t count, uint32_t ignore_count,
	enum list_kind kind, const struct rule_set *inherited)
{
	struct rule *rules = arena_array(arena, count + ignore_count, sizeof(*rules));
	struct rule_origin *origins = arena_array(arena, count + ignore_count, sizeof(*origins));
	uint8_t protocols = 0;
	bool inspects = false;

	for (uint32_t at = 0, ignore_at = count; at < count || ignore_at < count + ignore_count;
	     entry++) {
		const struct preset *preset = entry->origin.preset;

		for (uint32_t i = 0; i < entry->count; i++, at++) {
			rules[at] =
				preset ? preset_entry_rule(preset, &entry->rule, i) : entry->rule;
			origins[at] = entry->origin;
			protocols |= rules[at].protocols;
			inspects |= rules[at].inspect && (rules[at].protocols & PROTOCOL_TLS);
		}
		for (uint32_t i = 0; preset != NULL && i < preset->ignore_count; i++, ignore_at++) {
			rules[ignore_at] = preset->ignore[i];
			origins[ignore_at] = entry->origin;
		}
	}
	rule_budget_separate(arena, rules, origins, count, inherited);
	if (kind == LIST_IGNORE) { /* to ignore a preset is to ignore both of its lists */
		count += ignore_count;
		ignore_count = 0;
	}
	return (struct rule_list){
		.rules = rules,
		.origins = origins,
		.count = count,
		.preset_ignore_count = ignore_count,
		.protocols = protocols,
		.inspects = inspects,
		.set = index_rules(arena, rules, count),
		.preset_ignore = index_rules(arena, rules + count, ignore_count),
		.digest = digest_rules(rules, count + ignore_count),
	};
}

struct rule_list
rule_list_read(struct reader *reader, const struct node *map, enum list_kind kind)
{
	const struct node *node = node_get(map, rule_list_key(kind));
	struct node_list items = reader_list(reader, node, RULE_LIST_TOTAL_MAX);
	arena_auto_t temp = {0};
	struct entry *entries = arena_array(&temp, items.count, sizeof(*entries));
	uint32_t count = 0;
	uint32_t ignore_count = 0;

	for (uint32_t i = 0; i < items.count; i++) {
		const struct node *item = items.at[i];
		struct rule *rule = &entries[i].rule;
		const struct preset *preset = NULL;

		rule_read(reader, item, kind, rule);
		const char *why = rule_list_read_why(reader, item);

		if (rule_is_preset(item, kind))
			preset = preset_read(reader, node_get(item, "preset"));
		if (preset != NULL && kind == LIST_ALLOW)
			preset_entry_read(reader, item, preset, rule);
		entries[i].origin = (struct rule_origin){item->line, item->index, why, preset};
		entries[i].count = preset ? preset_entry_rule_count(preset, rule) : 1;
		count += entries[i].count;
		ignore_count += preset ? preset->ignore_count : 0;
	}
	if (reader->rule_count <= RULE_LIST_TOTAL_MAX) {
		reader->rule_count += count + ignore_count;
		if (reader->rule_count > RULE_LIST_TOTAL_MAX)
			reader_fail(reader, node,
				    "more than %d rules in all, with presets expanded",
				    RULE_LIST_TOTAL_MAX);
	}
	if (count + ignore_count == 0 || reader->errors.count > 0)
		return (struct rule_list){0};
	return compile(reader->arena, entries, count, ignore_count, kind, reader->policy_rules);
}

const struct rule_origin *
rule_list_origin(const struct rule_list *list, const struct rule *rule)
{
	size_t index = ((uintptr_t)rule - (uintptr_t)list->rules) / sizeof(*rule);

	return index < rule_list_size(list) ? &list->origins[index] : NULL;
}
