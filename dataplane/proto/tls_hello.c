/* The ClientHello (RFC 8446 section 4.1.2), as TLS and QUIC both carry it. */
#include "proto/tls.h"

#define SESSION_ID_MAX 32
#define NAME_TYPE_HOST 0

#define EXTENSION_SERVER_NAME 0
#define EXTENSION_ALPN 16
#define EXTENSION_SUPPORTED_VERSIONS 43

/* RFC 6066 section 3. Servers differ on which of several names they use, so only one is valid. */
static bool
parse_server_name(struct cursor *list, struct tls_hello *hello)
{
	uint8_t type = cursor_u8(list);
	struct span name = cursor_sized(list, 2);

	return type == NAME_TYPE_HOST && name_from_text(hello->name, name) && hello->name[0];
}

/* RFC 7301 section 3.1. */
static bool
parse_protocols(struct cursor *list, struct tls_hello *hello)
{
	hello->protocols = list->rest;
	hello->alpn = cursor_sized(list, 1);
	while (list->rest.length > 0)
		cursor_sized(list, 1);
	return true;
}

/* RFC 8701 section 2. */
static bool
is_grease(uint16_t value)
{
	return (value & 0x0f0f) == 0x0a0a && value >> 8 == (value & 0xff);
}

static bool
parse_versions(struct cursor *list, struct tls_hello *hello)
{
	uint16_t highest = 0;

	while (list->rest.length > 0) {
		uint16_t version = cursor_u16(list);

		if (!is_grease(version))
			highest = max_u64(highest, version);
	}
	if (highest)
		hello->version = highest;
	return true;
}

/* Each of these extensions holds a length-prefixed list. */
static const struct {
	uint16_t type;
	uint8_t length_width;
	bool (*parse)(struct cursor *list, struct tls_hello *hello);
} known_extensions[] = {
	{EXTENSION_SERVER_NAME, 2, parse_server_name},
	{EXTENSION_ALPN, 2, parse_protocols},
	{EXTENSION_SUPPORTED_VERSIONS, 1, parse_versions},
};

static bool
parse_extension(uint16_t type, struct cursor data, bool *seen, struct tls_hello *hello)
{
	for (size_t i = 0; i < COUNT_OF(known_extensions); i++) {
		if (known_extensions[i].type != type)
			continue;
		struct cursor list =
			cursor_over(cursor_sized(&data, known_extensions[i].length_width));

		if (seen[i] || !cursor_finished(&data))
			return false;
		seen[i] = true;
		return known_extensions[i].parse(&list, hello) && cursor_finished(&list);
	}
	return true;
}

static bool
parse_extensions(struct cursor extensions, struct tls_hello *hello)
{
	bool seen[COUNT_OF(known_extensions)] = {false};

	hello->extensions = extensions.rest;
	while (extensions.rest.length > 0) {
		uint16_t type = cursor_u16(&extensions);
		struct span data = cursor_sized(&extensions, 2);

		if (extensions.failed || !parse_extension(type, cursor_over(data), seen, hello))
			return false;
	}
	return true;
}

static bool
parse_body(struct cursor body, struct tls_hello *hello)
{
	hello->version = cursor_u16(&body);
	cursor_take(&body, TLS_RANDOM_SIZE);
	struct span session = cursor_sized(&body, 1);
	struct span suites = cursor_sized(&body, 2);
	struct span compressions = cursor_sized(&body, 1);

	if (session.length > SESSION_ID_MAX || suites.length == 0 || suites.length % 2 != 0 ||
	    compressions.length == 0)
		return false;
	/* Before TLS 1.3 a hello may end here. */
	if (body.rest.length > 0 && !parse_extensions(cursor_over(cursor_sized(&body, 2)), hello))
		return false;
	return cursor_finished(&body);
}

enum parse_result
tls_parse_hello(struct span message, struct tls_hello *hello)
{
	struct cursor at = cursor_over(message);
	uint8_t type = cursor_u8(&at);
	struct span body = cursor_sized(&at, 3);

	*hello = (struct tls_hello){0};
	if (type != TLS_CLIENT_HELLO || !cursor_finished(&at) || body.length > TLS_HELLO_MAX)
		return PARSE_MALFORMED;
	return parse_body(cursor_over(body), hello) ? PARSE_DONE : PARSE_MALFORMED;
}

bool
tls_hello_offers(const struct tls_hello *hello, const char *protocol)
{
	for (struct cursor list = cursor_over(hello->protocols); list.rest.length > 0;)
		if (span_equal(cursor_sized(&list, 1), span_of_text(protocol)))
			return true;
	return false;
}

bool
tls_hello_has_extension(const struct tls_hello *hello, uint16_t type)
{
	for (struct cursor list = cursor_over(hello->extensions); list.rest.length > 0;
	     cursor_sized(&list, 2))
		if (cursor_u16(&list) == type)
			return true;
	return false;
}
