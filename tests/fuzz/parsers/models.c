/* Fuzzes the readers of model calls and of their answers. The first byte chooses the API. */
#include <jansson.h>
#include <stdlib.h>

#include "proxy/body/strict_json.h"
#include "proxy/model/image_size.h"
#include "proxy/model/request.h"
#include "proxy/model/usage.h"
#include "target.h"

#define MAX_OUTPUT 32000

/* NOLINTBEGIN(misc-no-recursion): STRICT_JSON_DEPTH_MAX bounds the depth. */
static void
require_same(const struct json_node *node, const json_t *json)
{
	uint8_t *text = target_copy((struct span){node->text, node->length});
	size_t count = 0;

	if (json_is_string(json))
		REQUIRE(span_equal(json_node_decode(node, text, node->length),
				   (struct span){(const uint8_t *)json_string_value(json),
						 json_string_length(json)}));
	JSON_NODE_FOREACH(child, node) {
		struct span key = json_node_decode(child, text, node->length);

		if (json_is_array(json))
			require_same(child, json_array_get(json, count));
		else
			require_same(json_node_value(child),
				     json_object_getn(json, (const char *)key.data, key.length));
		count++;
	}
	REQUIRE(json != NULL && count == json_array_size(json) + json_object_size(json));
}
/* NOLINTEND(misc-no-recursion) */

/* Jansson differs only in its limits, on lone surrogates, on NUL in a key and on huge numbers. */
TARGET(strict_json)
{
	struct error error = {0};
	json_error_t cause;
	struct json_node *root = strict_json_parse(input, &error);
	json_auto_t *json =
		json_loadb((const char *)input.data ?: "", input.length,
			   JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &cause);

	REQUIRE((root == NULL) == error_is_set(&error));
	if (root != NULL && json != NULL)
		require_same(root, json);
	else if (root != NULL)
		REQUIRE(strstr(cause.text, "invalid Unicode") ||
			json_error_code(&cause) == json_error_null_byte_in_key ||
			json_error_code(&cause) == json_error_numeric_overflow);
	else if (json != NULL) /* it also ignores a NUL after a word or number */
		REQUIRE(strstr(error.text, "more than") || memchr(input.data, '\0', input.length));
	free(root);
}

static enum body_format
format_of(uint8_t byte)
{
	return BODY_ANTHROPIC_MESSAGES +
	       (byte & 0x0f) % (BODY_FORMAT_COUNT - BODY_ANTHROPIC_MESSAGES);
}

static bool
is_printable(const char *text, size_t size)
{
	for (size_t i = 0; i < size && (text[i] == '\0' || (text[i] >= ' ' && text[i] < 0x7f)); i++)
		if (text[i] == '\0')
			return true;
	return false;
}

static bool
read_request(uint8_t choice, struct span target, struct span body, struct model_request *request)
{
	static const char *const hosts[] = {"a.example", "api.openai.com", "api.mistral.ai",
					    "api.deepseek.com"};
	const struct http_head head = {.authority = span_of_text(hosts[choice >> 4 & 3]),
				       .target = target};
	struct error error = {0};
	bool is_valid = (choice & 0x40 ? model_request_read_message : model_request_read)(
		request, format_of(choice), &head, body, &error);

	REQUIRE(is_valid != error_is_set(&error) && is_printable(error.text, sizeof(error.text)));
	return is_valid;
}

/* The target comes next, after its length. A rewritten call must ask for what was reserved. */
TARGET(model_request)
{
	struct cursor cursor = cursor_over(input);
	uint8_t choice = cursor_u8(&cursor);
	struct span target = cursor_sized(&cursor, 1);
	struct model_request request, again;
	const struct request_body *body = &request.body;
	struct buffer rewritten = {0};

	if (!read_request(choice, target, cursor.rest, &request))
		return;
	REQUIRE(is_printable(body->model, sizeof(body->model)) &&
		is_printable(body->previous_response, sizeof(body->previous_response)) &&
		is_printable(body->other_tool, sizeof(body->other_tool)) &&
		is_printable(body->uncountable_part, sizeof(body->uncountable_part)));
	REQUIRE(body->is_free == (body->input_estimate == 0) && body->input_estimate < INT64_MAX);
	if (!model_request_rewrite(&request, cursor.rest, MAX_OUTPUT, &rewritten))
		return;
	REQUIRE(read_request(choice, target, buffer_bytes(&rewritten), &again));
	REQUIRE(again.edit_count == 0 && again.body.max_output == (body->max_output ?: MAX_OUTPUT));
	REQUIRE(again.body.choices == body->choices &&
		again.body.server_tools == body->server_tools);
	REQUIRE(strcmp(again.body.model, body->model) == 0);
	buffer_free(&rewritten);
}

static struct model_usage
read_usage(uint8_t choice, struct span rest, size_t piece)
{
	struct usage_reader *reader =
		choice & 0x40 ? usage_reader_create_for_websocket(format_of(choice))
			      : usage_reader_create(format_of(choice),
						    &(struct http_head){.status = 200});

	for (size_t length; rest.length; rest = span_after(rest, length)) {
		length = min_u64(piece, rest.length);
		usage_reader_feed(reader,
				  (struct span){target_copy(span_first(rest, length)), length});
	}
	return usage_reader_finish(reader, choice & 0x80);
}

/* The usage must not depend on how the answer was split. */
TARGET(model_usage)
{
	struct cursor cursor = cursor_over(input);
	uint8_t choice = cursor_u8(&cursor);
	struct model_usage whole = read_usage(choice, cursor.rest, SIZE_MAX);
	struct model_usage split = read_usage(choice, cursor.rest, 1 + (choice >> 4 & 3));

	REQUIRE(whole.is_final == split.is_final && whole.input == split.input &&
		whole.output == split.output && whole.cache_read == split.cache_read &&
		whole.cache_write == split.cache_write);
	REQUIRE(is_printable(whole.response, sizeof(whole.response)) &&
		strcmp(whole.response, split.response) == 0);
}

TARGET(image_size)
{
	struct image_size size = image_size_read(input);

	REQUIRE((size.width == 0) == (size.height == 0));
}
