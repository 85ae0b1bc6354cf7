/* Has a sandbox's worker evaluate a check. */
#include <stdlib.h>

#include "check/internal.h"

/* A copy of a check, which the worker may still read after its sender has given up. */
struct check_copy {
	struct ref ref;
	struct worker_check check;
	struct arena arena;
};

static void
destroy_copy(struct ref *ref)
{
	struct check_copy *copy = CONTAINER_OF(ref, struct check_copy, ref);

	arena_free(&copy->arena);
	free(copy);
}

static void
copy_span(struct arena *arena, struct span *span)
{
	if (span->length > 0)
		span->data = arena_copy(arena, span->data, span->length, 1);
}

static bool
send_check(struct worker_rpc *rpc, uint64_t generation, struct worker_check *check)
{
	struct check_copy *copy = arena_require(malloc(sizeof(*copy)));
	struct dry_run_request *proposed = &copy->check.proposed;
	const struct command command = {COMMAND_CHECK, .generation = generation,
					.check = &copy->check};

	*copy = (struct check_copy){.ref.destroy = destroy_copy, .check = *check};
	ref_get(&copy->ref);
	proposed->host = arena_strdup(&copy->arena, proposed->host ?: "");
	copy_span(&copy->arena, &proposed->method);
	copy_span(&copy->arena, &proposed->path);
	if (proposed->body != NULL)
		proposed->body =
			arena_copy(&copy->arena, proposed->body, 1, sizeof(*proposed->body));
	bool is_answered = worker_rpc_await(rpc, worker_rpc_send_with(rpc, command, &copy->ref),
					    WORKER_TIMEOUT);

	if (is_answered)
		check->result = copy->check.result;
	ref_put(&copy->ref);
	return is_answered;
}

bool
checks_await_workers(struct checks *checks)
{
	struct worker_rpc *rpc = registry_rpc(checks->registry);
	uint64_t last = worker_rpc_last_sent(rpc);

	if (!worker_rpc_await(rpc, last, WORKER_TIMEOUT))
		return false;
	worker_rpc_await_resets(rpc, last, REGISTRY_RESET_TIMEOUT);
	return true;
}

struct result
checks_ask_worker(struct checks *checks, const struct sandbox_snapshot *snapshot,
		  struct worker_check *check)
{
	struct worker_rpc *rpc = registry_rpc(checks->registry);
	const struct worker_check_result *result = &check->result;

	if (worker_rpc_is_backlogged(rpc) || !send_check(rpc, snapshot->state.generation, check))
		return registry_error_timeout();
	if (!result->found)
		return registry_error_no_sandbox(snapshot->entry->id);
	if (check->dry_run || result->reason == REASON_NONE)
		return REGISTRY_OK;
	if (result->contained && !checks_await_workers(checks))
		return registry_error_timeout();
	state_sync(checks->registry, false);
	return REGISTRY_OK;
}
