/* GET /metrics: every metric of the gateway, in Prometheus's text format. */
#include <inttypes.h>

#include "api/http/response.h"
#include "api/routes/handlers.h"
#include "check/approvals.h"
#include "store/state_json.h"

/* Every label's value is a number or a word of the gateway's own, so none needs escaping. */
struct prometheus_writer {
	FILE *file;
	const char *family; /* the one that is being written */
	const struct services *services;
	const struct worker_stats *stats; /* one for each worker */
};

/* A uint64_t, or an array of them, at `offset` in a structure. */
struct metric_field {
	const char *name;
	size_t offset;
	const char *help;
};

static const struct metric_field worker_fields[] = {
	{"handed_over_frames_total", offsetof(struct worker_stats, handed_over),
	 "Frames handed to the worker that owns their sandbox."},
	{"flows_opened_total", offsetof(struct worker_stats, flows_opened), "Flows opened."},
	{"containments_total", offsetof(struct worker_stats, containments), "Sandboxes contained."},
	{"deferred_packets_total", offsetof(struct worker_stats, deferred),
	 "Packets that waited while their budget's next lease was being stored."},
	{"awaited_budget_packets_total", offsetof(struct worker_stats, deferred_dropped),
	 "Packets dropped because too many waited for a lease."},
	{"record_queue_used_bytes", offsetof(struct worker_stats, queue_used),
	 "Events that wait for the journal."},
	{"record_queue_size_bytes", offsetof(struct worker_stats, queue_size),
	 "Room for events that wait for the journal."},
};

static const struct metric_field traffic_fields[] = {
	{"received_frames_total", offsetof(struct worker_stats, received),
	 "Frames evaluated, by the port they came from."},
	{"forwarded_frames_total", offsetof(struct worker_stats, forwarded),
	 "Frames forwarded, by the port they came from."},
	{"forwarded_bytes_total", offsetof(struct worker_stats, forwarded_bytes),
	 "Bytes forwarded, by the port they came from."},
};

static const struct metric_field pool_fields[] = {
	{"pool_used", offsetof(struct worker_stats, pool_used),
	 "What is in use of a worker's pool. `tallies` are the names and rules that limits count, "
	 "`probes` the flows that nDPI has yet to label, and `requests` the inspected requests "
	 "that "
	 "are open."},
	{"pool_size", offsetof(struct worker_stats, pool_size), "The size of a worker's pool."},
};

static const struct metric_field port_fields[] = {
	{"port_received_frames_total", offsetof(struct port_counters, received),
	 "Frames that the driver received."},
	{"port_received_bytes_total", offsetof(struct port_counters, received_bytes),
	 "Bytes that the driver received."},
	{"port_sent_frames_total", offsetof(struct port_counters, sent),
	 "Frames that the driver sent."},
	{"port_sent_bytes_total", offsetof(struct port_counters, sent_bytes),
	 "Bytes that the driver sent."},
};

static const char *const rss_names[] = {
	[PORT_RSS_NONE] = "none",
	[PORT_RSS_SPREAD] = "spread",
	[PORT_RSS_STEERED] = "steered",
};

static const struct metric_field port_drops[] = {
	{"missed", offsetof(struct port_counters, missed)},
	{"damaged", offsetof(struct port_counters, damaged)},
	{"no_buffer", offsetof(struct port_counters, no_buffer)},
	{"unsent", offsetof(struct port_counters, unsent)},
	{"send_error", offsetof(struct port_counters, send_errors)},
};

/* A family whose name has "_total" is a counter, and any other a gauge. */
static void
prometheus_begin(struct prometheus_writer *metrics, const char *family, const char *help)
{
	metrics->family = family;
	fprintf(metrics->file, "# HELP sallyport_%s %s\n# TYPE sallyport_%s %s\n", family, help,
		family, strstr(family, "_total") != NULL ? "counter" : "gauge");
}

