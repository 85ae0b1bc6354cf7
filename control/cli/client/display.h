/*
 * Formats JSON values for people. The text may be hostile until it has been through
 * escape_text(). For the main thread.
 */
#pragma once

#include <jansson.h>

#include "util/escape.h"

/* Returns NULL if there is nothing to show. */
typedef const char *display_format(struct arena *arena, const json_t *value);

/* The value at a path such as "usage.upload", where "" is `json` itself, or NULL. */
const json_t *display_find(const json_t *json, const char *path);
/* display_plain() of the value at `path`. */
const char *display_field(struct arena *arena, const json_t *json, const char *path);
/* `text`, `separator` and `more`, or whichever of the two is not NULL. */
const char *display_join(struct arena *arena, const char *text, const char *separator,
			 const char *more);
/* Any value: a list as "a,b", and an object as "key=value,key=value". */
display_format display_plain;
/* Text that a person wrote, with each line break or tab as a space. */
display_format display_note;
display_format display_size;
/* Tokens or money, with no exponent and no zeros after the last decimal. */
display_format display_amount;
display_format display_bit_rate;
display_format display_seconds;
/* These two take a date. */
display_format display_age;
display_format display_time;
/* These two take an event, and give its "ADDRESS:PORT". */
display_format display_source;
display_format display_destination;
