/* What a run's sandboxes reached, looked up and sent, and what is no ground for a rule. One thread
 * at a time. */
#pragma once

#include "respond/advice/attempt.h"
#include "respond/advice/memory.h"

#define NEEDS_UNANSWERED "never answered"

/*
 * A use is one port and transport of one target. It has `target`, `port`, `transport`, `protocols`
 * (bits; 0 if no data), `count` and the set `sandboxes`; the counters `is_address`, `private` and
 * `unlabelled`; and the sets `apps`, `methods` and `addresses` (which no lookup gave).
 */
struct needs {
	const struct site *site;
	struct memory memory;
	json_t *uses;
	json_t *lookups; /* by name: `count`, `direct` (not as an alias); sets `originals`, `types`
			  */
	json_t *left_out; /* by cause, and then destination: `count` */
	json_t *barred; /* names that a `deny` entry covered, and their addresses */
	json_t *sandboxes; /* each one's `sent` */
	uint64_t most_by_flow;
	uint64_t most_by_sandbox;
};

void needs_start(struct needs *needs, const struct site *site);
void needs_free(struct needs *needs);
/* For a trail. */
void needs_take(void *context, const struct attempt *attempt);
/* `destination` must be fit to print. */
void needs_leave_out(struct needs *needs, const char *cause, const char *destination,
		     uint64_t count);
/* Whether a rule can hold it, and then stands for that name alone. */
bool needs_is_plain(const char *name);
/* Whether a search domain follows the first `stem` bytes, which are not none. */
bool needs_is_search_form(const struct needs *needs, const char *name, size_t stem);
