#include "config/preset.h"

#include <pthread.h>
#include <stdlib.h>

#include "config/rule.h"
#include "config/yaml.h"
#include "policy/host_pattern.h"

#define PRESET_RULES_MAX 1024

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct arena arena;
static struct preset *presets;
static const char **names; /* of the presets, and then NULL */
static const char **api_names; /* of those that have an `api`, and then NULL */

static void
read_rules(struct reader *reader, const char *preset, struct node_list items, enum list_kind kind,
	   struct rule *rules)
{
	for (uint32_t i = 0; i < items.count; i++) {
		rule_read(reader, items.at[i], kind, &rules[i]);
		rules[i].is_from_preset = true;
		if (rules[i].host != NULL)
			rules[i].text =
				arena_format(reader->arena, "preset %s: %s", preset, rules[i].text);
		else
			reader_fail(reader, items.at[i], "preset %s has a bad rule", preset);
	}
}

/* Gives each rule the routes of the first key that covers its host. */
static void
read_routes(struct routes_reader *routes, const struct node *node, struct rule *rules,
	    uint32_t count)
{
	struct reader *reader = routes->reader;
	struct node_list entries = reader_entries(reader, node, PRESET_RULES_MAX);

	for (uint32_t i = 0; i < entries.count; i++) {
		const struct routes *table = preset_routes_read(routes, entries.at[i], "");
		char *patterns = arena_strdup(&reader->scratch, entries.at[i]->key);

		for (const char *pattern; (pattern = strsep(&patterns, " ")) != NULL;) {
			bool is_used = false;

			for (struct rule *rule = rules; rule < rules + count; rule++)
				if (!rule->routes && host_pattern_matches(pattern, 0, rule->host)) {
					rule->routes = table;
					is_used = true;
				}
			if (!is_used)
				reader_fail(reader, entries.at[i], "'%s' is no rule's host",
					    pattern);
		}
	}
	for (struct rule *rule = rules; rule < rules + count; rule++)
		rule->routes = rule->routes ?: preset_routes_default(routes);
}

/* `apis` has the `api` list of this preset, and those of the earlier ones. */
static struct preset
read_preset(struct reader *reader, const char *name, const struct node *root,
	    const struct strmap *apis)
{
	const struct map_keys keys = {
		.required = WORDS("description", "source", "uploads"),
		.optional = WORDS("rules", "write_rules", "ignore", "routes", "api"),
	};
	struct routes_reader routes = {reader, name, apis};

	reader_map(reader, root, &keys);
	struct node_list read = reader_list(reader, node_get(root, "rules"), PRESET_RULES_MAX);
	struct node_list write =
		reader_list(reader, node_get(root, "write_rules"), PRESET_RULES_MAX);
	struct node_list ignore = reader_list(reader, node_get(root, "ignore"), PRESET_RULES_MAX);
	uint32_t count = read.count + write.count;
	struct rule *rules = arena_array(reader->arena, count + ignore.count, sizeof(*rules));
	const struct node *api = node_get(root, "api");

	read_rules(reader, name, read, LIST_ALLOW, rules);
	read_rules(reader, name, write, LIST_ALLOW, rules + read.count);
	read_rules(reader, name, ignore, LIST_IGNORE, rules + count);
	if (reader->errors.count == 0)
		read_routes(&routes, node_get(root, "routes"), rules, count);
	struct preset preset = {
		.name = name,
		.rules = rules,
		.rule_count = read.count,
		.write_rule_count = write.count,
		.ignore = rules + count,
		.ignore_count = ignore.count,
		.uploads = reader_bool(reader, node_get(root, "uploads"), true),
		.features = routes.features,
	};

	preset.api = api ? preset_routes_read(&routes, api, "/**") : NULL;
	return preset;
}

/* The files are part of the executable, so an error in one is a bug. */
static void
read_all(void)
{
	struct reader reader = {.arena = &arena};
	struct strmap *apis = strmap_create(&reader.scratch);
	size_t api_count = 0;

	presets = arena_array(&arena, preset_file_count, sizeof(*presets));
	names = arena_array(&arena, preset_file_count + 1, sizeof(*names));
	api_names = arena_array(&arena, preset_file_count + 1, sizeof(*api_names));
	for (size_t i = 0; i < preset_file_count; i++) {
		const struct node *root = config_yaml_parse(&reader.scratch, &reader.errors,
							    span_of_text(preset_files[i].yaml));

		names[i] = preset_files[i].name;
		if (node_get(root, "api") != NULL) {
			api_names[api_count++] = names[i];
			*strmap_slot(apis, names[i]) = node_get(root, "api");
		}
		presets[i] = read_preset(&reader, names[i], root, apis);
		if (reader.errors.count > 0) {
			diagnostics_print(stderr, names[i], "error: ", &reader.errors.items[0]);
			abort();
		}
	}
	reader_free(&reader);
}

const struct preset *
preset_get(size_t index)
{
	pthread_once(&once, read_all);
	return &presets[index];
}

const struct preset *
preset_find(const char *name)
{
	pthread_once(&once, read_all);
	int index = reader_index_of(name, names);

	return index < 0 ? NULL : &presets[index];
}

const struct preset *
preset_read(struct reader *reader, const struct node *node)
{
	pthread_once(&once, read_all);
	int index = reader_choice(reader, node, "preset", names, -1);

	return index < 0 ? NULL : &presets[index];
}

const struct routes *
preset_read_api(struct reader *reader, const struct node *node)
{
	if (node == NULL)
		return NULL;
	pthread_once(&once, read_all);
	int index = reader_choice(reader, node, "API", api_names, -1);

	return index < 0 ? NULL : preset_find(api_names[index])->api;
}
