#include "respond/advice/wording.h"

#include <inttypes.h>
#include <stdlib.h>

#define LEFT_OUT_SHOWN 10

/* Text is in quotes unless it is our own word or URL, so that no name can be read as YAML. */
static void
print_scalar(FILE *stream, const json_t *value, const char *key)
{
	const char *text = json_string_value(value);

	if (text != NULL &&
	    (strstr(text, "://") != NULL ||
	     reader_is_among(key, WORDS("preset", "protocols", "flow_upload", "total_upload"))))
		fputs(text, stream);
	else
		json_dumpf(value, stream, JSON_ENCODE_ANY);
}

static void
print_value(FILE *stream, const json_t *value, const char *key)
{
	if (!json_is_array(value)) {
		print_scalar(stream, value, key);
		return;
	}
	for (size_t i = 0; i < json_array_size(value); i++) {
		fputs(i == 0 ? "[" : ", ", stream);
		print_scalar(stream, json_array_get(value, i), key);
	}
	fputc(']', stream);
}

static void
print_entry(FILE *stream, const json_t *entry, const char *name)
{
	json_t *rule = json_object_get(entry, "rule"), *value;
	const char *key, *before = "{";

	json_object_foreach(rule, key, value) {
		fprintf(stream, "%s%s: ", before, key);
		print_value(stream, value, key);
		before = ", ";
	}
	if (json_is_object(rule))
		fputc('}', stream);
	else
		print_scalar(stream, rule, name);
	fprintf(stream, "  # %s\n", memory_text(entry, "note"));
}

static void
print_list(FILE *stream, const char *name, const json_t *entries)
{
	fprintf(stream, "%s:%s\n", name, json_array_size(entries) ? "" : " []");
	for (size_t i = 0; i < json_array_size(entries); i++) {
		fputs("  - ", stream);
		print_entry(stream, json_array_get(entries, i), name);
	}
}

static void
print_places(FILE *stream, const char *cause, json_t *places)
{
	const char **keys = memory_sorted_keys(places);
	size_t count = json_object_size(places);

	if (count > 0)
		fprintf(stream, "#   %s:\n", cause);
	for (size_t i = 0; i < least(count, LEFT_OUT_SHOWN); i++)
		fprintf(stream, "#     %s (%" PRIu64 ")\n", keys[i],
			memory_number(json_object_get(places, keys[i]), "count"));
	if (count > LEFT_OUT_SHOWN)
		fprintf(stream, "#     and %zu more\n", count - LEFT_OUT_SHOWN);
	free(keys);
}

void
wording_left_out(FILE *stream, const struct suggestion *suggestion)
{
	json_t *left_out = suggestion->needs.left_out;

	if (json_object_size(json_object_get(left_out, NEEDS_UNANSWERED)) == 0)
		json_object_del(left_out, NEEDS_UNANSWERED);
	const char **causes = memory_sorted_keys(left_out);

	if (causes[0] != NULL)
		fputs("# Seen this many times, and given no rule:\n", stream);
	for (const char **cause = causes; *cause != NULL; cause++)
		print_places(stream, *cause, json_object_get(left_out, *cause));
	free(causes);
}

void
wording_preamble(FILE *stream, const struct suggestion *suggestion)
{
	size_t sandboxes = suggestion_sandboxes(suggestion);

	fprintf(stream,
		"# Suggested from %" PRIu64 " events of %zu sandbox%s.\n# " SUGGESTION_WARNING "\n",
		suggestion->trail.events, sandboxes, sandboxes == 1 ? "" : "es");
	if (draft_lacks_site(suggestion->draft))
		fputs("# The site's resolvers and search domains are not known; give --config.\n",
		      stream);
}

void
wording_policy(FILE *stream, const struct suggestion *suggestion)
{
	const char *key;
	json_t *limit;

	fputs("mode: enforce\n", stream);
	print_list(stream, "allow", suggestion->proposal.allow);
	print_list(stream, "ignore", suggestion->proposal.ignore);
	fputs("limits:\n", stream);
	json_object_foreach(suggestion->limits, key, limit) {
		fprintf(stream, "  %s: ", key);
		print_entry(stream, limit, key);
	}
	fputs("contain: {violations: 1}\n", stream);
}
