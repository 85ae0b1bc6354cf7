#include "registry/save.h"

#include <stdlib.h>

#include "base/clock.h"
#include "config/address.h"
#include "registry/audit.h"
#include "registry/clock_offset.h"
#include "registry/containment_inherit.h"
#include "registry/sandbox_snapshot.h"
#include "registry/spending.h"
#include "store/rows.h"
#include "util/json.h"
#include "util/log.h"

/* The most states that one poll takes from each worker. */
#define POLL_BATCH 2048
/* After this a sync leaves its poll for a later one, so that a stalled worker holds up no job. */
#define POLL_WAIT SECOND
/* More than networks can have given out since the last transaction of a run that crashed. */
#define GENERATIONS_SKIPPED 10000000
#define UNSAVED_AUDITS_MAX 10000

/* What one transaction stores. */
struct batch {
	struct sandbox_entry **entries;
	uint32_t count;
	json_t *lockdown; /* NULL unless it has changed */
	uint64_t lockdown_changes;
	json_t *audits; /* may be NULL */
	bool has_incidents;
	uint64_t generation; /* the one whose incidents it has, or 0 for all */
};

enum poll_result {
	POLL_TIMEOUT,
	POLL_MORE,
	POLL_ALL,
};

/* NULL if a reload has taken its network away, and so the sandbox too. */
static struct sandbox_entry *
add_network_sandbox(struct registry *registry, const struct sandbox_state *state)
{
	const struct sandbox_def *network = registry_find_network(registry->config, state->network);

	if (network == NULL)
		return NULL;
	char *id = sandbox_entry_network_id(network, &state->key);
	struct sandbox_entry *entry = sandbox_entry_create(id, SOURCE_NETWORK, state->generation);
	const struct sandbox_entry *current = registry_table_find(&registry->table, id);

	free(id);
	sandbox_entry_set_def(entry, &(struct compiled_sandbox){.def = network});
	/* A later sandbox with this id was polled first. */
	if (current != NULL && current->state.generation > state->generation)
		entry->removed_at = clock_now();
	registry_table_add(&registry->table, entry);
	ref_put(&entry->ref);
	return entry; /* NOLINT(clang-analyzer-unix.Malloc): the table has a reference */
}

/* Its worker has removed the sandbox by itself, so the other workers do not know yet. */
static void
handle_removal(struct registry *registry, struct sandbox_entry *entry)
{
	const struct sandbox_state *state = &entry->state;

	registry_table_unlist(&registry->table, entry);
	if (entry->source != SOURCE_NETWORK)
		registry_send(registry, COMMAND_REMOVE, state->generation);
	if (entry->source != SOURCE_FILE)
		return;
	/* If the ttl has not ended, a reload that lengthened it came too late for the worker. */
	entry->has_expired = time_add(state->start, entry->def->ttl) <= clock_now();
	registry->lacks_sandbox |= !entry->has_expired;
}

/* With `lock` held. Returns the sandbox, or NULL. */
static struct sandbox_entry *
apply_state(struct registry *registry, uint32_t worker, struct sandbox_state *state)
{
	struct sandbox_entry *entry =
		registry_table_find_generation(&registry->table, state->generation);

	if (entry == NULL)
		entry = add_network_sandbox(registry, state);
	if (entry == NULL)
		return NULL;
	if (entry->source == SOURCE_NETWORK)
		entry->owner = worker;
	sandbox_entry_merge_state(entry, state);
	entry->awaits_saved = true;
	save_queue_entry(registry, entry);
	if (sandbox_entry_is_gone(entry) && entry->removed_at == NEVER)
		handle_removal(registry, entry);
	if (sandbox_entry_is_gone(entry))
		inherit_pass_late(registry, entry);
	return entry;
}

/* `entry` may be NULL. */
static void
notify_observer(struct registry *registry, struct sandbox_entry *entry,
		const struct sandbox_state *state)
{
	struct sandbox_snapshot snapshot = {0};

	if (registry->observer == NULL ||
	    (state->contained_cause == CAUSE_NONE && state->removed_cause == CAUSE_NONE))
		return;
	if (entry != NULL)
		snapshot = snapshot_take(registry, entry);
	registry->observer->on_state(registry->observer->context, snapshot.def, state,
				     snapshot.note);
	snapshot_free(&snapshot);
}

