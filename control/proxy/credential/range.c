#include "proxy/credential/range.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/http_syntax.h"
#include "proxy/http/status.h"

#define OFFSET_BOUND (UINT64_C(1) << 63)
#define UNKNOWN UINT64_MAX

/* The headers that ask for a range. Azure's clients use the first, which overrides Range. */
static const char *const range_headers[] = {"x-ms-range", "range", "request-range"};

__attribute__((format(printf, 3, 4))) static void
set_field(struct http_head *head, const char *name, const char *format, ...)
{
	char value[80];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(value, sizeof(value), format, arguments);
	va_end(arguments);
	http_head_set(head, name, span_of_text(value));
}

static bool
parse_offset(struct span text, uint64_t *offset)
{
	return http_syntax_decimal(http_syntax_trim(text), OFFSET_BOUND, offset);
}

static bool
mentions_bytes(struct span value)
{
	for (; value.length > 0; value = span_after(value, 1))
		if (http_syntax_starts_with(value, "byte"))
			return true;
	return false;
}

/* RFC 9110 section 14.1.2, for one range. */
static bool
parse_range(struct range *range, struct span value)
{
	struct span unit, first;

	if (!http_syntax_split(&value, '=', &unit) ||
	    !http_syntax_is(http_syntax_trim(unit), "bytes") ||
	    !http_syntax_split(&value, '-', &first))
		return false;
	range->is_suffix = http_syntax_trim(first).length == 0;
	range->last = UNKNOWN;
	if (range->is_suffix)
		return parse_offset(value, &range->last);
	return parse_offset(first, &range->first) &&
	       (value.length == 0 || parse_offset(value, &range->last)) &&
	       range->first <= range->last;
}

void
range_widen(struct range *range, struct http_head *request)
{
	const char *name = NULL;

	for (size_t i = 0; i < COUNT_OF(range_headers); i++) {
		const struct http_field *field = http_head_find(request, range_headers[i]);

		if (!field)
			continue;

		bool is_alone = !name && !http_head_find_next(request, field);

		/* Some APIs page through lists with other units. range_trim() checks the answer. */
		if (is_alone && !mentions_bytes(field->value))
			continue;
		if (is_alone && parse_range(range, field->value))
			name = range_headers[i];
		http_head_remove(request, range_headers[i]);
	}
	if (!name)
		return;

	uint64_t first = range->first - min_u64(range->first, range->margin);
	uint64_t last = min_u64(range->last, OFFSET_BOUND - 1 - range->margin) + range->margin;

	range->is_widened = true;
	if (range->is_suffix)
		set_field(request, name, "bytes=-%" PRIu64, last);
	else if (range->last == UNKNOWN)
		set_field(request, name, "bytes=%" PRIu64 "-", first);
	else
		set_field(request, name, "bytes=%" PRIu64 "-%" PRIu64, first, last);
}

struct content_range {
	uint64_t first;
	uint64_t last;
	uint64_t total; /* may be UNKNOWN */
};

/* RFC 9110 section 14.4. */
static bool
parse_content_range(struct span value, struct content_range *sent)
{
	struct span unit, first, last;

	sent->total = UNKNOWN;
	return http_syntax_split(&value, ' ', &unit) && http_syntax_is(unit, "bytes") &&
	       http_syntax_split(&value, '-', &first) && parse_offset(first, &sent->first) &&
	       http_syntax_split(&value, '/', &last) && parse_offset(last, &sent->last) &&
	       (http_syntax_is(value, "*") || parse_offset(value, &sent->total)) &&
	       sent->first <= sent->last && sent->last < sent->total;
}

/* Whether the body is, or may be, some of the bytes of a representation. */
static bool
is_partial(const struct range *range, const struct http_head *response)
{
	const struct http_field *field = http_head_find(response, "content-range");

	if (response->status == STATUS_PARTIAL_CONTENT)
		return range->is_widened || !field || mentions_bytes(field->value);
	return response->status == STATUS_OK && range->is_widened && field;
}

void
range_remove_checksums(struct http_head *head)
{
	http_head_remove(head, "content-digest");
	http_head_remove(head, "content-md5");
	http_head_remove(head, "x-ms-content-crc64");
}

const char *
range_trim(struct range *range, struct http_head *response)
{
	static const char *const unsafe =
		"The server sent a part of its response that cannot be checked for secrets.";
	const struct http_field *field = http_head_find(response, "content-range");
	const struct http_field *stated = http_head_find(response, "content-length");
	struct content_range sent;
	uint64_t first = range->first, last = range->last, length;

	if (!is_partial(range, response))
		return NULL;
	if (!field || http_head_find_next(response, field) ||
	    !parse_content_range(field->value, &sent))
		return unsafe;
	range->length = sent.last - sent.first + 1;
	if (stated && (!parse_offset(stated->value, &length) || length != range->length))
		return unsafe;
	if (!range->is_widened)
		return range->length == sent.total ? NULL : unsafe;

	if (range->is_suffix) {
		if (sent.total == UNKNOWN)
			return unsafe;
		first = sent.total - min_u64(range->last, sent.total);
		last = UNKNOWN;
	}
	range->is_trimmed = true;
	range_remove_checksums(response);

	/* Only the margin exists, as when a client resumes a download that was complete. */
	if (first >= sent.total) {
		response->status = STATUS_RANGE_NOT_SATISFIABLE;
		response->phrase = span_of_text("Range Not Satisfiable");
		set_field(response, "content-range", "bytes */%" PRIu64, sent.total);
		set_field(response, "content-length", "0");
		return NULL;
	}

	/* A server may send less than was asked. Where it cuts, a whole margin must remain. */
	uint64_t margin_before = sent.first == 0 ? 0 : range->margin;
	uint64_t margin_after = sent.last + 1 == sent.total ? 0 : range->margin;

	if (first < sent.first + margin_before || first + margin_after > sent.last)
		return unsafe;
	last = min_u64(last, sent.last - margin_after);
	range->skipped = first - sent.first;
	range->kept = last - first + 1;

	if (sent.total == UNKNOWN)
		set_field(response, "content-range", "bytes %" PRIu64 "-%" PRIu64 "/*", first,
			  last);
	else
		set_field(response, "content-range", "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64,
			  first, last, sent.total);
	set_field(response, "content-length", "%" PRIu64, range->kept);
	return NULL;
}
