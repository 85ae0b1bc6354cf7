/* Follows an HTTP/1 body's framing (RFC 9112 sections 6 and 7.1), and stores none of it. Pure. */
#pragma once

#include "base/cursor.h"
#include "proto/parse_result.h"

/* A `content` that lasts until the connection closes. Stated lengths are all below it. */
#define HTTP_BODY_ENDLESS (UINT64_C(1) << 62)
#define HTTP_BODY_SIZE_LINE_MAX KIB /* with its extensions */
#define HTTP_BODY_TRAILERS_MAX (8 * KIB)

struct http_body {
	/* Bytes of content that come next. The caller skips them, and sets this to 0. */
	uint64_t content;
	uint64_t chunk_size; /* of the size line being read */
	uint16_t line_length;
	uint16_t trailers_length; /* so far, with the empty line that ends them */
	uint8_t ruled_out; /* a bit for each forbidden name that this trailer cannot have */
	uint8_t state; /* 0 when no framing follows `content` */
};

/* A chunked body, before its first byte. */
struct http_body http_body_chunked(void);

static inline bool
http_body_has_framing(const struct http_body *body)
{
	return body->state != 0;
}

/*
 * Parses chunk framing from the start of `stream`, and stops where content begins or the body ends.
 * PARSE_DONE means that the first `*taken` bytes, at least one, are valid framing, even if they end
 * in the middle of a line. The only other result is PARSE_MALFORMED, which is also that of a
 * trailer named Host, Content-Length or Transfer-Encoding. `stream` must not be empty, and
 * `content` must be 0.
 */
enum parse_result http_body_parse_framing(struct http_body *body, struct span stream,
					  size_t *taken);
