#include "gate/request_limits.h"

static const struct limits *
limits_of(const struct sandbox *sandbox, const struct rule *rule)
{
	return rule ? rule->limits : &sandbox_policy(sandbox)->limits;
}

uint64_t
request_limits_size(const struct sandbox *sandbox, const struct policy_verdict *verdict)
{
	return limits_of(sandbox, verdict->limited_by.request_size)->request_size;
}

static struct token_rate
rate_of(const struct sandbox *sandbox, const struct rule *rule)
{
	uint64_t rate = limits_of(sandbox, rule)->request_rate;

	return (struct token_rate){rate, rate};
}

bool
request_limits_has_rate(struct shard *shard, struct sandbox *sandbox,
			const struct policy_verdict *verdict)
{
	const struct rule *rule = verdict->limited_by.request_rate;
	struct token_bucket bucket = sandbox->requests;

	if (rule) {
		const struct counter *counter =
			counter_find(&shard->counters, sandbox, rule_budget_id(rule));

		bucket = counter ? counter->rule_budget->requests : (struct token_bucket){0};
	}
	return token_bucket_has(&bucket, rate_of(sandbox, rule), shard->now, 1);
}

enum reason
request_limits_take_rate(struct shard *shard, struct sandbox *sandbox,
			 const struct policy_verdict *verdict)
{
	const struct rule *rule = verdict->limited_by.request_rate;
	struct token_bucket *bucket = &sandbox->requests;

	if (rule) {
		struct counter *counter = counter_find_or_add(
			&shard->counters, sandbox, COUNTER_RULE_BUDGET, rule_budget_id(rule));

		if (!counter)
			return REASON_NO_ROOM;
		bucket = &counter->rule_budget->requests;
	}
	return token_bucket_take(bucket, rate_of(sandbox, rule), shard->now, 1)
		       ? REASON_NONE
		       : REASON_LIMIT_REQUEST_RATE;
}
