/*
 * The limits on requests, for plain HTTP, the proxy and checks alike. Only the worker that owns the
 * shard calls it.
 */
#pragma once

#include "gate/shard.h"
#include "policy/eval.h"

/* The `request_size` of a request that has this verdict, or UNLIMITED. */
uint64_t request_limits_size(const struct sandbox *sandbox, const struct policy_verdict *verdict);
/* Whether `request_rate` has room for one more request. It counts nothing. */
bool request_limits_has_rate(struct shard *shard, struct sandbox *sandbox,
			     const struct policy_verdict *verdict);
/* Counts a request towards `request_rate`, or returns the reason to deny it. */
enum reason request_limits_take_rate(struct shard *shard, struct sandbox *sandbox,
				     const struct policy_verdict *verdict);
