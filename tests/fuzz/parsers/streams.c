/* Fuzzes the TLS, HTTP and QUIC parsers. A stream must parse the same however it is cut up. */
#include "proto/http.h"
#include "proto/http_method_override.h"
#include "proto/http_path.h"
#include "proto/quic.h"
#include "proto/tls.h"
#include "quic_encrypt.h"
#include "target.h"

#define QUIC_FRAMES_MAX 8000

typedef enum parse_result scanner(uint32_t *scanned, struct span stream);

static void
read_hello(struct span message)
{
	struct tls_hello hello;

	if (tls_parse_hello(message, &hello) != PARSE_DONE)
		return;
	REQUIRE(strnlen(hello.name, NAME_SIZE) < NAME_SIZE);
	REQUIRE(target_is_within(hello.alpn, message));
}

TARGET(tls)
{
	static uint8_t room[TLS_MESSAGE_HEADER_SIZE + TLS_HELLO_MAX];
	struct tls_scan whole = {0}, bytewise = {0};
	enum parse_result result = tls_scan_hello(&whole, input), bytewise_result = PARSE_NEED_MORE;
	uint32_t length;
	bool is_final;

	for (size_t i = 1; i <= input.length && bytewise_result == PARSE_NEED_MORE; i++)
		bytewise_result = tls_scan_hello(&bytewise, span_first(input, i));
	REQUIRE(bytewise_result == result);
	if (result == PARSE_DONE) {
		REQUIRE(whole.at == bytewise.at && whole.at <= input.length);
		struct span message = tls_join(span_first(input, whole.at), room);

		REQUIRE(message.length == whole.have);
		read_hello((struct span){target_copy(message), message.length});
	}
	read_hello(input);
	tls_parse_other_record(input, &length);
	REQUIRE(tls_parse_reply(input, &is_final, &length) != PARSE_NEED_MORE ||
		input.length < TLS_REPLY_MAX);
}

/* Empty unless the stream begins with a whole head. */
static struct span
scan_head(scanner *scan, struct span stream)
{
	uint32_t whole = 0, bytewise = 0;
	enum parse_result result = scan(&whole, stream), bytewise_result = PARSE_NEED_MORE;

	for (size_t i = 1; i <= stream.length && bytewise_result == PARSE_NEED_MORE; i++)
		bytewise_result = scan(&bytewise, span_first(stream, i));
	REQUIRE(bytewise_result == result);
	if (result != PARSE_DONE)
		return (struct span){0};
	REQUIRE(whole == bytewise && whole > 0 && whole <= stream.length);
	return (struct span){target_copy(span_first(stream, whole)), whole};
}

/* The body's length, or SIZE_MAX if the body is malformed or does not end in `stream`. */
static size_t
follow_body(struct http_body body, struct span stream, size_t step)
{
	size_t at = 0, taken;

	for (;; at += taken) {
		if (body.content > stream.length - at)
			return SIZE_MAX;
		at += body.content;
		body.content = 0;
		if (!http_body_has_framing(&body))
			return at;
		struct span piece = {stream.data + at, min_u64(step, stream.length - at)};

		if (piece.length == 0 ||
		    http_body_parse_framing(&body, piece, &taken) != PARSE_DONE)
			return SIZE_MAX;
		REQUIRE(taken > 0 && taken <= piece.length);
	}
}

static bool
skip_body(struct http_body body, struct span *stream)
{
	size_t length = follow_body(body, *stream, SIZE_MAX);

	REQUIRE(length == follow_body(body, *stream, 1));
	if (length != SIZE_MAX)
		*stream = span_after(*stream, length);
	return length != SIZE_MAX;
}

TARGET(http_request)
{
	struct http_request request;

	do {
		struct span head = scan_head(http_scan_request, input);

		if (head.length == 0 || http_parse_request(head, &request) != PARSE_DONE)
			return;
		REQUIRE(target_is_within(request.target, head) && request.path.length > 0);
		REQUIRE(request.method.length <= HTTP_METHOD_MAX);
		REQUIRE(!memchr(head.data, '\0', head.length) && !strpbrk(request.host, " \t@/,"));
		for (size_t i = 1; i < head.length; i++)
			REQUIRE((head.data[i - 1] == '\r') == (head.data[i] == '\n'));
		input = span_after(input, head.length);
	} while (skip_body(request.body, &input));
}

TARGET(http_response)
{
	struct http_response response;

	do {
		struct span head = scan_head(http_scan_response, input);

		if (head.length == 0 || http_parse_response(head, true, &response) != PARSE_DONE)
			return;
		REQUIRE(!response.websocket || response.status == 101);
		if (http_parse_response(head, false, &response) != PARSE_DONE)
			return;
		input = span_after(input, head.length);
	} while (skip_body(response.body, &input));
}

TARGET(http_body)
{
	skip_body(http_body_chunked(), &input);
}

/* Whether a server that decodes the path once would find "/../" in it. */
static bool
has_plain_traversal(struct span path)
{
	uint8_t *plain = target_copy(path);
	size_t length = 0;

	for (size_t i = 0; i < path.length && path.data[i] != '?'; i++) {
		const char *at = (const char *)path.data + i;
		bool is_dot = path.length - i >= 3 && strncasecmp(at, "%2e", 3) == 0;
		bool is_slash = path.length - i >= 3 && strncasecmp(at, "%2f", 3) == 0;

		plain[length++] = is_dot ? '.' : is_slash ? '/' : *at;
		i += is_dot || is_slash ? 2 : 0;
	}
	return memmem(plain, length, "/../", 4) != NULL;
}

TARGET(http_path)
{
	static uint8_t buf[HTTP_HEAD_MAX];
	struct span normal = http_path_normalise(input, buf);
	struct span method = {0};

	REQUIRE(http_path_has_traversal(input) || !has_plain_traversal(input));
	REQUIRE(normal.length <= input.length && !memmem(buf, normal.length, "//", 2));
	REQUIRE(http_path_is_ambiguous(input) || input.length < 2 ||
		memcmp(input.data, "//", 2) != 0);
	http_override_from_target(input, &method);
	REQUIRE(method.length <= HTTP_METHOD_MAX);
}

/* Returns the frames of the last packet that decrypts. */
static struct span
read_datagram(struct span datagram)
{
	struct span frames = {0};
	struct quic_packet packet;
	struct quic_crypto crypto;
	uint64_t number = 0;

	for (struct cursor at = cursor_over(datagram); quic_next_packet(&at, &packet);) {
		REQUIRE(packet.bytes.length > 0 && target_is_within(packet.bytes, datagram));
		if (!quic_decrypt(&packet, packet.id, &number, target_copy(packet.bytes), &frames))
			continue;
		for (struct cursor rest = cursor_over(frames);
		     quic_next_crypto(&rest, &crypto) == PARSE_NEED_MORE;) {
			REQUIRE(target_is_within(crypto.data, frames));
			read_hello(crypto.data);
		}
	}
	return frames;
}

/* The input is read as a datagram, and then as an Initial's frames. */
TARGET(quic)
{
	uint8_t room[QUIC_FRAMES_MAX + QUIC_ENCRYPT_OVERHEAD];
	struct span frames = span_first(input, min_u64(input.length, QUIC_FRAMES_MAX));
	const struct quic_initial_params params = {input.length % 2, span_of_text("a client"),
						   input.length};
	struct span encrypted = quic_encrypt_initial(&params, frames, room);

	read_datagram(input);
	REQUIRE(span_equal(read_datagram((struct span){target_copy(encrypted), encrypted.length}),
			   frames));
}
