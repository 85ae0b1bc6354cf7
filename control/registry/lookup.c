#include "registry/lookup.h"

#include <inttypes.h>
#include <stdlib.h>

#include "config/sandboxes.h"
#include "registry/spending.h"
#include "store/rows.h"
#include "util/json.h"

/*
 * Copies the sandbox with this id, or leaves zeros. If a network could have started it, or
 * `generation` of it, since the last sync, this waits for the next. False if that times out.
 */
static bool
find_entry(struct registry *registry, const char *id, uint64_t generation,
	   struct sandbox_snapshot *snapshot)
{
	bool is_synced = true;

	registry_lock_urgent(registry);
	struct sandbox_entry *entry = registry_table_find(&registry->table, id);

	if ((entry == NULL || generation > entry->state.generation) &&
	    registry_network_of_id(registry->config, id) != NULL) {
		pthread_mutex_unlock(&registry->lock);
		is_synced = state_sync(registry, false) != SYNC_TIMEOUT;
		registry_lock_urgent(registry);
		entry = registry_table_find(&registry->table, id);
	}
	*snapshot = entry != NULL ? snapshot_take_locked(entry) : (struct sandbox_snapshot){0};
	pthread_mutex_unlock(&registry->lock);
	return is_synced;
}

struct result
lookup_snapshot(struct registry *registry, const char *id, uint64_t if_match,
		struct sandbox_snapshot *snapshot)
{
	bool is_synced = find_entry(registry, id, 0, snapshot);

	if (snapshot->entry == NULL)
		return is_synced ? registry_error_no_sandbox(id) : registry_error_timeout();
	return registry_check_if_match(snapshot->state.generation, if_match);
}

struct result
lookup_current(struct registry *registry, const char *id, struct channel_query model,
	       struct sandbox_snapshot *snapshot)
{
	for (bool is_retry = false;; is_retry = true) {
		struct result result = lookup_snapshot(registry, id, 0, snapshot);

		if (!result_is_ok(result))
			return result;
		if (!snapshot_refresh(registry, snapshot, 1, model))
			return registry_error_timeout();
		if (snapshot->is_fresh)
			break;
		/* It has just ended, and its network may have started it again. */
		snapshot_free(snapshot);
		if (is_retry)
			return registry_error_no_sandbox(id);
		if (state_sync(registry, false) == SYNC_TIMEOUT)
			return registry_error_timeout();
	}
	if (snapshot->state.contained_cause != CAUSE_NONE)
		state_sync(registry, false);
	return REGISTRY_OK;
}

struct result
registry_get_sandbox(struct registry *registry, const char *id)
{
	struct sandbox_snapshot snapshot;
	struct result result = lookup_current(registry, id, (struct channel_query){0}, &snapshot);

	if (result_is_ok(result)) {
		json_t *spending = registry_spending_of(registry, &snapshot);

		result.body = snapshot_to_json(&snapshot);
		if (spending != NULL)
			json_object_set_new(result.body, "spending", spending);
	}
	snapshot_free(&snapshot);
	return result;
}

struct sandbox_snapshot
lookup_generation(struct registry *registry, uint64_t generation)
{
	struct sandbox_snapshot snapshot = {0};

	registry_lock_urgent(registry);
	struct sandbox_entry *entry = registry_table_find_generation(&registry->table, generation);

	if (entry != NULL)
		snapshot = snapshot_take_locked(entry);
	pthread_mutex_unlock(&registry->lock);
	return snapshot;
}

const struct sandbox_entry *
lookup_present(const struct registry *registry, uint64_t generation)
{
	const struct sandbox_entry *entry =
		registry_table_find_generation(&registry->table, generation);

	return entry != NULL && entry->removed_at == NEVER ? entry : NULL;
}

/* `latest` is the id's present generation, or 0. Only its last removed one has a report. */
static struct result
identify_removed(struct registry *registry, const char *id, uint64_t generation, uint64_t latest,
		 struct sandbox_identity *identity)
{
	store_begin(registry->reader);
	json_auto_t *report = store_get_report(registry->reader, id);

	store_commit(registry->reader);
	uint64_t reported = json_integer_value(json_object_get(report, "generation"));

	latest = max_u64(latest, reported);
	generation = generation ?: latest;
	const json_t *known = generation == reported ? report : NULL;

	if (latest != 0 && generation <= latest)
		identity->facts = json_pack(
			"{ss sI sO? so s[]}", "sandbox", id, "generation", (json_int_t)generation,
			"policy", json_object_get(known, "policy"), "labels",
			json_incref(json_object_get(known, "labels")) ?: json_object(),
			"addresses");
	if (identity->facts != NULL)
		return REGISTRY_OK;
	return latest == 0 ? registry_error_no_sandbox(id)
			   : result_error(RESULT_NOT_FOUND, "generation",
					  "the sandbox's latest generation is %" PRIu64, latest);
}

struct result
lookup_identity(struct registry *registry, const char *id, uint64_t generation,
		struct sandbox_identity *identity)
{
	struct sandbox_snapshot *snapshot = &identity->snapshot;

	find_entry(registry, id, generation, snapshot);
	uint64_t latest = snapshot->state.generation;

	if (generation != 0 && generation != latest) {
		snapshot_free(snapshot);
		*snapshot = lookup_generation(registry, generation);
	}
	if (snapshot->entry != NULL && strcmp(snapshot->entry->id, id) != 0)
		return result_error(RESULT_NOT_FOUND, "generation",
				    "that generation is another sandbox's");
	if (snapshot->def == NULL)
		return identify_removed(registry, id, generation, latest, identity);
	identity->facts = snapshot_facts(snapshot->def, &snapshot->state);
	return REGISTRY_OK;
}

