/* Builds, mutates and copies messages for the parsers' tests. */
#pragma once

#include "harness.h"

#define SAMPLE_SIZE_MAX (256 * KIB)
#define ROUNDS 10000

#define PICK(array) ((array)[random_below(COUNT_OF(array))])

struct sample {
	size_t length;
	uint8_t data[SAMPLE_SIZE_MAX];
};

/* A length field, which sample_close() fills in. */
struct length_field {
	size_t at;
	size_t width;
};

bool span_is(struct span span, const char *text);

/* These three return the whole sample. */
struct span sample_span(const struct sample *sample);
struct span sample_add(struct sample *sample, struct span bytes);
struct span sample_add_number(struct sample *sample, size_t width, uint64_t value);
void sample_add_hex(struct sample *sample, const char *hex);
void sample_add_repeated(struct sample *sample, uint8_t byte, size_t count);
void sample_add_random(struct sample *sample, size_t count);
__attribute__((format(printf, 2, 3))) void sample_printf(struct sample *sample, const char *format,
							 ...);
struct length_field sample_open(struct sample *sample, size_t width);
void sample_close(struct sample *sample, struct length_field field);

/* These make a copy that ends where its heap block does, and lasts for the next few copies. */
struct span heap_copy(struct span bytes);
struct span heap_copy_text(const char *text);
struct span heap_copy_hex(const char *hex);
/* A copy with a few bytes changed, added, removed or cut off, or sometimes all of them random. */
struct span mutated(struct span bytes);

/* A plain name of up to 253 bytes. */
void random_name(char *name);
/* The end of the next piece of a stream of which `at` bytes have arrived. */
size_t random_cut(size_t at, size_t length);
