/*
 * Finds where a head ends. A bare LF ends a line here, so that its sender gets a verdict at once.
 */
#include "proto/http.h"

#include "proto/http_syntax.h"

/* The tests that tell requests, or responses, from other protocols. */
struct message_syntax {
	bool (*may_start)(struct span start); /* looks at a few bytes only */
	bool (*is_first_line)(struct span line);
};

static bool
is_method_byte(uint8_t byte)
{
	return (byte >= 'A' && byte <= 'Z') || byte == '-' || byte == '_';
}

bool
http_is_method(struct span method)
{
	return method.length > 0 && method.length <= HTTP_METHOD_MAX &&
	       http_syntax_all(method, is_method_byte);
}

static bool
may_start_request(struct span start)
{
	for (size_t i = 0; i < start.length; i++) {
		uint8_t byte = start.data[i];

		if (byte == ' ')
			return i > 0;
		if (i == HTTP_METHOD_MAX || !is_method_byte(byte))
			return false;
	}
	return true;
}

static bool
is_request_line(struct span line)
{
	if (line.length <= HTTP_VERSION_SIZE)
		return false;
	size_t version_at = line.length - HTTP_VERSION_SIZE;

	return line.data[version_at - 1] == ' ' &&
	       http_syntax_is_version(span_after(line, version_at));
}

static bool
may_start_response(struct span start)
{
	struct span expected = span_of_text("HTTP/");
	size_t length = min_u64(start.length, expected.length);

	return span_equal(span_first(start, length), span_first(expected, length));
}

static bool
is_status_line(struct span line)
{
	return http_syntax_is_version(span_first(line, min_u64(line.length, HTTP_VERSION_SIZE)));
}

/* The line that the LF at `end` closes. Looking back keeps the state to one number. */
static struct span
line_ending_at(struct span start, const uint8_t *end)
{
	const uint8_t *previous = memrchr(start.data, '\n', end - start.data);
	const uint8_t *first = previous ? previous + 1 : start.data;
	struct span rest = {first, end + 1 - first};
	struct span line;

	http_syntax_take_line(&rest, &line);
	return line;
}

static enum parse_result
scan(const struct message_syntax *syntax, uint32_t *scanned, struct span stream)
{
	stream.length = min_u64(stream.length, HTTP_HEAD_MAX);
	struct span start = http_syntax_skip_empty_lines(stream);
	size_t at = max_u64(*scanned, stream.length - start.length);

	/* A lone CR may be half of a leading line, if another is allowed. */
	if (span_equal(stream, span_of_text("\r")) || span_equal(stream, span_of_text("\r\n\r")))
		return PARSE_NEED_MORE;
	if (!syntax->may_start(start))
		return PARSE_OTHER_PROTOCOL;
	while (at < stream.length) {
		const uint8_t *end = memchr(stream.data + at, '\n', stream.length - at);

		if (!end)
			break;
		struct span line = line_ending_at(start, end);

		if (line.data == start.data && !syntax->is_first_line(line))
			return PARSE_OTHER_PROTOCOL;
		at = end + 1 - stream.data;
		if (line.length == 0) {
			*scanned = at;
			return PARSE_DONE;
		}
	}
	*scanned = stream.length;
	return stream.length == HTTP_HEAD_MAX ? PARSE_MALFORMED : PARSE_NEED_MORE;
}

enum parse_result
http_scan_request(uint32_t *scanned, struct span stream)
{
	static const struct message_syntax request = {may_start_request, is_request_line};

	return scan(&request, scanned, stream);
}

enum parse_result
http_scan_response(uint32_t *scanned, struct span stream)
{
	static const struct message_syntax response = {may_start_response, is_status_line};

	return scan(&response, scanned, stream);
}
