/* Parses the start of a TLS connection (RFC 8446), from both sides. Pure. */
#pragma once

#include "base/hostname.h"
#include "proto/parse_result.h"

#define TLS_HELLO_MAX (32 * KIB) /* a handshake message's body */
#define TLS_RECORD_HEADER_SIZE 5
#define TLS_MESSAGE_HEADER_SIZE 4
#define TLS_RECORD_HANDSHAKE 22
#define TLS_CLIENT_HELLO 1
#define TLS_SERVER_HELLO 2
#define TLS_RANDOM_SIZE 32
#define TLS_REPLY_MAX 256

/* Progress through one ClientHello's records. It starts zeroed. */
struct tls_scan {
	uint32_t at; /* stream bytes covered: whole records */
	uint32_t have; /* bytes of the message in them */
	uint8_t header[TLS_MESSAGE_HEADER_SIZE];
};

struct tls_hello {
	uint16_t version; /* the highest offered, ignoring GREASE */
	struct span alpn; /* the first protocol offered; may be empty */
	struct span protocols; /* all of them, each after its length */
	struct span extensions;
	char name[NAME_SIZE]; /* empty if there is none */
};

/*
 * Looks for the end of a ClientHello in `stream`, which starts at its first record. Call again with
 * the same start and more bytes after PARSE_NEED_MORE: the work is linear. At PARSE_DONE the
 * records take `scan->at` bytes, and the message `scan->have`.
 *
 * PARSE_OTHER_PROTOCOL, from the first byte that shows it, if `stream` starts with no handshake
 * record. PARSE_MALFORMED for another message type, an empty record or one of another type within
 * the hello, or a hello that ends before its record does.
 */
enum parse_result tls_scan_hello(struct tls_scan *scan, struct span stream);

/* The message in scanned `records`: in place if it is one record, else joined in `buf`. */
struct span tls_join(struct span records, uint8_t buf[TLS_MESSAGE_HEADER_SIZE + TLS_HELLO_MAX]);

/* One whole ClientHello, header included. Two names, or an empty or untyped one, are malformed. */
enum parse_result tls_parse_hello(struct span message, struct tls_hello *hello);
/* These two take a hello that was parsed. */
bool tls_hello_offers(const struct tls_hello *hello, const char *protocol);
bool tls_hello_has_extension(const struct tls_hello *hello, uint16_t type);

/*
 * The header of a record that needs no verdict between hellos: change_cipher_spec, an alert or
 * early data. At PARSE_DONE `*body` bytes follow it. Anything else is malformed.
 */
enum parse_result tls_parse_other_record(struct span stream, uint32_t *body);

/*
 * The server's next step, at a record boundary. At PARSE_DONE, either `*final` is set, for a real
 * ServerHello, or the next `*skip` bytes of the stream, which may run past those given, are a
 * HelloRetryRequest, change_cipher_spec or an alert. Needs at most TLS_REPLY_MAX bytes to decide,
 * so a HelloRetryRequest with a record header beyond those is malformed. PARSE_OTHER_PROTOCOL if
 * the server does not speak TLS.
 */
enum parse_result tls_parse_reply(struct span stream, bool *final, uint32_t *skip);
