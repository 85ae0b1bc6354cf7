#include "config/json.h"

#include <stdlib.h>

static const char *const *const boolean_keys = WORDS(
	"reveal", "private", "private_data", "approval", "free_text", "inspect", "sandbox_keys");
static const char *const *const number_keys =
	WORDS("vlan", "ttl", "depth", "ports", "dns_types", "violations", "denied_lookups",
	      "tool_violations", "max_output", "context_window");
static const char *const *const list_keys =
	WORDS("allow", "deny", "ignore", "inbound", "addresses", "ports", "protocols", "methods",
	      "paths", "apps", "dns_types", "tools", "parameters", "under", "one_of", "models",
	      "server_tools", "repos", "projects", "record");

static const char *
text_of(struct arena *arena, const json_t *json)
{
	if (json_is_integer(json))
		return arena_format(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(json));
	if (json_is_real(json))
		return arena_format(arena, "%.15g", json_real_value(json));
	if (json_is_boolean(json))
		return json_is_true(json) ? "true" : "false";
	return arena_strdup(arena, json_string_value(json));
}

/* NOLINTBEGIN(misc-no-recursion): NODE_DEPTH_MAX bounds both. */
static void
fill(struct reader *reader, struct node *node, const json_t *json, int depth)
{
	struct arena *arena = &reader->scratch;
	const char *key;
	json_t *child;

	if (json == NULL || json_is_null(json))
		return;
	if (depth > NODE_DEPTH_MAX) {
		reader_fail(reader, node, "is nested deeper than %d levels", NODE_DEPTH_MAX);
	} else if (json_string_length(json) > NODE_TEXT_MAX) {
		reader_fail(reader, node, "is longer than %d bytes", NODE_TEXT_MAX);
	} else if (json_is_string(json) &&
		   strlen(json_string_value(json)) != json_string_length(json)) {
		reader_fail(reader, node, "holds a NUL");
	} else if (json_is_object(json)) {
		node->kind = NODE_MAP;
		json_object_foreach((json_t *)json, key, child)
			fill(reader, node_add(arena, node, arena_strdup(arena, key), 0), child,
			     depth + 1);
	} else if (json_is_array(json)) {
		node->kind = NODE_LIST;
		for (size_t i = 0; i < json_array_size(json); i++)
			fill(reader, node_add(arena, node, NULL, 0), json_array_get(json, i),
			     depth + 1);
	} else {
		node->kind = NODE_TEXT;
		node->text = text_of(arena, json);
	}
}

static bool
has_parent_key(const struct node *field, const char *key)
{
	return field->parent->key != NULL && strcmp(field->parent->key, key) == 0;
}

static json_t *
scalar_of(struct reader *reader, const struct node *node)
{
	const struct node *field = node->key != NULL ? node : node->parent;

	if (reader_is_one_of(field->key, boolean_keys))
		return json_boolean(reader_bool(reader, node, false));
	if (reader_is_one_of(field->key, number_keys) || has_parent_key(field, "limits")) {
		json_auto_t *number = json_loads(node->text, JSON_DECODE_ANY, NULL);

		/* Only if config_json_read() would turn it back into the same text. */
		if (json_is_number(number) &&
		    strcmp(text_of(&reader->scratch, number), node->text) == 0)
			return json_incref(number);
	}
	return json_string(node->text);
}

static json_t *
json_of(struct reader *reader, const struct node *node, bool is_root)
{
	if (node->kind == NODE_TEXT)
		return node->key && reader_is_one_of(node->key, list_keys)
			       ? json_pack("[o]", scalar_of(reader, node))
			       : scalar_of(reader, node);
	json_t *json = node->kind == NODE_LIST ? json_array() : json_object();
	const char *key = !is_root && node->key != NULL ? node->key : "";
	bool holds_labels = strcmp(key, "labels") == 0 && !has_parent_key(node, "parameters");
	/* A parameter without bounds is still one that its tool takes. */
	bool holds_parameters = strcmp(key, "parameters") == 0 && node->kind == NODE_MAP;

	for (const struct node *child = node->first; child != NULL; child = child->next) {
		if (child->kind == NODE_NULL && !holds_parameters)
			continue;
		json_t *value =
			holds_labels ? json_string(child->text) : json_of(reader, child, false);

		if ((node->kind == NODE_LIST ? json_array_append_new(json, value)
					     : json_object_set_new(json, child->key, value)) != 0)
			reader_fail(reader, child, "cannot be written as JSON");
	}
	return json;
}
/* NOLINTEND(misc-no-recursion) */

const struct node *
config_json_read(struct reader *reader, const json_t *json)
{
	struct node *root = node_add(&reader->scratch, NULL, NULL, 0);

	fill(reader, root, json, 1);
	return root;
}

const char *
config_json_write(struct reader *reader, const struct node *node)
{
	if (reader->errors.count > 0)
		return NULL;
	json_auto_t *json = json_of(reader, node, true);
	char *text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(15));

	arena_adopt(reader->arena, text, free);
	return text;
}
