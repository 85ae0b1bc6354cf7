/* `sallyport export`: captured packets, through the API or from a stopped gateway's folder. */
#include <signal.h>

#include "api/routes/handlers.h"
#include "cli/client/command.h"
#include "cli/commands.h"
#include "cli/offline_export.h"
#include "config/units.h"
#include "util/log.h"
#include "util/time.h"

struct job {
	const char *sandbox;
	const char *generation;
	const char *flow;
	const char *incident;
	const char *since;
	const char *until;
	const char *filter;
	const char *format;
	const char *no_own;
	const char *leg;
	const char *output;
	const char *state_dir;
	struct api_target_options target;

	struct arena *arena;
	struct api_client *client; /* NULL with --state-dir */
	struct capture_export_query query;
	struct atomic_file out;
	char *losses; /* sentences, with commas between them */
	bool is_empty;
};

/* 0 if `text` is NULL, as for read_time(). */
static uint64_t
read_number(const char *name, const char *text, uint64_t lowest)
{
	uint64_t number = 0;

	if (text != NULL && (!units_parse_count(text, strlen(text), &number) || number < lowest ||
			     number > INT64_MAX))
		args_die("export: --%s takes a number from %d", name, (int)lowest);
	return number;
}

static uint64_t
read_time(struct job *job, const char *name, const char **text)
{
	uint64_t time = 0;

	*text = client_cmd_resolve_time(job->arena, *text);
	if (*text != NULL && !time_parse(*text, &time))
		args_die("export: --%s must be a duration such as 10m, " TIME_FORMS, name);
	return time;
}

static void
read_query(struct job *job)
{
	const char *suffix = strrchr(job->output ?: "", '.') ?: "";

	job->format = job->format ?: strcasecmp(suffix, ".pcap") == 0 ? "pcap" : "pcapng";
	int format = reader_index_of(job->format, WORDS("pcapng", "pcap"));
	int leg = reader_index_of(job->leg ?: "client", WORDS("client", "server"));

	if (job->sandbox != NULL && job->sandbox[0] == '\0')
		args_die("export: --sandbox is empty");
	job->query = (struct capture_export_query){
		.sandbox = job->sandbox,
		.generations = {read_number("generation", job->generation, 0)},
		.generation_count = job->generation != NULL,
		.flow = read_number("flow", job->flow, 1),
		.incident = job->incident,
		.since = read_time(job, "since", &job->since),
		.until = read_time(job, "until", &job->until),
		.filter = job->filter,
		.format = format == 1 ? CAPTURE_EXPORT_PCAP : CAPTURE_EXPORT_PCAPNG,
		.omits_own = job->no_own != NULL,
		.takes_server_legs = leg == 1,
	};
	if (format < 0)
		args_die("export: --format takes pcapng or pcap");
	if (leg < 0)
		args_die("export: --leg takes client or server");
}

static bool
download(struct job *job)
{
	const char *const parameters[][2] = {
		{"sandbox", job->sandbox},
		{"generation", job->generation},
		{"flow", job->flow},
		{"incident", job->incident},
		{"since", job->since},
		{"until", job->until},
		{"filter", job->filter},
		{"format", job->format},
		{"own", job->no_own != NULL ? "false" : NULL},
		{"leg", job->leg},
	};
	struct api_client *client = job->client;
	const char *path = "/v1/captures";

	for (size_t i = 0; i < COUNT_OF(parameters); i++)
		path = api_client_add_param(client, path, parameters[i][0], parameters[i][1]);
	bool ok = api_client_download(client, path, &job->out, HEADER_CAPTURE_EXPECTED_SIZE);
	const char *losses = api_client_header(client, HEADER_CAPTURE_LOSSES);

	job->losses = losses != NULL ? arena_strdup(job->arena, losses) : NULL;
	job->is_empty = strcmp(api_client_header(client, HEADER_CAPTURE_PACKETS) ?: "", "0") == 0;
	return ok;
}

static bool
read_folder(struct job *job)
{
	struct capture_export *export =
		offline_export_open(job->arena, job->state_dir, &job->query);
	uint8_t bytes[64 * KIB];
	char losses[LOSS_LIST_SIZE];
	ssize_t length;

	if (export == NULL)
		return false;
	job->out.expected = capture_export_stats(export)->bytes_expected;
	do
		length = capture_export_read(export, bytes, sizeof(bytes));
	while (length > 0 && atomic_file_write(&job->out, (struct span){bytes, length}));
	if (length < 0)
		log_message("cannot read the capture: %m");
	if (*loss_list(capture_export_stats(export)->losses, losses) != '\0')
		job->losses = arena_strdup(job->arena, losses);
	job->is_empty = capture_export_stats(export)->packets == 0;
	capture_export_close(export);
	return length == 0;
}

int
command_export(int argc, char **argv)
{
	arena_auto_t arena = {0};
	struct job job = {.arena = &arena};
	/* clang-format off */
	const struct args_spec spec = {
		.synopsis = "[--sandbox ID] [--output FILE] [OPTION...]",
		.about = "Writes captured packets in order of time, and says what capture has lost.\n"
			 "A TIME is RFC 3339, seconds since 1970, or how long ago, such as 10m.\n\n"
			 "  sallyport export --sandbox eval-1 -o eval-1.pcapng\n"
			 "  sallyport export --since 10m --filter 'udp port 53' | tcpdump -nr -",
		.options = {
			{"output", "FILE", "where to write it (standard output)", &job.output, .letter = 'o'},
			{"sandbox", "ID", "only its current or else latest generation", &job.sandbox},
			{"generation", "N", "only this one; 0 is the unknown senders", &job.generation},
			{"flow", "ID", "only the flow with this flow_id", &job.flow},
			{"incident", "ID", "only this incident's sandboxes", &job.incident},
			{"since", "TIME", "at or after this time", &job.since},
			{"until", "TIME", "before this time", &job.until},
			{"filter", "BPF", "only what this filter matches, as in tcpdump", &job.filter},
			{"format", "FORMAT", "pcapng, or pcap (the default for FILE.pcap)", &job.format},
			{"no-own", NULL, "leave out the packets that the gateway made", &job.no_own},
			{"leg", "LEG", "of inspected connections: client (the default) or server", &job.leg},
			{"state-dir", "DIR", "read a stopped gateway's folder, not the API", &job.state_dir},
			API_TARGET_OPTIONS(job.target),
		},
	};
	/* clang-format on */

	args_parse(&spec, argc, argv);
	read_query(&job);
	/* Let `| head` end the program quietly. */
	signal(SIGPIPE, SIG_DFL);
	if (job.state_dir == NULL)
		job.client = api_client_open(&arena, &job.target);
	bool is_complete = atomic_file_open(&job.out, job.output) &&
			   (job.client != NULL ? download(&job) : read_folder(&job));

	if (!atomic_file_finish(&job.out, is_complete))
		return EXIT_BAD_INPUT;
	for (const char *loss; (loss = strsep(&job.losses, ",")) != NULL;)
		log_message("warning: capture %s", loss + strspn(loss, " "));
	if (job.is_empty)
		log_message("warning: capture has no such packets");
	return EXIT_SUCCESS;
}