bool
registry_set_observer(struct registry *registry, const struct registry_observer *observer)
{
	registry->observer = observer;
	if (observer == NULL)
		return true;
	if (state_sync(registry, false) == SYNC_TIMEOUT)
		return false;
	arena_auto_t arena = {0};
	uint64_t *contained = arena_array(&arena, registry->table.listed, sizeof(*contained));
	struct channel_query model = {QUERY_SANDBOXES, contained, .parts = STATE_PART_VIOLATIONS};

	for (struct sandbox_entry **at = registry_table_entries(&registry->table, &arena); *at;
	     at++) {
		if ((*at)->state.contained_cause != CAUSE_NONE)
			contained[model.generation_count++] = (*at)->state.generation;
	}
	struct worker_query *request = worker_query_create(registry->workers, &model);
	bool is_answered = worker_query_run(request, registry->rpc);

	for (uint32_t worker = 0; is_answered && worker < registry->workers; worker++) {
		const struct channel_query *query = &request->queries[worker];

		for (const struct sandbox_state *at = query->states;
		     at < query->states + query->count; at++)
			notify_observer(
				registry,
				registry_table_find_generation(&registry->table, at->generation),
				at);
	}
	ref_put(&request->ref);
	return is_answered;
}

/* True if the worker may have more. */
static bool
apply_states(struct registry *registry, uint32_t worker, struct channel_query *query)
{
	for (struct sandbox_state *at = query->states; at < query->states + query->count; at++) {
		pthread_mutex_lock(&registry->lock);
		registry_yield(registry);
		struct sandbox_entry *entry = apply_state(registry, worker, at);

		pthread_mutex_unlock(&registry->lock);
		notify_observer(registry, entry, entry != NULL ? &entry->state : at);
	}
	return query->failed || query->count >= query->limit;
}

static enum poll_result
poll_workers(struct registry *registry, bool is_full)
{
	const struct channel_query model = {
		.kind = QUERY_UNSAVED,
		.limit = POLL_BATCH,
		.include_non_urgent = is_full,
	};
	bool has_more = registry->unanswered != NULL;
	uint64_t timeout = registry->unanswered == NULL ? POLL_WAIT : 0;

	/* While the disk takes nothing, sandboxes that come and go must not fill the memory. */
	if (registry->unsaved_count >
	    4 * (uint64_t)registry->config->capacity.sandboxes + POLL_BATCH)
		return POLL_MORE;
	if (registry->unanswered == NULL) {
		registry->unanswered = worker_query_create(registry->workers, &model);
		worker_query_send(registry->unanswered, registry->rpc, COMMAND_QUERY);
		registry->polled_at = clock_now();
	}
	if (!worker_rpc_await(registry->rpc, registry->unanswered->number, timeout))
		return POLL_TIMEOUT;
	for (uint32_t worker = 0; worker < registry->workers; worker++)
		has_more |= apply_states(registry, worker, &registry->unanswered->queries[worker]);
	ref_put(&registry->unanswered->ref);
	registry->unanswered = NULL;
	return has_more ? POLL_MORE : POLL_ALL;
}

void
save_queue_entry(struct registry *registry, struct sandbox_entry *entry)
{
	entry->has_stored_containment = false;
	if (entry->is_queued)
		return;
	entry->is_queued = true;
	STAILQ_INSERT_TAIL(&registry->unsaved, entry, unsaved);
	registry->unsaved_count++;
}

void
save_queue_audit(struct registry *registry, const struct audit *audit)
{
	if (json_array_size(registry->unsaved_audits) < UNSAVED_AUDITS_MAX)
		json_array_append_new(registry->unsaved_audits,
				      audit_outbox_copy(registry->journal, audit));
}

/* The last commit dates a crash, so one is due each second while any address is closed. */
static bool
closed_addresses_are_unsaved(struct registry *registry)
{
	struct closed_table *table = shared_closed(registry->shared);
	uint64_t committed_at = registry->committed_at;

	return closed_version(table) != registry->closed_version ||
	       (closed_any_after(table, committed_at) && clock_now() > committed_at + SECOND);
}

