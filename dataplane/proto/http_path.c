#include "proto/http_path.h"

#include <ctype.h>

#include "proto/http_syntax.h"

#define UTF8_LENGTH_MAX 6 /* as first defined (RFC 2279) */
#define FULLWIDTH_FIRST 0xff01
#define FULLWIDTH_LAST 0xff5e

/* An encoded character at the end of some text. Its length is 0 if there is none. */
struct escape {
	size_t length;
	uint8_t byte;
};

/*
 * Servers that normalise Unicode, or map it to a code page, turn look-alike characters into ASCII.
 */
static struct escape
escape_of(size_t length, uint32_t point)
{
	if (point >= FULLWIDTH_FIRST && point <= FULLWIDTH_LAST)
		point -= FULLWIDTH_FIRST - '!';
	else if (point == 0x2024 || point == 0xfe52)
		point = '.';
	else if (point == 0x2044 || point == 0x2215 || point == 0x2216)
		point = '/';
	return (struct escape){point <= UINT8_MAX ? length : 0, point};
}

static struct escape
find_hex(struct span text, const char *prefix, size_t digits)
{
	size_t length = strlen(prefix) + digits;
	uint32_t point = 0;

	if (text.length < length ||
	    !http_syntax_is(span_first(span_after(text, text.length - length), length - digits),
			    prefix))
		return (struct escape){0};
	for (size_t i = text.length - digits; i < text.length; i++) {
		int digit = http_syntax_hex(text.data[i]);

		if (digit < 0)
			return (struct escape){0};
		point = point * 16 + digit;
	}
	return escape_of(length, point);
}

static struct escape
find_utf8(struct span text)
{
	uint32_t point = 0;

	for (size_t length = 1; length <= min_u64(text.length, UTF8_LENGTH_MAX); length++) {
		uint8_t byte = text.data[text.length - length];
		size_t shift = 6 * (length - 1);

		if ((byte & 0xc0) == 0x80) {
			point |= (uint32_t)(byte & 0x3f) << shift;
			continue;
		}
		/* A first byte starts with as many ones as the sequence has bytes. */
		if (length == 1 || byte >> (7 - length) != (1 << (length + 1)) - 2)
			break;
		return escape_of(length, point | (uint32_t)(byte & 0x7f >> length) << shift);
	}
	return (struct escape){0};
}

/* Old decoders take six bits from a second byte of any kind, as in %c0%2f and %c1%1c. */
static struct escape
find_lenient_utf8(struct span text)
{
	if (text.length < 2 || (text.data[text.length - 2] & 0xfe) != 0xc0)
		return (struct escape){0};
	uint8_t byte = (text.data[text.length - 2] & 1) << 6 | (text.data[text.length - 1] & 0x3f);

	return (struct escape){byte == '.' || byte == '/' || byte == '\\' ? 2 : 0, byte};
}

static struct escape
find_escape(struct span text)
{
	struct escape escape = find_hex(text, "%", 2);

	if (escape.length == 0)
		escape = find_hex(text, "%u", 4);
	if (escape.length == 0)
		escape = find_utf8(text);
	return escape.length > 0 ? escape : find_lenient_utf8(text);
}

/*
 * Decodes to every depth in one pass: what an escape yields may complete another. No step undoes a
 * dot or a slash, so a segment that shows at some depth still shows at the end.
 */
static struct span
decode(struct span path, uint8_t *buf)
{
	struct span text = {buf, 0};

	for (size_t i = 0; i < path.length; i++) {
		struct escape escape = {0, path.data[i]};

		do {
			text.length -= escape.length;
			buf[text.length++] = escape.byte;
			escape = find_escape(text);
		} while (escape.length > 0);
	}
	return text;
}

static bool
has_parent_segment(struct span text)
{
	size_t dots = 0;
	bool only_dots = true;

	for (size_t i = 0; i < text.length; i++) {
		uint8_t byte = text.data[i];

		/* A NUL ends a segment too, and strchr() finds that. */
		if (only_dots && dots == 2 && strchr("/\\;?#", byte))
			return true;
		if (byte == '/' || byte == '\\') {
			dots = 0;
			only_dots = true;
		} else if (byte == '.') {
			dots++;
		} else if (byte > ' ') { /* some servers strip spaces and control characters */
			only_dots = false;
		}
	}
	return only_dots && dots == 2;
}

static struct span
before_query(struct span target)
{
	struct span path;

	http_syntax_split(&target, '?', &path);
	return path;
}

bool
http_path_has_traversal(struct span path)
{
	uint8_t buf[HTTP_HEAD_MAX];

	path = before_query(path);
	return path.length > sizeof(buf) || has_parent_segment(decode(path, buf));
}

static bool
is_plain_byte(uint8_t byte)
{
	return byte >= ' ' && byte != 0x7f && byte != '\\';
}

bool
http_path_is_ambiguous(struct span path)
{
	uint8_t buf[HTTP_HEAD_MAX];

	path = before_query(path);
	if (path.data == NULL)
		return false;
	return path.length > sizeof(buf) || memmem(path.data, path.length, "//", 2) ||
	       memchr(path.data, '#', path.length) ||
	       !http_syntax_all(decode(path, buf), is_plain_byte);
}

/* What a lenient server keeps of a segment. Windows drops dots and spaces at its end. */
static struct span
trim_segment(struct span segment)
{
	struct span name;

	http_syntax_split(&segment, ';', &name);
	if (span_equal(name, span_of_text("..")))
		return name;
	while (name.length > 0 &&
	       (name.data[name.length - 1] == '.' || name.data[name.length - 1] <= ' '))
		name.length--;
	return name;
}

struct span
http_path_normalise(struct span path, uint8_t buf[HTTP_HEAD_MAX])
{
	path = before_query(path);
	struct span rest = decode(span_first(path, min_u64(path.length, HTTP_HEAD_MAX)), buf);
	size_t length = 0;

	/* A server behind a proxy that decodes sees the path end at these, and at a NUL. */
	while (length < rest.length && !strchr("?#", buf[length])) {
		buf[length] = buf[length] == '\\' ? '/' : tolower(buf[length]);
		length++;
	}
	rest.length = length;
	length = 0;
	/* Each segment that is kept had a slash before it, so the writing never passes the reading.
	 */
	for (struct span segment = {0}; rest.length > 0;) {
		bool follows_slash = rest.data > buf;

		http_syntax_split(&rest, '/', &segment);
		segment = trim_segment(segment);
		if (segment.length == 0 || !follows_slash)
			continue;
		buf[length++] = '/';
		memmove(buf + length, segment.data, segment.length);
		length += segment.length;
	}
	return (struct span){buf, length};
}
