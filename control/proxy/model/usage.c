/*
 * An answer is a series of JSON events: one for a whole answer, or one for each server-sent event,
 * element of Gemini's array, or message of Bedrock's stream or of a WebSocket. Only fixed paths of
 * an event are read, and the model writes at none of them. An event counts once it has closed.
 */
#include "proxy/model/usage.h"

#include <stdlib.h>

#include "proto/http_syntax.h"
#include "proxy/model/api.h"
#include "proxy/model/aws_event_stream.h"
#include "proxy/model/json_stream.h"
#include "proxy/model/sse.h"
#include "util/arena.h"

#define TOKENS_MAX (UINT64_C(1) << 40) /* in one field */
#define END_OF_CHAT "[DONE]"

_Static_assert(RESPONSE_ID_LENGTH_MAX == JSON_STREAM_VALUE_SIZE - 1, "any such id is reported");

enum counter {
	INPUT,
	OUTPUT,
	TOTAL,
	CACHE_READ,
	CACHE_WRITE,
	THOUGHTS, /* output that OUTPUT leaves out */
	TOOL_INPUT, /* input that INPUT leaves out */
	COUNTER_COUNT,
};

struct counts {
	uint64_t values[COUNTER_COUNT];
	uint32_t present; /* a bit for each counter that was reported */
};

struct usage_field {
	const char *path; /* below the usage object */
	enum counter counter;
};

/* Anthropic's INPUT leaves the cached tokens out. The others' include them. */
static const struct usage_field anthropic_fields[] = {
	{"input_tokens", INPUT},
	{"output_tokens", OUTPUT},
	{"cache_read_input_tokens", CACHE_READ},
	{"cache_creation_input_tokens", CACHE_WRITE},
	{NULL},
};

static const struct usage_field openai_fields[] = {
	{"prompt_tokens", INPUT},
	{"input_tokens", INPUT},
	{"completion_tokens", OUTPUT},
	{"output_tokens", OUTPUT},
	{"total_tokens", TOTAL},
	{"prompt_tokens_details.cached_tokens", CACHE_READ},
	{"input_tokens_details.cached_tokens", CACHE_READ},
	{"prompt_tokens_details.cache_write_tokens", CACHE_WRITE},
	{"input_tokens_details.cache_write_tokens", CACHE_WRITE},
	{"prompt_cache_hit_tokens", CACHE_READ}, /* DeepSeek */
	{"cached_tokens", CACHE_READ}, /* Together */
	{"num_cached_tokens", CACHE_READ}, /* Mistral */
	{"cache_creation_input_tokens", CACHE_WRITE}, /* LiteLLM */
	{NULL},
};

static const struct usage_field gemini_fields[] = {
	{"promptTokenCount", INPUT},
	{"candidatesTokenCount", OUTPUT},
	{"totalTokenCount", TOTAL},
	{"cachedContentTokenCount", CACHE_READ},
	{"thoughtsTokenCount", THOUGHTS},
	{"toolUsePromptTokenCount", TOOL_INPUT},
	{NULL},
};

static const struct {
	const struct usage_field *fields;
	const char *objects[4]; /* where an event may have its usage */
} apis[] = {
	[MODEL_API_ANTHROPIC] = {anthropic_fields, {".usage.", ".message.usage."}},
	[MODEL_API_OPENAI] = {openai_fields, {".usage.", ".response.usage.", ".x_groq.usage."}},
	[MODEL_API_GEMINI] = {gemini_fields, {".usageMetadata."}},
};

enum event_type {
	EVENT_OTHER,
	EVENT_MESSAGE_DELTA,
	EVENT_MESSAGE_STOP,
	EVENT_RESPONSE_STARTED,
	EVENT_RESPONSE_ENDED,
	EVENT_RESPONSE_FAILED,
	EVENT_ERROR,
};

static const struct {
	const char *name;
	enum event_type type;
} event_types[] = {
	{"message_delta", EVENT_MESSAGE_DELTA},
	{"message_stop", EVENT_MESSAGE_STOP},
	{"response.created", EVENT_RESPONSE_STARTED},
	{"response.queued", EVENT_RESPONSE_STARTED},
	{"response.in_progress", EVENT_RESPONSE_STARTED},
	{"response.completed", EVENT_RESPONSE_ENDED},
	{"response.incomplete", EVENT_RESPONSE_ENDED},
	{"response.cancelled", EVENT_RESPONSE_ENDED},
	{"response.done", EVENT_RESPONSE_ENDED},
	{"response.failed", EVENT_RESPONSE_FAILED},
	{"error", EVENT_ERROR},
};