/* Returns the version of sandbox/closed.h's table that the transaction then holds. */
static uint64_t
closed_addresses_store(struct registry *registry)
{
	struct closed_table *table = shared_closed(registry->shared);
	uint64_t version = registry->closed_version;
	char text[ADDRESS_TEXT_SIZE];
	size_t count;

	if (!closed_any_after(table, registry->committed_at))
		return closed_version(table);
	struct closed_prefix *changes = arena_require(closed_list_changes(table, &version, &count));

	for (size_t i = 0; i < count; i++)
		store_run(registry->store, "REPLACE INTO closed_addresses VALUES(?, ?)",
			  STORE_VALUES(store_text(address_format_prefix(&changes[i].prefix, text)),
				       store_number(changes[i].until)));
	store_run(registry->store, "DELETE FROM closed_addresses WHERE until <= ?",
		  STORE_VALUES(store_number(clock_now())));
	free(changes);
	return version;
}

/* No packet could be seen while the gateway was down, so that time does not count as silence. */
static void
closed_addresses_restore(struct registry *registry, const json_t *run)
{
	uint64_t now = clock_now();
	uint64_t stopped_at = json_integer_value(json_object_get(run, "at")) -
			      json_integer_value(json_object_get(run, "offset"));
	sqlite3_stmt *rows = store_query(
		registry->store, "SELECT prefix, until FROM closed_addresses ORDER BY until", NULL);

	while (store_next(registry->store, rows)) {
		struct closed_prefix closed = {.until = time_add(store_column_number(rows, 1),
								 now - min_u64(stopped_at, now))};

		if (address_parse_prefix(store_column_text(rows, 0) ?: "", &closed.prefix))
			closed_restore(shared_closed(registry->shared), &closed, now);
		else
			store_fail(registry->store, STORE_DAMAGED);
	}
}

bool
save_commit(struct registry *registry)
{
	json_int_t offset = time_offset();
	uint64_t now = clock_now();
	uint64_t closed_version = closed_addresses_store(registry);

	if (!registry->has_begun)
		clock_offset_store(registry->store);
	store_set_fact(registry->store, "run",
		       json_pack("{sI sb sI sI}", "generation",
				 (json_int_t)shared_last_generation(registry->shared), "stopped",
				 registry->has_stopped, "at", (json_int_t)now + offset, "offset",
				 offset));
	if (store_commit(registry->store)) {
		registry->stored_offset = offset;
		registry->committed_at = now;
		registry->closed_version = closed_version;
		return true;
	}
	registry->store_failures++;
	return false;
}

void
save_restore(struct registry *registry)
{
	json_auto_t *run = store_get_fact(registry->store, "run");
	json_auto_t *lockdown = store_get_fact(registry->store, "lockdown");
	json_int_t generation = 0;
	json_int_t since = 0;
	int has_stopped = true;
	int is_on = false;

	if ((run != NULL && json_unpack(run, "{sI sb}", "generation", &generation, "stopped",
					&has_stopped) != 0) ||
	    (lockdown != NULL && json_unpack(lockdown, "{sb}", "on", &is_on) != 0) ||
	    (is_on && json_unpack(lockdown, "{sI}", "since", &since) != 0))
		store_fail(registry->store, STORE_DAMAGED);
	shared_skip_generations(registry->shared,
				generation + (has_stopped ? 0 : GENERATIONS_SKIPPED));
	registry->lockdown = (struct lockdown){
		.is_on = is_on,
		.since = is_on ? (uint64_t)since : NEVER,
		.note = json_pack("s?", json_get_string(lockdown, "note")),
	};
	closed_addresses_restore(registry, run);
}

static struct batch
take_batch(struct registry *registry)
{
	struct lockdown *lockdown = &registry->lockdown;
	struct batch batch = {.has_incidents = true};
	struct sandbox_entry *entry;

	pthread_mutex_lock(&registry->lock);
	batch.entries =
		arena_require(calloc(registry->unsaved_count + 1, sizeof(struct sandbox_entry *)));
	STAILQ_FOREACH(entry, &registry->unsaved, unsaved) {
		entry->is_queued = false;
		batch.entries[batch.count++] = entry;
	}
	STAILQ_INIT(&registry->unsaved);
	registry->unsaved_count = 0;
	if (lockdown->saved_changes != lockdown->changes)
		batch.lockdown = json_pack("{sb so so}", "on", lockdown->is_on, "since",
					   state_json_limit(lockdown->since), "note",
					   json_copy(lockdown->note));
	batch.lockdown_changes = lockdown->changes;
	batch.audits = json_copy(registry->unsaved_audits);
	pthread_mutex_unlock(&registry->lock);
	return batch;
}

