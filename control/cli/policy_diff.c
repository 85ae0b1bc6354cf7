/* `sallyport policy diff`: shows what a draft would have decided differently. */
#include <inttypes.h>

#include "advice/diff/diff.h"
#include "cli/client/display.h"
#include "cli/commands.h"
#include "cli/draft_loader.h"
#include "util/log.h"

static const struct {
	const char *title;
	const char *heading; /* of the column that says why */
} sections[DIFFERENCE_NONE] = {
	{"Newly denied", "REASON"},
	{"Newly allowed", "RULE"},
	{"Answered as empty, for want of dns_types", "RULE"},
	{"Denied as before, for another reason", "REASON"},
	{"Allowed as before, with another credential or none", "CREDENTIAL"},
};

static const char *
cause_of(struct arena *arena, enum difference change, const json_t *row)
{
	const char *credential = json_get_string(row, "credential");

	if (change == DIFFERENCE_CREDENTIAL)
		return arena_format(arena, "%s, was %s", credential ?: "none",
				    json_get_string(row, "was_credential") ?: "none");
	return display_join(arena,
			    json_get_text(row, json_object_get(row, "reason") ? "reason" : "rule"),
			    ", with ", credential);
}

/* Text that a sandbox chose is printed last, where it cannot be mistaken for another column. */
static void
print_destination(struct arena *arena, const json_t *row)
{
	const char *destination = json_get_text(row, "destination");
	const json_t *requests = json_object_get(row, "requests");
	bool bracketed = strchr(destination, ':') && json_object_get(row, "port");

	printf("%-9s%s%s", json_get_text(row, "kind"),
	       json_object_get(row, "approved") ? "(by approval) " : "", bracketed ? "[" : "");
	fputs(escape_text(arena, destination), stdout);
	if (json_object_get(row, "port") != NULL)
		printf("%s:%" PRIu64, bracketed ? "]" : "", json_get_uint(row, "port"));
	for (size_t i = 0; i < json_array_size(requests); i++) {
		fputs(i == 0 ? "  " : ", ", stdout);
		fputs(escape_text(arena, json_string_value(json_array_get(requests, i))), stdout);
	}
	putchar('\n');
}

/* Whether any row is would_deny under either policy. The table then needs verdict columns. */
static bool
has_would_deny(const json_t *rows)
{
	const char *would_deny = verdict_name(VERDICT_WOULD_DENY);

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);

		if (strcmp(json_get_text(row, "was"), would_deny) == 0 ||
		    strcmp(json_get_text(row, "verdict"), would_deny) == 0)
			return true;
	}
	return false;
}

static void
print_section(struct arena *arena, enum difference change, const json_t *rows)
{
	bool has_verdicts = has_would_deny(rows);
	bool has_violations = change == DIFFERENCE_DENIED || change == DIFFERENCE_RECLASSIFIED;
	size_t width = strlen(sections[change].heading), i;
	json_t *row;

	json_array_foreach(rows, i, row)
		width = max_u64(width, strlen(cause_of(arena, change, row)));
	printf("%s\n  EVENTS  SANDBOXES  %s%-*s  %sKIND     DESTINATION\n", sections[change].title,
	       has_verdicts ? "WAS         NOW         " : "", (int)width, sections[change].heading,
	       has_violations ? "VIOLATION  " : "");
	json_array_foreach(rows, i, row) {
		printf("  %6" PRIu64 "  %9" PRIu64 "  ", json_get_uint(row, "events"),
		       json_get_uint(row, "sandboxes"));
		if (has_verdicts)
			printf("%-12s%-12s", json_get_text(row, "was"),
			       json_get_text(row, "verdict"));
		printf("%-*s  ", (int)width, escape_text(arena, cause_of(arena, change, row)));
		if (has_violations)
			printf("%-11s",
			       json_is_true(json_object_get(row, "violation")) ? "yes" : "no");
		print_destination(arena, row);
	}
	putchar('\n');
}

static size_t
sandbox_width(const json_t *rows)
{
	size_t width = strlen("SANDBOX");

	for (size_t i = 0; i < json_array_size(rows); i++)
		width = max_u64(width, strlen(json_get_text(json_array_get(rows, i), "sandbox")));
	return width;
}

static void
print_containments(struct arena *arena, const char *title, const json_t *rows)
{
	int width = (int)sandbox_width(rows);
	json_t *row;
	size_t i;

	printf("%s\n  %-*s  %-29s%-22sKIND     DESTINATION\n", title, width, "SANDBOX", "AT",
	       "REASON");
	json_array_foreach(rows, i, row) {
		printf("  %-*s  %-29s%-22s", width,
		       escape_text(arena, json_get_text(row, "sandbox")), json_get_text(row, "at"),
		       json_get_text(row, json_object_get(row, "reason") ? "reason" : "cause"));
		print_destination(arena, row);
	}
	putchar('\n');
}

