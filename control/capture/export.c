#include "capture/export.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/bpf.h"
#include "capture/capture.h"
#include "capture/merge.h"
#include "capture/pcap_out.h"
#include "capture/pcapng_out.h"
#include "capture/scan.h"
#include "util/json.h"
#include "util/time.h"

#define OUTPUT_SIZE (64 * KIB)

struct capture_export {
	struct capture_export_query query;
	struct capture *capture; /* NULL for a stopped gateway */
	struct arena arena;
	const char *about;
	struct capture_export_stats stats;
	struct capture_bpf bpf;
	struct capture_merge merge;

	/* Whole packets in the file's format, of which `consumed` bytes have been read. */
	FILE *output;
	char *output_bytes;
	size_t output_length;
	size_t consumed;
	struct pcap_dumper *dumper; /* writes to `output`; NULL for pcapng */
	bool has_ended;
};

static atomic_uint open_count; /* of the running gateway's exports */

static void
select_generation(struct capture_export_query *selected, const struct capture_export_query *query,
		  const json_t *member)
{
	uint64_t generation = json_get_uint(member, "generation");
	const char *id = json_get_string(member, "sandbox");
	bool is_asked = query->generation_count == 0;

	for (uint32_t i = 0; i < query->generation_count; i++)
		is_asked |= query->generations[i] == generation;
	for (uint32_t i = 0; i < selected->generation_count; i++)
		is_asked &= selected->generations[i] != generation;
	if (is_asked && generation != 0 &&
	    selected->generation_count < CAPTURE_EXPORT_GENERATIONS_MAX &&
	    (query->sandbox == NULL || (id != NULL && strcmp(id, query->sandbox) == 0)))
		selected->generations[selected->generation_count++] = generation;
}

bool
capture_export_select_incident(struct capture_export_query *query, const json_t *incident)
{
	const json_t *related = json_object_get(incident, "related");
	struct capture_export_query selected = *query;

	selected.generation_count = 0;
	selected.incident = json_get_string(incident, "id");
	select_generation(&selected, query, incident);
	for (size_t i = 0; i < json_array_size(related); i++) {
		const json_t *member = json_array_get(related, i);

		if (json_equal(json_object_get(member, "gateway"),
			       json_object_get(incident, "gateway")))
			select_generation(&selected, query, member);
	}
	*query = selected;
	return query->generation_count > 0;
}

static const char *
describe(struct arena *arena, const struct capture_export_query *query)
{
	const char *text = query->format == CAPTURE_EXPORT_PCAP ? "format=pcap" : "format=pcapng";
	char time[TIME_TEXT_SIZE];

	if (query->incident != NULL)
		text = arena_format(arena, "%s incident=%s", text, query->incident);
	if (query->sandbox != NULL)
		text = arena_format(arena, "%s sandbox=%s", text, query->sandbox);
	if (query->generation_count == 1)
		text = arena_format(arena, "%s generation=%" PRIu64, text, query->generations[0]);
	if (query->flow != 0)
		text = arena_format(arena, "%s flow=%" PRIu64, text, query->flow);
	if (query->since != 0)
		text = arena_format(arena, "%s since=%s", text, time_format(query->since, time));
	if (query->until != 0)
		text = arena_format(arena, "%s until=%s", text, time_format(query->until, time));
	if (query->omits_own)
		text = arena_format(arena, "%s own=false", text);
	if (query->takes_server_legs)
		text = arena_format(arena, "%s leg=server", text);
	if (query->filter != NULL)
		text = arena_format(arena, "%s filter=%s", text, query->filter);
	return text;
}

/* Closes the export, if there is one. */
static struct capture_export *
refuse(struct capture_export *export, struct result *refusal, struct result why)
{
	*refusal = why;
	capture_export_close(export);
	return NULL;
}

static struct capture_export *
create(const struct capture_export_query *query, struct result *refusal)
{
	struct capture_export *export = arena_require(calloc(1, sizeof(*export)));
	struct error error = {0};

	export->query = *query;
	export->merge.query = &export->query;
	export->merge.stats = &export->stats;
	export->merge.folder = export->merge.file = -1;
	export->output =
		arena_require(open_memstream(&export->output_bytes, &export->output_length));
	if (query->until != 0 && query->until <= query->since)
		return refuse(export, refusal,
			      result_error(RESULT_INVALID, "until", "until: must be after since"));
	if (query->filter != NULL && !capture_bpf_compile(&export->bpf, query->filter, &error))
		return refuse(export, refusal,
			      result_error(RESULT_INVALID, "filter", "filter: %s", error.text));
	export->about = describe(&export->arena, query);
	return export;
}

static struct capture_export *
start(struct capture_export *export, bool is_known, struct result *refusal)
{
	const struct capture_export_query *query = &export->query;

	if (!is_known && export->merge.error == 0 && query->generation_count > 0)
		return refuse(export, refusal,
			      result_error(RESULT_NOT_FOUND, "generation",
					   "generation: %" PRIu64 " is not one of sandbox '%.128s'",
					   query->generations[0], query->sandbox));
	if (!is_known && export->merge.error == 0)
		return refuse(export, refusal,
			      result_error(RESULT_NOT_FOUND, "sandbox",
					   "sandbox: '%.128s' is not known", query->sandbox));
	if (!capture_merge_start(&export->merge))
		return refuse(export, refusal,
			      result_error(RESULT_UNAVAILABLE, NULL, "cannot read the capture: %s",
					   strerror(export->merge.error)));
	if (export->query.format == CAPTURE_EXPORT_PCAP)
		export->dumper = arena_require(pcap_out_begin(export->output));
	else
		pcapng_out_begin(export->output, export->about, &export->stats);
	arena_require(fflush(export->output) == 0 ? export : NULL);
	return export;
}

