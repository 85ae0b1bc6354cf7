#include "heads.h"

#include <stdio.h>

#include "proto/http_syntax.h"
#include "proxy/buffer.h"

struct http_head
response_of(uint16_t status, const char *fields)
{
	struct http_head head = {.version = 11, .status = status};

	for (struct span rest = span_of_text(fields), line, name; rest.length > 0;) {
		http_syntax_split(&rest, '\n', &line);
		http_syntax_split(&line, ':', &name);
		http_head_append(&head, name, http_syntax_trim(line));
	}
	return head;
}

struct http_head
request_of(const char *method, const char *target, const char *fields)
{
	struct http_head head = response_of(0, fields);

	head.method = span_of_text(method);
	head.target = span_of_text(target);
	return head;
}

bool
is_text(struct span actual, const char *expected)
{
	if (span_equal(actual, span_of_text(expected)))
		return true;
	printf("expected: %s\nactual:   %.*s\n", expected, (int)actual.length,
	       (const char *)actual.data ?: "");
	return false;
}

bool
has_fields(const struct http_head *head, const char *expected)
{
	struct buffer text = {0};

	for (uint32_t i = 0; i < head->field_count; i++) {
		buffer_append(&text, head->fields[i].name);
		buffer_append_text(&text, ": ");
		buffer_append(&text, head->fields[i].value);
		buffer_append_text(&text, "\n");
	}
	bool is_same = is_text(buffer_bytes(&text), expected);

	buffer_free(&text);
	return is_same;
}
