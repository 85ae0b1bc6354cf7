#include "proxy/http/decoder.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "proto/http_syntax.h"
#include "util/arena.h"

#define STEP (64 * KIB)
#define ZLIB_ANY_HEADER 32 /* added to the window's bits */
#define ZLIB_MEMORY (40 * KIB)
#define ZSTD_WINDOW_BITS 23 /* RFC 9659 */

struct decoder {
	ZSTD_DCtx *zstd; /* or NULL for zlib */
	z_stream zlib;
	bool is_at_end;
};

static enum content_coding
coding_named(struct span name)
{
	if (http_syntax_is(name, "gzip") || http_syntax_is(name, "x-gzip") ||
	    http_syntax_is(name, "deflate"))
		return CODING_ZLIB;
	return http_syntax_is(name, "zstd") ? CODING_ZSTD : CODING_UNKNOWN;
}

enum content_coding
decoder_coding(const struct http_head *head)
{
	enum content_coding coding = CODING_IDENTITY;

	for (const struct http_field *field = http_head_find(head, "content-encoding"); field;
	     field = http_head_find_next(head, field))
		for (struct span name, list = field->value; http_syntax_next_member(&list, &name);)
			if (!http_syntax_is(name, "identity"))
				coding = coding == CODING_IDENTITY ? coding_named(name)
								   : CODING_UNKNOWN;
	return coding;
}

struct decoder *
decoder_create(enum content_coding coding)
{
	struct decoder *decoder = arena_require(calloc(1, sizeof(*decoder)));

	decoder->is_at_end = true;
	if (coding == CODING_ZSTD) {
		decoder->zstd = arena_require(ZSTD_createDCtx());
		ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS);
	} else if (inflateInit2(&decoder->zlib, MAX_WBITS + ZLIB_ANY_HEADER) != Z_OK) {
		arena_require(NULL);
	}
	return decoder;
}

void
decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->zstd)
		ZSTD_freeDCtx(decoder->zstd);
	else
		inflateEnd(&decoder->zlib);
	free(decoder);
}

size_t
decoder_memory(const struct decoder *decoder)
{
	if (!decoder)
		return 0;
	return decoder->zstd ? ZSTD_sizeof_DCtx(decoder->zstd) : ZLIB_MEMORY;
}

static bool
run_zstd(struct decoder *decoder, struct span *input, struct buffer *out)
{
	ZSTD_inBuffer from = {input->data, min_u64(input->length, STEP)};
	ZSTD_outBuffer to = {buffer_reserve(out, STEP), STEP};
	size_t result = ZSTD_decompressStream(decoder->zstd, &to, &from);

	*input = span_after(*input, from.pos);
	out->length += to.pos;
	decoder->is_at_end = result == 0;
	return !ZSTD_isError(result);
}

static bool
run_zlib(struct decoder *decoder, struct span *input, struct buffer *out)
{
	z_stream *zlib = &decoder->zlib;
	size_t offered = min_u64(input->length, STEP);

	/* A gzip body may have several members. */
	if (decoder->is_at_end)
		inflateReset(zlib);
	zlib->next_in = input->data;
	zlib->avail_in = offered;
	zlib->next_out = buffer_reserve(out, STEP);
	zlib->avail_out = STEP;
	int result = inflate(zlib, Z_SYNC_FLUSH);

	*input = span_after(*input, offered - zlib->avail_in);
	out->length += STEP - zlib->avail_out;
	decoder->is_at_end = result == Z_STREAM_END;
	return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
}

enum decoder_result
decoder_run(struct decoder *decoder, struct span *input, struct buffer *out)
{
	size_t before = out->length;

	if (decoder->is_at_end && input->length == 0)
		return DECODER_AT_END;
	if (!(decoder->zstd ? run_zstd : run_zlib)(decoder, input, out))
		return DECODER_BROKEN;
	if (input->length > 0 || out->length - before == STEP)
		return DECODER_HAS_MORE;
	return decoder->is_at_end ? DECODER_AT_END : DECODER_NEEDS_INPUT;
}
