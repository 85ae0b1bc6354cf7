/* `sallyport incidents`: list, show, open, bundle and close. */
#include "cli/client/incidents.h"

#include <string.h>

#include "cli/client/command.h"
#include "cli/commands.h"
#include "config/units.h"

static const char *
format_hooks(struct arena *arena, const json_t *incident)
{
	const json_t *hooks = json_object_get(incident, "hooks"), *hook;
	size_t ok = 0, i;

	if (!json_is_true(json_object_get(incident, "hooks_finished")))
		return "running";
	json_array_foreach(hooks, i, hook)
		ok += strcmp(display_field(arena, hook, "status") ?: "", "ok") == 0;
	return i > 0 ? arena_format(arena, "%zu/%zu ok", ok, i) : NULL;
}

static const struct column list_columns[] = {
	{"ID", "id"},
	{"OPENED", "opened_at", display_time},
	{"STATUS", "status"},
	{"CAUSE", "cause"},
	{"SANDBOX", "sandbox"},
	{"HOOKS", "", format_hooks},
	{"SUMMARY", "summary", display_note},
	{0},
};

static const struct client_spec list_spec = {
	.about = "Lists incidents, newest first.\n\n  sallyport incidents list --status "
		 "open",
	.options = {{"status", "STATUS", "open or closed"},
		    {"sandbox", "ID", "only this sandbox's"},
		    {"cause", "CAUSE", "violation, tool, budget, runtime, detector or operator"}},
	.path = "/v1/incidents?limit=" CLIENT_CMD_PAGE_SIZE,
	.list = "incidents",
	.columns = list_columns,
};

static void
print_section(const char *title, const struct column *columns, const json_t *rows)
{
	if (json_array_size(rows) == 0)
		return;
	printf("\n%s:\n", title);
	text_table_print(columns, rows);
}

void
incidents_print_hooks(const json_t *incident)
{
	static const struct column columns[] = {
		{"HOOK", "name"},
		{"STATUS", "status"},
		{"ATTEMPTS", "attempts"},
		{"CODE", "code"},
		{"ERROR", "error"},
		{"OUTPUT", "output"},
		{0},
	};

	print_section("Hooks", columns, json_object_get(incident, "hooks"));
}

static void
print_incident(const json_t *incident)
{
	static const struct column lines[] = {
		{"Incident", "id"},
		{"Summary", "summary", display_note},
		{"Status", "status"},
		{"Cause", "cause"},
		{"Detector", "detector"},
		{"Key", "key"},
		{"Gateway", "gateway"},
		{"Sandbox", "sandbox"},
		{"Generation", "generation"},
		{"Policy", "policy"},
		{"Addresses", "addresses"},
		{"Labels", "labels"},
		{"Note", "note", display_note},
		{"Evidence", "evidence"},
		{"Opened", "opened_at", display_time},
		{"Closed", "closed_at", display_time},
		{"Reviewer", "review.by"},
		{"Review", "review.note", display_note},
		{0},
	};
	static const struct column violations[] = {
		{"REASON", "reason"}, {"ADDRESS", "address"}, {"PORT", "port"},
		{"NAME", "name"},     {"REQUEST", "request"}, {0},
	};
	static const struct column related[] = {
		{"GATEWAY", "gateway"},
		{"GENERATION", "generation"},
		{"SANDBOX", "sandbox"},
		{0},
	};
	static const struct column timeline[] = {
		{"TIME", "at", display_time},
		{"KIND", "kind"},
		{"BY", "by"},
		{"WHAT", "text", display_note},
		{0},
	};

	text_table_print_record(lines, incident);
	print_section("Violations", violations, json_object_get(incident, "violations"));
	print_section("Related", related, json_object_get(incident, "related"));
	incidents_print_hooks(incident);
	print_section("Timeline", timeline, json_object_get(incident, "timeline"));
}

static const struct client_spec show_spec = {
	.about = "Shows an incident, with its violations, hooks and timeline.\n\n"
		 "  sallyport incidents show 20260101-3fa9c1d2e4",
	.operand = "ID",
	.path = "/v1/incidents/{}",
	.print = print_incident,
};

/* The API takes the generation only as a number. */
static int
open_incident(struct client_cmd *cmd)
{
	const char *text = json_get_string(cmd->body, "generation");
	uint64_t generation;

	if (text != NULL) {
		if (!units_parse_count(text, strlen(text), &generation))
			args_die("%s: --generation takes a number", cmd->command);
		json_object_set_new(cmd->body, "generation", json_integer((json_int_t)generation));
	}
	return client_cmd_send(cmd);
}

static const struct client_spec open_spec = {
	.synopsis = "SANDBOX --summary TEXT [OPTION...]",
	.about = "Opens an incident about a sandbox, which may have been removed.\n\n"
		 "  sallyport incidents open eval-17 --summary 'It read the answers.'",
	.operand = "SANDBOX",
	.options = {{"summary", "TEXT", "why, in one sentence", .required = true},
		    {"contain", NULL, "cut it off too, and run the hooks"},
		    {"generation", "N", "by default, its latest"},
		    {"key", "KEY", "a repeat gives the same incident"},
		    {"detector", "NAME", "what noticed it"}},
	.method = "POST",
	.path = "/v1/incidents",
	.operand_field = "sandbox",
	.action = "incident",
	.run = open_incident,
};

static const struct client_spec close_spec = {
	.synopsis = "ID --note TEXT [OPTION...]",
	.about = "Closes an incident, which ends the keeping of its events and packets.\n"
		 "It takes an approver's or an admin's token, and releases no sandbox.\n\n"
		 "  sallyport incidents close 20260101-3fa9c1d2e4 --note 'A typo.'",
	.operand = "ID",
	.options = {{"note", "TEXT", "what the review found", .required = true}},
	.method = "POST",
	.path = "/v1/incidents/{}/close",
	.action = "closed",
};

static int
download_bundle(int argc, char **argv)
{
	const char *id = NULL, *output = NULL;
	struct api_target_options target = {0};
	const struct args_spec spec = {
		.synopsis = "ID [--output FILE] [OPTION...]",
		.about = "Downloads an incident's report, events, packets and definitions, as a\n"
			 "signed tar file that `sallyport verify` checks.\n\n"
			 "  sallyport incidents bundle 20260101-3fa9c1d2e4 -o evidence.tar",
		.options = {{"output", "FILE", "where to write it (standard output)", &output,
			     .letter = 'o'},
			    API_TARGET_OPTIONS(target)},
		.operand = {.argument = "ID", .value = &id, .required = true},
	};
	arena_auto_t arena = {0};
	struct atomic_file out = {0};

	args_parse(&spec, argc, argv);
	struct api_client *client = api_client_open(&arena, &target);
	const char *path = api_client_path(client, "incidents", id, "/bundle");
	bool is_complete = atomic_file_open(&out, output) &&
			   api_client_download(client, path, &out, "Content-Length");

	return atomic_file_finish(&out, is_complete) ? EXIT_SUCCESS : EXIT_BAD_INPUT;
}

static const struct cli_command commands[] = {
	{"list", "list incidents", &list_spec, {"ls"}},
	{"show", "show one in full", &show_spec, {"get"}},
	{"open", "open one, and perhaps contain its sandbox", &open_spec, {"create"}},
	{"bundle", "download its evidence, signed", .run = download_bundle},
	{"close", "close one with a review", &close_spec},
	{0},
};

const struct cli_group command_incidents = {
	.about = "Each containment or detection opens an incident, until it is reviewed.",
	.footer = "Example:\n  sallyport incidents list --status open",
	.commands = commands,
	.first_is_default = true,
};
