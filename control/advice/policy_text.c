#include "advice/policy_text.h"

#include <stdlib.h>
#include <strings.h>
#include <yaml.h>

#include "config/yaml.h"
#include "util/json.h"

/* From this depth on, collections are written within their line. */
#define FLOW_DEPTH 2

static bool
has_few_presets(struct reader *reader, const struct node *root)
{
	uint32_t count = 0;

	for (const struct node *list = root->first; list != NULL; list = list->next)
		for (const struct node *rule = list->first; rule != NULL; rule = rule->next)
			if (node_get(rule, "preset") != NULL && ++count > POLICY_TEXT_PRESETS_MAX)
				return reader_fail(reader, rule, "more than %d presets",
						   POLICY_TEXT_PRESETS_MAX);
	return true;
}

const struct node *
policy_text_read(struct draft *draft, struct reader *reader, const char *name, const char *text)
{
	char *copy = arena_strdup(&reader->scratch, text);
	const struct span joined = {(uint8_t *)copy,
				    config_yaml_join_surrogates(copy, strlen(copy))};
	const struct node *root = config_yaml_parse_limited(&reader->scratch, &reader->errors,
							    joined, POLICY_TEXT_NODES_MAX, MIB);

	if (root != NULL && has_few_presets(reader, root))
		draft_read(draft, reader, root, name);
	if (root != NULL && reader->errors.count == 0 && draft->is_live)
		policies_check_credentials(reader, root, config_policy_of(draft->policy),
					   draft->global);
	return reader->errors.count == 0 ? root : NULL;
}

json_t *
policy_text_diagnostics(struct diagnostics *diagnostics)
{
	json_t *list = json_array();

	diagnostics_sort(diagnostics);
	for (uint32_t i = 0; i < diagnostics->kept; i++) {
		const struct diagnostic *item = &diagnostics->items[i];
		const char *field = item->path[0] ? item->path : NULL;

		if (item->key != NULL)
			field = arena_format(&diagnostics->arena, "%s%s%.200s", item->path,
					     field ? "." : "", item->key);
		json_array_append_new(
			list,
			json_pack("{so so so? so?}", "message", json_safe_string(item->message),
				  "field", json_safe_string(field), "line",
				  item->line ? json_integer(item->line) : NULL, "column",
				  item->column ? json_integer(item->column) : NULL));
	}
	return list;
}

/* The schema reads every scalar as text, so only what would pass for null needs quotes. */
static int
add_text(yaml_document_t *document, const char *text)
{
	bool like_null = text[0] == '\0' || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0;

	return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
					like_null || strchr(text, '\n')
						? YAML_DOUBLE_QUOTED_SCALAR_STYLE
						: YAML_ANY_SCALAR_STYLE);
}

/* NOLINTBEGIN(misc-no-recursion): NODE_DEPTH_MAX bounds a definition. */
static int
add_value(yaml_document_t *document, json_t *json, int depth)
{
	bool is_block = depth < FLOW_DEPTH;
	char scalar[32] = ""; /* a number or a boolean */
	const char *key;
	json_t *value;
	size_t i;

	if (json_is_array(json)) {
		int list = yaml_document_add_sequence(document, NULL,
						      is_block ? YAML_BLOCK_SEQUENCE_STYLE
							       : YAML_FLOW_SEQUENCE_STYLE);

		json_array_foreach(json, i, value)
			yaml_document_append_sequence_item(document, list,
							   add_value(document, value, depth + 1));
		return list;
	}
	if (json_is_object(json)) {
		int map = yaml_document_add_mapping(document, NULL,
						    is_block ? YAML_BLOCK_MAPPING_STYLE
							     : YAML_FLOW_MAPPING_STYLE);

		json_object_foreach(json, key, value)
			yaml_document_append_mapping_pair(document, map, add_text(document, key),
							  add_value(document, value, depth + 1));
		return map;
	}
	if (json_is_string(json))
		return add_text(document, json_string_value(json));
	json_dumpb(json, scalar, sizeof(scalar) - 1, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	return add_text(document, scalar);
}
/* NOLINTEND(misc-no-recursion) */

const char *
policy_text_write(struct arena *arena, const struct config_policy *source)
{
	json_auto_t *definition = arena_require(json_loads(source->definition, 0, NULL));
	char *text = NULL;
	size_t length;
	FILE *stream = arena_require(open_memstream(&text, &length));
	yaml_document_t document;
	yaml_emitter_t emitter;

	if (!yaml_document_initialize(&document, NULL, NULL, NULL, true, true) ||
	    !yaml_emitter_initialize(&emitter))
		arena_require(NULL);
	add_value(&document, definition, 0);
	yaml_emitter_set_output_file(&emitter, stream);
	yaml_emitter_set_width(&emitter, -1);
	yaml_emitter_set_unicode(&emitter, true);
	arena_require(yaml_emitter_dump(&emitter, &document) ? stream : NULL);
	yaml_emitter_delete(&emitter);
	fclose(stream);
	arena_adopt(arena, text, free);
	return text;
}