static void
requeue(struct registry *registry, struct sandbox_entry *entry, bool has_stored_containment)
{
	pthread_mutex_lock(&registry->lock);
	/* If it is queued again already, it has changed since it was written. */
	has_stored_containment &= !entry->is_queued;
	save_queue_entry(registry, entry);
	entry->has_stored_containment = has_stored_containment;
	pthread_mutex_unlock(&registry->lock);
}

void
save_removal(struct registry *registry, struct sandbox_entry *entry)
{
	struct sandbox_snapshot snapshot = snapshot_take(registry, entry);

	snapshot.removed_at = min_u64(snapshot.removed_at, clock_now());
	json_t *report = snapshot_report(&snapshot);

	registry_spending_add_to_report(registry->store, &snapshot, report);
	store_replace_with_report(registry->store, entry->state.generation, entry->id, report);
	/* Until then its open calls may still end, and the report is written again. */
	if (sandbox_entry_is_gone(entry))
		spending_rows_delete(registry->store, entry->state.generation);
	if (entry->has_expired)
		store_set_expired(registry->store, entry->id, entry->def->ttl);
	snapshot_free(&snapshot);
}

/* With `containment_only` it leaves out the lists that a sandbox can make long. */
static void
write_entry(struct registry *registry, struct sandbox_entry *entry, bool containment_only)
{
	struct sandbox_snapshot snapshot = snapshot_take(registry, entry);
	struct sandbox_state state = entry->state;

	if (entry->source == SOURCE_NETWORK)
		snapshot_store_definition(&snapshot, registry->store);
	if (containment_only)
		state.parts &= STATE_PART_VIOLATIONS;
	store_put_state(registry->store, &state, snapshot.note);
	snapshot_free(&snapshot);
}

static bool
write_batch(struct registry *registry, const struct batch *batch, enum store_priority priority)
{
	store_begin(registry->store);
	store_set_priority(registry->store, priority);
	if (batch->lockdown != NULL)
		store_set_fact(registry->store, "lockdown", json_incref(batch->lockdown));
	for (size_t i = 0; i < json_array_size(batch->audits); i++)
		store_put_audit(registry->store, json_array_get(batch->audits, i));
	for (uint32_t i = 0; i < batch->count; i++) {
		if (sandbox_entry_is_gone(batch->entries[i]))
			save_removal(registry, batch->entries[i]);
		else if (batch->entries[i]->removed_at == NEVER)
			write_entry(registry, batch->entries[i], priority == STORE_URGENT);
	}
	const struct registry_observer *observer = batch->has_incidents ? registry->observer : NULL;

	if (observer != NULL)
		observer->write(observer->context, batch->generation);
	bool is_stored = save_commit(registry);

	if (observer != NULL)
		observer->on_commit(observer->context, is_stored);
	return is_stored;
}

/*
 * For a disk that has no room for the whole batch: writes each part in a transaction of its own,
 * so that one sandbox's long lists hold up no containment, and no other's leases. What is stored
 * stays in the batch, and the rest is queued again. Returns whether all was stored.
 */
static bool
write_singly(struct registry *registry, struct batch *batch)
{
	uint32_t count = batch->count;
	bool has_lockdown =
		write_batch(registry, &(struct batch){.lockdown = batch->lockdown}, STORE_URGENT);

	if (!has_lockdown)
		batch->lockdown_changes = registry->lockdown.saved_changes;
	batch->count = 0;
	for (uint32_t i = 0; i < count; i++) {
		struct sandbox_entry *entry = batch->entries[i];
		bool is_contained =
			entry->state.contained_cause != CAUSE_NONE && !sandbox_entry_is_gone(entry);
		const struct batch single = {&entry, 1, .has_incidents = true,
					     .generation = entry->state.generation};

		if (write_batch(registry, &single, STORE_RUNNING)) {
			batch->entries[batch->count++] = entry;
			continue;
		}
		requeue(registry, entry,
			is_contained && write_batch(registry, &single, STORE_URGENT));
	}
	if (json_array_size(batch->audits) > 0 &&
	    !write_batch(registry, &(struct batch){.audits = batch->audits}, STORE_RUNNING))
		json_array_clear(batch->audits);
	/* The other incidents come last, as none may tell of a change that is not stored. */
	return batch->count == count &&
	       write_batch(registry, &(struct batch){.has_incidents = true}, STORE_RUNNING) &&
	       (has_lockdown || batch->lockdown == NULL);
}

