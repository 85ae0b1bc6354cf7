/* `sallyport replay`: runs one engine from capture files to capture files, on the main thread. */
#include <inttypes.h>

#include "capture/pcap_out.h"
#include "cli/commands.h"
#include "cli/replay_output.h"
#include "cli/yaml_input.h"
#include "engine/engine.h"
#include "events/format/eve.h"
#include "registry/worker_rpc.h"
#include "replay/source.h"
#include "util/log.h"

/* The queue is drained after every burst, so a small one that stays in the cache will do. */
#define RECORD_BYTES (256 * KIB)

/* The first outputs are indexed by enum side. */
enum {
	OUTPUT_EVENTS = SIDE_COUNT,
	OUTPUT_COUNT,
};

struct replay {
	const char *config_path;
	const char *captures[SIDE_COUNT];
	const char *verify_checksums;
	struct replay_output outputs[OUTPUT_COUNT];

	struct error error;
	struct config *config;
	struct replay_source source;
	struct pcap_dumper *writers[SIDE_COUNT];
	struct eve *eve;
	struct heap_mbuf_cache mbuf_cache;
	struct shared_state *shared;
	struct channel *channel;
	struct worker_rpc *rpc;
	struct engine *engine;

	uint64_t received[SIDE_COUNT];
	uint64_t sent[SIDE_COUNT];
	uint64_t events;
	uint64_t alerts;
};

static struct rte_mbuf *
allocate_frame(void *context, uint16_t length)
{
	struct replay *replay = context;

	return heap_mbuf_alloc(&replay->mbuf_cache, length);
}

static void
discard_frames(void *context, struct burst *burst)
{
	struct replay *replay = context;

	heap_mbuf_free_burst(&replay->mbuf_cache, burst);
}

static void
send_frames(void *context, enum side to, struct burst *burst)
{
	struct replay *replay = context;

	if (replay->writers[to] != NULL) {
		pcap_out_add_burst(replay->writers[to], burst);
		replay_output_check(&replay->outputs[to], &replay->error);
	}
	replay->sent[to] += burst->count;
	discard_frames(replay, burst);
}

static bool
write_event(void *context, const struct record *record)
{
	struct replay *replay = context;
	struct replay_output *output = &replay->outputs[OUTPUT_EVENTS];

	replay->events++;
	replay->alerts += record->type == RECORD_ALERT;
	if (output->file != NULL) {
		struct span line = eve_format(replay->eve, record, 0);

		fwrite(line.data, 1, line.length, output->file);
		replay_output_check(output, &replay->error);
	}
	return true;
}

static void
drain(void *context)
{
	struct replay *replay = context;

	while (worker_rpc_poll(replay->rpc))
		continue;
}

static void
open_outputs(struct replay *replay)
{
	const char *inputs[] = {replay->config_path, replay->captures[0], replay->captures[1]};

	replay_output_open_all(replay->outputs, OUTPUT_COUNT, inputs, COUNT_OF(inputs));
	for (int side = 0; side < SIDE_COUNT; side++) {
		if (replay->outputs[side].file != NULL)
			replay->writers[side] =
				arena_require(pcap_out_begin(replay->outputs[side].file));
	}
	/* Epoch 0, so that two replays write the same file. */
	replay->eve = arena_require(eve_create(replay->config->name, 0, 1));
}

static bool
start_engine(struct replay *replay)
{
	replay->shared = shared_create();
	replay->channel = channel_create(RECORD_BYTES, drain, replay);
	if (replay->shared == NULL || replay->channel == NULL)
		return false;
	replay->rpc = worker_rpc_create(&(struct worker_rpc_options){
		.channels = &replay->channel,
		.workers = 1,
		.on_event = write_event,
		.context = replay,
	});
	replay->engine = engine_create(&(struct engine_options){
		.capacity = replay->config->capacity,
		.workers = 1,
		.checksums = replay->verify_checksums ? CHECKSUMS_ALL : CHECKSUMS_NONE,
		.exact_timers = true,
		.forwards_inspected = true,
		.channel = replay->channel,
		.shared = replay->shared,
		.io_ops = {replay, allocate_frame, send_frames, discard_frames, NULL},
	});
	return replay->engine != NULL;
}

static void
wait_for_command(struct replay *replay, uint64_t command, uint64_t now)
{
	while (!worker_rpc_is_done(replay->rpc, command)) {
		engine_tick(replay->engine, now);
		drain(replay);
	}
}

