#include "proxy/model/image_size.h"

#define PNG_START "\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
#define JPEG_START 0xffd8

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
image_size_read(struct span start)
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
