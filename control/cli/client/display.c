#include "cli/client/display.h"

#include <string.h>
#include <time.h>

#include "config/reader.h"
#include "policy/price.h"
#include "util/json.h"
#include "util/time.h"

const json_t *
display_find(const json_t *json, const char *path)
{
	while (*path != '\0') {
		size_t length = strcspn(path, ".");

		json = json_object_getn(json, path, length);
		path += length + (path[length] == '.');
	}
	return json;
}

const char *
display_field(struct arena *arena, const json_t *json, const char *path)
{
	return display_plain(arena, display_find(json, path));
}

const char *
display_join(struct arena *arena, const char *text, const char *separator, const char *more)
{
	if (text == NULL || more == NULL)
		return text ? text : more;
	return arena_format(arena, "%s%s%s", text, separator, more);
}

static const char *
scalar(struct arena *arena, const json_t *value)
{
	if (value == NULL || json_is_null(value))
		return NULL;
	if (json_is_string(value))
		return json_string_value(value);
	if (json_is_boolean(value))
		return json_is_true(value) ? "yes" : "no";
	return json_to_text(arena, value);
}

const char *
display_plain(struct arena *arena, const json_t *value)
{
	const char *text = NULL;

	if (!json_is_array(value) && !json_is_object(value))
		return scalar(arena, value);
	for (size_t i = 0; i < json_array_size(value); i++)
		text = display_join(arena, text, ",", scalar(arena, json_array_get(value, i)));
	for (void *at = json_object_iter((json_t *)value); at != NULL;
	     at = json_object_iter_next((json_t *)value, at))
		text = display_join(arena, text, ",",
				    display_join(arena, json_object_iter_key(at), "=",
						 scalar(arena, json_object_iter_value(at))));
	return text;
}

const char *
display_note(struct arena *arena, const json_t *value)
{
	if (!json_is_string(value))
		return NULL;
	char *text = arena_array(arena, json_string_length(value) + 1, 1), *end = text;

	for (const char *next = json_string_value(value); *next != '\0';) {
		size_t length = strspn(next, "\r\n\t");

		if (length == 0)
			*end++ = *next++;
		else if (end > text && next[length] != '\0')
			*end++ = ' ';
		next += length;
	}
	return text;
}

static const char *
scaled(struct arena *arena, const json_t *value, const char *unit)
{
	const char *const *prefix = WORDS("", "k", "M", "G", "T", "P");
	double number = json_number_value(value);

	if (!json_is_number(value))
		return NULL;
	for (; number >= 999.5 && prefix[1] != NULL; prefix++)
		number /= 1000;
	return arena_format(arena, "%.*f %s%s", **prefix && number < 99.95, number, *prefix, unit);
}

const char *
display_size(struct arena *arena, const json_t *value)
{
	return scaled(arena, value, "B");
}

const char *
display_amount(struct arena *arena, const json_t *value)
{
	if (!json_is_real(value))
		return display_plain(arena, value);
	char *text = arena_format(arena, "%.*f", MONEY_DECIMALS, json_real_value(value));
	char *end = text + strlen(text);

	while (end[-1] == '0')
		end--;
	end[-(end[-1] == '.')] = '\0';
	return text;
}

const char *
display_bit_rate(struct arena *arena, const json_t *value)
{
	return scaled(arena, value, "bit/s");
}

static const char *
duration(struct arena *arena, double seconds)
{
	long whole = seconds > 0 && seconds < (double)INT64_MAX ? (long)seconds : 0;
	long minutes = whole / 60;
	long hours = minutes / 60;

	if (minutes == 0)
		return arena_format(arena, "%lds", whole);
	if (hours == 0)
		return arena_format(arena, "%ldm%02lds", minutes, whole % 60);
	if (hours < 24)
		return arena_format(arena, "%ldh%02ldm", hours, minutes % 60);
	return arena_format(arena, "%ldd%02ldh", hours / 24, hours % 24);
}

const char *
display_seconds(struct arena *arena, const json_t *value)
{
	return json_is_number(value) ? duration(arena, json_number_value(value)) : NULL;
}

const char *
display_age(struct arena *arena, const json_t *value)
{
	uint64_t date;

	if (!time_parse(json_string_value(value) ?: "", &date))
		return NULL;
	return duration(arena, difftime(time(NULL), (time_t)(date / SECOND)));
}

const char *
display_time(struct arena *arena, const json_t *value)
{
	char text[TIME_TEXT_SIZE];
	uint64_t date;

	if (!time_parse(json_string_value(value) ?: "", &date))
		return NULL;
	return arena_format(arena, "%.*sZ", (int)strlen("2026-01-01T12:00:00"),
			    time_format(date, text));
}

static const char *
endpoint(struct arena *arena, const json_t *event, const char *address_key, const char *port_key)
{
	const char *address = display_field(arena, event, address_key);
	const char *port = display_field(arena, event, port_key);

	if (address != NULL && port != NULL && strchr(address, ':') != NULL)
		address = arena_format(arena, "[%s]", address);
	return display_join(arena, address, ":", port);
}

const char *
display_source(struct arena *arena, const json_t *value)
{
	return endpoint(arena, value, "src_ip", "src_port");
}

const char *
display_destination(struct arena *arena, const json_t *value)
{
	return endpoint(arena, value, "dest_ip", "dest_port");
}
