/* What a draft would have judged otherwise in recorded events. One thread at a time. */
#pragma once

#include "respond/advice/draft.h"
#include "respond/advice/trail.h"

enum difference {
	DIFFERENCE_DENIED,
	DIFFERENCE_ALLOWED,
	DIFFERENCE_EMPTIED,
	DIFFERENCE_NONE,
};

/* Where the result lists each. */
extern const char *const comparison_keys[DIFFERENCE_NONE];

struct comparison {
	struct trail trail; /* the caller gives it the events */
	const struct draft *draft;
	struct memory memory;
	json_t *groups[DIFFERENCE_NONE];
	uint64_t judged;
	uint64_t unruled;
	uint64_t summed;
	uint64_t assumed;
};

void comparison_start(struct comparison *comparison, const struct draft *draft);
/* Once. It is what `policy diff --json` prints. `unreadable` counts the lines that were no events.
 */
json_t *comparison_result(const struct comparison *comparison, uint64_t unreadable);
void comparison_free(struct comparison *comparison);
