/*
 * Reads how much output and how many searches a call asks for, and makes it state a maximum of each
 * and ask for its usage.
 */
#include <inttypes.h>
#include <stdio.h>

#include "proto/http_syntax.h"
#include "proxy/model/internal.h"

/* No model writes this much, and the product of two such counts fits in 64 bits. */
#define COUNT_MAX INT32_MAX

/* A count of tokens or choices, as the body states it. */
struct count {
	const struct json_node *node; /* NULL if the member is missing */
	uint64_t value; /* 0 for null, and for a negative number, which some read as "no limit" */
};

static struct count
parse_count(struct call_reader *reader, const struct json_node *node, const char *name)
{
	struct count count = {node};
	struct span digits, fraction;

	if (json_node_type(node) == JSON_NODE_NULL)
		return count;
	/* Readers agree on 400.0, but not on 4e2, 400.5 or "400". */
	fraction = span_after((struct span){node->text, node->length}, node->text[0] == '-');
	if (http_syntax_split(&fraction, '.', &digits) && !span_equal(fraction, span_of_text("0")))
		digits.length = 0;
	if (json_node_type(node) != JSON_NODE_NUMBER || digits.length == 0 ||
	    !http_syntax_decimal(digits, UINT64_C(1) << 53, &count.value))
		error_set(reader->error, "`%s` must be a whole number below 2^53, in plain digits",
			  name);
	count.value = node->text[0] == '-' ? 0 : min_u64(count.value, COUNT_MAX);
	return count;
}

static struct count
read_count(struct call_reader *reader, const struct json_node *object, const char *name)
{
	return parse_count(reader, member(reader, object, name), name);
}

uint64_t
output_limit_count(struct call_reader *reader, const struct json_node *object, const char *name)
{
	return read_count(reader, object, name).value;
}

static void
add_edit(struct call_reader *reader, struct model_edit edit)
{
	struct model_request *request = reader->request;
	uint32_t at = request->edit_count++;

	for (; at > 0 && request->edits[at - 1].offset > edit.offset; at--)
		request->edits[at] = request->edits[at - 1];
	/* Two members are added to an object that had none. */
	if (at > 0 && request->edits[at - 1].offset == edit.offset)
		edit.needs_comma = true;
	request->edits[at] = edit;
}

static void
replace_value(struct call_reader *reader, const struct json_node *value, struct model_edit edit)
{
	edit.offset = value->text - reader->text;
	edit.removed = value->length;
	add_edit(reader, edit);
}

static void
append_member(struct call_reader *reader, const struct json_node *object, struct model_edit edit)
{
	edit.offset = object->text + object->length - 1 - reader->text;
	edit.needs_comma = json_node_first(object) != NULL;
	add_edit(reader, edit);
}

/* The edit that writes the maximum of output between two texts. */
static struct model_edit
maximum_between(const char *before, const char *after)
{
	return (struct model_edit){.before = before, .has_max_output = true, .after = after};
}

static struct model_edit
plain_text(const char *text)
{
	return (struct model_edit){.before = text, .after = ""};
}

/* The names for a maximum of output. Those after MAX_OUTPUT_TOKENS are self-hosted servers' own. */
enum maximum_field {
	MAX_TOKENS,
	MAX_COMPLETION_TOKENS,
	MAX_OUTPUT_TOKENS,
	MAX_NEW_TOKENS,
	N_PREDICT,
	MAXIMUM_FIELD_COUNT,
};

static const struct {
	const char *name;
	const char *as_key;
} maximum_fields[] = {
	[MAX_TOKENS] = {"max_tokens", "\"max_tokens\":"},
	[MAX_COMPLETION_TOKENS] = {"max_completion_tokens", "\"max_completion_tokens\":"},
	[MAX_OUTPUT_TOKENS] = {"max_output_tokens", "\"max_output_tokens\":"},
	[MAX_NEW_TOKENS] = {"max_new_tokens"},
	[N_PREDICT] = {"n_predict"},
};

_Static_assert(MAXIMUM_FIELD_COUNT + 2 <= MODEL_EDITS_MAX, "each field, searches and usage");

/* Such a model refuses `max_tokens`, behind a router that passes the body on as well. */
static bool
is_openai_reasoning_model(const char *name)
{
	if (name[0] == 'o')
		return http_syntax_is_digit(name[1]);
	return starts_with(name, "gpt-") && name[4] >= '5' && name[4] <= '9';
}

