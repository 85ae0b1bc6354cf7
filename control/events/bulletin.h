/* `tool_call`, `approval` and `incident` events. Any thread. */
#pragma once

#include <jansson.h>

#include "events/journal.h"

#define BULLETIN_DETAIL_MAX (64 * KIB)

/* All but `type` and `detail` may be NULL or 0. */
struct bulletin {
	const char *type; /* the `event_type`, and the key that `detail` goes under */
	/* An object. Members that take it beyond the limit are left out, and it is `truncated`. */
	const json_t *detail;
	/* These go into `sallyport`, as for any other event. */
	const char *sandbox;
	uint64_t generation;
	const struct tag *labels;
	uint32_t label_count;
	const char *policy;
	const char *action;
	const char *verdict;
	enum reason reason; /* it brings its severity */
};

/* As audit_write(), and audit_commit() makes it durable. */
void bulletin_write(struct journal *journal, const struct bulletin *bulletin);
