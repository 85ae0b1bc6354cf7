#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"
#include "heads.h"
#include "model_calls.h"
#include "proxy/body/strict_json.h"

static struct json_node *
parse(struct arena *arena, const char *text, struct error *error)
{
	struct json_node *root = strict_json_parse(json_of(arena, text), error);

	if (root != NULL)
		arena_adopt(arena, root, free);
	return root;
}

static bool
is_refused(const char *text, const char *cause)
{
	arena_auto_t arena = {0};
	struct error error = {0};

	if (!parse(&arena, text, &error) && strstr(error.text, cause))
		return true;
	printf("%.100s: %s\n", text, error.text);
	return false;
}

static bool
is_accepted(const char *text)
{
	arena_auto_t arena = {0};

	return parse(&arena, text, &(struct error){0}) != NULL;
}

TEST(a_repeated_key_is_refused_however_it_is_escaped_and_at_any_depth)
{
	CU_ASSERT(is_refused("{'a':1,'b':2,'a':1}", "a repeated key at byte 13"));
	CU_ASSERT(is_refused("{'model':1,'\\u006dodel':2}", "repeated"));
	CU_ASSERT(is_refused("[{'x':[{'/':1,'\\/':2}]}]", "repeated"));
	CU_ASSERT(is_refused("{'\xf0\x9f\x98\x80':1,'\\ud83d\\ude00':2}", "repeated"));
	CU_ASSERT(is_refused("{'\\ud800':1,'\\udc00':2}", "repeated"));
	CU_ASSERT(is_refused("{'':1,'':2}", "repeated"));
	CU_ASSERT(is_accepted("{'a':{'a':1},'b':[{'a':1},{'a':1}],'-c':1,'-C':2,'a\\u0000':3}"));
}

