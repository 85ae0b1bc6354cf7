#include "advice/rule_summary.h"

#include "policy/routes.h"
#include "util/json.h"

static json_t *
texts_to_json(const char *const *texts, uint32_t count)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(list, json_safe_string(texts[i]));
	return list;
}

/* The names of the bits that are set. `names` ends in NULL. */
static json_t *
bits_to_json(uint32_t bits, const char *const *names)
{
	json_t *list = json_array();

	for (uint32_t bit = 0; names[bit] != NULL; bit++)
		if (bits >> bit & 1)
			json_array_append_new(list, json_string(names[bit]));
	return list;
}

static json_t *
inspection_to_json(const struct rule *rule, bool calls_models)
{
	static const char *const server_tools[] = ENUM_NAMES(SERVER_TOOLS);

	return json_pack("{ss sb ss? sb so so so}", "access", rule->may_write ? "write" : "read",
			 "calls_models", calls_models, "credential", rule->credential,
			 "sandbox_keys", rule->sandbox_keys, "repos",
			 texts_to_json(rule->repos, rule->repo_count), "models",
			 texts_to_json(rule->models, rule->model_count), "server_tools",
			 bits_to_json(rule->server_tools, server_tools));
}

/* An entry has one rule, or a preset's several. Those that are inspected share their options. */
static json_t *
entry_to_json(const struct rule *rules, uint32_t count, const struct rule_origin *origin)
{
	const struct preset *preset = origin->preset;
	const struct rule *inspected = NULL;
	uint32_t protocols = 0;
	bool calls_models = false;

	for (const struct rule *rule = rules; rule < rules + count; rule++) {
		protocols |= rule->protocols;
		calls_models |= rule->routes != NULL && routes_call_models(rule->routes);
		if (rule->inspect)
			inspected = rule;
	}
	return json_pack("{so sI so so so so?}", "rule",
			 preset ? json_sprintf("preset %s", preset->name)
				: json_safe_string(rules->text),
			 "line", (json_int_t)origin->line, "protocols",
			 bits_to_json(protocols, RULE_PROTOCOL_NAMES), "methods",
			 texts_to_json(rules->methods, preset ? 0 : rules->method_count), "paths",
			 texts_to_json(rules->paths, preset ? 0 : rules->path_count), "inspection",
			 inspected ? inspection_to_json(inspected, calls_models) : NULL);
}

json_t *
rule_summary_list(const struct rule_list *list, size_t most)
{
	json_t *entries = json_array();
	uint32_t first = 0;

	while (first < list->count && json_array_size(entries) < most) {
		const struct rule_origin *origin = &list->origins[first];
		uint32_t count = 1;

		while (first + count < list->count && origin[count].entry == origin->entry)
			count++;
		json_array_append_new(entries, entry_to_json(&list->rules[first], count, origin));
		first += count;
	}
	return entries;
}