struct event {
	enum event_type type;
	bool has_error;
	bool is_unfinished; /* a response whose job is still running */
	struct counts counts;
	struct counts iterations; /* the sum of Anthropic's, which may cover more than `counts` */
	char id[RESPONSE_ID_SIZE];
};

enum framing {
	FRAMING_UNKNOWN,
	FRAMING_JSON,
	FRAMING_ARRAY,
	FRAMING_SSE,
	FRAMING_AWS,
	FRAMING_WEBSOCKET,
	FRAMING_UNREADABLE,
};

struct usage_reader {
	enum body_format format;
	enum model_api api;
	enum framing framing;
	uint64_t stated_length; /* of the body, or 0 */
	uint64_t length; /* so far */
	struct sse_reader sse;
	struct aws_event_reader aws;
	struct json_stream json;
	uint32_t end_of_chat; /* bytes of END_OF_CHAT with which the event's data starts */
	struct event event; /* that is being read */

	struct counts counts;
	struct counts iterations;
	char id[RESPONSE_ID_SIZE];
	bool was_refused; /* the server says that it did no work */
	bool has_started;
	bool has_last_usage; /* if the stream now ends, `counts` are all */
	bool has_ended; /* the API's own last event has come, after which clients may hang up */
};

/* After the other errors a model may have run, or may be running still. */
static bool
is_refusal(uint16_t status)
{
	return (status >= 300 && status < 500 && status != 408 && status != 499) || status == 503 ||
	       status == 529;
}

static struct usage_reader *
create(enum body_format format)
{
	struct usage_reader *reader = arena_require(calloc(1, sizeof(*reader)));

	reader->format = format;
	reader->api = model_api_of(format);
	return reader;
}

struct usage_reader *
usage_reader_create(enum body_format format, const struct http_head *response)
{
	struct usage_reader *reader = create(format);

	reader->was_refused = is_refusal(response->status);
	if (!http_head_find(response, "content-encoding"))
		http_syntax_decimal(http_head_value(response, "content-length"), INT64_MAX,
				    &reader->stated_length);
	if (model_api_is_free(format))
		reader->framing = FRAMING_UNREADABLE;
	return reader;
}

struct usage_reader *
usage_reader_create_for_websocket(enum body_format format)
{
	struct usage_reader *reader = create(format);

	reader->framing = FRAMING_WEBSOCKET;
	return reader;
}

/* What follows `prefix` in `text`, or NULL. */
static const char *
after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static void
read_count(struct usage_reader *reader, const char *path)
{
	const char *in_iteration = after(path, "iterations[.");
	struct counts *counts = in_iteration ? &reader->event.iterations : &reader->event.counts;
	struct span rest = span_of_text(reader->json.value), digits;
	uint64_t value;

	http_syntax_split(&rest, '.', &digits);
	if (reader->json.is_string || !http_syntax_decimal(digits, TOKENS_MAX, &value))
		return;
	for (const struct usage_field *field = apis[reader->api].fields; field->path; field++) {
		if (strcmp(in_iteration ?: path, field->path) != 0)
			continue;
		uint64_t *total = &counts->values[field->counter];

		*total =
			in_iteration ? min_u64(*total + value, TOKENS_MAX) : max_u64(*total, value);
		counts->present |= 1u << field->counter;
	}
}

static bool
is_response_id(const struct usage_reader *reader, const char *path)
{
	if (reader->framing == FRAMING_JSON)
		return strcmp(path, ".id") == 0 && (reader->format == BODY_OPENAI_RESPONSES ||
						    reader->format == BODY_ANTHROPIC_MESSAGES);
	return strcmp(path, reader->api == MODEL_API_OPENAI ? ".response.id" : ".message.id") == 0;
}