/* The state goes back to its worker, and the entry keeps a trimmed copy. */
static void
return_state(struct sandbox_entry *entry, struct channel_query *query, uint32_t room)
{
	if (query->states == NULL)
		query->states = arena_require(calloc(room, sizeof(*query->states)));
	query->states[query->count] = entry->state;
	entry->state = sandbox_entry_trim_state(&query->states[query->count++]);
	entry->awaits_saved = false;
}

static void
mark_stored(struct registry *registry, const struct batch *batch)
{
	struct worker_query *request = worker_query_create(
		registry->workers, &(struct channel_query){.kind = QUERY_UNSAVED});
	bool has_changes = false;

	pthread_mutex_lock(&registry->lock);
	for (uint32_t i = 0; i < batch->count; i++) {
		struct sandbox_entry *entry = batch->entries[i];

		has_changes |= entry->awaits_saved;
		if (entry->awaits_saved)
			return_state(entry, &request->queries[entry->owner], batch->count - i);
		if (sandbox_entry_is_gone(entry))
			registry_table_remove(&registry->table, entry);
		registry_yield(registry);
	}
	registry->lockdown.saved_changes = batch->lockdown_changes;
	for (size_t i = json_array_size(batch->audits); i > 0; i--)
		json_array_remove(registry->unsaved_audits, i - 1);
	pthread_mutex_unlock(&registry->lock);
	if (has_changes)
		worker_query_send(request, registry->rpc, COMMAND_SAVED);
	ref_put(&request->ref);
}

static void
log_result(struct registry *registry, bool is_stored)
{
	registry->retry_at = is_stored ? 0 : clock_now() + SAVE_RETRY_TIME;
	if (registry->is_behind != is_stored)
		return;
	registry->is_behind = !is_stored;
	if (is_stored)
		log_message("%s is written again", store_path(registry->store));
	else
		log_message("cannot write %s: %s; changes wait in memory",
			    store_path(registry->store), store_error());
}

static bool
save(struct registry *registry, bool is_requested)
{
	struct batch batch = take_batch(registry);
	bool has_changes = is_requested || registry->is_behind || batch.count > 0 ||
			   batch.lockdown != NULL || json_array_size(batch.audits) > 0 ||
			   registry->stored_offset != time_offset() ||
			   closed_addresses_are_unsaved(registry);
	bool is_stored = !has_changes || write_batch(registry, &batch, STORE_RUNNING);

	if (is_stored) {
		mark_stored(registry, &batch);
	} else if (store_was_full()) {
		is_stored = write_singly(registry, &batch);
		mark_stored(registry, &batch);
	} else {
		for (uint32_t i = 0; i < batch.count; i++)
			requeue(registry, batch.entries[i], false);
	}
	log_result(registry, is_stored);
	json_decref(batch.lockdown);
	json_decref(batch.audits);
	free(batch.entries);
	return is_stored;
}

enum sync_result
save_sync(struct registry *registry, bool is_full, bool is_awaited)
{
	/* Enough for every sandbox, however many change again meanwhile. */
	uint32_t rounds = 2 * registry->config->capacity.sandboxes / POLL_BATCH + 3;
	bool may_write = is_awaited || clock_now() >= registry->retry_at;
	enum poll_result polled = POLL_MORE;

	for (; polled == POLL_MORE && rounds > 0; rounds--) {
		polled = poll_workers(registry, is_full);
		registry_spending_sync(registry, may_write);
		/* If nothing is written now, `is_behind` has a later sync do it. */
		bool is_requested = atomic_exchange(&registry->wants_save, false);

		may_write = may_write && save(registry, is_requested);
	}
	if (polled == POLL_TIMEOUT)
		return SYNC_TIMEOUT;
	return may_write ? SYNC_STORED : SYNC_NO_DISK;
}