__attribute__((format(printf, 3, 4))) static void
prometheus_sample(struct prometheus_writer *metrics, uint64_t value, const char *labels, ...)
{
	va_list arguments;

	fprintf(metrics->file, "sallyport_%s{", metrics->family);
	va_start(arguments, labels);
	vfprintf(metrics->file, labels, arguments);
	va_end(arguments);
	fprintf(metrics->file, "} %" PRIu64 "\n", value);
}

/* A whole family of one sample, without labels. */
static void
prometheus_single(struct prometheus_writer *metrics, const char *family, uint64_t value,
		  const char *help)
{
	prometheus_begin(metrics, family, help);
	fprintf(metrics->file, "sallyport_%s %" PRIu64 "\n", family, value);
}

static const uint64_t *
field_value(const void *row, const struct metric_field *field)
{
	return (const uint64_t *)((const char *)row + field->offset);
}

/* With a `label`, the field is an array, and `names` gives the label's value for each entry. */
static void
write_by_worker(struct prometheus_writer *metrics, const struct metric_field *field,
		const char *label, const char *const *names)
{
	prometheus_begin(metrics, field->name, field->help);
	for (uint32_t worker = 0; worker < metrics->services->workers; worker++) {
		const uint64_t *values = field_value(&metrics->stats[worker], field);

		if (label == NULL)
			prometheus_sample(metrics, *values, "worker=\"%u\"", worker);
		for (size_t i = 0; label != NULL && names[i] != NULL; i++)
			prometheus_sample(metrics, values[i], "%s=\"%s\",worker=\"%u\"", label,
					  names[i], worker);
	}
}

static void
write_denials(struct prometheus_writer *metrics, const uint64_t counts[REASON_COUNT],
	      enum verdict verdict)
{
	for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
		prometheus_sample(metrics, counts[reason],
				  "reason=\"%s\",severity=\"%s\",verdict=\"%s\"",
				  reason_name(reason), severity_name(reason_severity(reason)),
				  verdict_name(verdict));
}

static void
write_requests(struct prometheus_writer *metrics, const struct worker_stats *total)
{
	uint64_t spend = total->model_cost.spend;

	prometheus_begin(metrics, "inspected_requests_total",
			 "Inspected requests that have ended, by verdict.");
	for (enum verdict verdict = 0; verdict <= VERDICT_ALLOW; verdict++)
		prometheus_sample(metrics, total->requests[verdict], "verdict=\"%s\"",
				  verdict_name(verdict));
	prometheus_single(metrics, "model_calls_total", total->model_calls,
			  "Model calls that were sent, and have ended.");
	prometheus_begin(metrics, "model_tokens_total",
			 "Tokens of those calls, as reported or else as estimated.");
	prometheus_sample(metrics, total->model_cost.input, "kind=\"%s\"", "input");
	prometheus_sample(metrics, total->model_cost.output, "kind=\"%s\"", "output");
	prometheus_begin(metrics, "model_spend_total",
			 "What those calls cost, in the currency of `prices`.");
	fprintf(metrics->file, "sallyport_%s %" PRIu64 ".%0*" PRIu64 "\n", metrics->family,
		spend / MONEY_UNIT, MONEY_DECIMALS, spend % MONEY_UNIT);
}

static void
write_gauges(struct prometheus_writer *metrics)
{
	struct worker_stats total = status_total(metrics->stats, metrics->services->workers);

	prometheus_begin(metrics, "denials_total",
			 "Denials, and would-be denials in monitor mode.");
	write_denials(metrics, total.denials, VERDICT_DENY);
	write_denials(metrics, total.would_be_denials, VERDICT_WOULD_DENY);
	prometheus_begin(metrics, "sandboxes", "Sandboxes, by status.");
	for (size_t status = 0; status < COUNT_OF(total.sandboxes); status++)
		prometheus_sample(metrics, total.sandboxes[status], "status=\"%s\"",
				  sandbox_status_names[status]);
	prometheus_single(metrics, "sandboxes_contained", total.contained,
			  "Sandboxes that are contained.");
	write_requests(metrics, &total);
	for (size_t i = 0; i < COUNT_OF(traffic_fields); i++)
		write_by_worker(metrics, &traffic_fields[i], "port", side_names);
	for (size_t i = 0; i < COUNT_OF(pool_fields); i++)
		write_by_worker(metrics, &pool_fields[i], "pool", status_pool_names);
	for (size_t i = 0; i < COUNT_OF(worker_fields); i++)
		write_by_worker(metrics, &worker_fields[i], NULL, NULL);
}