/* The field to which the maximum is written, if the call states none that the server heeds. */
static enum maximum_field
preferred_field(const struct call_reader *reader)
{
	if (reader->format == BODY_OPENAI_RESPONSES)
		return MAX_OUTPUT_TOKENS;
	if (reader->format == BODY_OPENAI_CHAT &&
	    (reader->server == CHAT_SERVER_OPENAI ||
	     (reader->server == CHAT_SERVER_OTHER &&
	      is_openai_reasoning_model(reader->body->model))))
		return MAX_COMPLETION_TOKENS;
	return MAX_TOKENS;
}

static bool
is_heeded(const struct call_reader *reader, enum maximum_field field)
{
	if (reader->format != BODY_OPENAI_CHAT)
		return field == preferred_field(reader);
	return field == MAX_TOKENS ||
	       (field == MAX_COMPLETION_TOKENS && reader->server != CHAT_SERVER_MAX_TOKENS_ONLY);
}

/* A call may state several maxima, and servers differ on which wins, so the largest counts. */
static void
read_maximum(struct call_reader *reader, const struct json_node *root)
{
	/* With 0, these two only read the input, to cache it or to score it. */
	bool allows_zero = reader->format == BODY_ANTHROPIC_MESSAGES ||
			   reader->format == BODY_OPENAI_COMPLETIONS;
	enum maximum_field preferred = preferred_field(reader);
	const struct json_node *preferred_node = NULL;
	bool has_maximum = false;

	for (enum maximum_field field = 0; field < MAXIMUM_FIELD_COUNT; field++) {
		struct count count = read_count(reader, root, maximum_fields[field].name);

		if (field == preferred)
			preferred_node = count.node;
		if (json_node_type(count.node) != JSON_NODE_NUMBER)
			continue;
		if (allows_zero && field == preferred && count.node->text[0] == '0')
			count.value = 1;
		if (count.value == 0)
			replace_value(reader, count.node, maximum_between("", ""));
		has_maximum |= is_heeded(reader, field);
		reader->body->max_output = max_u64(reader->body->max_output, count.value);
	}
	if (has_maximum)
		return;
	if (preferred_node != NULL)
		replace_value(reader, preferred_node, maximum_between("", ""));
	else
		append_member(reader, root, maximum_between(maximum_fields[preferred].as_key, ""));
}

static bool
read_flag(struct call_reader *reader, const struct json_node *value, const char *name)
{
	if (json_node_type(value) != JSON_NODE_NULL && json_node_type(value) != JSON_NODE_BOOLEAN)
		error_set(reader->error, "`%s` must be true or false", name);
	return json_node_is_true(value);
}

/* False if the value is neither an object nor null. */
static bool
check_object(struct call_reader *reader, const struct json_node *value, const char *name)
{
	return json_node_type(value) == JSON_NODE_NULL ||
	       json_node_type(value) == JSON_NODE_OBJECT ||
	       error_set(reader->error, "`%s` must be an object", name);
}

static void
ask_for_usage(struct call_reader *reader, const struct json_node *root)
{
	const struct json_node *options = member(reader, root, "stream_options");
	const struct json_node *asks = member(reader, options, "include_usage");

	if (!check_object(reader, options, "stream_options") ||
	    read_flag(reader, asks, "include_usage"))
		return;
	if (options == NULL)
		append_member(reader, root,
			      plain_text("\"stream_options\":{\"include_usage\":true}"));
	else if (json_node_type(options) == JSON_NODE_NULL)
		replace_value(reader, options, plain_text("{\"include_usage\":true}"));
	else if (asks == NULL)
		append_member(reader, options, plain_text("\"include_usage\":true"));
	else
		replace_value(reader, asks, plain_text("true"));
}

/* A completion's prompt may be a list of prompts, or of one prompt's tokens. */
static uint64_t
count_prompts(const struct json_node *prompt)
{
	uint64_t count = 0;

	if (json_node_type(prompt) != JSON_NODE_ARRAY)
		return 1;
	JSON_NODE_FOREACH(element, prompt)
		count += json_node_type(element) != JSON_NODE_NUMBER;
	return count ?: 1;
}

static uint64_t
read_choices(struct call_reader *reader, const struct json_node *root)
{
	static const char *const names[] = {"n", "best_of", "n_cmpl"};
	uint64_t choices = 1;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		choices = max_u64(choices, output_limit_count(reader, root, names[i]));
	if (reader->format == BODY_OPENAI_COMPLETIONS)
		choices *= count_prompts(member(reader, root, "prompt"));
	return choices;
}

