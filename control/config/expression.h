/* A parameter's `pattern`: PCRE2, held to the whole text and to a budget. Any thread may match. */
#pragma once

#include "base/util.h"
#include "config/reader.h"

#define EXPRESSION_LENGTH_MAX 1024

struct expression;

enum expression_result {
	EXPRESSION_DIFFERS,
	EXPRESSION_TOO_COSTLY,
	EXPRESSION_MATCHES,
};

/* Of a node with text. It lasts as long as the reader's arena, and is NULL after an error. */
const struct expression *expression_read(struct reader *reader, const struct node *node);
/* Each item tried and each byte passed takes one from `*steps`, and at 0 the match gives up. */
enum expression_result expression_match(const struct expression *expression, const char *text,
					uint64_t *steps);