TEST(what_only_some_readers_accept_is_refused_with_its_cause)
{
	static const char *const cases[][2] = {
		{"", "empty"},
		{" ", "no valid value"},
		{"\xef\xbb\xbf{}", "byte-order mark"},
		{"{}{}", "after its end"},
		{"{} x", "after its end"},
		{"{'a':1,}", "no key"},
		{"[1,]", "no valid value"},
		{"{a:1}", "no key"},
		{"{'a' 1}", "no colon"},
		{"{/**/}", "no key"},
		{"[1", "no comma"},
		{"[1}", "no comma"},
		{"[NaN]", "no valid value"},
		{"[-Infinity]", "no valid value"},
		{"[+1]", "no valid value"},
		{"[01]", "no comma"},
		{"[1.]", "no valid value"},
		{"[.5]", "no valid value"},
		{"[1e]", "no valid value"},
		{"[0x10]", "no comma"},
		{"['a\nb']", "control character"},
		{"['\\x41']", "invalid escape"},
		{"['\\u12g4']", "invalid escape"},
		{"['abc\\", "invalid escape"},
		{"['abc", "does not end"},
		{"['\xc0\xaf']", "invalid UTF-8"},
		{"['eight by\xed\xa0\x80tes more']", "invalid UTF-8"},
		{"['\xf4\x90\x80\x80']", "invalid UTF-8"},
		{"['\xe2\x82']", "invalid UTF-8"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		CU_ASSERT(is_refused(cases[i][0], cases[i][1]));
}

TEST(a_cut_emoji_and_a_nul_in_text_are_accepted)
{
	arena_auto_t arena = {0};
	const struct json_node *text =
		parse(&arena, "'a\\ud83d\\u0041\\u0000\\udc00\\n'", &(struct error){0});
	uint8_t out[32];

	CU_ASSERT(span_equal(json_node_decode(text, out, sizeof(out)),
			     BYTES("a\xef\xbf\xbd\x41\0\xef\xbf\xbd\n")));
	CU_ASSERT(span_equal(json_node_decode(text, out, 2), BYTES("a\xef")));
}

TEST(a_member_in_other_letter_case_is_an_error_and_not_a_miss)
{
	static const char *const spellings[] = {"{'TOKENS':1}", "{'tokens':1,'Tokens':2}",
						"{'token\xc5\xbf':1}", "{'to\\u212aens':1}",
						"{'tokens\\u0000x':1}"};
	arena_auto_t arena = {0};
	struct error error = {0};

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		CU_ASSERT(!json_node_member(parse(&arena, spellings[i], &error), "tokens", &error));
		CU_ASSERT(strstr(error.text, "`tokens`") != NULL);
		error = (struct error){0};
	}
	const struct json_node *root = parse(&arena, "{'token':[1],'\\u0074okens':true}", &error);

	CU_ASSERT(json_node_is_true(json_node_member(root, "tokens", &error)));
	CU_ASSERT(!json_node_member(root, "toke", &error) && !error_is_set(&error));
}

static const char *
repeated(struct arena *arena, const char *text, size_t count)
{
	char *out = arena_array(arena, count * strlen(text) + 1, 1);

	for (char *at = out; count--;)
		at = stpcpy(at, text);
	return out;
}

TEST(depth_values_and_keys_have_exact_limits)
{
	arena_auto_t arena = {0};
	const char *deep =
		arena_format(&arena, "%s%s", repeated(&arena, "[", STRICT_JSON_DEPTH_MAX),
			     repeated(&arena, "]", STRICT_JSON_DEPTH_MAX));
	const char *zeros = repeated(&arena, "0,", STRICT_JSON_NODES_MAX - 2);
	const char *key = repeated(&arena, "k", STRICT_JSON_KEY_MAX);

	CU_ASSERT(is_accepted(deep));
	CU_ASSERT(is_refused(arena_format(&arena, "{'a':%s}", deep), "more than 128 levels"));
	CU_ASSERT(is_accepted(arena_format(&arena, "[%s0]", zeros)));
	CU_ASSERT(is_refused(arena_format(&arena, "[%s0,0]", zeros), "more than 1,000,000"));
	CU_ASSERT(is_accepted(arena_format(&arena, "{'%s':0}", key)));
	CU_ASSERT(is_refused(arena_format(&arena, "{'%sk':0}", key), "more than 16 KiB"));
	const char *objects = repeated(&arena, arena_format(&arena, "{'%s':0},", key), 384);

	CU_ASSERT(is_refused(arena_format(&arena, "[%s0]", objects), "more than 6 MiB of keys"));
}

static json_t *
random_string(void)
{
	static const char *const pieces[] = {"a", "\"", "\\", "\n", "/", "é", "€", "😀", "12345678"};
	char text[128] = "", *end = text;

	for (uint64_t count = random_below(8); count--;)
		end = stpcpy(end, pieces[random_below(COUNT_OF(pieces))]);
	return json_string(text);
}

/* NOLINTBEGIN(misc-no-recursion): the documents are shallow. */
static json_t *
random_value(uint32_t depth)
{
	uint64_t kind = random_below(depth ? 7 : 4);

	if (kind < 4)
		return kind == 0   ? json_integer((int32_t)random_next())
		       : kind == 1 ? json_boolean(random_below(2))
				   : random_string();
	json_t *container = kind == 4 ? json_array() : json_object();

	for (uint64_t count = random_below(6); count--;) {
		json_auto_t *key = random_string();

		if (kind == 4)
			json_array_append_new(container, random_value(depth - 1));
		else
			json_object_set_new(container, json_string_value(key),
					    random_value(depth - 1));
	}
	return container;
}

static json_t *
rebuild(const struct json_node *node)
{
	uint8_t text[128];
	json_t *container;

	switch (json_node_type(node)) {
	case JSON_NODE_STRING:
		return json_stringn((char *)text,
				    json_node_decode(node, text, sizeof(text)).length);
	case JSON_NODE_ARRAY:
		container = json_array();
		JSON_NODE_FOREACH(element, node)
			json_array_append_new(container, rebuild(element));
		return container;
	case JSON_NODE_OBJECT:
		container = json_object();
		JSON_NODE_FOREACH(key, node) {
			json_auto_t *name = rebuild(key);

			CU_ASSERT(json_node_is(key, json_string_value(name)));
			json_object_set_new(container, json_string_value(name),
					    rebuild(json_node_value(key)));
		}
		return container;
	default:
		return json_loadb((const char *)node->text, node->length, JSON_DECODE_ANY, NULL);
	}
}
/* NOLINTEND(misc-no-recursion) */

TEST(any_document_that_jansson_writes_is_read_back_the_same)
{
	static const size_t styles[] = {JSON_COMPACT, JSON_INDENT(2), JSON_ENSURE_ASCII,
					JSON_ESCAPE_SLASH};

	for (int round = 0; round < 2000; round++) {
		json_auto_t *value = random_value(4);
		char *text = json_dumps(value, JSON_ENCODE_ANY | styles[round % COUNT_OF(styles)]);
		struct json_node *root = strict_json_parse(span_of_text(text), &(struct error){0});

		CU_ASSERT_PTR_NOT_NULL_FATAL(root);
		json_auto_t *read = rebuild(root);

		CU_ASSERT(json_equal(value, read));
		free(root);
		free(text);
	}
}
