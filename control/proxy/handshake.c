#include "proxy/handshake.h"

#include <stdlib.h>

#include "proxy/certificate.h"
#include "util/arena.h"

#define EXTENSION_STATUS_REQUEST 5
#define EXTENSION_SUPPORTED_GROUPS 10
#define EXTENSION_EC_POINT_FORMATS 11
#define EXTENSION_SIGNATURE_ALGORITHMS 13
#define EXTENSION_ALPN 16
#define EXTENSION_ENCRYPT_THEN_MAC 22
#define EXTENSION_RECORD_SIZE_LIMIT 28

struct handshake *
handshake_create(struct connection *connection)
{
	struct handshake *handshake = arena_require(calloc(1, sizeof(*handshake)));

	handshake->connection = connection;
	return handshake;
}

void
handshake_free(struct handshake *handshake)
{
	if (handshake->certificate)
		ref_put(&handshake->certificate->ref);
	free(handshake);
}

/*
 * Whether the hello may be that of libcurl with GnuTLS 3.7 or older, as in Debian 12's git. Over
 * HTTP/2, libcurl 7.88 sends part of a body twice when its socket is full, and can hang when its
 * window is, so a push fails. GnuTLS shuffles its extensions from 3.8.1, and else has this order.
 */
static bool
is_from_old_gnutls(const struct tls_hello *hello)
{
	static const uint16_t first_extensions[] = {
		EXTENSION_STATUS_REQUEST,
		EXTENSION_SUPPORTED_GROUPS,
		EXTENSION_EC_POINT_FORMATS,
		EXTENSION_SIGNATURE_ALGORITHMS,
		EXTENSION_ALPN,
		EXTENSION_ENCRYPT_THEN_MAC,
	};
	struct cursor list = cursor_over(hello->extensions);

	for (size_t i = 0; i < COUNT_OF(first_extensions); i++, cursor_sized(&list, 2))
		if (cursor_u16(&list) != first_extensions[i])
			return false;
	return true;
}

static bool
parse_hello(struct handshake *handshake, struct span records)
{
	uint8_t joined[TLS_MESSAGE_HEADER_SIZE + TLS_HELLO_MAX];
	struct tls_hello hello;

	if (tls_parse_hello(tls_join(records, joined), &hello) != PARSE_DONE ||
	    hello.name[0] == '\0' || strcmp(hello.name, handshake->connection->name) != 0)
		return false;
	handshake->offers_http1 = tls_hello_offers(&hello, ALPN_HTTP1);
	handshake->offers_http2 = tls_hello_offers(&hello, ALPN_HTTP2) &&
				  !(handshake->offers_http1 && is_from_old_gnutls(&hello));
	/* GnuTLS sends both of these, and neither OpenSSL, Go, Java nor a browser does. */
	handshake->verifies_afterwards =
		tls_hello_has_extension(&hello, EXTENSION_ENCRYPT_THEN_MAC) &&
		tls_hello_has_extension(&hello, EXTENSION_RECORD_SIZE_LIMIT);
	return true;
}

/* The worker has judged this hello, so one that is wrong in any way needs no alert. */
bool
handshake_read_hello(struct handshake *handshake, bool is_late)
{
	struct connection *connection = handshake->connection;
	struct leg *client = &connection->client;

	leg_read_socket(client, proxy_quota_buffer_size(connection->quota));
	struct span stream = buffer_bytes(&client->received);
	enum parse_result result =
		stream.length > 0 ? tls_scan_hello(&handshake->scan, stream) : PARSE_NEED_MORE;

	if (result == PARSE_DONE && parse_hello(handshake, span_first(stream, handshake->scan.at)))
		return true;
	if (result != PARSE_NEED_MORE || is_late || client->socket_end != LEG_OPEN ||
	    connection->server.has_failed)
		connection_abort(connection);
	return false;
}
