/* Writes heads as text, with a line "name: value\n" for each field. */
#pragma once

#include "proxy/http/head.h"

/* The heads point into their arguments. */
struct http_head request_of(const char *method, const char *target, const char *fields);
struct http_head response_of(uint16_t status, const char *fields);

/* Whether `actual` is `expected`. If not, it prints both. */
bool is_text(struct span actual, const char *expected);
bool has_fields(const struct http_head *head, const char *expected);
