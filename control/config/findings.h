/* The errors and warnings about one document. One thread at a time. */
#pragma once

#include <stdio.h>

#include "config/node.h"

#define FINDINGS_MAX 1000

struct finding {
	uint32_t line; /* 0 if it has none */
	uint32_t column; /* likewise */
	uint32_t order;
	const char *path; /* of the field; may be "" */
	const char *key; /* the unknown or missing one in the mapping at `path`, or NULL */
	const char *message; /* holds the user's text as it is, control characters too */
};

/* All zeros is an empty list. */
struct findings {
	struct arena arena;
	struct finding *items;
	uint32_t kept; /* the first FINDINGS_MAX */
	uint32_t count;
};

/* `node` may be NULL, for what concerns the whole document. */
void findings_add(struct findings *findings, const struct node *node, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void findings_vadd(struct findings *findings, const struct node *node, const char *format,
		   va_list arguments) __attribute__((format(printf, 3, 0)));
/* Sets the `key` of the one that was just added. */
void findings_name_key(struct findings *findings, const char *key);
void findings_sort(struct findings *findings);
void findings_free(struct findings *findings);

/* Writes "FILE:LINE: LABELPATH: MESSAGE" with its control characters visible, and no newline. */
void findings_print(FILE *stream, const char *file, const char *label,
		    const struct finding *finding);
/* Writes any text of the user's in that way. */
void findings_print_text(FILE *stream, const char *text);