static void
read_value(struct usage_reader *reader, const char *path)
{
	const char *value = reader->json.value, *below;
	struct event *event = &reader->event;

	for (const char *const *object = apis[reader->api].objects; *object; object++)
		if ((below = after(path, *object)) != NULL)
			read_count(reader, below);
	if (!reader->json.is_string)
		return;
	if (strcmp(path, ".type") == 0) {
		for (size_t i = 0; i < COUNT_OF(event_types); i++)
			if (strcmp(value, event_types[i].name) == 0)
				event->type = event_types[i].type;
	} else if (strcmp(path, ".status") == 0) {
		event->is_unfinished = !strcmp(value, "queued") || !strcmp(value, "in_progress");
	} else if (strcmp(path, ".error") == 0 || strcmp(path, ".error.message") == 0) {
		event->has_error = true;
	} else if (is_response_id(reader, path)) {
		model_api_store_response_id(event->id, span_of_text(value));
	}
}

/* A stream's counts are running totals. Some servers write 0 for those that they leave out. */
static void
update_counts(struct counts *counts, const struct counts *newer)
{
	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		counts->values[counter] = newer->values[counter] ?: counts->values[counter];
	counts->present |= newer->present;
}

/* Whether the event's usage is the call's last, unless another such event follows. */
static bool
has_last_usage(const struct usage_reader *reader, const struct event *event)
{
	if (reader->framing == FRAMING_JSON)
		return !event->is_unfinished;
	if (reader->format == BODY_OPENAI_RESPONSES)
		return event->type == EVENT_RESPONSE_ENDED || event->type == EVENT_RESPONSE_FAILED;
	return reader->api != MODEL_API_ANTHROPIC || event->type == EVENT_MESSAGE_DELTA;
}

static void
apply_event(struct usage_reader *reader, const struct event *event)
{
	bool is_error = event->type == EVENT_ERROR || event->has_error;

	update_counts(&reader->counts, &event->counts);
	update_counts(&reader->iterations, &event->iterations);
	if (event->id[0] != '\0')
		memcpy(reader->id, event->id, sizeof(reader->id));
	if (event->counts.present && has_last_usage(reader, event))
		reader->has_last_usage = true;
	/* What was reported before an error is not all that was used. */
	else if (is_error)
		reader->has_last_usage = false;
	reader->has_started |= event->type == EVENT_RESPONSE_STARTED;
	reader->has_ended |= reader->framing == FRAMING_JSON || event->type == EVENT_MESSAGE_STOP ||
			     event->type == EVENT_RESPONSE_ENDED ||
			     event->type == EVENT_RESPONSE_FAILED;
	if (reader->framing == FRAMING_WEBSOCKET && event->type == EVENT_ERROR) {
		reader->was_refused = !reader->has_started;
		reader->has_ended = true;
	}
}

static void
end_event(struct usage_reader *reader)
{
	/* After an error has ended a call on a WebSocket, its `response.failed` may follow. */
	bool is_of_earlier_call = reader->framing == FRAMING_WEBSOCKET && !reader->has_started &&
				  reader->event.type == EVENT_RESPONSE_FAILED;

	if (!is_of_earlier_call)
		apply_event(reader, &reader->event);
	reader->event = (struct event){0};
}

static void
feed_json(struct usage_reader *reader, struct span bytes)
{
	enum json_stream_event event;

	while ((event = json_stream_next(&reader->json, &bytes)) != JSON_STREAM_MORE) {
		const char *path = reader->json.path;

		/* The only path outside the array's elements is that of its own end. */
		if (reader->framing == FRAMING_ARRAY && *path++ != '[')
			reader->has_ended = true;
		else if (event == JSON_STREAM_VALUE)
			read_value(reader, path);
		else if (path[0] == '\0')
			end_event(reader);
	}
}

static void
restart_json(struct usage_reader *reader)
{
	json_stream_restart(&reader->json);
	reader->event = (struct event){0};
	reader->end_of_chat = 0;
}

static void
find_end_of_chat(struct usage_reader *reader, struct span data)
{
	const size_t length = strlen(END_OF_CHAT);

	for (size_t i = 0; i < data.length && reader->end_of_chat < length; i++) {
		if (data.data[i] == (uint8_t)END_OF_CHAT[reader->end_of_chat])
			reader->has_ended |= ++reader->end_of_chat == length;
		else if (data.data[i] != ' ' || reader->end_of_chat != 0)
			reader->end_of_chat = length;
	}
}

static void
feed_sse(struct usage_reader *reader, struct span bytes)
{
	enum sse_event event;
	struct span data;

	while ((event = sse_next(&reader->sse, &bytes, &data)) != SSE_MORE) {
		if (event == SSE_END) {
			restart_json(reader);
			continue;
		}
		find_end_of_chat(reader, data);
		feed_json(reader, data);
	}
}