static void
write_workers(struct prometheus_writer *metrics)
{
	struct io_workers *io_workers = metrics->services->io_workers;

	prometheus_begin(metrics, "worker_up", "Whether the worker is polling.");
	for (uint32_t worker = 0; worker < metrics->services->workers; worker++)
		prometheus_sample(metrics, io_workers_status(io_workers, worker).is_polling,
				  "worker=\"%u\"", worker);
	prometheus_begin(metrics, "undelivered_frames_total",
			 "Frames dropped as their owner's inbox was full.");
	for (uint32_t worker = 0; worker < metrics->services->workers; worker++)
		prometheus_sample(metrics, io_workers_status(io_workers, worker).undelivered,
				  "worker=\"%u\"", worker);
}

static void
write_by_port(struct prometheus_writer *metrics, const char *family, uint64_t sandbox,
	      uint64_t world, const char *help)
{
	prometheus_begin(metrics, family, help);
	prometheus_sample(metrics, sandbox, "port=\"%s\"", side_names[SIDE_SANDBOX]);
	prometheus_sample(metrics, world, "port=\"%s\"", side_names[SIDE_WORLD]);
}

static void
write_ports(struct prometheus_writer *metrics)
{
	const struct port *ports = metrics->services->ports;
	const struct port_counters counters[] = {port_counters(&ports[0]),
						 port_counters(&ports[1])};

	write_by_port(metrics, "port_up", counters[0].has_link, counters[1].has_link,
		      "Whether the port has a link.");
	write_by_port(metrics, "port_held", ports[0].is_held, ports[1].is_held,
		      "Whether the port is held down, as the other has no link.");
	write_by_port(metrics, "port_link_losses_total", ports[0].link_losses, ports[1].link_losses,
		      "Times that the port has lost its link.");
	prometheus_begin(
		metrics, "port_info",
		"What the port's driver does for the workers. `rss` is `steered` if IPv4 frames "
		"arrive at their sandbox's worker, `spread` if they are spread by flow and "
		"handed over, or `none`. `checksums` is `nic` or `software`.");
	for (int side = 0; side < SIDE_COUNT; side++)
		prometheus_sample(
			metrics, 1, "port=\"%s\",queues=\"%u\",rss=\"%s\",checksums=\"%s\"",
			side_names[side], ports[side].rx_queues, rss_names[ports[side].rss],
			ports[side].verifies_checksums ? "nic" : "software");
	for (const struct metric_field *at = port_fields; at < port_fields + COUNT_OF(port_fields);
	     at++)
		write_by_port(metrics, at->name, *field_value(&counters[0], at),
			      *field_value(&counters[1], at), at->help);
	prometheus_begin(
		metrics, "port_dropped_frames_total",
		"Frames lost at a port: the receive queue was full (`missed`), no buffer was free "
		"(`no_buffer`), the length or CRC was bad (`damaged`), the send queue stayed "
		"full for 50 us (`unsent`), or the driver failed to send (`send_error`).");
	for (const struct metric_field *at = port_drops; at < port_drops + COUNT_OF(port_drops);
	     at++) {
		for (int side = 0; side < SIDE_COUNT; side++)
			prometheus_sample(metrics, *field_value(&counters[side], at),
					  "cause=\"%s\",port=\"%s\"", at->name, side_names[side]);
	}
}

