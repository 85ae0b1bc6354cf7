#include "channel/model_call.h"

#include <stdlib.h>

#define SPEND_MAX (UINT64_C(1) << 60) /* more than any limit */

struct spending_account
spending_account_of(const struct sandbox_def *def, uint64_t generation,
		    const struct policy_verdict *verdict)
{
	return (struct spending_account){
		def,
		generation,
		{[SPENDING_TOKENS] = verdict->limited_by.tokens,
		 [SPENDING_SPEND] = verdict->limited_by.spend},
		verdict->credential,
	};
}

struct model_cost
model_cost_of_usage(const struct price *price, const struct model_usage *usage)
{
	const struct model_usage bounded = {
		.input = min_u64(usage->input, MODEL_CALL_TOKENS_MAX),
		.output = min_u64(usage->output, MODEL_CALL_TOKENS_MAX),
		.cache_read = min_u64(usage->cache_read, MODEL_CALL_TOKENS_MAX),
		.cache_write = min_u64(usage->cache_write, MODEL_CALL_TOKENS_MAX),
	};

	return (struct model_cost){bounded.input + bounded.cache_read + bounded.cache_write,
				   bounded.output,
				   min_u64(price_of_usage(price, &bounded), SPEND_MAX)};
}

struct model_cost
model_cost_estimate(const struct price *price, uint64_t input, uint64_t output)
{
	const struct price highest = {
		.input = max_u64(price->input, max_u64(price->cache_read, price->cache_write)),
		.output = price->output,
	};

	return model_cost_of_usage(&highest,
				   &(struct model_usage){.input = input, .output = output});
}

void
model_call_message_free(struct model_call_message *message)
{
	if (message && message->type == MODEL_CALL_BEGIN)
		ref_put(message->begin.account.def->ref);
	free(message);
}
