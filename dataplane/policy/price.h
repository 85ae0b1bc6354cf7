/* Money, and the prices of models. Immutable and pure; any thread. */
#pragma once

#include "policy/request_body.h"

/* Amounts of money are whole billionths of the currency, so that sums are exact. */
#define MONEY_UNIT UINT64_C(1000000000)
#define MONEY_DECIMALS 9
#define PRICE_TOKENS 1000000

/* The amounts that PRICE_TOKENS tokens of each kind cost. */
struct price {
	const char *model; /* a pattern */
	uint64_t input;
	uint64_t output;
	uint64_t cache_read;
	uint64_t cache_write;
};

/* In a pattern of models, '*' stands for any text. Letter case counts. */
bool model_pattern_matches(const char *pattern, const char *model);
/* The first price whose pattern matches, or NULL. */
const struct price *price_find(const struct price *prices, uint32_t count, const char *model);
/* Rounded up to a whole billionth, and at most INT64_MAX. */
uint64_t price_of_usage(const struct price *price, const struct model_usage *usage);