static void
write_state(struct prometheus_writer *metrics)
{
	struct registry_status state = registry_status(metrics->services->registry);
	struct journal *journal = metrics->services->journal;

	prometheus_single(metrics, "lockdown", state.lockdown, "Whether every sandbox is cut off.");
	prometheus_single(metrics, "policies", state.policies,
			  "Policies, of the file and of the API.");
	prometheus_single(metrics, "state_stored", state.is_stored,
			  "Whether all that is in force is on disk.");
	prometheus_single(metrics, "store_failures_total", state.store_failures,
			  "Transactions that the disk did not take.");
	prometheus_single(metrics, "journal_events_total", tail_latest(journal).seq,
			  "Events in this epoch of the journal.");
	prometheus_single(metrics, "journal_writable", journal_is_responsive(journal),
			  "Whether the disk takes events.");
}

static void
write_feed(struct prometheus_writer *metrics, struct redis_feed *feed)
{
	struct redis_feed_state state =
		feed != NULL ? redis_feed_state(feed) : (struct redis_feed_state){0};

	prometheus_single(metrics, "feed_enabled", feed != NULL, "Whether Redis is configured.");
	prometheus_single(metrics, "feed_connected", state.connected,
			  "Whether Redis is connected.");
	prometheus_single(metrics, "feed_lag_events", state.lag,
			  "Events that are written, and not yet in Redis.");
	prometheus_single(metrics, "feed_sent_events_total", state.sent,
			  "Events that Redis has taken.");
	prometheus_single(metrics, "feed_missed_events_total", state.missed,
			  "Events that left the journal before they were sent.");
	prometheus_single(metrics, "feed_failures_total", state.failures,
			  "Failures to reach Redis or to write to it.");
}

static void
write_incidents(struct prometheus_writer *metrics)
{
	const struct incidents_gauges gauges = incidents_gauges(metrics->services->incidents);

	prometheus_begin(metrics, "incidents_total", "Incidents opened, by cause.");
	for (size_t i = 0; containment_cause_names[i] != NULL; i++)
		prometheus_sample(metrics, gauges.opened[CAUSE_VIOLATION + i], "cause=\"%s\"",
				  containment_cause_names[i]);
	prometheus_single(metrics, "incidents_open", gauges.open,
			  "Incidents that await their review.");
	prometheus_single(metrics, "incidents_awaiting_hooks", gauges.awaiting_hooks,
			  "Incidents whose hooks have yet to finish.");
	prometheus_single(metrics, "incidents_unstored", gauges.unstored,
			  "Incidents with changes that the disk has yet to take.");
	prometheus_single(metrics, "incident_events_bytes", gauges.kept_bytes,
			  "Events kept for open incidents, beside the journal.");
	prometheus_single(metrics, "hook_helper_up", hooks_is_alive(metrics->services->hooks),
			  "1 while the process that runs hooks is alive.");
	prometheus_begin(metrics, "hook_runs_total", "Hooks that have run, by result.");
	for (enum hook_status status = HOOK_OK; status <= HOOK_TIMEOUT; status++)
		prometheus_sample(metrics, gauges.hook_runs[status], "status=\"%s\"",
				  hook_status_names[status]);
}

static void
write_checks(struct prometheus_writer *metrics)
{
	struct checks *checks = metrics->services->checks;

	prometheus_begin(metrics, "checks_total", "Answers to checks, without dry runs.");
	for (enum checks_kind kind = 0; kind < CHECKS_KIND_COUNT; kind++) {
		for (enum verdict verdict = 0; verdict <= VERDICT_ALLOW; verdict++)
			prometheus_sample(metrics, checks_count_answers(checks, kind, verdict),
					  "kind=\"%s\",verdict=\"%s\"",
					  kind == CHECKS_REQUEST ? "request" : "tool_call",
					  verdict_name(verdict));
	}
	prometheus_begin(metrics, "approvals_total", "Approvals that have come to each status.");
	for (enum approval_status status = 0; status < APPROVAL_STATUS_COUNT; status++)
		prometheus_sample(metrics, approvals_count_changes(checks, status), "status=\"%s\"",
				  approval_status_names[status]);
	prometheus_single(metrics, "approvals_pending", checks_count_pending(checks),
			  "Approvals that wait for a decision.");
}

