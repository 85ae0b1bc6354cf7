#include <inttypes.h>
#include <stdlib.h>

#include "cli/advice/advice.h"
#include "cli/advice/setup.h"
#include "cli/client/display.h"
#include "cli/commands.h"
#include "respond/advice/comparison.h"

static const struct {
	const char *title;
	const char *heading; /* of the column that says why */
} sections[DIFFERENCE_NONE] = {
	{"Newly denied", "REASON"},
	{"Newly allowed", "RULE"},
	{"Answered as empty, for want of dns_types", "RULE"},
};

static const char *
cause_of(const json_t *row)
{
	return memory_text(row, json_object_get(row, "reason") ? "reason" : "rule");
}

/* The sandbox's text comes last, where it cannot pass for another column. */
static void
print_row(const json_t *row, int width)
{
	const char *destination = memory_text(row, "destination");
	const json_t *requests = json_object_get(row, "requests");
	bool bracketed = strchr(destination, ':') && json_object_get(row, "port");
	struct arena arena = {0};

	printf("  %6" PRIu64 "  %9" PRIu64 "  %-*s  ", memory_number(row, "events"),
	       memory_number(row, "sandboxes"), width, cause_of(row));
	if (json_object_get(row, "violation") != NULL)
		printf("%-11s", json_is_true(json_object_get(row, "violation")) ? "yes" : "no");
	printf("%-9s%s", memory_text(row, "kind"), bracketed ? "[" : "");
	fputs(display_harmless(&arena, destination), stdout);
	if (json_object_get(row, "port") != NULL)
		printf("%s:%" PRIu64, bracketed ? "]" : "", memory_number(row, "port"));
	for (size_t i = 0; i < json_array_size(requests); i++) {
		fputs(i == 0 ? "  " : ", ", stdout);
		fputs(display_harmless(&arena, json_string_value(json_array_get(requests, i))),
		      stdout);
	}
	putchar('\n');
	arena_free(&arena);
}

static void
print_section(enum difference change, const json_t *rows)
{
	size_t width = strlen(sections[change].heading);

	for (size_t i = 0; i < json_array_size(rows); i++)
		width = most(width, strlen(cause_of(json_array_get(rows, i))));
	printf("%s\n  EVENTS  SANDBOXES  %-*s  %sKIND     DESTINATION\n", sections[change].title,
	       (int)width, sections[change].heading,
	       change == DIFFERENCE_DENIED ? "VIOLATION  " : "");
	for (size_t i = 0; i < json_array_size(rows); i++)
		print_row(json_array_get(rows, i), (int)width);
	putchar('\n');
}

static void
print_tables(const json_t *result)
{
	const json_t *unknowns = json_object_get(result, "unknown");
	size_t differences = 0;

	for (enum difference change = 0; change < DIFFERENCE_NONE; change++) {
		const json_t *rows = json_object_get(result, comparison_keys[change]);

		differences += json_array_size(rows);
		if (json_array_size(rows) > 0)
			print_section(change, rows);
	}
	printf("%sAttempts judged: %" PRIu64 ". Events read: %" PRIu64 ". Not known:\n",
	       differences ? "" : "No differences.\n\n", memory_number(result, "judged"),
	       memory_number(result, "events"));
	for (size_t i = 0; i < json_array_size(unknowns); i++)
		printf("  - %s\n", json_string_value(json_array_get(unknowns, i)));
}

static void
report(const struct comparison *comparison, const struct archive *archive, bool as_json)
{
	json_t *result = comparison_result(comparison, archive->unreadable);

	if (archive->selected == 0)
		usage_say("no recorded event matches, so nothing was compared");
	if (as_json) {
		json_dumpf(result, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
		putchar('\n');
	} else {
		print_tables(result);
	}
	json_decref(result);
}

static bool
run(const struct draft *draft, struct archive *archive, bool as_json)
{
	struct comparison comparison;

	comparison_start(&comparison, draft);
	bool good = archive_walk(archive, &comparison.trail);

	if (good)
		report(&comparison, archive, as_json);
	comparison_free(&comparison);
	return good;
}

int
advice_diff(int argc, char **argv)
{
	struct setup setup = {0};
	struct archive archive = {0};
	const char *path = NULL, *use = NULL, *as_json = NULL;
	const struct usage usage = {
		.synopsis = "[OPTION...] DRAFT",
		.about =
			"Shows what a draft would have allowed or denied differently in recorded "
			"events.\n"
			"DRAFT is a YAML or JSON file: one policy's body, or a whole configuration "
			"from\n"
			"which --policy chooses. Exits 0 whether or not there are differences.",
		.options = {{"use", "NAME", "the policy in DRAFT, if it is not the one of --policy",
			     &use},
			    {"json", NULL, "print JSON", &as_json},
			    ARCHIVE_OPTIONS(archive)},
		.operand = {.argument = "DRAFT", .value = &path, .required = true},
	};
	int status;

	if (!usage_parse(&usage, argc, argv, &status))
		return status;
	bool good = setup_load(&setup, path, use ? use : archive.policy) &&
		    archive_open(&archive) && setup_find_site(&setup, &archive) &&
		    run(&setup.draft, &archive, as_json != NULL);

	archive_close(&archive);
	setup_free(&setup);
	return good ? EXIT_SUCCESS : EXIT_BAD_INPUT;
}
