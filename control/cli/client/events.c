/* `sallyport events`: searches the journal, and follows new events. */
#include <inttypes.h>

#include "cli/client/command.h"
#include "cli/commands.h"
#include "config/units.h"
#include "events/journal/tail_reader.h"

#define LIMIT_DEFAULT 100
#define LIMIT_MAX 100000

static struct {
	const char *since;
	const char *until;
	const char *limit;
	const char *all;
	const char *follow;
} options;

struct search {
	struct client_cmd *cmd;
	uint64_t wanted;
	json_t *newest; /* the newest first */
	struct text_table table;
	struct journal_pos position;
};

static const char *
format_action(struct arena *arena, const json_t *event)
{
	return display_field(arena, event, "sallyport.action")
		       ?: display_field(arena, event, "sallyport.verdict");
}

/* The sender of a frame that came from no known sandbox. */
static const char *
format_unknown_sender(struct arena *arena, const json_t *event)
{
	if (display_find(event, "sallyport.sandbox"))
		return NULL;
	const char *vlan = display_field(arena, event, "vlan");
	const char *text = display_join(arena, display_field(arena, event, "src_ip"), " ",
					display_field(arena, event, "ether.src_mac"));

	return display_join(arena, text, " vlan ", vlan);
}

static const char *
format_detail(struct arena *arena, const json_t *event)
{
	static const struct column parts[] = {
		{"", "sallyport.reason"},
		{"from ", "", format_unknown_sender},
		{"", "sallyport.name"},
		{"", "dns.type"},
		{"", "dns.rrtype"},
		{"", "http.http_method"},
		{"", "http.url"},
		{"status ", "http.status"},
		{"credential ", "sallyport.credential"},
		{"model ", "sallyport.model.name"},
		{"input ", "sallyport.model.input_tokens"},
		{"output ", "sallyport.model.output_tokens"},
		{"spend ", "sallyport.model.spend", display_amount},
		{"up ", "flow.bytes_toserver", display_size},
		{"down ", "flow.bytes_toclient", display_size},
		{"cause ", "sallyport.cause"},
		{"", "audit.subject"},
		{"", "tool_call.tool"},
		{"", "approval.id"},
		{"", "incident.id"},
		{"", "incident.summary", display_note},
		{"by ", "audit.token"},
		{"note: ", "audit.note", display_note},
		{"detail: ", "sallyport.detail"},
	};
	json_int_t count = json_integer_value(display_find(event, "sallyport.count"));
	const char *text = NULL;

	for (const struct column *part = parts; part < parts + COUNT_OF(parts); part++) {
		const char *value =
			(part->format ?: display_plain)(arena, display_find(event, part->path));

		if (value != NULL)
			text = display_join(arena, text, " ",
					    display_join(arena, part->title, "", value));
	}
	if (text == NULL && !display_find(event, "sallyport.sandbox"))
		text = display_field(arena, event, "sallyport.policy");
	return count > 1 ? arena_format(arena, "%s (%lld times)", text ?: "", count) : text;
}

static const struct column columns[] = {
	{"TIME", "timestamp", display_time, 20}, {"SANDBOX", "sallyport.sandbox", NULL, 12},
	{"TYPE", "event_type", NULL, 9},         {"OUTCOME", "", format_action, 10},
	{"SEVERITY", "sallyport.severity"},      {"DESTINATION", "", display_destination, 19},
	{"DETAIL", "", format_detail},           {0},
};

static void
advance_position(struct search *search, const json_t *numbers)
{
	struct journal_pos pos = {json_integer_value(json_object_get(numbers, "epoch")),
				  json_integer_value(json_object_get(numbers, "seq"))};

	if (journal_pos_before(search->position, pos))
		search->position = pos;
}

static bool
print_event(void *context, json_t *event)
{
	struct search *search = context;

	advance_position(search, json_object_get(event, "sallyport"));
	if (search->cmd->json)
		client_cmd_print_json(event);
	else
		text_table_print_row(&search->table, event);
	if (options.follow)
		fflush(stdout);
	return !ferror(stdout);
}

