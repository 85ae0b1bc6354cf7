#include "proxy/model/aws_event_stream.h"

/* A message is two lengths and their checksum, its headers, its payload, and another checksum. */
#define PRELUDE_SIZE 12
#define CHECKSUM_SIZE 4
#define BEFORE_EVENT "\"bytes\":\""

/* Returns the number of bytes, 0 or 1, that it has decoded into `out`. */
static size_t
read_payload(struct aws_event_reader *reader, uint8_t byte, uint8_t *out)
{
	if (reader->matched < strlen(BEFORE_EVENT)) {
		if (byte == (uint8_t)BEFORE_EVENT[reader->matched])
			reader->matched++;
		else if (byte != ' ')
			reader->matched = byte == '"';
		base64_decode_init(&reader->base64);
		return 0;
	}
	reader->is_past_event |= byte == '"';
	/* The backslash of an escaped '/' is not base64, and so is left out. */
	return !reader->is_past_event &&
	       base64_decode_single(&reader->base64, out, (char)byte) == 1;
}

struct span
aws_event_stream_next(struct aws_event_reader *reader, struct span *rest)
{
	size_t length = 0;

	for (; rest->length && length < sizeof(reader->decoded); *rest = span_after(*rest, 1)) {
		uint8_t byte = rest->data[0];

		if (reader->offset < 4)
			reader->length = reader->length << 8 | byte;
		else if (reader->offset < 8)
			reader->headers_length = reader->headers_length << 8 | byte;
		else if (reader->offset >= PRELUDE_SIZE + (uint64_t)reader->headers_length &&
			 reader->offset + CHECKSUM_SIZE < reader->length)
			length += read_payload(reader, byte, &reader->decoded[length]);
		if (++reader->offset > PRELUDE_SIZE && reader->offset == reader->length) {
			reader->offset = 0;
			reader->matched = 0;
			reader->is_past_event = false;
		}
	}
	return (struct span){reader->decoded, length};
}
