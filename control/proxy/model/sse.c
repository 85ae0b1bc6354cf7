#include "proxy/model/sse.h"

#define DATA_FIELD "data:"

/* Takes the bytes up to the end of the line, or of `rest`. */
static struct span
take_line(struct span *rest)
{
	size_t length = 0;

	while (length < rest->length && rest->data[length] != '\n' && rest->data[length] != '\r')
		length++;
	struct span line = span_first(*rest, length);

	*rest = span_after(*rest, length);
	return line;
}

enum sse_event
sse_next(struct sse_reader *reader, struct span *rest, struct span *data)
{
	while (rest->length) {
		uint8_t byte = rest->data[0];

		if (byte == '\n' || byte == '\r') {
			bool ends_crlf = byte == '\n' && reader->follows_cr;
			bool is_empty = reader->matched == 0 && !reader->is_other_field;

			*reader = (struct sse_reader){.follows_cr = byte == '\r'};
			*rest = span_after(*rest, 1);
			if (is_empty && !ends_crlf)
				return SSE_END;
			continue;
		}
		reader->follows_cr = false;
		if (reader->matched == strlen(DATA_FIELD)) {
			*data = take_line(rest);
			return SSE_DATA;
		}
		if (reader->is_other_field || byte != (uint8_t)DATA_FIELD[reader->matched]) {
			reader->is_other_field = true;
			take_line(rest);
		} else {
			reader->matched++;
			*rest = span_after(*rest, 1);
		}
	}
	return SSE_MORE;
}
