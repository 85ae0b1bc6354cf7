#include "fixture.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define COPIES_KEPT 8

bool
span_is(struct span span, const char *text)
{
	return span_equal(span, span_of_text(text));
}

struct span
sample_span(const struct sample *sample)
{
	return (struct span){sample->data, sample->length};
}

static uint8_t *
grow(struct sample *sample, size_t count)
{
	if (count > SAMPLE_SIZE_MAX - sample->length)
		abort();
	sample->length += count;
	return sample->data + sample->length - count;
}

struct span
sample_add(struct sample *sample, struct span bytes)
{
	if (bytes.length > 0)
		memcpy(grow(sample, bytes.length), bytes.data, bytes.length);
	return sample_span(sample);
}

void
sample_add_hex(struct sample *sample, const char *hex)
{
	for (hex += strspn(hex, " "); *hex; hex += 2 + strspn(hex + 2, " ")) {
		char digits[] = {hex[0], hex[1], '\0'};

		if (!isxdigit(hex[0]) || !isxdigit(hex[1]))
			abort();
		*grow(sample, 1) = strtoul(digits, NULL, 16);
	}
}

static void
put_number(uint8_t *bytes, size_t width, uint64_t value)
{
	for (; width-- > 0; value >>= 8)
		bytes[width] = (uint8_t)value;
}

struct span
sample_add_number(struct sample *sample, size_t width, uint64_t value)
{
	put_number(grow(sample, width), width, value);
	return sample_span(sample);
}

void
sample_add_repeated(struct sample *sample, uint8_t byte, size_t count)
{
	memset(grow(sample, count), byte, count);
}

void
sample_add_random(struct sample *sample, size_t count)
{
	random_fill(grow(sample, count), count);
}

void
sample_printf(struct sample *sample, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	grow(sample, vsnprintf((char *)sample->data + sample->length,
			       SAMPLE_SIZE_MAX - sample->length, format, arguments));
	va_end(arguments);
}

struct length_field
sample_open(struct sample *sample, size_t width)
{
	grow(sample, width);
	return (struct length_field){sample->length - width, width};
}

void
sample_close(struct sample *sample, struct length_field field)
{
	put_number(sample->data + field.at, field.width, sample->length - field.at - field.width);
}

struct span
heap_copy(struct span bytes)
{
	static uint8_t *copies[COPIES_KEPT];
	static size_t made;
	/*
	 * ASan lets one byte of an empty block be read, so an empty copy lies past a block's end.
	 */
	size_t lead = bytes.length == 0;
	uint8_t *copy = malloc(lead + bytes.length);

	if (!copy)
		abort();
	if (bytes.length > 0)
		memcpy(copy, bytes.data, bytes.length);
	free(copies[made % COPIES_KEPT]);
	copies[made++ % COPIES_KEPT] = copy;
	return (struct span){copy + lead, bytes.length};
}

struct span
heap_copy_text(const char *text)
{
	return heap_copy(span_of_text(text));
}

struct span
heap_copy_hex(const char *hex)
{
	static struct sample bytes;

	bytes.length = 0;
	sample_add_hex(&bytes, hex);
	return heap_copy(sample_span(&bytes));
}

static void
mutate_once(struct sample *sample)
{
	static const uint8_t special_bytes[] = {0,    1,    2,    0x3f, 0x40, 0x7f, 0x80,
						0xc0, 0xff, '\r', '\n', ' ',  ':',  ';',
						'"',  '%',  '.',  '/',  '0'};
	size_t at = random_below(sample->length);
	size_t after_it = sample->length - at - 1;
	uint8_t *byte = &sample->data[at];

	switch (random_below(8)) {
	case 0:
		sample->length = at;
		break;
	case 1:
		memmove(byte, byte + 1, after_it);
		sample->length--;
		break;
	case 2:
		grow(sample, 1);
		memmove(byte + 1, byte, after_it + 1);
		*byte = PICK(special_bytes);
		break;
	case 3:
	case 4:
		*byte = PICK(special_bytes);
		break;
	default:
		*byte ^= 1 << random_below(8);
	}
}

struct span
mutated(struct span bytes)
{
	static struct sample copy;

	copy.length = 0;
	if (random_below(20) == 0)
		sample_add_random(&copy, random_below(100));
	else
		sample_add(&copy, bytes);
	for (size_t count = 1 + random_below(3); count > 0 && copy.length > 0; count--)
		mutate_once(&copy);
	return heap_copy(sample_span(&copy));
}

void
random_name(char *name)
{
	static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789-_";
	size_t length = random_below(10) ? 4 + random_below(30) : 253 - random_below(3);

	for (size_t i = 0, label = 0; i < length; i++) {
		bool may_end = label > 0 && i + 1 < length;

		name[i] = may_end && (label >= 62 || random_below(12) == 0)
				  ? '.'
				  : letters[random_below(strlen(letters))];
		label = name[i] == '.' ? 0 : label + 1;
	}
	name[length] = '\0';
}

size_t
random_cut(size_t at, size_t length)
{
	return min_u64(length, at + 1 + random_below(random_below(2) ? 4 : 1 + length / 4));
}
