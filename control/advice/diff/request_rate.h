/*
 * Applies `request_rate` to one sandbox's recorded requests. An inspected request is logged when it
 * ends, so the limit is applied after the sandbox's last event, in the order of their starts, and
 * then corrects the diff's rows. One thread at a time.
 */
#pragma once

#include "advice/diff/rows.h"

/* Start with zeros. */
struct rated_requests {
	struct rated_request *all;
	size_t count;
};

/* Accepts any event, and keeps those that a rate counts. `row` is where it was counted, or NULL. */
void request_rate_add(struct rated_requests *requests, struct diff_rows *rows,
		      const struct advice_event *event,
		      const struct simulated_verdict results[VERSIONS], json_t *row);
/* Applies the rates and frees the requests. A policy that is not known is NULL. */
void request_rate_apply(struct rated_requests *requests, struct diff_rows *rows,
			const char *sandbox_key, const struct policy *const policies[VERSIONS]);
