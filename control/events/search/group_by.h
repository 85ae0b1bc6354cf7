/* A bounded GROUP BY: sums amounts by key, into JSON rows. One thread at a time. */
#pragma once

#include <jansson.h>

#include "base/cursor.h"

#define GROUP_BY_KEYS_MAX 6
#define GROUP_BY_AMOUNTS_MAX 4
#define GROUP_BY_KEPT_MAX 20000
#define GROUP_BY_SHOWN_MAX 1000

/* The members of a row. Each list ends at its first NULL. */
struct group_by_columns {
	const char *keys[GROUP_BY_KEYS_MAX + 1];
	const char *amounts[GROUP_BY_AMOUNTS_MAX + 1];
};

/* Starts as zeros, except for `columns`. */
struct group_by {
	const struct group_by_columns *columns;
	json_t *rows; /* by key */
	bool is_truncated; /* at a limit above, or for want of memory */
};

/* `keys` are values as events/json_scan.h has them. A missing one is shown as null. */
void group_by_add(struct group_by *table, const struct span *keys, const uint64_t *amounts);
/* Frees the table, and returns its rows, largest sum of amounts first. */
json_t *group_by_finish(struct group_by *table);
