#include "classify/ndpi_input.h"

#include "proto/dns.h"
#include "proto/http.h"
#include "proto/tls.h"

#define EXTENSION_ESNI 0xffce
#define ESNI_MAX KIB
#define GREASE 0x0a /* RFC 8701 */

static size_t
append(uint8_t *payload, size_t length, struct span bytes)
{
	size_t count = min_u64(bytes.length, NDPI_WRAPPER_PAYLOAD_MAX - length);

	if (count)
		memcpy(payload + length, bytes.data, count);
	return length + count;
}

static struct cursor
find_extensions(struct span hello)
{
	struct cursor at = cursor_over(hello);

	cursor_take(&at, TLS_MESSAGE_HEADER_SIZE + sizeof(uint16_t) + TLS_RANDOM_SIZE);
	cursor_sized(&at, 1); /* the session */
	cursor_sized(&at, 2); /* cipher suites */
	cursor_sized(&at, 1); /* compression methods */
	return cursor_over(cursor_sized(&at, 2));
}

/*
 * nDPI reads some extensions on to the end of the hello, and prints ESNI byte by byte, so a hello
 * could cost it 100 ms. Repeated extensions, which RFC 8446 section 4.2 forbids, and oversized ESNI
 * get a GREASE type, which nDPI skips.
 */
static void
grease_costly_extensions(uint8_t *hello, size_t length)
{
	struct cursor at = find_extensions((struct span){hello, length});
	uint64_t seen = 0;

	while (at.rest.length >= 2 * sizeof(uint16_t)) {
		uint8_t *start = hello + (at.rest.data - hello);
		uint16_t type = cursor_u16(&at);
		struct span body = cursor_sized(&at, 2);
		uint64_t bit = type < 64 ? UINT64_C(1) << type : 0;

		if (seen & bit || (type == EXTENSION_ESNI && body.length > ESNI_MAX))
			start[0] = start[1] = GREASE;
		seen |= bit;
	}
}

static size_t
write_hello(struct span hello, uint8_t *payload)
{
	uint8_t header[] = {TLS_RECORD_HANDSHAKE, 3, 1, hello.length >> 8, hello.length & 0xff};
	size_t length = append(payload, 0, (struct span){header, sizeof(header)});

	length = append(payload, length, hello);
	grease_costly_extensions(payload + sizeof(header), length - sizeof(header));
	return length;
}

/*
 * Writes the head with the method GET. nDPI knows only ten methods, and no empty line before them,
 * and its label never depends on the method.
 */
static size_t
write_head(struct span head, uint8_t *payload)
{
	const uint8_t *space = head.length ? memchr(head.data, ' ', head.length) : NULL;

	if (!space)
		return 0;
	return append(payload, append(payload, 0, span_of_text("GET")),
		      span_after(head, space - head.data));
}

size_t
ndpi_input_write(enum protocol protocol, struct span request,
		 uint8_t payload[NDPI_WRAPPER_PAYLOAD_MAX])
{
	if (protocol == PROTOCOL_HTTP)
		return write_head(request, payload);
	if (protocol == PROTOCOL_DNS)
		return append(payload, 0, request);
	return write_hello(request, payload);
}

uint16_t
ndpi_input_port(enum protocol protocol)
{
	if (protocol == PROTOCOL_DNS)
		return DNS_PORT;
	return protocol == PROTOCOL_HTTP ? HTTP_PORT : HTTPS_PORT;
}

bool
ndpi_input_keeps_name(enum protocol protocol, struct span request)
{
	struct dns_head head;

	return protocol != PROTOCOL_DNS ||
	       (dns_parse_head(request, &head) && head.has_question && name_is_plain(head.name));
}