static void
write_proxy_process(struct prometheus_writer *metrics)
{
	const struct proxy_status status = supervisor_status(metrics->services->supervisor);

	prometheus_single(
		metrics, "proxy_up", status.is_up,
		"1 while the proxy is running. Without it, inspected rules pass nothing.");
	prometheus_single(metrics, "proxy_needed", registry_inspects(metrics->services->registry),
			  "1 while any policy or sandbox has an inspected rule.");
	prometheus_single(metrics, "proxy_restarts_total", status.restarts,
			  "Proxies that have taken the place of one that died or hung.");
	prometheus_single(metrics, "authority_expiry_time_seconds", status.authority_expires,
			  "When the authority expires, or 0 if there is none.");
}

static void
write_capture(struct prometheus_writer *metrics)
{
	const struct capture_counters *counters = capture_counters(metrics->services->capture);

	prometheus_single(metrics, "capture_packets_total", counters->packets,
			  "Packets written to capture's files.");
	prometheus_single(metrics, "capture_written_bytes_total", counters->bytes,
			  "Bytes written to capture's files.");
	prometheus_single(metrics, "capture_size_bytes", counters->disk_usage,
			  "What capture's files take of the disk.");
	prometheus_single(metrics, "capture_files", counters->files, "Capture's segment files.");
	prometheus_begin(
		metrics, "capture_lost_packets_total",
		"Packets in scope that capture lacks: they came faster than it could write "
		"(`tap`), the disk was full or failing (`disk`), they were removed for "
		"`max_size` (`eviction`) or `max_age` (`age`), their block is damaged "
		"(`damage`), or they were found missing at a start (`unknown`).");
	for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
		if (cause != LOSS_CRASH)
			prometheus_sample(metrics, counters->lost[cause], "cause=\"%s\"",
					  loss_cause_name(cause));
	}
}

static void
write_server(struct prometheus_writer *metrics, struct server *server)
{
	struct connections_stats stats = connections_stats(server->connections);

	prometheus_begin(metrics, "build_info", "The gateway's version.");
	prometheus_sample(metrics, 1, "version=\"%s\"", SALLYPORT_VERSION);
	prometheus_single(metrics, "start_time_seconds", server->started / SECOND,
			  "When the gateway became ready.");
	prometheus_single(metrics, "api_connections", stats.conns, "Open connections to the API.");
	prometheus_single(metrics, "api_streams", stats.streams, "Open event streams.");
	prometheus_begin(metrics, "api_dropped_connections_total",
			 "Connections that the API cut off.");
	prometheus_sample(metrics, stats.evicted, "cause=\"%s\"", "no_room");
	prometheus_sample(metrics, stats.timed_out, "cause=\"%s\"", "timeout");
	prometheus_begin(metrics, "api_requests_total", "Answers, by their HTTP status.");
	for (unsigned int status = 0; status < REQUEST_STATUS_COUNT; status++) {
		uint64_t count = atomic_load(&server->responses[status]);

		if (count > 0 || status == MHD_HTTP_OK)
			prometheus_sample(metrics, count, "status=\"%u\"", status);
	}
}

/*
 * If a worker is stuck, its statistics are left out, but the metrics that show it is stuck are
 * still served.
 */
struct result
route_get_metrics(struct request *request)
{
	const struct services *services = request->services;
	const struct worker_stats *stats = status_worker_stats(request);
	struct response_text text;

	response_begin(&text);
	struct prometheus_writer metrics = {
		.file = text.file, .services = services, .stats = stats};

	if (stats != NULL)
		write_gauges(&metrics);
	write_workers(&metrics);
	write_ports(&metrics);
	write_state(&metrics);
	write_feed(&metrics, services->feed);
	write_incidents(&metrics);
	write_checks(&metrics);
	write_proxy_process(&metrics);
	write_capture(&metrics);
	write_server(&metrics, request->server);
	return response_end(request, &text, "text/plain; version=0.0.4; charset=utf-8");
}
