/*
 * Reads and writes WebSocket's frames (RFC 6455 section 5), as a stream and without holding any
 * payload. One thread at a time may use a reader.
 */
#pragma once

#include "proxy/buffer.h"

#define WEBSOCKET_HEADER_MAX 14
#define WEBSOCKET_CONTROL_MAX 125 /* bytes of a control frame's payload */

enum websocket_opcode {
	WEBSOCKET_CONTINUATION = 0,
	WEBSOCKET_TEXT = 1,
	WEBSOCKET_BINARY = 2,
	WEBSOCKET_CLOSE = 8,
	WEBSOCKET_PING = 9,
	WEBSOCKET_PONG = 10,
};

struct websocket_frame {
	uint8_t opcode; /* enum websocket_opcode */
	bool is_final; /* it ends its message, as every control frame does */
	bool is_compressed; /* RSV1, which permessage-deflate sets on a message's first frame */
	bool is_masked;
	uint8_t mask[4];
	uint64_t length; /* of the payload */
};

/* Set the first two members, and leave the others zero. */
struct websocket_reader {
	bool is_from_client; /* so its frames must be masked, and otherwise must not be */
	bool allows_compression;

	struct websocket_frame frame; /* the current one */
	uint64_t left; /* of its payload */
	const char *error; /* a sentence, once the stream is broken */

	bool is_in_message;
	uint8_t header_length;
	uint8_t header[WEBSOCKET_HEADER_MAX];
};

enum websocket_event {
	WEBSOCKET_BROKEN, /* for good; `error` says why */
	WEBSOCKET_NEEDS_MORE, /* the input is used up */
	WEBSOCKET_HEADER, /* `frame` is new */
	WEBSOCKET_PAYLOAD, /* the next bytes of its payload, at least one */
};

static inline bool
websocket_is_control(const struct websocket_frame *frame)
{
	return frame->opcode >= WEBSOCKET_CLOSE;
}

/*
 * Takes the next header or piece of payload from `*input`. After either, the frame has ended if
 * `left` is 0. For WEBSOCKET_PAYLOAD, `*payload` is a part of the input, and is still masked.
 */
enum websocket_event websocket_read(struct websocket_reader *reader, struct span *input,
				    struct span *payload);
/* Appends the payload that websocket_read() has just given, without its mask. */
void websocket_unmask(const struct websocket_reader *reader, struct span payload,
		      struct buffer *out);

void websocket_write_header(const struct websocket_frame *frame, struct buffer *out);
/* Appends a whole frame with this payload, which it masks if `frame` says so. Ignores `length`. */
void websocket_write_frame(const struct websocket_frame *frame, struct span payload,
			   struct buffer *out);
