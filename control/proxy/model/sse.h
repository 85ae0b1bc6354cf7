/*
 * Finds the data of server-sent events (the HTML standard, section 9.2.6) in a stream that arrives
 * in pieces, and keeps none of it. One thread at a time may use a reader.
 */
#pragma once

#include "base/cursor.h"

enum sse_event {
	SSE_MORE, /* all the bytes have been taken */
	SSE_DATA, /* the next piece of the event's data; its lines are joined with nothing */
	SSE_END, /* an empty line has ended the event */
};

/* All zeros is a reader at the start of a stream. */
struct sse_reader {
	uint8_t matched; /* bytes of "data:" at the start of the line */
	bool is_other_field;
	bool follows_cr;
};

/* Takes bytes from `rest` up to the next event. */
enum sse_event sse_next(struct sse_reader *reader, struct span *rest, struct span *data);
