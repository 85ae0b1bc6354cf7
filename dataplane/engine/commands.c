#include "engine/commands.h"

#include "engine/proxy_poll.h"
#include "engine/queries.h"
#include "engine/sandbox_state.h"
#include "gate/deferred_for_lease.h"
#include "gate/identity.h"
#include "gate/meter.h"
#include "gate/sandbox/background_work.h"
#include "gate/sandbox/check.h"
#include "gate/sandbox/contain.h"
#include "gate/sandbox/lifecycle.h"
#include "gate/sandbox/old_defs.h"
#include "gate/sandbox/work_queue.h"

/* Visits every sandbox, over as many ticks as that takes. True at the end. */
static bool
walk(struct shard *shard, void (*visit)(struct shard *shard, struct sandbox *sandbox))
{
	while (++shard->walk_index < shard->sandbox_table.high_water) {
		visit(shard, &shard->sandbox_table.slots[shard->walk_index]);
		if (!shard_has_time(shard))
			return false;
	}
	shard->walk_index = 0;
	return true;
}

static void
move_to_new_network(struct shard *shard, struct sandbox *sandbox)
{
	const struct sandbox_def *old = sandbox->def;

	/* A sandbox that was discovered during the walk already has the new network. */
	if (!sandbox_is_present(sandbox) || !old->is_network ||
	    old->global == shard->sandbox_table.global)
		return;
	const struct sandbox_def *network =
		sandbox_table_network_of(&shard->sandbox_table, sandbox);

	if (!network || network->by_mac != old->by_mac || strcmp(network->id, old->id) != 0) {
		sandbox_lifecycle_remove(shard, sandbox, CAUSE_OPERATOR);
		return;
	}
	ref_get(network->ref);
	sandbox_lifecycle_update(shard, sandbox, network);
}

/* For a reference that no sandbox takes over. This needs no room in the record queue yet. */
static void
put_ref_later(struct shard *shard, struct ref *ref)
{
	old_defs_add(shard, shard_unknown_sender(shard), ref, NULL);
	work_queue_add(shard, shard_unknown_sender(shard));
}

static void
release_global_config(struct shard *shard, const struct global_config *global)
{
	if (!global)
		return;
	put_ref_later(shard, global->ref);
	shard->sandbox_count -= global->network_count > 0;
}

static bool
set_global_config(struct shard *shard, const struct global_config *global)
{
	const struct global_config *old = shard->sandbox_table.global;

	if (!shard->walk_index) {
		if (!sandbox_table_set_global(&shard->sandbox_table, global))
			return false;
		release_global_config(shard, old);
		shard->sandbox_count += global->network_count > 0;
	}
	return walk(shard, move_to_new_network);
}

static void
init_from_command(struct shard *shard, struct sandbox *sandbox, const struct command *command)
{
	const struct sandbox_state *state = command->state;

	if (command->type == COMMAND_REGISTER)
		work_queue_publish_event(shard, sandbox, ACTION_REGISTERED);
	if (!state || !shard_owns(shard, sandbox))
		return;
	engine_state_restore(shard, sandbox, state);
	if (command->type == COMMAND_REGISTER)
		gate_contain_sandbox(shard, sandbox, state->contained_cause,
				     state->contained_reason, command->details);
}

static bool
register_sandbox(struct shard *shard, const struct command *command)
{
	struct sandbox *sandbox = sandbox_lifecycle_register(shard, command->def,
							     command->generation, command->owner);

	if (sandbox)
		init_from_command(shard, sandbox, command);
	return sandbox != NULL;
}

/*
 * Ignores the network's current limit on sandboxes: a contained sandbox must not come back as a new
 * one.
 */