static void
feed_aws(struct usage_reader *reader, struct span bytes)
{
	while (bytes.length)
		feed_json(reader, aws_event_stream_next(&reader->aws, &bytes));
}

/*
 * The first byte tells the framing, since servers' Content-Type cannot be relied on. White space
 * keeps a slow answer alive, and may come before it, as may a byte-order mark.
 */
static enum framing
framing_of(const struct usage_reader *reader, uint8_t byte)
{
	if (byte != '\0' && strchr(" \t\r\n\xef\xbb\xbf", byte))
		return FRAMING_UNKNOWN;
	if (byte == '{')
		return FRAMING_JSON;
	if (byte == '[' && reader->api == MODEL_API_GEMINI)
		return FRAMING_ARRAY;
	if (byte == '\0' && reader->api == MODEL_API_ANTHROPIC)
		return FRAMING_AWS;
	/* A comment, or `data`, `event`, `id` or `retry`. */
	return byte != '\0' && strchr(":deir", byte) ? FRAMING_SSE : FRAMING_UNREADABLE;
}

void
usage_reader_feed(struct usage_reader *reader, struct span bytes)
{
	reader->length += bytes.length;
	while (bytes.length && reader->framing == FRAMING_UNKNOWN) {
		reader->framing = framing_of(reader, bytes.data[0]);
		bytes = span_after(bytes, reader->framing == FRAMING_UNKNOWN);
	}
	if (reader->framing == FRAMING_SSE)
		feed_sse(reader, bytes);
	else if (reader->framing == FRAMING_AWS)
		feed_aws(reader, bytes);
	else if (reader->framing != FRAMING_UNREADABLE)
		feed_json(reader, bytes);
}

bool
usage_reader_end_message(struct usage_reader *reader)
{
	restart_json(reader);
	return reader->has_ended;
}

static struct model_usage
total_usage(const struct usage_reader *reader)
{
	uint64_t values[COUNTER_COUNT];
	struct model_usage usage;

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		values[counter] =
			max_u64(reader->counts.values[counter], reader->iterations.values[counter]);
	uint64_t input = values[INPUT] + values[TOOL_INPUT];
	uint64_t output = values[OUTPUT] + values[THOUGHTS];

	/* The total alone has what some servers leave out of the output, such as xAI's reasoning.
	 */
	if (values[TOTAL] > input + output && model_api_is_embedding(reader->format))
		input = values[TOTAL] - output;
	else if (values[TOTAL] > input + output)
		output = values[TOTAL] - input;

	/* The padding too, since its bytes go to another process. */
	memset(&usage, 0, sizeof(usage));
	usage.output = output;
	usage.cache_read = values[CACHE_READ];
	usage.cache_write = values[CACHE_WRITE];
	usage.input = input;
	if (reader->api != MODEL_API_ANTHROPIC) {
		usage.cache_read = min_u64(usage.cache_read, input);
		usage.cache_write = min_u64(usage.cache_write, input - usage.cache_read);
		usage.input -= usage.cache_read + usage.cache_write;
	}
	memcpy(usage.response, reader->id, sizeof(usage.response));
	return usage;
}

/* Whether the server has reported both the input and the output. */
static bool
has_all_counts(const struct usage_reader *reader)
{
	uint32_t present = reader->counts.present;

	return (present & 1u << TOTAL) ||
	       ((present & 1u << INPUT) &&
		((present & 1u << OUTPUT) || model_api_is_embedding(reader->format)));
}

struct model_usage
usage_reader_finish(struct usage_reader *reader, bool is_whole)
{
	/* A client that has the stated length may hang up before HTTP/2's end of stream comes. */
	is_whole |= reader->stated_length != 0 && reader->length == reader->stated_length;
	struct model_usage usage = total_usage(reader);
	/* Servers that do not count write zeros, and no call that ran had no input. */
	bool has_tokens = usage.input || usage.output || usage.cache_read || usage.cache_write;
	bool has_ended = reader->has_ended || (is_whole && json_stream_is_complete(&reader->json));

	usage.is_final =
		model_api_is_free(reader->format) || reader->was_refused ||
		(has_ended && reader->has_last_usage && has_all_counts(reader) && has_tokens);
	free(reader);
	return usage;
}
