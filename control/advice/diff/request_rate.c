#include "advice/diff/request_rate.h"

#include <stdlib.h>

#include "base/token_bucket.h"

struct rated_request {
	json_t *destination;
	json_t *row;
	uint64_t start;
	size_t order;
	struct simulated_verdict results[VERSIONS];
};

void
request_rate_add(struct rated_requests *requests, struct diff_rows *rows,
		 const struct advice_event *event, const struct simulated_verdict results[VERSIONS],
		 json_t *row)
{
	if (results[SAVED].rate_key == NULL && results[DRAFT].rate_key == NULL)
		return;
	requests->all = array_grow(requests->all, requests->count, sizeof(*requests->all));
	struct rated_request *request = &requests->all[requests->count];

	*request = (struct rated_request){diff_rows_intern_destination(rows, event),
					  row,
					  event->start,
					  requests->count,
					  {results[SAVED], results[DRAFT]}};
	requests->count++;
	rows->maps->entries++;
	/* These texts may be the event's, which does not last. */
	for (enum version version = 0; version < VERSIONS; version++) {
		request->results[version].credential = NULL;
		if (event->own_rule)
			request->results[version].rule = NULL;
	}
}

static int
compare_starts(const void *left, const void *right)
{
	const struct rated_request *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->order > b->order) - (a->order < b->order);
}

/* The rate is counted before a budget of tokens or money is asked, so its refusal comes first. */
static void
apply_rates(struct rated_requests *requests, enum version version, const struct policy *policy)
{
	arena_auto_t arena = {0};
	struct strmap *buckets = strmap_create(&arena);

	for (size_t i = 0; i < requests->count; i++) {
		struct simulated_verdict *result = &requests->all[i].results[version];

		if (result->rate_key == NULL)
			continue;
		const void **bucket = strmap_slot(buckets, result->rate_key);

		*bucket = *bucket ?: arena_array(&arena, 1, sizeof(struct token_bucket));
		if (!token_bucket_take((struct token_bucket *)*bucket,
				       (struct token_rate){result->rate, result->rate},
				       requests->all[i].start, 1))
			*result = (struct simulated_verdict){policy->monitor ? VERDICT_WOULD_DENY
									     : VERDICT_DENY,
							     REASON_LIMIT_REQUEST_RATE};
	}
}

void
request_rate_apply(struct rated_requests *requests, struct diff_rows *rows, const char *sandbox_key,
		   const struct policy *const policies[VERSIONS])
{
	const struct advice_event event = {.count = 1, .sandbox_key = sandbox_key};

	if (requests->count == 0)
		return;
	qsort(requests->all, requests->count, sizeof(*requests->all), compare_starts);
	for (enum version version = 0; version < VERSIONS; version++)
		if (policies[version] != NULL)
			apply_rates(requests, version, policies[version]);
	for (const struct rated_request *request = requests->all;
	     request < requests->all + requests->count; request++) {
		const struct simulated_verdict *results = request->results;

		if (results[SAVED].reason != REASON_LIMIT_REQUEST_RATE &&
		    results[DRAFT].reason != REASON_LIMIT_REQUEST_RATE)
			continue;
		diff_rows_remove(request->row, &event);
		diff_rows_add(rows, &event, request->destination, &results[SAVED], &results[DRAFT]);
	}
	rows->maps->entries -= requests->count;
	free(requests->all);
	*requests = (struct rated_requests){0};
}