static void
restore_in_network(struct shard *shard, const struct command *command)
{
	const struct sandbox_state *state = command->state;
	const struct sandbox_def *network = command->def;
	struct sandbox *sandbox = NULL;

	/* The contained machine may have got a sandbox by another address meanwhile. */
	if (command->type == COMMAND_REGISTER && network->by_mac) {
		struct sandbox *same =
			sandbox_table_by_mac(&shard->sandbox_table, network, state->key.bytes);

		if (same)
			sandbox_lifecycle_remove(shard, same, CAUSE_OPERATOR);
	}
	if (identity_worker_in_network(shard, network, &state->key) == shard->worker)
		sandbox = sandbox_lifecycle_add_to_network(shard, network, command->generation,
							   &state->key, UINT32_MAX);
	if (!sandbox) {
		put_ref_later(shard, network->ref);
		return;
	}
	for (uint32_t i = 0; i < state->address_count; i++) {
		const struct addr *addr = &state->addresses[i];

		if (sandbox_table_network_by_addr(&shard->sandbox_table, addr) == network &&
		    !sandbox_table_by_addr(&shard->sandbox_table, addr))
			sandbox_table_bind(&shard->sandbox_table, sandbox,
					   prefix_of(addr, ADDR_BITS));
	}
	init_from_command(shard, sandbox, command);
	if (sandbox->binding_count == 0)
		sandbox_lifecycle_remove(shard, sandbox, CAUSE_OPERATOR);
}

static void
run_sandbox_command(struct shard *shard, const struct command *command)
{
	struct sandbox *sandbox =
		sandbox_table_by_generation(&shard->sandbox_table, command->generation);
	bool is_owner = sandbox && shard_owns(shard, sandbox);

	if (command->type == COMMAND_UPDATE && !sandbox)
		put_ref_later(shard, command->def->ref);
	else if (command->type == COMMAND_UPDATE)
		sandbox_lifecycle_update(shard, sandbox, command->def);
	else if (command->type == COMMAND_REMOVE && sandbox)
		sandbox_lifecycle_remove(shard, sandbox, CAUSE_OPERATOR);
	else if (command->type == COMMAND_RELEASE && is_owner && sandbox->contained)
		sandbox_lifecycle_release(shard, sandbox);
	else if (command->type == COMMAND_SET_APPROVED && is_owner)
		sandbox_lifecycle_set_approved(shard, sandbox, command->approved);
	else if (command->type == COMMAND_CHECK && is_owner)
		gate_check_run(shard, sandbox, command->check);
}

/* The generation of the network's sandbox that a COMMAND_CONTAIN names by its key, or 0. */
static uint64_t
find_by_key(const struct sandbox_table *table, const struct command *command)
{
	const struct sandbox_state *target = command->state;

	for (uint32_t i = 0; table->global && i < table->global->network_count; i++) {
		const struct sandbox_def *network = &table->global->networks[i];

		if (strcmp(network->id, target->network) != 0)
			continue;
		struct sandbox *sandbox =
			network->by_mac ? sandbox_table_by_mac(table, network, target->key.bytes)
					: sandbox_table_by_addr(table, &target->key);

		if (sandbox && sandbox->def->is_network &&
		    strcmp(sandbox->def->id, network->id) == 0 &&
		    (!command->generation || command->generation == sandbox->generation))
			return sandbox->generation;
	}
	return 0;
}

/* Returns the sandbox, if this worker owns it. */
static struct sandbox *
contain(struct shard *shard, const struct command *command)
{
	uint64_t generation =
		command->state ? find_by_key(&shard->sandbox_table, command) : command->generation;
	struct sandbox *sandbox = generation ? shard_find_owned(shard, generation) : NULL;

	if (sandbox && !sandbox->contained)
		gate_contain_sandbox(shard, sandbox, command->cause ?: CAUSE_OPERATOR,
				     command->reason, command->details);
	return sandbox;
}

/*
 * Changes all sandboxes in one tick. The long tick delays no traffic: none is forwarded after a
 * lockdown starts, or before it is lifted.
 */
static void
set_lockdown(struct shard *shard, bool on)
{
	if (shard->lockdown == on)
		return;
	shard->lockdown = on;
	for (uint32_t i = 1; i < shard->sandbox_table.high_water; i++) {
		struct sandbox *sandbox = &shard->sandbox_table.slots[i];

		sandbox->locked_down = on;
		if (!on || !sandbox_is_present(sandbox))
			continue;
		deferred_drop(shard, sandbox, NULL, REASON_CONTAINED);
		if (sandbox->shares[POOL_FLOWS].used)
			work_queue_reevaluate_flows(shard, sandbox);
	}
}

