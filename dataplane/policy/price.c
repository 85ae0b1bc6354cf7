#include "policy/price.h"

#include "policy/host_pattern.h"

bool
model_pattern_matches(const char *pattern, const char *model)
{
	return wildcard_matches(span_of_text(pattern), span_of_text(model));
}

const struct price *
price_find(const struct price *prices, uint32_t count, const char *model)
{
	for (uint32_t i = 0; i < count; i++)
		if (model_pattern_matches(prices[i].model, model))
			return &prices[i];
	return NULL;
}

uint64_t
price_of_usage(const struct price *price, const struct model_usage *usage)
{
	/* A price is below 2^62, so four products fit. */
	unsigned __int128 sum = (unsigned __int128)price->input * usage->input +
				(unsigned __int128)price->output * usage->output +
				(unsigned __int128)price->cache_read * usage->cache_read +
				(unsigned __int128)price->cache_write * usage->cache_write;
	unsigned __int128 cost = (sum + PRICE_TOKENS - 1) / PRICE_TOKENS;

	return cost > INT64_MAX ? INT64_MAX : (uint64_t)cost;
}