static const struct json_node *
member_in_either_spelling(struct call_reader *reader, const struct json_node *object,
			  const char *camel_case, const char *snake_case)
{
	const struct json_node *camel = member(reader, object, camel_case);
	const struct json_node *snake = member(reader, object, snake_case);

	if (camel != NULL && snake != NULL)
		error_set(reader->error, "the body's JSON has the key `%s` in both its spellings",
			  snake_case);
	return camel ?: snake;
}

/* Returns the number of choices. */
static uint64_t
read_generation_config(struct call_reader *reader, const struct json_node *root)
{
	const struct json_node *config =
		member_in_either_spelling(reader, root, "generationConfig", "generation_config");
	const struct json_node *maximum =
		member_in_either_spelling(reader, config, "maxOutputTokens", "max_output_tokens");
	const struct json_node *candidates =
		member_in_either_spelling(reader, config, "candidateCount", "candidate_count");
	uint64_t choices = parse_count(reader, candidates, "candidateCount").value ?: 1;

	reader->body->max_output = parse_count(reader, maximum, "maxOutputTokens").value;
	if (!check_object(reader, config, "generationConfig") || reader->body->max_output != 0)
		return choices;
	if (config == NULL)
		append_member(reader, root,
			      maximum_between("\"generationConfig\":{\"maxOutputTokens\":", "}"));
	else if (json_node_type(config) == JSON_NODE_NULL)
		replace_value(reader, config, maximum_between("{\"maxOutputTokens\":", "}"));
	else if (maximum == NULL)
		append_member(reader, config, maximum_between("\"maxOutputTokens\":", ""));
	else
		replace_value(reader, maximum, maximum_between("", ""));
	return choices;
}

void
output_limit_read(struct call_reader *reader, const struct json_node *root)
{
	struct request_body *body = reader->body;
	uint64_t choices;

	if (reader->api == MODEL_API_GEMINI) {
		choices = read_generation_config(reader, root);
	} else {
		bool streams = read_flag(reader, member(reader, root, "stream"), "stream");

		choices = read_choices(reader, root);
		read_maximum(reader, root);
		if (streams && reader->server != CHAT_SERVER_MISTRAL &&
		    (reader->format == BODY_OPENAI_CHAT ||
		     reader->format == BODY_OPENAI_COMPLETIONS))
			ask_for_usage(reader, root);
	}
	/* A fallback's maximum counts for the first attempt too, if that states none. */
	body->max_output = max_u64(body->max_output, reader->fallback_max_output);
	body->choices =
		min_u64(min_u64(choices, COUNT_MAX) * (1 + reader->extra_attempts), COUNT_MAX);
}

void
output_limit_read_searches(struct call_reader *reader, const struct json_node *object)
{
	bool is_tool = reader->api == MODEL_API_ANTHROPIC;
	struct count count = read_count(reader, object, is_tool ? "max_uses" : "max_tool_calls");
	struct model_edit edit = {.before = "", .after = SEARCHES_DEFAULT_TEXT};

	reader->searches = count.value ?: SEARCHES_DEFAULT;
	if (count.value != 0)
		return;
	if (count.node != NULL) {
		replace_value(reader, count.node, edit);
	} else {
		edit.before = is_tool ? "\"max_uses\":" : "\"max_tool_calls\":";
		append_member(reader, object, edit);
	}
}

bool
model_request_rewrite(const struct model_request *request, struct span body, uint64_t max_output,
		      struct buffer *out)
{
	char number[24];
	size_t copied = 0;

	if (request->edit_count == 0)
		return false;
	snprintf(number, sizeof(number), "%" PRIu64, request->body.max_output ?: max_output);
	buffer_reserve(out, body.length + 64 * request->edit_count);
	for (uint32_t i = 0; i < request->edit_count; i++) {
		const struct model_edit *edit = &request->edits[i];

		buffer_append(out, span_after(span_first(body, edit->offset), copied));
		if (edit->needs_comma)
			buffer_append_text(out, ",");
		buffer_append_text(out, edit->before);
		if (edit->has_max_output)
			buffer_append_text(out, number);
		buffer_append_text(out, edit->after);
		copied = edit->offset + edit->removed;
	}
	buffer_append(out, span_after(body, copied));
	return true;
}