struct capture_export *
capture_export_open(struct capture *capture, const struct capture_export_query *query,
		    struct result *refusal)
{
	struct capture_export *export = create(query, refusal);

	if (export == NULL)
		return NULL;
	export->capture = capture;
	if (open_count++ >= CAPTURE_EXPORTS_MAX)
		return refuse(export, refusal,
			      result_error(RESULT_BUSY, NULL, "%d exports are running already",
					   CAPTURE_EXPORTS_MAX));
	struct capture_storage *storage = capture_pause(capture);

	if (storage == NULL)
		return refuse(
			export, refusal,
			result_error(RESULT_UNAVAILABLE, NULL, "capture is waiting for the disk"));
	bool is_known = capture_merge_select(&export->merge, &storage->table);

	export->merge.folder = fcntl(storage->folder, F_DUPFD_CLOEXEC, 0);
	export->merge.error = export->merge.folder < 0 ? errno : 0;
	capture_resume(capture);
	return start(export, is_known, refusal);
}

struct capture_export *
capture_export_open_folder(const char *state_dir, const struct capture_export_query *query,
			   struct result *refusal)
{
	struct capture_export *export = create(query, refusal);
	struct capture_table table;

	if (export == NULL)
		return NULL;
	int folder = open(arena_format(&export->arena, "%s/" CAPTURE_FOLDER, state_dir),
			  O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	export->merge.folder = folder;
	if (folder < 0)
		return refuse(export, refusal,
			      result_error(RESULT_UNAVAILABLE, NULL,
					   "cannot read %.200s/" CAPTURE_FOLDER ": %s", state_dir,
					   strerror(errno)));
	capture_table_init(&table);
	export->merge.error = capture_scan(folder, &table, &(uint64_t){0}) ? 0 : errno;
	bool is_known = capture_merge_select(&export->merge, &table);

	capture_table_free(&table);
	return start(export, is_known, refusal);
}

void
capture_export_close(struct capture_export *export)
{
	if (export == NULL)
		return;
	struct capture *capture = export->capture;
	struct capture_storage *storage;

	/* In the metrics, a damaged packet counts once however many exports miss it. */
	if (capture != NULL && export->stats.losses[LOSS_DAMAGE].packets > 0 &&
	    (storage = capture_pause(capture)) != NULL) {
		for (size_t i = 0; i < export->merge.count; i++)
			capture_storage_count_damage(storage, &export->merge.readers[i].gen);
		capture_resume(capture);
	}
	if (capture != NULL)
		open_count--;
	capture_merge_close(&export->merge);
	capture_bpf_free(&export->bpf);
	fclose(export->output);
	free(export->output_bytes);
	arena_free(&export->arena);
	free(export);
}

static uint8_t
omitted_flags(const struct capture_export_query *query)
{
	return (query->omits_own ? CAPTURE_FLAG_GENERATED : 0) |
	       (query->takes_server_legs ? CAPTURE_FLAG_CLIENT_LEG : CAPTURE_FLAG_SERVER_LEG);
}

/* Keeps the one byte that is left, and adds packets after it. False with errno set. */
static bool
refill(struct capture_export *export)
{
	char last = export->output_bytes[export->consumed];

	rewind(export->output);
	fputc(last, export->output);
	export->consumed = 0;
	while (!export->has_ended && ftello(export->output) < (off_t)OUTPUT_SIZE) {
		const struct capture_generation *gen;
		const struct capture_packet *packet = capture_merge_next(&export->merge, &gen);

		export->has_ended = packet == NULL;
		if (packet == NULL || (packet->flags & omitted_flags(&export->query)) ||
		    !capture_bpf_matches(&export->bpf, packet->frame, packet->length,
					 packet->wire_length))
			continue;
		export->stats.packets++;
		if (export->dumper != NULL)
			pcap_out_add_frame(export->dumper, packet->time, packet->frame,
					   packet->length,
					   max_u64(packet->wire_length, packet->length));
		else
			pcapng_out_add(export->output, packet, gen);
	}
	if (export->has_ended && export->dumper == NULL)
		pcapng_out_end(export->output, &export->stats, clock_read(CLOCK_REALTIME));
	if (fflush(export->output) != 0 || ferror(export->output))
		export->merge.error = ENOMEM;
	return export->merge.error == 0;
}

/*
 * The output's last byte is held back until the next refill succeeds, so a failed export ends
 * inside a packet.
 */
ssize_t
capture_export_read(struct capture_export *export, void *bytes, size_t size)
{
	if (export->merge.error != 0 ||
	    (!export->has_ended && export->consumed + 1 == export->output_length &&
	     !refill(export))) {
		errno = export->merge.error;
		return -1;
	}
	size_t length =
		min_u64(size, export->output_length - export->consumed - !export->has_ended);

	memcpy(bytes, export->output_bytes + export->consumed, length);
	export->consumed += length;
	export->stats.bytes += length;
	return (ssize_t)length;
}

const struct capture_export_stats *
capture_export_stats(const struct capture_export *export)
{
	return &export->stats;
}

bool
capture_export_audit(const struct capture_export *export, struct journal *journal,
		     const struct actor *actor)
{
	const struct capture_export_query *query = &export->query;
	struct audit audit = {
		.actor = actor,
		.action = "capture.export",
		.sandbox = query->sandbox,
		.generation = query->generation_count == 1 ? query->generations[0] : 0,
		.subject = query->incident,
		.note = export->about,
	};

	if (export->merge.count == 1 && export->merge.readers->gen.info.id_length > 0) {
		audit.sandbox = export->merge.readers->gen.id;
		audit.generation = export->merge.readers->gen.info.generation;
	}
	journal_append_audit(journal, &audit);
	return journal_sync(journal);
}
