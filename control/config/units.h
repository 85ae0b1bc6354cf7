/*
 * Parses counts, sizes, durations and money, such as "5MB" and "2h". One thread for each reader.
 */
#pragma once

#include "config/reader.h"
#include "policy/price.h"

#define GB UINT64_C(1000000000)
#define DAY (24 * HOUR)
#define UNITS_SIZE_MAX (1000000 * GB)
#define UNITS_DURATION_MAX (3650 * DAY)
#define UNITS_MONEY_MAX (1000000000 * MONEY_UNIT)

enum units_kind {
	UNITS_COUNT,
	UNITS_SIZE, /* in bytes */
	UNITS_DURATION, /* in nanoseconds */
	UNITS_MONEY, /* in billionths */
};

struct units_range {
	enum units_kind kind;
	uint64_t min;
	uint64_t max;
};

/* Decimal digits alone, without a leading zero, which YAML 1.1 would read as octal. */
bool units_parse_count(const char *text, size_t length, uint64_t *value);

uint64_t units_read(struct reader *reader, const struct node *node, struct units_range range,
		    uint64_t fallback);
uint32_t units_read_count(struct reader *reader, const struct node *node, uint32_t min,
			  uint32_t max, uint32_t fallback);
uint64_t units_read_duration(struct reader *reader, const struct node *node, uint64_t fallback);
