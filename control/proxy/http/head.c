#include "proxy/http/head.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/http_syntax.h"
#include "util/arena.h"

/* With its header, a block of this size still comes from malloc's per-thread cache. */
#define BLOCK_SIZE 1000
#define FIELDS_AT_FIRST 24

struct http_head_block {
	struct http_head_block *older;
	uint32_t used;
	uint32_t size;
	uint8_t bytes[];
};

void
http_head_free(struct http_head *head)
{
	for (struct http_head_block *older; head->blocks; head->blocks = older) {
		older = head->blocks->older;
		free(head->blocks);
	}
	free(head->fields);
	*head = (struct http_head){0};
}

uint8_t *
http_head_alloc(struct http_head *head, size_t size)
{
	struct http_head_block *block = head->blocks;

	if (!block || block->size - block->used < size) {
		size_t room = max_u64(size, BLOCK_SIZE);

		block = arena_require(malloc(sizeof(*block) + room));
		*block = (struct http_head_block){.older = head->blocks, .size = room};
		head->blocks = block;
		head->blocks_size += room;
	}
	block->used += size;
	return block->bytes + block->used - size;
}

struct span
http_head_copy(struct http_head *head, struct span bytes)
{
	uint8_t *copy = http_head_alloc(head, bytes.length);

	if (bytes.length > 0)
		memcpy(copy, bytes.data, bytes.length);
	return (struct span){copy, bytes.length};
}

void
http_head_clone_request(struct http_head *copy, const struct http_head *head)
{
	copy->version = head->version;
	copy->method = http_head_copy(copy, head->method);
	copy->authority = http_head_copy(copy, head->authority);
	copy->target = http_head_copy(copy, head->target);
	for (uint32_t i = 0; i < head->field_count; i++)
		http_head_append(copy, http_head_copy(copy, head->fields[i].name),
				 http_head_copy(copy, head->fields[i].value));
}

static struct http_field *
find_from(const struct http_head *head, uint32_t index, struct span name)
{
	for (; index < head->field_count; index++)
		if (span_equal(head->fields[index].name, name))
			return &head->fields[index];
	return NULL;
}

struct http_field *
http_head_find(const struct http_head *head, const char *name)
{
	return find_from(head, 0, span_of_text(name));
}

struct http_field *
http_head_find_next(const struct http_head *head, const struct http_field *field)
{
	return find_from(head, field + 1 - head->fields, field->name);
}

struct span
http_head_value(const struct http_head *head, const char *name)
{
	const struct http_field *field = http_head_find(head, name);

	return field ? field->value : span_of_text("");
}

bool
http_head_lists(const struct http_head *head, const char *name, const char *member)
{
	for (const struct http_field *field = http_head_find(head, name); field;
	     field = http_head_find_next(head, field))
		for (struct span next, list = field->value; http_syntax_next_member(&list, &next);)
			if (http_syntax_is(next, member))
				return true;
	return false;
}

struct http_field *
http_head_append(struct http_head *head, struct span name, struct span value)
{
	if (head->field_count == head->field_capacity) {
		head->field_capacity = max_u64(2 * head->field_capacity, FIELDS_AT_FIRST);
		head->fields = arena_require(
			reallocarray(head->fields, head->field_capacity, sizeof(*head->fields)));
	}
	head->fields[head->field_count] = (struct http_field){name, value};
	return &head->fields[head->field_count++];
}

struct http_field *
http_head_add(struct http_head *head, const char *name, struct span value)
{
	return http_head_append(head, http_head_copy(head, span_of_text(name)),
				http_head_copy(head, value));
}

struct http_field *
http_head_set(struct http_head *head, const char *name, struct span value)
{
	http_head_remove(head, name);
	return http_head_add(head, name, value);
}

void
http_head_set_length(struct http_head *head, uint64_t length)
{
	char digits[sizeof("18446744073709551615")];

	snprintf(digits, sizeof(digits), "%" PRIu64, length);
	http_head_set(head, "content-length", span_of_text(digits))->spelling =
		span_of_text("Content-Length");
}

void
http_head_remove(struct http_head *head, const char *name)
{
	struct span unwanted = span_of_text(name);
	uint32_t kept = 0;

	for (uint32_t i = 0; i < head->field_count; i++)
		if (!span_equal(head->fields[i].name, unwanted))
			head->fields[kept++] = head->fields[i];
	head->field_count = kept;
}

void
http_head_remove_at(struct http_head *head, uint32_t index)
{
	head->field_count--;
	memmove(&head->fields[index], &head->fields[index + 1],
		(head->field_count - index) * sizeof(*head->fields));
}
