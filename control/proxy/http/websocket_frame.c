#include "proxy/http/websocket_frame.h"

#include "base/bytes.h"

#define FIN 0x80 /* in the first byte */
#define RSV1 0x40
#define RSV2_AND_RSV3 0x30
#define OPCODE 0x0f
#define MASKED 0x80 /* in the second */
#define LENGTH 0x7f
#define LENGTH_IN_16_BITS 126
#define LENGTH_IN_64_BITS 127

/* The size of the header, as far as its bytes so far tell. */
static size_t
header_size(const struct websocket_reader *reader)
{
	if (reader->header_length < 2)
		return 2;

	uint8_t length = reader->header[1] & LENGTH;
	size_t extension = length == LENGTH_IN_64_BITS ? 8 : length == LENGTH_IN_16_BITS ? 2 : 0;

	return 2 + extension + (reader->header[1] & MASKED ? sizeof(reader->frame.mask) : 0);
}

/* Returns NULL, or the rule that the header breaks. */
static const char *
parse_header(struct websocket_reader *reader)
{
	struct cursor cursor = cursor_over((struct span){reader->header, reader->header_length});
	struct websocket_frame *frame = &reader->frame;
	uint8_t first = cursor_u8(&cursor), second = cursor_u8(&cursor);
	uint64_t least_length = 0;

	*frame = (struct websocket_frame){
		.opcode = first & OPCODE,
		.is_final = first & FIN,
		.is_compressed = first & RSV1,
		.is_masked = second & MASKED,
		.length = second & LENGTH,
	};
	if (frame->length == LENGTH_IN_16_BITS) {
		frame->length = cursor_u16(&cursor);
		least_length = LENGTH_IN_16_BITS;
	} else if (frame->length == LENGTH_IN_64_BITS) {
		frame->length = cursor_number(&cursor, 8);
		least_length = UINT16_MAX + 1;
	}
	bytes_put(frame->mask, cursor.rest.data, cursor.rest.length);

	bool starts_message = frame->opcode == WEBSOCKET_TEXT || frame->opcode == WEBSOCKET_BINARY;

	if (frame->opcode > (websocket_is_control(frame) ? WEBSOCKET_PONG : WEBSOCKET_BINARY))
		return "A WebSocket frame has an unknown opcode.";
	if (first & RSV2_AND_RSV3)
		return "A WebSocket frame uses an unknown extension.";
	if (frame->is_compressed && !(reader->allows_compression && starts_message))
		return "A WebSocket frame is compressed, so it cannot be read.";
	if (frame->is_masked != reader->is_from_client)
		return "A WebSocket frame must be masked if a client sends it, and only then.";
	if (frame->length < least_length || frame->length > INT64_MAX)
		return "A WebSocket frame has an invalid length.";
	if (websocket_is_control(frame))
		return frame->is_final && frame->length <= WEBSOCKET_CONTROL_MAX
			       ? NULL
			       : "A WebSocket control frame is fragmented or too long.";
	if (starts_message == reader->is_in_message)
		return "The frames of a WebSocket message are out of order.";
	reader->is_in_message = !frame->is_final;
	return NULL;
}

enum websocket_event
websocket_read(struct websocket_reader *reader, struct span *input, struct span *payload)
{
	if (reader->error)
		return WEBSOCKET_BROKEN;
	if (reader->left > 0) {
		*payload = span_first(*input, min_u64(input->length, reader->left));
		*input = span_after(*input, payload->length);
		reader->left -= payload->length;
		return payload->length > 0 ? WEBSOCKET_PAYLOAD : WEBSOCKET_NEEDS_MORE;
	}

	while (reader->header_length < header_size(reader)) {
		if (input->length == 0)
			return WEBSOCKET_NEEDS_MORE;
		reader->header[reader->header_length++] = input->data[0];
		*input = span_after(*input, 1);
	}
	reader->error = parse_header(reader);
	if (reader->error)
		return WEBSOCKET_BROKEN;
	reader->header_length = 0;
	reader->left = reader->frame.length;
	return WEBSOCKET_HEADER;
}

/* Masking and unmasking are the same. `offset` is that of `bytes` in the frame's payload. */
static void
append_masked(const struct websocket_frame *frame, uint64_t offset, struct span bytes,
	      struct buffer *out)
{
	if (!frame->is_masked || bytes.length == 0) {
		buffer_append(out, bytes);
		return;
	}
	uint8_t *to = buffer_reserve(out, bytes.length);
	union {
		uint8_t bytes[sizeof(uint64_t)];
		uint64_t word;
	} mask;
	size_t i;

	for (i = 0; i < sizeof(mask); i++)
		mask.bytes[i] = frame->mask[(offset + i) % sizeof(frame->mask)];
	for (i = 0; i + sizeof(mask) <= bytes.length; i += sizeof(mask)) {
		uint64_t word;

		memcpy(&word, bytes.data + i, sizeof(word));
		word ^= mask.word;
		memcpy(to + i, &word, sizeof(word));
	}
	for (; i < bytes.length; i++)
		to[i] = bytes.data[i] ^ mask.bytes[i % sizeof(mask)];
	out->length += bytes.length;
}

void
websocket_unmask(const struct websocket_reader *reader, struct span payload, struct buffer *out)
{
	append_masked(&reader->frame, reader->frame.length - reader->left - payload.length, payload,
		      out);
}

void
websocket_write_header(const struct websocket_frame *frame, struct buffer *out)
{
	uint8_t *start = buffer_reserve(out, WEBSOCKET_HEADER_MAX), *at = start;
	uint8_t masked = frame->is_masked ? MASKED : 0;

	*at++ = (frame->is_final ? FIN : 0) | (frame->is_compressed ? RSV1 : 0) | frame->opcode;
	if (frame->length < LENGTH_IN_16_BITS) {
		*at++ = masked | frame->length;
	} else if (frame->length <= UINT16_MAX) {
		*at++ = masked | LENGTH_IN_16_BITS;
		at = bytes_put_u16(at, frame->length);
	} else {
		*at++ = masked | LENGTH_IN_64_BITS;
		at = bytes_put_u32(bytes_put_u32(at, frame->length >> 32), frame->length);
	}
	if (masked)
		at = bytes_put(at, frame->mask, sizeof(frame->mask));
	out->length += at - start;
}

void
websocket_write_frame(const struct websocket_frame *frame, struct span payload, struct buffer *out)
{
	struct websocket_frame whole = *frame;

	whole.length = payload.length;
	websocket_write_header(&whole, out);
	append_masked(&whole, 0, payload, out);
}
