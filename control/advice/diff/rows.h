/*
 * The rows of a policy diff: events that get different verdicts, grouped by destination. One thread
 * at a time.
 */
#pragma once

#include "advice/diff/simulation.h"

enum version {
	SAVED,
	DRAFT,
	VERSIONS,
};

enum difference {
	DIFFERENCE_DENIED, /* a stricter verdict, in the order allow, would_deny, deny */
	DIFFERENCE_ALLOWED,
	DIFFERENCE_EMPTIED,
	DIFFERENCE_RECLASSIFIED, /* the same verdict, for another reason */
	DIFFERENCE_CREDENTIAL, /* allowed by both, with another credential or none */
	DIFFERENCE_NONE,
};

/* The key under which the result lists each kind of difference. */
extern const char *const diff_rows_keys[DIFFERENCE_NONE];

/* Start with `maps` set, and the rest zero. */
struct diff_rows {
	struct json_maps *maps;
	json_t *rows[DIFFERENCE_NONE];
	json_t *destinations;
};

/* Where an event went: an object with `destination`, `kind` and perhaps `port`. */
json_t *diff_rows_destination(const struct advice_event *event);
/* Like diff_rows_destination(), but the object is shared, and is freed with the rows. */
json_t *diff_rows_intern_destination(struct diff_rows *diff_rows, const struct advice_event *event);
/*
 * If the verdicts differ, counts the event in a row and returns the row. With a `destination`, only
 * the event's `count` and `sandbox_key` are needed.
 */
json_t *diff_rows_add(struct diff_rows *diff_rows, const struct advice_event *event,
		      json_t *destination, const struct simulated_verdict *before,
		      const struct simulated_verdict *after);
/* Undoes diff_rows_add(). `row` may be NULL. */
void diff_rows_remove(json_t *row, const struct advice_event *event);
/* Call once. Adds the tables to `result`, and returns how many rows they have. */
size_t diff_rows_list(struct diff_rows *diff_rows, json_t *result);
void diff_rows_free(struct diff_rows *diff_rows);
