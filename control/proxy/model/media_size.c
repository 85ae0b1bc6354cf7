#include "proxy/model/media_size.h"

#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "proto/http_syntax.h"
#include "util/arena.h"

#define PNG_START "\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
#define JPEG_START 0xffd8
#define PAGES_MAX 1000000

/* A JPEG's size is in its start of frame (ITU-T T.81, section B.2.2). */
static struct image_size
jpeg_size(struct cursor *cursor)
{
	while (cursor_u8(cursor) == 0xff) {
		uint8_t marker = cursor_u8(cursor);
		uint16_t length = cursor_u16(cursor);

		if (marker >= 0xc0 && marker <= 0xc2) {
			cursor_u8(cursor);
			uint16_t height = cursor_u16(cursor);

			return (struct image_size){cursor_u16(cursor), height};
		}
		/* Tables, applications' data and comments may come before it. */
		if (length < 2 || !(marker == 0xc4 || marker == 0xdb || marker == 0xdd ||
				    (marker >= 0xe0 && marker <= 0xfe)))
			break;
		cursor_take(cursor, length - 2);
	}
	return (struct image_size){0};
}

struct image_size
media_size_of_image(struct span start)
{
	const struct span png_start = {(const uint8_t *)PNG_START, sizeof(PNG_START) - 1};
	struct cursor png = cursor_over(start), jpeg = png;
	struct image_size size = {0};

	if (span_equal(cursor_take(&png, png_start.length), png_start)) {
		size.width = cursor_u32(&png);
		size.height = cursor_u32(&png);
	} else if (cursor_u16(&jpeg) == JPEG_START) {
		size = jpeg_size(&jpeg);
	}
	return size.width && size.height ? size : (struct image_size){0};
}

/* Moves `rest` past the next `word`. False if there is none. */
static bool
skip_past(struct span *rest, const char *word)
{
	const uint8_t *found =
		rest->length ? memmem(rest->data, rest->length, word, strlen(word)) : NULL;

	if (found != NULL)
		*rest = span_after(*rest, found - rest->data + strlen(word));
	return found != NULL;
}

static void
skip_space(struct span *rest)
{
	while (rest->length && rest->data[0] <= ' ')
		*rest = span_after(*rest, 1);
}

struct page_counts {
	uint64_t stated; /* the largest /Count, of which the root of the page tree has one */
	uint64_t objects; /* of the type /Page */
};

static void
count_pages(struct span objects, struct page_counts *counts)
{
	for (struct span rest = objects; skip_past(&rest, "/Count");) {
		uint64_t count = 0;

		for (skip_space(&rest); rest.length && http_syntax_is_digit(rest.data[0]);
		     rest = span_after(rest, 1))
			count = min_u64(10 * count + rest.data[0] - '0', PAGES_MAX);
		counts->stated = max_u64(counts->stated, count);
	}
	for (struct span rest = objects; skip_past(&rest, "/Page");)
		counts->objects += rest.length && (rest.data[0] < 'A' || rest.data[0] > 'z');
}

/* Since PDF 1.5, the objects of pages may be in compressed streams (ISO 32000-1, section 7.5.7). */
static bool
count_compressed_pages(struct span rest, struct page_counts *counts, uint64_t *inflated)
{
	uint8_t *objects = arena_require(malloc(PDF_INFLATED_MAX));
	z_stream zlib = {0};
	bool is_read = inflateInit(&zlib) == Z_OK;

	while (is_read && skip_past(&rest, "/ObjStm") && skip_past(&rest, "stream")) {
		skip_space(&rest);
		inflateReset(&zlib);
		zlib.next_in = rest.data;
		zlib.avail_in = rest.length;
		zlib.next_out = objects;
		zlib.avail_out = PDF_INFLATED_MAX - *inflated;
		is_read = inflate(&zlib, Z_FINISH) == Z_STREAM_END;
		*inflated += zlib.total_out;
		count_pages((struct span){objects, zlib.total_out}, counts);
		rest = span_after(rest, zlib.total_in);
	}
	inflateEnd(&zlib);
	free(objects);
	return is_read;
}

uint64_t
media_size_pdf_pages(struct span pdf, uint64_t *inflated)
{
	struct page_counts counts = {0};

	count_pages(pdf, &counts);
	if (!count_compressed_pages(pdf, &counts, inflated) || counts.stated == 0)
		return 0;
	return max_u64(counts.stated, counts.objects);
}
