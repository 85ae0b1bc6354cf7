#include "gate/sandbox/background_work.h"

#include "gate/flow_lifecycle.h"
#include "gate/flow_policy.h"
#include "gate/log/alert.h"
#include "gate/log/capture_enqueue.h"
#include "gate/log/event.h"
#include "gate/sandbox/old_defs.h"
#include "gate/sandbox/work_queue.h"
#include "sandbox/quic_hello_hash.h"
#include "sandbox/violation.h"

#define FREED_PER_STEP 32

enum work_result {
	WORK_BLOCKED,
	WORK_ADVANCED,
	WORK_FINISHED,
};

static bool
reevaluate_next_flow(struct shard *shard, struct sandbox *sandbox)
{
	for (int list = FLOWS_ACTIVE; list <= FLOWS_EVICTABLE; list++) {
		struct flow *flow = TAILQ_FIRST(&sandbox->flows[list]);

		if (flow && flow->epoch != sandbox->epoch) {
			flow_policy_reevaluate(shard, flow);
			flow_lifecycle_update(shard, flow);
			return true;
		}
	}
	shard->needs_reeval -= sandbox->needs_reeval;
	sandbox->needs_reeval = false;
	return false;
}

bool
background_work_reevaluate_now(struct shard *shard, struct sandbox *sandbox)
{
	while (reevaluate_next_flow(shard, sandbox))
		if (!shard_has_time(shard))
			return false;
	return true;
}

/*
 * False until the state thread has fetched the sandbox's last state, which queues the sandbox
 * again.
 */
static bool
finish_saving(const struct shard *shard, struct sandbox *sandbox)
{
	sandbox->removal_logged = true;
	if (sandbox->unsaved && shard->phase < SHARD_STOPPING) {
		sandbox_mark_unsaved(sandbox, 0);
		return false;
	}
	sandbox_mark_saved(sandbox, 0, shard->now);
	sandbox->unsaved = NULL;
	return true;
}

static enum work_result
free_sandbox_step(struct shard *shard, struct sandbox *sandbox)
{
	if (!log_alert_flush(shard, sandbox, true) ||
	    !log_event_publish_pending(shard, sandbox, ACTION_REMOVED))
		return WORK_BLOCKED;
	capture_enqueue_end(shard, sandbox);
	if (!finish_saving(shard, sandbox))
		return WORK_FINISHED;
	if (pins_remove_some(&shard->pins, sandbox, FREED_PER_STEP) ||
	    counter_remove_some(sandbox, FREED_PER_STEP) ||
	    quic_hello_hash_remove_some(sandbox, FREED_PER_STEP, NEVER))
		return WORK_ADVANCED;
	if (!old_defs_release(shard, sandbox, true))
		return WORK_BLOCKED;
	if (sandbox->def && !old_defs_put_ref(shard, sandbox->def->ref))
		return WORK_BLOCKED;
	timers_cancel(&shard->sandbox_timers, &sandbox->timer);
	violation_clear(sandbox);
	if (sandbox->def)
		sandbox_table_release(&shard->sandbox_table, sandbox);
	return WORK_FINISHED;
}

static enum work_result
run_step(struct shard *shard, struct sandbox *sandbox)
{
	if (reevaluate_next_flow(shard, sandbox))
		return WORK_ADVANCED;
	if (!log_event_publish_pending(shard, sandbox, ACTION_RELEASED))
		return WORK_BLOCKED;
	if (!STAILQ_EMPTY(&sandbox->kept_events))
		return log_event_publish_kept(shard, sandbox) ? WORK_ADVANCED : WORK_BLOCKED;
	struct flow *ended = TAILQ_FIRST(&sandbox->flows[FLOWS_ENDED]);

	if (ended)
		return flow_lifecycle_free(shard, ended) ? WORK_ADVANCED : WORK_BLOCKED;
	if (sandbox->removed)
		return free_sandbox_step(shard, sandbox);
	return old_defs_release(shard, sandbox, false) ? WORK_FINISHED : WORK_BLOCKED;
}

bool
background_work_run(struct shard *shard, unsigned int steps)
{
	bool progress = false;

	while (steps && !TAILQ_EMPTY(&shard->work_queue)) {
		struct sandbox *sandbox = TAILQ_FIRST(&shard->work_queue);
		enum work_result result;

		do {
			result = run_step(shard, sandbox);
			progress |= result != WORK_BLOCKED;
			steps = shard_has_time(shard) ? steps - 1 : 0;
		} while (steps && result == WORK_ADVANCED);
		/*
		 * A contained sandbox stays first in the queue until all its connections are reset.
		 */
		if (sandbox->contained && sandbox->needs_reeval)
			continue;
		work_queue_remove(shard, sandbox);
		if (result != WORK_FINISHED)
			work_queue_add(shard, sandbox);
	}
	return progress;
}
