/* `sallyport approvals`: list, show, ask, approve and refuse. */
#include "cli/client/command.h"
#include "cli/commands.h"

static const char *
format_request(struct arena *arena, const json_t *request)
{
	const char *destination =
		display_field(arena, request, "host") ?: display_field(arena, request, "cidr");

	if (destination == NULL)
		return display_field(arena, request, "tool");
	destination = display_join(arena, display_field(arena, request, "protocols"), " to ",
				   destination);
	destination =
		display_join(arena, destination, " port ", display_field(arena, request, "ports"));
	destination = display_join(arena, destination, " with credential ",
				   display_field(arena, request, "credential"));
	if (json_is_true(json_object_get(request, "sandbox_keys")))
		destination = display_join(arena, destination, " ", "with its own keys");
	return display_join(arena, destination, ": ",
			    display_join(arena, display_field(arena, request, "methods"), " ",
					 display_field(arena, request, "paths")));
}

static const struct column list_columns[] = {
	{"ID", "id"},
	{"STATUS", "status"},
	{"SANDBOX", "sandbox"},
	{"KIND", "kind"},
	{"FOR", "request", format_request},
	{"ASKED BY", "requested_by"},
	{"EXPIRES", "expires_at", display_time},
	{0},
};

static const struct client_spec list_spec = {
	.synopsis = "[FILTER...] [OPTION...]",
	.about = "Lists the approvals, newest first.\n\n"
		 "  sallyport approvals list --status pending",
	.options = {{"status", "STATUS", "pending, approved, refused, expired or used"},
		    {"sandbox", "ID", "of this sandbox"}},
	.path = "/v1/approvals?limit=" CLIENT_CMD_PAGE_SIZE,
	.list = "approvals",
	.columns = list_columns,
};

/* The request is printed in full and as ASCII, so that no part of it can be hidden or disguised. */
static void
print_approval(const json_t *approval)
{
	static const struct column columns[] = {
		{"id", "id"},
		{"status", "status"},
		{"sandbox", "sandbox"},
		{"generation", "generation"},
		{"policy", "policy"},
		{"labels", "labels"},
		{"opens", "opens"},
		{"duration", "duration", display_seconds},
		{"why", "why", display_note},
		{"asked by", "requested_by"},
		{"asked", "requested_at", display_time},
		{"expires", "expires_at", display_time},
		{"decided by", "decided_by"},
		{"decided", "decided_at", display_time},
		{"note", "note", display_note},
		{"hash", "hash"},
		{0},
	};

	text_table_print_record(columns, approval);
	putchar('\n');
	json_dumpf(json_object_get(approval, "request"), stdout,
		   JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
	putchar('\n');
}

static const struct client_spec show_spec = {
	.about = "Shows an approval, with all that it asks for.\n\n"
		 "  sallyport approvals show a-5f0c2e91b7d4a683",
	.operand = "ID",
	.path = "/v1/approvals/{}",
	.print = print_approval,
};

static void
print_status(const json_t *approval)
{
	arena_auto_t scratch = {0};

	client_cmd_print_action(
		escape_text(&scratch, display_field(&scratch, approval, "status") ?: "-"),
		approval);
}

static const struct client_spec ask_spec = {
	.synopsis = "SANDBOX --destination PLACE [OPTION...]",
	.about = "Asks that one destination be opened to a sandbox for a time.\n\n"
		 "  sallyport approvals ask eval-7 --destination https://crates.io "
		 "--duration 10m\n"
		 "  sallyport approvals ask eval-7 --destination https://github.com/acme/w.git \\\n"
		 "      --method GET --method POST --credential bot",
	.operand = "SANDBOX",
	.options = {{"destination", "PLACE", "a name, a URL or HOST:PORT", .required = true},
		    {"method", "METHOD", "only requests with this method", .repeats = true,
		     .key = "methods"},
		    {"credential", "NAME", "have the gateway attach this credential"},
		    {"sandbox-keys", NULL, "let the sandbox's own keys leave"},
		    {"duration", "DURATION", "how long it stays open; by default 15m"},
		    {"timeout", "DURATION", "how long it waits for an answer; by default 15m"},
		    {"why", "TEXT", "for the approver"}},
	.has_if_generation = true,
	.method = "POST",
	.path = "/v1/approvals",
	.operand_field = "sandbox",
	.print = print_status,
};

static const struct client_spec approve_spec = {
	.synopsis = "ID [--note TEXT] [OPTION...]",
	.about = "Grants a pending request. It takes an approver's token that did not ask.\n\n"
		 "  sallyport approvals approve a-5f0c2e91b7d4a683 --note 'a known mirror'",
	.operand = "ID",
	.options = {{"note", "TEXT", "why, for the record"},
		    {"hash", "HASH", "only if the request has this hash"}},
	.method = "POST",
	.path = "/v1/approvals/{}/approve",
	.print = print_status,
};

static const struct client_spec refuse_spec = {
	.synopsis = "ID [--note TEXT] [OPTION...]",
	.about = "Refuses a pending request, or takes back an approval that is in force.\n\n"
		 "  sallyport approvals refuse a-5f0c2e91b7d4a683",
	.operand = "ID",
	.options = {{"note", "TEXT", "why, for the record"},
		    {"hash", "HASH", "only if the request has this hash"}},
	.method = "POST",
	.path = "/v1/approvals/{}/refuse",
	.print = print_status,
};

static const struct cli_command commands[] = {
	{"list", "list the approvals", &list_spec, {"ls"}},
	{"show", "show one", &show_spec, {"get"}},
	{"ask", "ask for a destination", &ask_spec, {"request", "create"}},
	{"approve", "grant one", &approve_spec, {"grant"}},
	{"refuse", "refuse one, or take it back", &refuse_spec, {"deny", "reject", "revoke"}},
	{0},
};

const struct cli_group command_approvals = {
	.about = "Asks for and decides exceptions to a sandbox's policy.",
	.footer = "Example:\n  sallyport approvals list --status pending",
	.commands = commands,
};