static void
replay_packets(struct replay *replay)
{
	struct burst burst;
	bool more = replay_source_fill(&replay->source, &replay->mbuf_cache, &burst);
	uint64_t now = more ? burst.times[0] : 0;

	engine_prefault(replay->engine, false);
	wait_for_command(replay,
			 worker_rpc_send_config(replay->rpc, replay->config, replay->shared), now);
	for (; more; more = replay_source_fill(&replay->source, &replay->mbuf_cache, &burst)) {
		for (uint32_t i = 0; i < burst.count; i++)
			replay->received[burst.sides[i]]++;
		now = burst.times[burst.count - 1];
		engine_burst(replay->engine, &burst);
		drain(replay);
	}
	wait_for_command(replay,
			 worker_rpc_send(replay->rpc, (struct command){.type = COMMAND_FINISH}),
			 now);
}

static void
print_summary(const struct replay *replay)
{
	for (int i = 0; i < SIDE_COUNT; i++) {
		const struct pcap_in *in = &replay->source.inputs[i];

		if (in->is_truncated)
			log_message("%s is cut short (truncated) after packet %" PRIu64
				    ", and was replayed up to there",
				    replay->captures[i], in->count);
	}
	log_message("frames: %" PRIu64 " from sandboxes, %" PRIu64 " to the world, %" PRIu64
		    " from the world, %" PRIu64 " to sandboxes; events: %" PRIu64
		    "; alerts: %" PRIu64,
		    replay->received[SIDE_SANDBOX], replay->sent[SIDE_WORLD],
		    replay->received[SIDE_WORLD], replay->sent[SIDE_SANDBOX], replay->events,
		    replay->alerts);
}

int
command_replay(int argc, char **argv)
{
	static struct replay state; /* too large for the stack */
	struct replay *replay = &state;
	const char **captures = replay->captures;
	const char *mixed = NULL;
	arena_auto_t arena = {0};
	const struct args_spec spec = {
		.synopsis = "--config FILE (CAPTURE | --from-sandbox A --from-world B) [OPTION...]",
		.about = "Puts recorded packets through the gateway. In a single CAPTURE,\n"
			 "those whose source is a sandbox's address are from the sandbox side.\n"
			 "Denials are results, so they leave the exit status 0.",
		.options = {{"config", "FILE", "the configuration", &replay->config_path, true},
			    {"from-sandbox", "A", "what arrives at the sandbox port",
			     &captures[SIDE_SANDBOX]},
			    {"from-world", "B", "what arrives at the world port",
			     &captures[SIDE_WORLD]},
			    {"to-world", "PCAP", "write what leaves by the world port",
			     &replay->outputs[SIDE_WORLD].path},
			    {"to-sandbox", "PCAP", "write what leaves by the sandbox port",
			     &replay->outputs[SIDE_SANDBOX].path},
			    {"events", "JSONL", "write the events",
			     &replay->outputs[OUTPUT_EVENTS].path},
			    {"verify-checksums", NULL, "deny packets with bad checksums",
			     &replay->verify_checksums}},
		.operand = {.argument = "CAPTURE", .value = &mixed},
	};

	args_parse(&spec, argc, argv);
	if (mixed ? captures[0] || captures[1] : !captures[0] || !captures[1])
		args_die("replay: give one CAPTURE, or both --from-sandbox and --from-world");
	if (mixed != NULL)
		captures[0] = mixed;

	replay->config = yaml_input_config(&arena, replay->config_path);
	if (!replay_source_open(&replay->source, captures, replay->config, &replay->error))
		args_die("%s", replay->error.text);
	open_outputs(replay);
	if (!start_engine(replay))
		args_die("out of memory for this `capacity`");
	replay_packets(replay);
	for (int i = 0; i < OUTPUT_COUNT; i++)
		replay_output_close(&replay->outputs[i], &replay->error);
	if (!error_is_set(&replay->error))
		print_summary(replay);

	engine_destroy(replay->engine);
	worker_rpc_destroy(replay->rpc);
	channel_destroy(replay->channel);
	shared_destroy(replay->shared);
	eve_destroy(replay->eve);
	heap_mbuf_cache_clear(&replay->mbuf_cache);
	replay_source_close(&replay->source);
	if (error_is_set(&replay->error))
		args_die("%s", replay->error.text);
	return EXIT_SUCCESS;
}
