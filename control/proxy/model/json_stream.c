#include "proxy/model/json_stream.h"

enum state {
	BEFORE_VALUE,
	BEFORE_KEY,
	IN_KEY,
	BEFORE_COLON,
	IN_STRING,
	IN_WORD, /* a number, true, false or null */
	AFTER_VALUE,
	SKIPPING, /* an array or object that has nothing to report */
	SKIPPING_STRING,
	FAILED,
};

static bool
is_space(uint8_t byte)
{
	return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static bool
is_word_byte(uint8_t byte)
{
	return ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || (byte >= '0' && byte <= '9') ||
	       byte == '_';
}

static bool
is_scalar_byte(uint8_t byte)
{
	return is_word_byte(byte) || byte == '+' || byte == '-' || byte == '.';
}

static uint8_t
take(struct span *rest)
{
	rest->length--;
	return *rest->data++;
}

static void
append_to_path(struct json_stream *stream, char byte)
{
	if (stream->path_length == JSON_STREAM_PATH_SIZE - 1)
		stream->path_is_valid = false;
	else
		stream->path[stream->path_length++] = byte;
}

static void
append_to_value(struct json_stream *stream, struct span bytes)
{
	if (bytes.length >= JSON_STREAM_VALUE_SIZE - stream->value_length) {
		stream->value_length = JSON_STREAM_VALUE_SIZE;
		return;
	}
	memcpy(stream->value + stream->value_length, bytes.data, bytes.length);
	stream->value_length += bytes.length;
}

/* Takes a string's bytes into `text`. Returns whether it has taken the closing quote as well. */
static bool
take_string(struct json_stream *stream, struct span *rest, struct span *text)
{
	const uint8_t *end = rest->data + rest->length, *at = rest->data + stream->is_escaped;
	const uint8_t *quote = NULL;

	/* Whether a byte is escaped follows from the backslashes between `at` and that byte. */
	while (true) {
		const uint8_t *stop = memchr(at, '"', end - at) ?: end, *run = stop;

		while (run > at && run[-1] == '\\')
			run--;
		stream->is_escaped = (stop - run) % 2;
		if (stop == end)
			break;
		if (!stream->is_escaped) {
			quote = stop;
			break;
		}
		at = stop + 1;
	}
	*text = span_first(*rest, (quote ?: end) - rest->data);
	*rest = span_after(*rest, text->length + (quote != NULL));
	return quote != NULL;
}

/* Sets the path to that of the next member or element of the innermost object or array. */
static void
start_child(struct json_stream *stream)
{
	bool is_object = stream->levels[stream->depth - 1].is_object;

	stream->path_length = stream->levels[stream->depth - 1].path_length;
	stream->path_is_valid = true;
	append_to_path(stream, is_object ? '.' : '[');
	stream->state = is_object ? BEFORE_KEY : BEFORE_VALUE;
}

static void
open_container(struct json_stream *stream, bool is_object)
{
	if (stream->depth == JSON_STREAM_DEPTH_MAX || (stream->depth && !stream->path_is_valid)) {
		stream->skipped_depth = 1;
		stream->state = SKIPPING;
		return;
	}
	stream->levels[stream->depth].is_object = is_object;
	stream->levels[stream->depth++].path_length = stream->path_length;
	start_child(stream);
}

static enum json_stream_event
close_container(struct json_stream *stream, uint8_t bracket)
{
	if (!stream->depth ||
	    bracket != (stream->levels[stream->depth - 1].is_object ? '}' : ']')) {
		stream->state = FAILED;
		return JSON_STREAM_MORE;
	}
	stream->path_length = stream->levels[--stream->depth].path_length;
	stream->path[stream->path_length] = '\0';
	stream->state = stream->depth ? AFTER_VALUE : BEFORE_VALUE;
	return JSON_STREAM_CLOSE;
}

static enum json_stream_event
end_value(struct json_stream *stream, bool is_string)
{
	stream->state = AFTER_VALUE;
	stream->is_string = is_string;
	stream->path[stream->path_length] = '\0';
	stream->value[stream->value_length % JSON_STREAM_VALUE_SIZE] = '\0';
	return stream->path_is_valid ? JSON_STREAM_VALUE : JSON_STREAM_MORE;
}

static void
start_value(struct json_stream *stream, uint8_t byte)
{
	stream->value_length = 0;
	if (byte == '{' || byte == '[') {
		open_container(stream, byte == '{');
	} else if (stream->depth && byte == '"') {
		stream->state = IN_STRING;
	} else if (stream->depth && is_scalar_byte(byte)) {
		stream->value[stream->value_length++] = byte;
		stream->state = IN_WORD;
	} else {
		stream->state = FAILED;
	}
}

/* Reads one byte between the keys and values. */
static enum json_stream_event
read_punctuation(struct json_stream *stream, uint8_t byte)
{
	if (is_space(byte))
		return JSON_STREAM_MORE;
	if ((byte == '}' || byte == ']') && stream->state != BEFORE_COLON)
		return close_container(stream, byte);
	if (stream->state == BEFORE_VALUE)
		start_value(stream, byte);
	else if (stream->state == BEFORE_KEY && byte == '"')
		stream->state = IN_KEY;
	else if (stream->state == BEFORE_COLON && byte == ':')
		stream->state = BEFORE_VALUE;
	else if (stream->state == AFTER_VALUE && byte == ',')
		start_child(stream);
	else
		stream->state = FAILED;
	return JSON_STREAM_MORE;
}

static void
read_key(struct json_stream *stream, struct span *rest)
{
	struct span text;

	if (take_string(stream, rest, &text))
		stream->state = BEFORE_COLON;
	for (size_t i = 0; i < text.length && stream->path_is_valid; i++) {
		stream->path_is_valid = is_word_byte(text.data[i]);
		append_to_path(stream, text.data[i]);
	}
}

static enum json_stream_event
read_word(struct json_stream *stream, struct span *rest)
{
	size_t length = 0;

	while (length < rest->length && is_scalar_byte(rest->data[length]))
		length++;
	append_to_value(stream, span_first(*rest, length));
	*rest = span_after(*rest, length);
	return rest->length ? end_value(stream, false) : JSON_STREAM_MORE;
}

static void
skip(struct json_stream *stream, struct span *rest)
{
	while (rest->length && stream->state == SKIPPING) {
		uint8_t byte = take(rest);

		if (byte == '"')
			stream->state = SKIPPING_STRING;
		else if (byte == '{' || byte == '[')
			stream->skipped_depth++;
		else if ((byte == '}' || byte == ']') && --stream->skipped_depth == 0)
			stream->state = AFTER_VALUE;
	}
}

enum json_stream_event
json_stream_next(struct json_stream *stream, struct span *rest)
{
	enum json_stream_event event = JSON_STREAM_MORE;
	struct span text;

	while (rest->length && event == JSON_STREAM_MORE) {
		switch (stream->state) {
		case IN_KEY:
			read_key(stream, rest);
			break;
		case IN_STRING: {
			bool has_ended = take_string(stream, rest, &text);

			append_to_value(stream, text);
			if (has_ended)
				event = end_value(stream, true);
			break;
		}
		case IN_WORD:
			event = read_word(stream, rest);
			break;
		case SKIPPING:
			skip(stream, rest);
			break;
		case SKIPPING_STRING:
			if (take_string(stream, rest, &text))
				stream->state = SKIPPING;
			break;
		case FAILED:
			*rest = span_after(*rest, rest->length);
			break;
		default:
			event = read_punctuation(stream, take(rest));
		}
	}
	return event;
}

bool
json_stream_is_complete(const struct json_stream *stream)
{
	return stream->state == BEFORE_VALUE && stream->depth == 0;
}

void
json_stream_restart(struct json_stream *stream)
{
	stream->state = BEFORE_VALUE;
	stream->is_escaped = false;
	stream->path_length = 0;
	stream->depth = 0;
}