static void
put_summaries(void *summaries)
{
	for (struct sandbox_summary *at = summaries; at->entry != NULL; at++) {
		ref_put(at->def->ref);
		ref_put(&at->entry->ref);
	}
}

/* A network's sandbox has the addresses that it was seen to use, and not the network's range. */
static struct sandbox_summary
summarise(struct sandbox_entry *entry, struct arena *arena)
{
	const struct sandbox_state *state = &entry->state;
	struct sandbox_summary summary = {
		.entry = entry,
		.def = entry->def,
		.generation = state->generation,
		.status = state->status,
		.is_contained = state->contained_cause != CAUSE_NONE,
		.addresses = entry->def->addresses,
		.address_count = entry->def->address_count,
	};

	ref_get(entry->def->ref);
	if (entry->source == SOURCE_NETWORK) {
		struct prefix *seen = arena_array(arena, state->address_count, sizeof(*seen));

		for (uint32_t i = 0; i < state->address_count; i++)
			seen[i] = prefix_of(&state->addresses[i], ADDR_BITS);
		summary.addresses = seen;
		summary.address_count = state->address_count;
	}
	return summary;
}

const struct sandbox_summary *
lookup_all(struct registry *registry, struct arena *arena)
{
	pthread_mutex_lock(&registry->lock);
	struct sandbox_entry **entries = registry_table_entries(&registry->table, arena);
	struct sandbox_summary *summaries =
		arena_array(arena, registry->table.listed + 1, sizeof(*summaries));
	size_t count = 0;

	for (struct sandbox_entry **at = entries; *at; at++)
		ref_get(&(*at)->ref);
	for (struct sandbox_entry **at = entries; *at; at++) {
		registry_yield(registry);
		if ((*at)->removed_at == NEVER)
			summaries[count++] = summarise(*at, arena);
		else
			ref_put(&(*at)->ref);
	}
	pthread_mutex_unlock(&registry->lock);
	arena_adopt(arena, summaries, put_summaries);
	return summaries;
}

static void
put_ref(void *ref)
{
	ref_put(ref);
}

void
lookup_hold(struct arena *arena, struct ref *ref)
{
	ref_get(ref);
	arena_adopt(arena, ref, put_ref);
}

struct policy_view
lookup_policy_alone(struct registry *registry, const char *name, struct arena *arena)
{
	pthread_mutex_lock(&registry->lock);
	struct policy_view view = {
		.config = registry->config,
		.api_policy = registry_table_find_policy(&registry->table, name),
	};

	lookup_hold(arena, &view.config->ref);
	if (view.api_policy != NULL)
		lookup_hold(arena, &view.api_policy->ref);
	pthread_mutex_unlock(&registry->lock);
	view.is_from_file = view.api_policy == NULL;
	view.source = view.is_from_file ? strmap_find(view.config->policies.by_name, name)
					: &view.api_policy->source;
	return view;
}

struct policy_view
lookup_policy(struct registry *registry, const char *name, struct arena *arena)
{
	struct policy_view view = lookup_policy_alone(registry, name, arena);

	view.sandboxes = strmap_create(arena);
	view.generations = strmap_create(arena);
	for (const struct sandbox_summary *at = lookup_all(registry, arena); at->entry; at++) {
		if ((at->def->allow == NULL && at->def->preset_ignore == NULL) ||
		    strcmp(at->def->policy->name, name) != 0)
			continue;
		*strmap_slot(view.sandboxes, at->def->id) = at->def;
		*strmap_slot(view.generations, at->def->id) = &at->generation;
	}
	return view;
}

bool
lookup_each_sandbox(struct registry *registry, const char *policy,
		    void (*visit)(const struct sandbox_snapshot *snapshot, void *context),
		    void *context)
{
	/* The sync finds the networks' new sandboxes. */
	if (state_sync(registry, false) == SYNC_TIMEOUT)
		return false;
	arena_auto_t arena = {0};
	const struct sandbox_summary *all = lookup_all(registry, &arena);
	struct sandbox_snapshot *snapshots =
		arena_array(&arena, lookup_count_users(all, policy), sizeof(*snapshots));
	size_t count = 0;

	for (const struct sandbox_summary *at = all; at->entry; at++) {
		if (strcmp(at->def->policy->name, policy) == 0)
			snapshots[count++] = snapshot_take(registry, at->entry);
	}
	bool is_answered = snapshot_refresh(registry, snapshots, count,
					    (struct channel_query){.parts = STATE_PART_COUNTERS});

	for (size_t i = 0; i < count; i++) {
		if (is_answered && snapshots[i].is_fresh)
			visit(&snapshots[i], context);
		snapshot_free(&snapshots[i]);
	}
	return is_answered;
}

uint32_t
lookup_count_users(const struct sandbox_summary *all, const char *policy)
{
	uint32_t count = 0;

	for (; all->entry != NULL; all++)
		count += strcmp(all->def->policy->name, policy) == 0;
	return count;
}

bool
lookup_is_address_taken(struct registry *registry, const struct addr *addr)
{
	arena_auto_t arena = {0};
	bool is_taken = false;

	for (const struct sandbox_summary *at = lookup_all(registry, &arena); at->entry; at++)
		is_taken |= !at->def->is_network && config_sandbox_has_address(at->def, addr);
	return is_taken;
}