static bool
keep_event(void *context, json_t *event)
{
	struct search *search = context;

	json_array_append(search->newest, event);
	if (!search->cmd->json)
		text_table_fit(&search->table, event);
	return json_array_size(search->newest) < search->wanted;
}

static void
print_past(struct search *search)
{
	struct client_cmd *cmd = search->cmd;
	bool wants_all = options.all || (options.since && !options.limit);
	const char *size = wants_all || search->wanted > 1000
				   ? CLIENT_CMD_PAGE_SIZE
				   : arena_format(&cmd->arena, "%" PRIu64, search->wanted);
	const char *path = api_client_add_param(cmd->client, cmd->path, "limit", size);

	if (wants_all) {
		api_client_for_each(cmd->client, path, "events", print_event, search);
		return;
	}
	search->newest = json_adopt(&cmd->arena, json_array());
	path = api_client_add_param(cmd->client, path, "order", "desc");
	if (search->wanted > 0)
		api_client_for_each(cmd->client, path, "events", keep_event, search);
	for (size_t i = json_array_size(search->newest); i > 0; i--)
		print_event(search, json_array_get(search->newest, i - 1));
}

static int
show(struct client_cmd *cmd)
{
	struct search search = {cmd, LIMIT_DEFAULT, .table.columns = columns};

	if (options.limit != NULL &&
	    (!units_parse_count(options.limit, strlen(options.limit), &search.wanted) ||
	     search.wanted > LIMIT_MAX))
		args_die("events: --limit must be from 0 to %d; for more, use --all", LIMIT_MAX);
	if (options.limit && options.all)
		args_die("events: give --limit or --all, not both");
	if (options.until && options.follow)
		args_die("events: give --until or --follow, not both");
	cmd->path = api_client_add_param(cmd->client, cmd->path, "since",
					 client_cmd_resolve_time(&cmd->arena, options.since));
	cmd->path = api_client_add_param(cmd->client, cmd->path, "until",
					 client_cmd_resolve_time(&cmd->arena, options.until));

	/* The stream starts at the journal's position before the search, so no event is missed. */
	if (options.follow)
		advance_position(&search, json_object_get(api_client_get(cmd->client, "/v1/status"),
							  "journal"));
	print_past(&search);
	if (options.follow)
		api_client_follow(
			cmd->client,
			arena_format(&cmd->arena, "/v1/events/stream%s", strchrnul(cmd->path, '?')),
			arena_format(&cmd->arena, "%" PRIu64 "-%" PRIu64, search.position.epoch,
				     search.position.seq),
			print_event, &search);
	return EXIT_SUCCESS;
}

const struct client_spec command_events = {
	.synopsis = "[FILTER...] [--limit N | --all] [--follow] [OPTION...]",
	.about = "Prints the last 100 events that fit, or all those since a time, oldest "
		 "first.\nA TIME is RFC 3339, seconds since 1970, or how long ago, such as "
		 "10m.\nWith --json, each event is one line.\n\n"
		 "  sallyport events --sandbox eval-1 --since 10m\n"
		 "  sallyport events --min-severity high --follow",
	.options =
		{
			{"sandbox", "ID", "of this sandbox"},
			{"generation", "N", "of this generation"},
			{"policy", "NAME", "under this policy"},
			{"label", "KEY=VALUE", "with this label", .repeats = true},
			{"type", "TYPE", "such as alert, dns, flow or audit", .repeats = true},
			{"reason", "REASON", "such as name_denied", .repeats = true},
			{"name", "HOST", "about this host name"},
			{"verdict", "VERDICT", "allow, deny or would_deny"},
			{"min-severity", "LEVEL", "low, medium, high or critical"},
			{"since", "TIME", "at or after this time", &options.since},
			{"until", "TIME", "before this time", &options.until},
			{"limit", "N", "only the last N", &options.limit, .letter = 'n'},
			{"all", NULL, "all that the journal has", &options.all},
			{"follow", NULL, "then new ones as they come, across restarts",
			 &options.follow, .letter = 'f'},
		},
	.path = "/v1/events",
	.run = show,
};