/* Takes as many ticks as the deferred frames need to be sent. True at the end. */
static bool
commit_saved(struct shard *shard, struct channel_query *query)
{
	while (query->progress < query->count) {
		const struct sandbox_state *state = &query->states[query->progress];
		struct sandbox *sandbox =
			sandbox_table_by_generation(&shard->sandbox_table, state->generation);

		if (sandbox && !engine_state_commit(shard, sandbox, state))
			return false;
		if (++query->progress < query->count && !shard_has_time(shard))
			return false;
	}
	return true;
}

static void
halt(struct shard *shard)
{
	shard->phase = SHARD_HALTED;
	for (uint32_t i = 1; i < shard->sandbox_table.high_water; i++)
		if (sandbox_is_present(&shard->sandbox_table.slots[i]))
			meter_close_leases(shard, &shard->sandbox_table.slots[i]);
}

static bool
shut_down(struct shard *shard, enum shard_phase phase)
{
	struct sandbox_table *sandbox_table = &shard->sandbox_table;

	if (shard->phase == phase)
		return TAILQ_EMPTY(&shard->work_queue);
	shard->phase = phase;
	for (uint32_t i = 1; i < sandbox_table->high_water; i++) {
		if (sandbox_is_present(&sandbox_table->slots[i]))
			sandbox_lifecycle_remove(shard, &sandbox_table->slots[i], CAUSE_NONE);
		else if (sandbox_table->slots[i].in_use)
			work_queue_add(shard, &sandbox_table->slots[i]);
	}
	shard_unknown_sender(shard)->removed = true;
	release_global_config(shard, sandbox_table->global);
	return TAILQ_EMPTY(&shard->work_queue);
}

void
engine_commands_run_urgent(struct shard *shard)
{
	const struct command *command;

	while ((command = channel_next_urgent(shard->channel))) {
		if (command->type == COMMAND_LOCKDOWN)
			set_lockdown(shard, true);
		else
			contain(shard, command);
	}
}

bool
engine_commands_run(struct shard *shard, const struct command *command)
{
	struct sandbox *sandbox;

	switch (command->type) {
	case COMMAND_SET_GLOBAL:
		return set_global_config(shard, command->global);
	case COMMAND_REGISTER:
	case COMMAND_RESTORE:
		if (!command->def->is_network)
			return register_sandbox(shard, command);
		restore_in_network(shard, command);
		break;
	case COMMAND_UPDATE:
	case COMMAND_REMOVE:
	case COMMAND_RELEASE:
	case COMMAND_SET_APPROVED:
	case COMMAND_CHECK:
		run_sandbox_command(shard, command);
		break;
	case COMMAND_CONTAIN:
		sandbox = contain(shard, command);
		return !sandbox || background_work_reevaluate_now(shard, sandbox);
	case COMMAND_LOCKDOWN:
	case COMMAND_LIFT_LOCKDOWN:
		set_lockdown(shard, command->type == COMMAND_LOCKDOWN);
		break;
	case COMMAND_SET_PROXY:
		return proxy_poll_set_fds(shard,
					  command->proxy ? &command->proxy[shard->worker] : NULL);
	case COMMAND_QUERY:
		return engine_queries_answer(shard, &command->queries[shard->worker]);
	case COMMAND_SAVED:
		return commit_saved(shard, &command->queries[shard->worker]);
	case COMMAND_ANSWER_CALLS:
		proxy_poll_answer_calls(shard, command->answers);
		break;
	case COMMAND_HALT:
		halt(shard);
		break;
	case COMMAND_STOP:
	case COMMAND_FINISH:
		return shut_down(shard, command->type == COMMAND_STOP ? SHARD_STOPPING
								      : SHARD_FINISHING) &&
		       proxy_poll_set_fds(shard, NULL);
	}
	return true;
}
