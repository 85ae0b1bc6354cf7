/* Puts a configuration file in force, at the start and in a reload. */
#include <stdlib.h>

#include "base/clock.h"
#include "config/sandboxes.h"
#include "registry/audit.h"
#include "registry/change.h"
#include "registry/save.h"
#include "store/rows.h"
#include "util/json.h"
#include "util/log.h"

static void
restore_policy(void *context, const char *name, json_t *definition)
{
	struct registry *registry = context;
	struct api_policy *api_policy;
	struct result result = compile_policy(&api_policy, name, definition, NULL);
	char why[160];

	if (result_is_ok(result)) {
		registry_table_set_policy(&registry->table, name, api_policy);
		ref_put(&api_policy->ref);
		return;
	}
	snprintf(why, sizeof(why), "its policy '%s' is refused: %s", name,
		 json_get_string(result.body, "error"));
	store_fail(registry->store, why);
	json_decref(result.body);
}

static void
restore_sandbox(void *context, const struct store_sandbox_row *row)
{
	struct registry *registry = context;
	int source = reader_index_of(row->source, sandbox_source_names);
	struct sandbox_state *state = row->state;

	if (source < 0 || (source == SOURCE_NETWORK) != (state->network != NULL)) {
		store_fail(registry->store, STORE_DAMAGED);
		return;
	}
	struct sandbox_entry *entry = sandbox_entry_create(row->id, source, state->generation);

	/* The date may have been set back. */
	state->start = min_u64(state->start, clock_now());
	state->last_seen = min_u64(state->last_seen, clock_now());
	sandbox_entry_merge_state(entry, state);
	sandbox_entry_set_note(entry, row->note);
	entry->definition = arena_require(strdup(row->definition));
	/* Its successor was stored before its end was. */
	if (registry_table_find(&registry->table, entry->id) != NULL) {
		entry->state.removed_cause = CAUSE_OPERATOR;
		entry->removed_at = clock_now();
		save_queue_entry(registry, entry);
	}
	registry_table_add(&registry->table, entry);
	ref_put(&entry->ref);
}

static struct result
plan_file_sandbox(struct change *change, uint32_t index)
{
	const struct config *config = change->config;
	const struct compiled_sandbox compiled = {&config->sandboxes[index],
						  &config->sandbox_rules[index],
						  config->sandbox_definitions[index]};
	const char *id = compiled.def->id;
	struct sandbox_entry *entry = registry_table_find(&change->registry->table, id);
	const json_t *ended_ttl = json_object_get(change->unexpired, id);

	if (entry != NULL && entry->source == SOURCE_API)
		return result_error(RESULT_CONFLICT, NULL,
				    "the file and the API both define the sandbox '%s'", id);
	if (entry != NULL && entry->source == SOURCE_FILE) {
		change_add_step(change, STEP_UPDATE, entry, &compiled);
	} else if (ended_ttl != NULL &&
		   (uint64_t)json_integer_value(ended_ttl) == compiled.def->ttl) {
		json_object_del(change->unexpired, id);
	} else {
		change_add_new(change, id, SOURCE_FILE, &compiled);
	}
	return REGISTRY_OK;
}

static struct result
plan_api_sandbox(struct change *change, struct sandbox_entry *entry)
{
	const struct sandbox_def *network = registry_network_of_id(change->config, entry->id);

	if (network != NULL)
		return result_error(RESULT_CONFLICT, NULL,
				    "network '%s' could give out the id of the API's sandbox '%s'",
				    network->id, entry->id);
	struct result failure = change_add_rebuild(change, entry);

	if (result_is_ok(failure))
		return failure;
	struct result refusal = result_error(RESULT_CONFLICT, NULL,
					     "the API's sandbox '%s' does not fit the file: %s",
					     entry->id, json_get_string(failure.body, "error"));

	json_decref(failure.body);
	return refusal;
}

static bool
belongs_to(const struct sandbox_entry *entry, const struct sandbox_def *network)
{
	const struct sandbox_state *state = &entry->state;
	char *id = sandbox_entry_network_id(network, &state->key);
	bool belongs = strcmp(id, entry->id) == 0 && state->address_count > 0;

	for (uint32_t i = 0; i < state->address_count; i++)
		belongs &= config_sandbox_has_address(network, &state->addresses[i]);
	free(id);
	return belongs;
}

/*
 * No packet of a machine could be seen while the gateway was down. So at a start its sandbox has at
 * least an eighth of `idle` left, in which the machine can show that it still runs.
 */
static void
allow_for_downtime(struct sandbox_state *state, const struct sandbox_def *network)
{
	uint64_t now = clock_now();

	state->last_seen = max_u64(state->last_seen, now - min_u64(network->idle / 8 * 7, now));
}

