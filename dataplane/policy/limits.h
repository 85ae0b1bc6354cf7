/*
 * The table of limits. A row yields the member of `struct limits`, the key's parser and default,
 * its part in a policy's digest, the advice for a denial, and its entry in the JSON Schema, the
 * OpenAPI document and the console's types. Any thread.
 *
 * A new limit needs a row here, a reason at the end of REASONS, the code in gate/ that enforces it,
 * and the code in advice/diff/ that predicts it, which tests/cli/test_policy_diff_limits.py checks.
 */
#pragma once

#include "base/reason.h"
#include "base/side.h"

#define UNLIMITED UINT64_MAX

/*
 * How a limit is written. Sizes are stored in bytes, durations in nanoseconds, and money as
 * policy/price.h says.
 */
enum limit_unit {
	LIMIT_UNIT_SIZE,
	LIMIT_UNIT_SIZE_RATE, /* per second */
	LIMIT_UNIT_COUNT,
	LIMIT_UNIT_COUNT_RATE, /* per second */
	LIMIT_UNIT_DURATION,
	LIMIT_UNIT_TOKENS,
	LIMIT_UNIT_MONEY,
};

enum limit_scope {
	LIMIT_SCOPE_POLICY,
	LIMIT_SCOPE_RULE, /* a rule may set it too, in place of the policy's */
};

enum limit_action {
	LIMIT_ACTION_DENY,
	LIMIT_ACTION_CONTAIN,
};

/* clang-format off */
/* X(key, reason, unit, scope, action, description) */
#define LIMITS(X) \
	X(flow_upload, LIMIT_FLOW_UPLOAD, SIZE, RULE, DENY, \
	  "Bytes that one connection may upload. At the limit, the connection is reset.") \
	X(total_upload, LIMIT_TOTAL_UPLOAD, SIZE, RULE, CONTAIN, \
	  "Bytes that the sandbox may upload. At the limit, the sandbox is contained.") \
	X(total_download, LIMIT_TOTAL_DOWNLOAD, SIZE, RULE, CONTAIN, \
	  "Bytes that the sandbox may download. At the limit, the sandbox is contained.") \
	X(connections_per_host, LIMIT_CONNECTIONS_PER_HOST, COUNT, RULE, DENY, \
	  "Connections to one host, closed ones included. Further ones are refused.") \
	X(open_connections, LIMIT_OPEN_CONNECTIONS, COUNT, POLICY, DENY, \
	  "Connections that are open at once. Further ones are refused.") \
	X(connection_rate, LIMIT_CONNECTION_RATE, COUNT_RATE, POLICY, DENY, \
	  "New connections a second. Further ones are refused.") \
	X(lookups, LIMIT_LOOKUPS, COUNT, POLICY, DENY, \
	  "Distinct names that only a wildcard allows. Further such names get NXDOMAIN.") \
	X(upload_rate, LIMIT_UPLOAD_RATE, SIZE_RATE, POLICY, DENY, \
	  "Bytes uploaded a second, from 1 byte to 10GB. Excess packets are dropped.") \
	X(runtime, LIMIT_RUNTIME, DURATION, POLICY, CONTAIN, \
	  "How long the sandbox may run. At the limit, the sandbox is contained.") \
	X(request_size, LIMIT_REQUEST_SIZE, SIZE, RULE, DENY, \
	  "Bytes in the body of one inspected or plain HTTP request. A larger one is refused.") \
	X(request_rate, LIMIT_REQUEST_RATE, COUNT_RATE, RULE, DENY, \
	  "Inspected and plain HTTP requests a second. Further ones get 429.") \
	X(tokens, LIMIT_TOKENS, TOKENS, RULE, DENY, \
	  "Tokens that model calls may use, in and out. A call that could pass it gets 402.") \
	X(spend, LIMIT_SPEND, MONEY, RULE, DENY, \
	  "Money that model calls may cost, by `prices`. A call that could pass it gets 402.")
/* clang-format on */

/* Each is UNLIMITED unless it is set. */
struct limits {
#define X(key, ...) uint64_t key;
	LIMITS(X)
#undef X
};

#define LIMIT_COUNT (sizeof(struct limits) / sizeof(uint64_t))

/* A row of the table. */
struct limit {
	const char *key;
	size_t offset; /* in struct limits */
	enum reason reason;
	enum limit_unit unit;
	enum limit_scope scope;
	enum limit_action action;
};

extern const struct limit limit_table[LIMIT_COUNT];

/* The limit that denies with this reason, or NULL. */
const struct limit *limit_of_reason(enum reason reason);

static inline bool
reason_is_limit(enum reason reason)
{
	return limit_of_reason(reason) != NULL;
}

/* Whether any is set that counts connections or their bytes, and not requests. */
static inline bool
limits_bound_flows(const struct limits *limits)
{
	return limits->flow_upload != UNLIMITED || limits->total_upload != UNLIMITED ||
	       limits->total_download != UNLIMITED || limits->connections_per_host != UNLIMITED;
}

/* The budget for the bytes that `side` sends. */
static inline uint64_t
limits_total(const struct limits *limits, enum side side)
{
	return side == SIDE_SANDBOX ? limits->total_upload : limits->total_download;
}

/* A rule's `flow_upload` if it sets one, or else the policy's. `of_rule` may be NULL. */
static inline uint64_t
limits_flow_upload(const struct limits *of_rule, const struct limits *of_policy)
{
	return of_rule && of_rule->flow_upload != UNLIMITED ? of_rule->flow_upload
							    : of_policy->flow_upload;
}
