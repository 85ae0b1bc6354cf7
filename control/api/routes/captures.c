/* The route that exports captured packets. */
#include <ctype.h>
#include <inttypes.h>

#include "api/http/params.h"
#include "api/http/response.h"
#include "api/routes/handlers.h"
#include "capture/export.h"
#include "config/units.h"
#include "util/json.h"

/* A download in progress, in the request's arena. */
struct download {
	struct request *request;
	struct capture_export_query query;
	struct capture_export *export; /* NULL once the download has ended */
	uint64_t lost_in_headers; /* the count of lost packets that was sent */
};

static void
add_loss_fields(struct download *download, __typeof__(MHD_add_response_header) add)
{
	const struct capture_export_stats *stats = capture_export_stats(download->export);
	struct request *request = download->request;
	char text[LOSS_LIST_SIZE];

	download->lost_in_headers = loss_total(stats->losses);
	add(request->response, HEADER_CAPTURE_LOST,
	    arena_format(&request->arena, "%" PRIu64, download->lost_in_headers));
	if (*loss_list(stats->losses, text) != '\0')
		add(request->response, HEADER_CAPTURE_LOSSES, text);
}

static void
end_download(void *context)
{
	struct download *download = context;

	capture_export_close(download->export);
	download->export = NULL;
}

/*
 * libmicrohttpd's content reader. It is not called for HEAD, so a HEAD is not audited. A full disk
 * does not stop the export: the audit event then waits in memory.
 */
static ssize_t
read_block(void *context, uint64_t position, char *block, size_t size)
{
	struct download *download = context;
	struct request *request = download->request;

	if (download->export == NULL)
		return MHD_CONTENT_READER_END_WITH_ERROR;
	if (position == 0)
		capture_export_audit(download->export, request->services->journal, &request->actor);
	ssize_t length = capture_export_read(download->export, block, size);

	if (length > 0)
		return length;
	if (length == 0) {
		const struct capture_export_stats *stats = capture_export_stats(download->export);

		MHD_add_response_footer(request->response, HEADER_CAPTURE_PACKETS,
					arena_format(&request->arena, "%" PRIu64, stats->packets));
		if (loss_total(stats->losses) != download->lost_in_headers)
			add_loss_fields(download, MHD_add_response_footer);
	}
	/*
	 * Close before the end is sent, so that a client that has it can start its next export at
	 * once.
	 */
	end_download(download);
	return length == 0 ? MHD_CONTENT_READER_END_OF_STREAM : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void
read_query(struct request *request, struct capture_export_query *query)
{
	const char *generation = params_text(request, "generation");

	query->sandbox = params_text(request, "sandbox");
	query->incident = params_text(request, "incident");
	query->flow = params_number(request, "flow", INT64_MAX, 0);
	query->since = params_date(request, "since");
	query->until = params_date(request, "until");
	query->filter = params_text(request, "filter");
	query->format = params_choice(request, "format", WORDS("pcapng", "pcap")) == 1
				? CAPTURE_EXPORT_PCAP
				: CAPTURE_EXPORT_PCAPNG;
	query->omits_own = params_choice(request, "own", WORDS("true", "false")) == 1;
	query->takes_server_legs = params_choice(request, "leg", WORDS("client", "server")) == 1;
	query->generation_count = generation != NULL;
	if (generation != NULL &&
	    (!units_parse_count(generation, strlen(generation), query->generations) ||
	     query->generations[0] > INT64_MAX))
		request_fail(request, "generation", "must be a number from 0 to %" PRId64,
			     INT64_MAX);
}

static void
select_incident(struct request *request, struct capture_export_query *query)
{
	struct result found = incidents_get(request->services->incidents, query->incident);

	if (!result_is_ok(found)) {
		request_refuse(request, found);
		return;
	}
	json_adopt(&request->arena, found.body);
	if (!capture_export_select_incident(query, found.body))
		request_refuse(request, result_error(RESULT_NOT_FOUND, "incident",
						     "incident: " CAPTURE_EXPORT_NO_MATCH));
}

/*
 * Asks the registry for the sandbox's generation. Capture alone would choose an earlier generation
 * when the current one has no packets yet.
 */
static void
select_sandbox(struct request *request, struct capture_export_query *query)
{
	struct result found = registry_get_sandbox(request->services->registry, query->sandbox);

	if (found.status == RESULT_NOT_FOUND) {
		json_decref(found.body);
		found = registry_report(request->services->registry, query->sandbox);
	}
	query->generations[0] = json_integer_value(json_object_get(found.body, "generation"));
	query->generation_count = result_is_ok(found);
	if (result_is_ok(found) || found.status == RESULT_NOT_FOUND)
		json_decref(found.body);
	else
		request_refuse(request, found);
}

static void
start_download(struct download *download)
{
	struct request *request = download->request;
	const struct capture_export_query *query = &download->query;
	bool is_pcap = query->format == CAPTURE_EXPORT_PCAP;
	char *name = arena_format(&request->arena, "%.128s.%s",
				  query->incident ?: query->sandbox ?: "capture",
				  is_pcap ? "pcap" : "pcapng");

	for (char *at = name; *at != '\0'; at++)
		*at = isalnum((unsigned char)*at) || *at == '.' || *at == '_' ? *at : '-';
	if (!response_stream(request, MHD_SIZE_UNKNOWN, read_block, download,
			     is_pcap ? "application/vnd.tcpdump.pcap" : "application/x-pcapng",
			     name))
		return;
	MHD_add_response_header(
		request->response, HEADER_CAPTURE_EXPECTED_SIZE,
		arena_format(&request->arena, "%" PRIu64,
			     capture_export_stats(download->export)->bytes_expected));
	add_loss_fields(download, MHD_add_response_header);
}

struct result
route_export_capture(struct request *request)
{
	struct download *download = arena_array(&request->arena, 1, sizeof(*download));
	struct capture_export_query *query = &download->query;
	struct result refusal = {0};

	*download = (struct download){request,
				      {.is_wanted = request_is_alive_cached, .context = request}};
	read_query(request, query);
	if (request_is_refused(request))
		return refusal;
	if (query->incident != NULL)
		select_incident(request, query);
	else if (query->sandbox != NULL && query->generation_count == 0)
		select_sandbox(request, query);
	if (!response_reserve_stream(request))
		return (struct result){0};
	download->export = capture_export_open(request->services->capture, query, &refusal);
	if (download->export == NULL)
		return refusal;
	arena_adopt(&request->arena, download, end_download);
	start_download(download);
	return (struct result){RESULT_OK};
}
