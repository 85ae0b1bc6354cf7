#include "proxy/buffer.h"

#include <stdlib.h>

#include "util/arena.h"

#define CAPACITY_MIN 1024

uint8_t *
buffer_reserve(struct buffer *buffer, size_t size)
{
	if (buffer->memory && buffer->start + buffer->length + size <= buffer->capacity)
		return buffer->memory + buffer->start + buffer->length;

	/* Moving no more bytes than were consumed keeps the work linear. */
	if (buffer->memory && buffer->start >= buffer->length) {
		memcpy(buffer->memory, buffer->memory + buffer->start, buffer->length);
		buffer->start = 0;
	}
	size_t needed = buffer->start + buffer->length + size;

	if (!buffer->memory || needed > buffer->capacity) {
		buffer->capacity = max_u64(max_u64(needed, 2 * buffer->capacity), CAPACITY_MIN);
		buffer->memory = arena_require(realloc(buffer->memory, buffer->capacity));
	}
	return buffer->memory + buffer->start + buffer->length;
}

void
buffer_append(struct buffer *buffer, struct span bytes)
{
	if (bytes.length == 0)
		return;
	memcpy(buffer_reserve(buffer, bytes.length), bytes.data, bytes.length);
	buffer->length += bytes.length;
}

void
buffer_append_text(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, span_of_text(text));
}

void
buffer_move(struct buffer *buffer, struct buffer *from)
{
	if (buffer->length > 0) {
		buffer_append(buffer, buffer_bytes(from));
		buffer_free(from);
		return;
	}
	free(buffer->memory);
	*buffer = *from;
	*from = (struct buffer){0};
}

void
buffer_consume(struct buffer *buffer, size_t count)
{
	buffer->start += count;
	buffer->length -= count;
	if (buffer->length == 0)
		buffer_free(buffer);
}

void
buffer_free(struct buffer *buffer)
{
	free(buffer->memory);
	*buffer = (struct buffer){0};
}
