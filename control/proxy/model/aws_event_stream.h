/*
 * Finds the model's events in an answer of Bedrock's that arrives in pieces, and keeps none of it.
 * The answer is an Amazon event stream, in which each message's payload is {"bytes": BASE64, ...}.
 * One thread at a time may use a reader.
 */
#pragma once

#include <nettle/base64.h>

#include "base/cursor.h"

/* All zeros is a reader at the start of a stream. */
struct aws_event_reader {
	uint64_t offset; /* in the current message */
	uint32_t length; /* these two are from its prelude */
	uint32_t headers_length;
	uint8_t matched; /* bytes of the text that comes before the base64 */
	bool is_past_event;
	struct base64_decode_ctx base64;
	uint8_t decoded[64];
};

/*
 * Takes bytes from `rest`, and returns the next piece of the events' JSON, which lasts until the
 * next call. It is empty once all the bytes have been taken.
 */
struct span aws_event_stream_next(struct aws_event_reader *reader, struct span *rest);
