/* Finds an image's size and a PDF's pages, on which their cost in tokens depends. Pure. */
#pragma once

#include "base/cursor.h"

#define PDF_INFLATED_MAX (4 * MIB)

struct image_size {
	uint32_t width;
	uint32_t height;
};

/* `start` is the start of a file. Zeros unless it is a PNG or JPEG that has its size there. */
struct image_size media_size_of_image(struct span start);

/*
 * At least the pages that the PDF says it has, or 0 if that cannot be found. `inflated` counts the
 * bytes that this and earlier calls have decompressed, and the result is 0 past PDF_INFLATED_MAX.
 */
uint64_t media_size_pdf_pages(struct span pdf, uint64_t *inflated);