/* In a reload, the worker itself removes an uncontained sandbox that has left its network. */
static void
plan_network_sandbox(struct change *change, struct sandbox_entry *entry)
{
	const struct sandbox_def *network =
		registry_find_network(change->config, entry->state.network);

	if (network != NULL && entry->def == NULL)
		allow_for_downtime(&entry->state, network);
	if (network != NULL && belongs_to(entry, network))
		change_add_step(change, STEP_UPDATE, entry,
				&(struct compiled_sandbox){.def = network});
	else if (entry->def == NULL || entry->state.contained_cause != CAUSE_NONE)
		change_add_step(change, STEP_DROP, entry, NULL);
}

static struct result
plan(struct change *change, struct arena *arena)
{
	const struct registry_table *table = &change->registry->table;
	const struct config *config = change->config;
	struct strmap *in_file = strmap_create(arena);
	struct result result = REGISTRY_OK;

	for (struct api_policy **at = registry_table_policies(table, arena); *at; at++) {
		const char *name = (*at)->source.policy.name;

		if (strmap_find(config->policies.by_name, name) != NULL)
			return result_error(RESULT_CONFLICT, NULL,
					    "the file and the API both define the policy '%s'",
					    name);
		result = compile_check_credentials(*at, &config->global);
		if (!result_is_ok(result))
			return result;
	}
	for (uint32_t i = 0; i < config->sandbox_count && result_is_ok(result); i++) {
		*strmap_slot(in_file, config->sandboxes[i].id) = &config->sandboxes[i];
		result = plan_file_sandbox(change, i);
	}
	for (struct sandbox_entry **at = registry_table_entries(table, arena);
	     *at && result_is_ok(result); at++) {
		if ((*at)->source == SOURCE_API)
			result = plan_api_sandbox(change, *at);
		else if ((*at)->source == SOURCE_NETWORK)
			plan_network_sandbox(change, *at);
		else if (strmap_find(in_file, (*at)->id) == NULL)
			change_add_step(change, STEP_DROP, *at, NULL);
	}
	return result;
}

/* A job, whose change has the new file. */
static struct result
apply_file(void *context)
{
	struct change *change = context;
	struct registry *registry = change->registry;
	/* Every ttl that has ended must be on disk first, or its sandbox would come back. */
	enum sync_result synced = registry->has_begun ? state_sync(registry, false) : SYNC_STORED;

	if (synced != SYNC_STORED)
		return synced == SYNC_NO_DISK ? registry_error_disk() : registry_error_timeout();
	registry->lacks_sandbox = false;
	store_begin(registry->store);
	change->unexpired = store_list_expired(registry->store);
	if (!store_commit(registry->store))
		return registry_error_disk();
	arena_auto_t arena = {0};
	struct result result = plan(change, &arena);

	return result_is_ok(result) ? change_apply(change) : result;
}

/* `actor` is NULL at the start. */
static struct result
load_file(struct registry *registry, struct config *config, const struct actor *actor)
{
	struct change change = {registry, actor, .config = config, .action = "config.reload"};

	return change_end(&change, state_run(registry, apply_file, &change));
}

struct result
registry_reload(struct registry *registry, struct config *config)
{
	static const struct actor signal = {0};
	struct result result = load_file(registry, config, &signal);

	if (result_is_ok(result))
		journal_set_bounds(registry->journal, config->journal_max_size,
				   config->journal_max_age);
	if (result_is_ok(result) && registry->lacks_sandbox)
		json_decref(load_file(registry, config, &signal).body);
	return result;
}

/* The workers have their own copies of the stored lists by now. */
static void
trim_states(struct registry *registry)
{
	arena_auto_t arena = {0};

	for (struct sandbox_entry **at = registry_table_entries(&registry->table, &arena); *at;
	     at++) {
		struct sandbox_state whole = (*at)->state;

		if ((*at)->awaits_saved)
			continue;
		(*at)->state = sandbox_entry_trim_state(&whole);
		sandbox_state_clear(&whole);
	}
}

static struct result
refuse_store(const struct store *store)
{
	log_message("cannot use %s: %s", store_path(store), store_error());
	return registry_error_read();
}

struct result
registry_restore(void *context)
{
	struct registry *registry = context;
	struct store *store = registry->store;

	/* The entries have no definitions until the file is applied. */
	store_begin(store);
	save_restore(registry);
	store_each_policy(store, restore_policy, registry);
	store_each_sandbox(store, restore_sandbox, registry);
	if (!store_commit(store))
		return refuse_store(store);
	struct result loaded = load_file(registry, registry->config, NULL);

	if (!result_is_ok(loaded)) {
		log_message("cannot start from this file and %s: %s", store_path(store),
			    json_get_string(loaded.body, "error"));
		return loaded;
	}
	trim_states(registry);
	/* Last, as it writes, and a state.db that is refused must stay as it is. */
	return audit_outbox_recover(store, registry->journal) ? REGISTRY_OK : refuse_store(store);
}
