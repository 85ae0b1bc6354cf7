/* Reads the value of Content-Type (RFC 9110 section 8.3). Pure. */
#pragma once

#include "base/cursor.h"

/* Whether it is application/json, or a type with the suffix +json. */
bool content_type_is_json(struct span value);

/* Whether it names no charset, or only ones in which every byte below 128 is ASCII. */
bool content_type_is_ascii_superset(struct span value);
/* Like that, but also true for charsets such as Shift_JIS, which at least write ASCII as it is. */
bool content_type_keeps_ascii(struct span value);
