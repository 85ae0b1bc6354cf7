#include "config/units.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define FRACTION_DIGITS_MAX 18

struct unit {
	const char *name;
	uint64_t factor;
};

/* Units are in rising order, and each list ends in the one that a bare number has. */
static const struct unit_table {
	const char *hint;
	const struct unit *units;
} unit_tables[] = {
	[UNITS_COUNT] = {"a whole number; write plain digits, with no leading zero",
			 (const struct unit[]){{"", 1}}},
	[UNITS_SIZE] = {"a size; write whole bytes, or a number with kB, MB, GB, TB, KiB, MiB, "
			"GiB or TiB",
			(const struct unit[]){{"B", 1},
					      {"kB", 1000},
					      {"KiB", KIB},
					      {"MB", 1000000},
					      {"MiB", MIB},
					      {"GB", GB},
					      {"GiB", KIB *MIB},
					      {"TB", 1000 * GB},
					      {"TiB", MIB *MIB},
					      {"", 1}}},
	[UNITS_DURATION] = {"a duration; write seconds, or one number with ms, s, m, h or d",
			    (const struct unit[]){{"ms", MILLISECOND},
						  {"s", SECOND},
						  {"m", MINUTE},
						  {"h", HOUR},
						  {"d", DAY},
						  {"", SECOND}}},
	[UNITS_MONEY] = {"an amount; write a number such as 2.50, with no currency or separator "
			 "and up to 9 decimal places",
			 (const struct unit[]){{"", MONEY_UNIT}}},
};

/* Saturates, so that a huge number is out of range and not unreadable. */
static uint64_t
digits_value(const char *text, size_t length)
{
	uint64_t value = 0;

	for (size_t i = 0; i < length; i++)
		value = value >= UINT64_MAX / 10 ? UINT64_MAX : value * 10 + (text[i] - '0');
	return value;
}

bool
units_parse_count(const char *text, size_t length, uint64_t *value)
{
	if (length == 0 || strspn(text, DIGITS) < length || (text[0] == '0' && length > 1))
		return false;
	*value = digits_value(text, length);
	return true;
}

/* Ignores letter case, except that spellings that also mean bits or months are refused. */
static uint64_t
factor_of(const struct unit *unit, const char *name)
{
	if (strcmp(name, "M") == 0 ||
	    (name[0] >= 'A' && name[0] <= 'Z' && strcmp(name + 1, "b") == 0))
		return 0;
	for (; strcasecmp(unit->name, name) != 0; unit++)
		if (unit->name[0] == '\0')
			return 0;
	return unit->factor;
}

/* JSON's and YAML's writers give a small number an exponent, as in 5e-05. */
static uint64_t
negative_exponent(const char *text)
{
	if (strncasecmp(text, "e-", 2) != 0 || !consists_of(text + 2, DIGITS))
		return 0;
	return min_u64(digits_value(text + 2, strlen(text + 2)), FRACTION_DIGITS_MAX);
}

static bool
parse(const char *text, enum units_kind kind, uint64_t *value)
{
	size_t length = strspn(text, DIGITS);
	bool has_point = text[length] == '.' && kind != UNITS_COUNT;
	const char *fraction = text + length + has_point;
	size_t places = strspn(fraction, DIGITS);
	const char *unit = fraction + places + strspn(fraction + places, " ");
	uint64_t exponent = kind == UNITS_MONEY ? negative_exponent(unit) : 0;
	unsigned __int128 factor = factor_of(unit_tables[kind].units, exponent ? "" : unit);
	uint64_t whole;
	uint64_t scale = 1;

	if (!units_parse_count(text, length, &whole) || factor == 0 || has_point != (places > 0) ||
	    places > FRACTION_DIGITS_MAX)
		return false;
	/* "1.000" is a thousand bytes to some, and one to others. */
	if (kind == UNITS_SIZE && factor == 1 && has_point)
		return false;
	for (; exponent > 0; exponent--)
		factor /= 10;
	for (size_t i = 0; i < places; i++)
		scale *= 10;
	/* Money is never rounded. */
	if (kind == UNITS_MONEY &&
	    (factor == 0 || digits_value(fraction, places) * factor % scale != 0))
		return false;
	unsigned __int128 total = whole * factor + digits_value(fraction, places) * factor / scale;

	*value = total > UINT64_MAX ? UINT64_MAX : (uint64_t)total;
	return true;
}

static const char *
describe(struct arena *arena, enum units_kind kind, uint64_t value)
{
	struct unit best = {"", kind == UNITS_MONEY ? MONEY_UNIT : 1};

	for (const struct unit *unit = unit_tables[kind].units; unit->name[0] != '\0'; unit++)
		if (value != 0 && value % unit->factor == 0)
			best = *unit;
	return arena_format(arena, "%" PRIu64 "%s", value / best.factor, best.name);
}

uint64_t
units_read(struct reader *reader, const struct node *node, struct units_range range,
	   uint64_t fallback)
{
	const char *text = reader_text(reader, node);
	uint64_t value;

	if (text == NULL)
		return fallback;
	if (!parse(text, range.kind, &value))
		reader_fail(reader, node, "'%.80s' is not %s", text, unit_tables[range.kind].hint);
	else if (value < range.min || value > range.max)
		reader_fail(reader, node, "'%.80s' is out of range; it must be from %s to %s", text,
			    describe(&reader->scratch, range.kind, range.min),
			    describe(&reader->scratch, range.kind, range.max));
	else
		return value;
	return fallback;
}

uint32_t
units_read_count(struct reader *reader, const struct node *node, uint32_t min, uint32_t max,
		 uint32_t fallback)
{
	return (uint32_t)units_read(reader, node, (struct units_range){UNITS_COUNT, min, max},
				    fallback);
}

uint64_t
units_read_duration(struct reader *reader, const struct node *node, uint64_t fallback)
{
	struct units_range range = {UNITS_DURATION, MILLISECOND, UNITS_DURATION_MAX};

	return units_read(reader, node, range, fallback);
}
