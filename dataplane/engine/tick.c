/* The work between bursts: commands, timers and background work. */

#include "engine/commands.h"
#include "engine/internal.h"
#include "engine/proxy_poll.h"
#include "gate/flow_lifecycle.h"
#include "gate/log/capture_enqueue.h"
#include "gate/sandbox/background_work.h"
#include "gate/sandbox/lifecycle.h"

/*
 * The most commands, timers and steps of background work in one tick. If a sandbox has made them
 * costly, TICK_CYCLES ends the tick first.
 */
#define STEPS 64
#define TICK_CYCLES 250000

static uint64_t
next_timer(const struct shard *shard)
{
	return min_u64(timers_next(&shard->sandbox_timers), timers_next(&shard->flow_timers));
}

static void
run_timer(struct shard *shard)
{
	if (timers_next(&shard->sandbox_timers) <= timers_next(&shard->flow_timers))
		sandbox_lifecycle_handle_timer(
			shard,
			CONTAINER_OF(timers_pop(&shard->sandbox_timers), struct sandbox, timer));
	else
		flow_lifecycle_handle_timer(
			shard, CONTAINER_OF(timers_pop(&shard->flow_timers), struct flow, timer));
}

/*
 * An urgent command may have overtaken the registration of its sandbox, or a release or the lifting
 * of a lockdown that was sent before it. It then did nothing, or has just been undone. So it is
 * executed again after each of those, before the worker takes another packet.
 */
static bool
may_undo_urgent(const struct command *command)
{
	return command->type == COMMAND_REGISTER || command->type == COMMAND_RESTORE ||
	       command->type == COMMAND_RELEASE || command->type == COMMAND_LIFT_LOCKDOWN;
}

static bool
run_commands(struct shard *shard)
{
	const struct command *command;
	int done = 0;

	engine_commands_run_urgent(shard);
	for (; done < STEPS && (!done || shard_has_time(shard)) &&
	       (command = channel_peek_command(shard->channel));
	     done++) {
		/*
		 * An unfinished command counts as work if it made progress. A stop only waits for
		 * the background work.
		 */
		if (!engine_commands_run(shard, command))
			return done > 0 || command->type == COMMAND_QUERY ||
			       command->type == COMMAND_SAVED || command->type == COMMAND_CONTAIN ||
			       command->type == COMMAND_SET_PROXY || shard->walk_index;
		if (may_undo_urgent(command)) {
			channel_repeat_urgent(shard->channel);
			engine_commands_run_urgent(shard);
		}
		channel_set_unsaved(shard->channel, !TAILQ_EMPTY(&shard->unsaved));
		channel_finish_command(shard->channel);
	}
	return done > 0;
}

static void
finish_background_work(struct shard *shard)
{
	while (!TAILQ_EMPTY(&shard->work_queue) && background_work_run(shard, STEPS))
		continue;
}

void
engine_catch_up(struct engine *engine, uint64_t now)
{
	struct shard *shard = &engine->shard;

	finish_background_work(shard);
	while (next_timer(shard) <= now) {
		shard->now = max_u64(shard->now, next_timer(shard));
		run_timer(shard);
		finish_background_work(shard);
	}
	engine->next_timer_at = next_timer(shard);
}

static bool
run_due_work(struct engine *engine)
{
	struct shard *shard = &engine->shard;
	bool busy = run_commands(shard);

	for (int i = 0;
	     i < STEPS && next_timer(shard) <= shard->now && shard->phase != SHARD_HALTED; i++) {
		run_timer(shard);
		busy = true;
		if (!shard_has_time(shard))
			break;
	}
	return background_work_run(shard, STEPS) || busy;
}

bool
engine_tick(struct engine *engine, uint64_t now)
{
	struct shard *shard = &engine->shard;

	if (engine->exact_timers)
		engine_catch_up(engine, now);
	else
		shard->tick_deadline = rte_rdtsc() + TICK_CYCLES;
	shard->now = max_u64(shard->now, now);
	/* Flows are numbered from the time, so that a restart does not repeat their IDs. */
	if (!shard->next_flow_id)
		shard->next_flow_id =
			(shard->now / MICROSECOND / shard->workers + 1) * shard->workers +
			shard->worker;
	bool busy = run_due_work(engine);

	if (engine->exact_timers) {
		while (run_due_work(engine))
			continue;
		engine->next_timer_at = next_timer(shard);
	}
	busy |= proxy_poll(shard);
	capture_enqueue_losses(shard);
	tx_buffer_flush(&shard->tx_buffer);
	if (!shard->needs_reeval)
		channel_mark_applied(shard->channel);
	channel_set_unsaved(shard->channel, !TAILQ_EMPTY(&shard->unsaved));
	channel_signal_progress(shard->channel);
	return busy;
}
