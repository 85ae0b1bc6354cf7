/*
 * Reads JSON that arrives in pieces, in constant memory, and reports its shallow values by their
 * paths. It is for a server's answers: it follows their structure exactly, so that no text in a
 * string or in a deeper value is taken for a shallow one, but it does not validate them. One thread
 * at a time may use a stream.
 */
#pragma once

#include "base/cursor.h"

#define JSON_STREAM_DEPTH_MAX 6
#define JSON_STREAM_PATH_SIZE 96
#define JSON_STREAM_VALUE_SIZE 512

enum json_stream_event {
	JSON_STREAM_MORE, /* all the bytes have been taken */
	JSON_STREAM_VALUE, /* `path` has a string, number, boolean or null, which is in `value` */
	JSON_STREAM_CLOSE, /* `path` has an array or object, which has ended */
};

/* All zeros is a stream at its start. It may hold several arrays and objects in a row. */
struct json_stream {
	/*
	 * Like ".usage.iterations[.input_tokens", and "" for the outermost value. A value with a
	 * longer path, or with a key that is not a plain word, is not reported.
	 */
	char path[JSON_STREAM_PATH_SIZE];
	/* As it is written, but without quotes. A longer one is reported as "". */
	char value[JSON_STREAM_VALUE_SIZE];
	bool is_string;

	uint8_t state;
	bool is_escaped;
	bool path_is_valid;
	uint32_t path_length;
	uint32_t value_length;
	uint32_t depth;
	uint64_t skipped_depth; /* of the arrays and objects that are open inside a skipped value */
	struct {
		bool is_object;
		uint8_t path_length;
	} levels[JSON_STREAM_DEPTH_MAX];
};

/* Takes bytes from `rest` up to the next event. After bytes that are not JSON, there are none. */
enum json_stream_event json_stream_next(struct json_stream *stream, struct span *rest);
/* Whether every value so far was JSON, and has ended. */
bool json_stream_is_complete(const struct json_stream *stream);
void json_stream_restart(struct json_stream *stream);