static void
print_exhausted(struct arena *arena, const json_t *rows)
{
	int width = (int)sandbox_width(rows);
	json_t *row;
	size_t i;

	printf("Running, and already at one of the draft's limits\n  %-*s  %-18s%14s  %14s  %14s  "
	       "RULE\n",
	       width, "SANDBOX", "LIMIT", "USED", "FORFEITED", "ALLOWED");
	json_array_foreach(rows, i, row)
		printf("  %-*s  %-18s%14.15g  %14" PRIu64 "  %14.15g  %s%s\n", width,
		       escape_text(arena, json_get_text(row, "sandbox")),
		       escape_text(arena, json_get_text(row, "limit")),
		       json_number_value(json_object_get(row, "used")),
		       json_get_uint(row, "forfeited"),
		       json_number_value(json_object_get(row, "allowed")),
		       json_object_get(row, "credential") ? "credential " : "",
		       escape_text(arena, json_get_string(row, "credential")
						  ?: json_get_text(row, "rule")));
	putchar('\n');
}

static void
print_notes(struct arena *arena, const char *title, const json_t *notes, size_t count)
{
	if (count > 0)
		puts(title);
	for (size_t i = 0; i < count; i++)
		printf("  - %s\n", escape_text(arena, json_string_value(json_array_get(notes, i))));
}

static void
print_tables(struct arena *arena, const json_t *result)
{
	const json_t *exhausted = json_object_get(result, "exhausted");
	const json_t *contained = json_object_get(result, "newly_contained");
	const json_t *spared = json_object_get(result, "no_longer_contained");
	const json_t *gaps = json_object_get(result, "gaps");
	const json_t *unknown = json_object_get(result, "unknown"); /* which ends with the gaps */

	if (json_is_true(json_object_get(result, "unchanged")))
		puts("No differences.\n");
	if (json_array_size(exhausted) > 0)
		print_exhausted(arena, exhausted);
	if (json_array_size(contained) > 0)
		print_containments(arena, "Would have been contained", contained);
	if (json_array_size(spared) > 0)
		print_containments(arena, "Would have been contained later, or not at all", spared);
	for (enum difference change = 0; change < DIFFERENCE_NONE; change++) {
		const json_t *rows = json_object_get(result, diff_rows_keys[change]);

		if (json_array_size(rows) > 0)
			print_section(arena, change, rows);
	}
	printf("Attempts judged: %" PRIu64 ". Events read: %" PRIu64 ".\n",
	       json_get_uint(result, "judged"), json_get_uint(result, "events"));
	print_notes(arena, "Incomplete, so more may differ:", gaps, json_array_size(gaps));
	print_notes(arena, "Not known:", unknown, json_array_size(unknown) - json_array_size(gaps));
}

int
command_policy_diff(int argc, char **argv)
{
	struct draft_loader loader = {0};
	struct recorded_events recorded = {0};
	const char *path = NULL, *use = NULL, *as_json = NULL;
	const struct args_spec spec = {
		.synopsis = "[OPTION...] DRAFT",
		.about =
			"Shows what a draft would allow, deny or contain differently from the "
			"saved\n"
			"policy, by running the recorded events through both.\n"
			"DRAFT is a YAML or JSON file: one policy's body, or a whole configuration "
			"from\n"
			"which --policy chooses. Exits 0 whether or not there are differences.",
		.options = {{"use", "NAME", "the policy in DRAFT, if it is not the one of --policy",
			     &use},
			    {"json", NULL, "print JSON", &as_json},
			    RECORDED_EVENTS_OPTIONS(recorded)},
		.operand = {.argument = "DRAFT", .value = &path, .required = true},
	};
	struct policy_diff diff;

	args_parse(&spec, argc, argv);
	draft_loader_load(&loader, path, use ?: recorded.policy);
	recorded_events_open(&recorded, &loader.draft.arena);
	draft_loader_find_site(&loader, &recorded);
	draft_loader_check_credentials(&loader);
	policy_diff_init(&diff, &loader.draft);
	recorded_events_read(&recorded, &diff.replay);

	json_t *exhausted = loader.client ? draft_loader_fetch_exhausted(&loader) : NULL;
	bool is_partial = recorded.is_partial || (loader.client && exhausted == NULL);
	json_auto_t *result = policy_diff_result(&diff, recorded.unreadable, is_partial,
						 json_array_size(exhausted) > 0);

	json_object_set_new(result, "exhausted", exhausted);
	if (recorded.selected == 0)
		log_message("no recorded event matches, so nothing was compared");
	if (as_json) {
		json_dumpf(result, stdout,
			   JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
		putchar('\n');
	} else {
		print_tables(&loader.draft.arena, result);
	}
	policy_diff_free(&diff);
	arena_free(&loader.draft.arena);
	return EXIT_SUCCESS;
}
