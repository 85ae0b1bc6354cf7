/* Finds an image's size, on which its cost in tokens depends. Pure. */
#pragma once

#include "base/cursor.h"

struct image_size {
	uint32_t width;
	uint32_t height;
};

/* `start` is the start of a file. Zeros unless it is a PNG or JPEG that has its size there. */
struct image_size image_size_read(struct span start);
