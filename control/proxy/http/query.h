/*
 * Reads the parameters of a query or a form as leniently as any common server does, so that none
 * can hide from the proxy. Pure.
 */
#pragma once

#include "base/cursor.h"

#define QUERY_NAME_SIZE 48

struct query_parameter {
	struct span text; /* as it is written, without separators */
	struct span value; /* still encoded */
	uint8_t separator; /* that follows it: '&', ';' or 0 */
	char name[QUERY_NAME_SIZE]; /* as query_simplify_name() gives it */
};

/* What follows the first '?' of a target. Empty if it has none. */
struct span query_of_target(struct span target);
/* Takes the next parameter, which may be empty. False at the end. */
bool query_next(struct span *query, struct query_parameter *parameter);

/*
 * Decodes a name, and keeps only its letters and digits, in lower case, up to any '['. So
 * `api_key`, `apiKey` and `api%2Dkey[]` are all "apikey". Of a longer name than fits, the end is
 * kept.
 */
void query_simplify_name(struct span text, char name[QUERY_NAME_SIZE]);
/* Decodes percent signs and '+' into `out`, which has room for as many bytes as `text`. */
struct span query_decode(struct span text, uint8_t *out);
