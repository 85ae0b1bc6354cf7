/* Undoes a body's content coding (RFC 9110 section 8.4), in bounded steps. One thread at a time. */
#pragma once

#include "proxy/buffer.h"
#include "proxy/http/head.h"

enum content_coding {
	CODING_UNKNOWN, /* or more than one */
	CODING_IDENTITY,
	CODING_ZLIB, /* gzip or deflate */
	CODING_ZSTD,
};

enum decoder_result {
	DECODER_BROKEN,
	DECODER_HAS_MORE, /* call again, even with no more input */
	DECODER_NEEDS_INPUT,
	DECODER_AT_END, /* the body may end here */
};

struct decoder;

enum content_coding decoder_coding(const struct http_head *head);

struct decoder *decoder_create(enum content_coding coding);
/* `decoder` may be NULL, here and in decoder_memory(). */
void decoder_free(struct decoder *decoder);
size_t decoder_memory(const struct decoder *decoder);

/* Takes some bytes from `*input`, and appends at most 64 KiB to `out`. */
enum decoder_result decoder_run(struct decoder *decoder, struct span *input, struct buffer *out);
