/*
 * Hands the model calls among inspected requests to the state thread (channel/model_call.h), and
 * works out what each has cost. Only the worker that owns the shard calls it.
 */
#pragma once

#include "gate/proxy/request_state.h"

enum spending_begin {
	SPENDING_NO_ROOM,
	SPENDING_AWAITS_ANSWER,
	SPENDING_MAY_GO,
};

/* The most tokens of output that a call may ask for if it states no maximum itself. */
uint64_t request_spending_max_output(const struct policy_verdict *verdict);

/* For a model call whose body has been read. Without `is_allowed`, no budget holds it up. */
enum spending_begin request_spending_begin(struct shard *shard, struct proxy_request *request,
					   const struct policy_verdict *verdict, bool is_allowed);
/* Ends the request's call, if one has begun, and puts its cost into `outcome`. */
void request_spending_end(struct shard *shard, struct proxy_request *request,
			  const struct proxy_done *done, struct record_request *outcome);
/* The same for a call that has not been sent. */
void request_spending_cancel(struct shard *shard, struct proxy_request *request);
