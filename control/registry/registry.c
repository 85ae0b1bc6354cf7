/* Opens and closes the registry, and has the helpers that its files share. */
#include "registry/registry.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "config/address.h"
#include "config/sandboxes.h"
#include "registry/save.h"
#include "util/json.h"
#include "util/log.h"

/* How long a stop waits for a disk that takes nothing, and for the workers. */
#define STOP_DISK_TIME (2 * SECOND)
#define STOP_TIME (20 * SECOND)
#define FLUSH_TIMEOUT (2 * SECOND)

static void
save_last(struct registry *registry)
{
	enum sync_result result = state_sync(registry, true);

	registry->has_stopped = true;
	if (result == SYNC_STORED) {
		store_begin(registry->store);
		store_set_priority(registry->store, STORE_URGENT);
		save_commit(registry);
	} else {
		log_message("the last changes are missing from %s: %s", store_path(registry->store),
			    result == SYNC_NO_DISK ? store_error() : "a worker did not answer");
	}
}

/* The last job. */
static struct result
stop_workers(void *context)
{
	struct registry *registry = context;
	uint64_t deadline = clock_now() + STOP_TIME;

	if (!registry->has_begun)
		return REGISTRY_OK;
	spending_calls_stop(registry->calls);
	registry->writer.gives_up_at = clock_now() + STOP_DISK_TIME;
	if (worker_rpc_await(registry->rpc, registry_send(registry, COMMAND_HALT, 0),
			     WORKER_TIMEOUT))
		save_last(registry);
	registry->has_stopped = true;
	uint64_t timeout = deadline - min_u64(deadline, clock_now()) + SECOND;

	if (!worker_rpc_await(registry->rpc, registry_send(registry, COMMAND_STOP, 0), timeout) ||
	    !journal_writer_flush(&registry->writer, timeout))
		return registry_error_timeout();
	return REGISTRY_OK;
}

static void
destroy(struct registry *registry)
{
	thread_stop(&registry->writer.thread);
	worker_rpc_destroy(registry->rpc);
	if (registry->unanswered != NULL)
		ref_put(&registry->unanswered->ref);
	spending_calls_destroy(registry->calls);
	registry_table_free(&registry->table);
	json_decref(registry->lockdown.note);
	json_decref(registry->unsaved_audits);
	ref_put(&registry->config->ref);
	store_close(registry->reader);
	free(registry);
}

struct registry *
registry_open(const struct registry_options *options)
{
	struct registry *registry = arena_require(malloc(sizeof(*registry)));

	*registry = (struct registry){
		.store = options->store,
		.calls = spending_calls_create(),
		.journal = options->journal,
		.event_search = options->event_search,
		.shared = options->shared,
		.workers = options->config->workers,
		.reader = store_open_reader(options->store),
		.unsaved_audits = json_array(),
		.progress = PTHREAD_COND_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.config = options->config,
	};
	ref_get(&registry->config->ref);
	STAILQ_INIT(&registry->unsaved);
	TAILQ_INIT(&registry->jobs);
	struct error error = {0};

	registry->rpc = worker_rpc_create(&(struct worker_rpc_options){
		options->channels, registry->workers, journal_writer_append, &registry->writer});
	registry->writer = (struct journal_writer){registry->rpc, registry->journal, NEVER};
	if (!thread_start(&registry->writer.thread, "journal", journal_writer_run,
			  &registry->writer, &error) ||
	    !state_thread_start(registry, &error)) {
		log_message("%s", error.text);
		destroy(registry);
		return NULL;
	}
	if (state_run_always(registry, registry_restore, registry))
		return registry;
	registry_close(registry);
	return NULL;
}

bool
registry_close(struct registry *registry)
{
	bool has_stopped = state_run_always(registry, stop_workers, registry);

	state_thread_stop(registry);
	thread_stop(&registry->writer.thread);
	if (registry->writer.lost_events > 0)
		log_message("%" PRIu64 " events did not fit into the journal, and are lost",
			    registry->writer.lost_events);
	/* Workers that did not stop may still read what their commands point to, so that stays. */
	if (has_stopped)
		destroy(registry);
	return has_stopped;
}

struct config *
registry_config(struct registry *registry)
{
	pthread_mutex_lock(&registry->lock);
	struct config *config = registry->config;

	ref_get(&config->ref);
	pthread_mutex_unlock(&registry->lock);
	return config;
}

bool
registry_worker_stats(struct registry *registry, struct worker_stats *stats)
{
	struct worker_query *request = worker_query_create(
		registry->workers, &(struct channel_query){.kind = QUERY_STATS});
	bool answered = worker_query_run(request, registry->rpc);

	for (uint32_t worker = 0; answered && worker < registry->workers; worker++)
		stats[worker] = request->queries[worker].stats;
	ref_put(&request->ref);
	return answered;
}

struct worker_rpc *
registry_rpc(struct registry *registry)
{
	return registry->rpc;
}

struct registry_status
registry_status(struct registry *registry)
{
	pthread_mutex_lock(&registry->lock);
	const struct registry_status state = {
		.lockdown = registry->lockdown.is_on,
		.is_stored = !registry->is_behind,
		.sandboxes = registry->table.listed,
		.policies = registry->config->policies.count + registry->table.api_policy_count,
		.store_failures = registry->store_failures,
	};

	pthread_mutex_unlock(&registry->lock);
	return state;
}

bool
registry_inspects(struct registry *registry)
{
	struct config *config = registry_config(registry);
	bool inspects = config_inspects(config);

	ref_put(&config->ref);
	pthread_mutex_lock(&registry->lock);
	inspects |= registry->table.size.inspecting > 0;
	pthread_mutex_unlock(&registry->lock);
	return inspects;
}

static json_t *
list_addresses(const struct addr *addresses, uint32_t count)
{
	json_t *list = json_array();
	char text[ADDRESS_TEXT_SIZE];

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(list, json_string(address_format(&addresses[i], text)));
	return list;
}

json_t *
registry_site(struct registry *registry)
{
	json_t *domains = json_array();

	pthread_mutex_lock(&registry->lock);
	const struct global_config *global = &registry->config->global;

	for (uint32_t i = 0; i < global->search_domain_count; i++)
		json_array_append_new(domains, json_string(global->search_domains[i]));
	json_t *json = json_pack("{so so so}", "resolvers",
				 list_addresses(global->resolvers, global->resolver_count),
				 "routers", list_addresses(global->routers, global->router_count),
				 "search_domains", domains);

	pthread_mutex_unlock(&registry->lock);
	return json;
}

void
registry_await_events(struct registry *registry, uint64_t timeout)
{
	journal_writer_flush(&registry->writer, timeout);
}

void
registry_flush_events(struct registry *registry)
{
	journal_writer_flush(&registry->writer, FLUSH_TIMEOUT);
	event_search_refresh(registry->event_search);
}

void
registry_lock_urgent(struct registry *registry)
{
	registry->urgent_waiters++;
	pthread_mutex_lock(&registry->lock);
	registry->urgent_waiters--;
}

void
registry_yield(struct registry *registry)
{
	if (registry->urgent_waiters == 0)
		return;
	pthread_mutex_unlock(&registry->lock);
	while (registry->urgent_waiters > 0)
		sched_yield();
	pthread_mutex_lock(&registry->lock);
}

uint64_t
registry_send(struct registry *registry, enum command_type type, uint64_t generation)
{
	return worker_rpc_send(registry->rpc,
			       (struct command){.type = type, .generation = generation});
}

static void
destroy_details(struct ref *ref)
{
	struct containment_details *details = CONTAINER_OF(ref, struct containment_details, ref);

	json_decref(details->json);
	free(details->target.network);
	free(details);
}

uint64_t
registry_send_containment(struct registry *registry, struct command command, const json_t *details,
			  const char *network, const struct addr *key)
{
	struct containment_details *copy = arena_require(malloc(sizeof(*copy)));

	*copy = (struct containment_details){{.destroy = destroy_details}, json_deep_copy(details)};
	command.details = &copy->ref;
	if (network != NULL) {
		copy->target.network = arena_require(strdup(network));
		copy->target.key = *key;
		command.state = &copy->target;
	}
	return worker_rpc_send_with(registry->rpc, command, &copy->ref);
}

const struct sandbox_def *
registry_find_network(const struct config *config, const char *name)
{
	for (uint32_t i = 0; name != NULL && i < config->global.network_count; i++) {
		if (strcmp(config->global.networks[i].id, name) == 0)
			return &config->global.networks[i];
	}
	return NULL;
}

const struct sandbox_def *
registry_network_of_id(const struct config *config, const char *id)
{
	for (uint32_t i = 0; i < config->global.network_count; i++) {
		if (config_network_generates_id(&config->global.networks[i], id))
			return &config->global.networks[i];
	}
	return NULL;
}

struct result
registry_error_timeout(void)
{
	return result_error(RESULT_UNAVAILABLE, NULL,
			    "a worker or the disk did not answer in time");
}

struct result
registry_error_unconfirmed(void)
{
	return result_error(RESULT_UNCONFIRMED, NULL,
			    "the change is made, but a worker has yet to confirm it");
}

struct result
registry_error_disk(void)
{
	return result_error(RESULT_NOT_STORED, NULL, "the change cannot be stored: %s",
			    store_error());
}

struct result
registry_error_read(void)
{
	return result_error(RESULT_UNAVAILABLE, NULL, "the state cannot be read: %s",
			    store_error());
}

struct result
registry_error_journal(void)
{
	return result_error(RESULT_NOT_STORED, NULL,
			    "the journal takes no events, so no change can be audited");
}

struct result
registry_error_no_sandbox(const char *id)
{
	return result_error(RESULT_NOT_FOUND, NULL, "there is no sandbox '%.200s'", id);
}

struct result
registry_check_if_match(uint64_t generation, uint64_t if_match)
{
	if (if_match == 0)
		return REGISTRY_OK;
	if (generation == 0)
		return result_error(RESULT_STALE, "If-Match", "there is no such sandbox");
	if (if_match == REGISTRY_EXISTING || if_match == generation)
		return REGISTRY_OK;
	return result_error(RESULT_STALE, "If-Match", "the sandbox's generation is %" PRIu64,
			    generation);
}

void
registry_set_approved_rules(struct registry *registry, uint64_t generation,
			    const struct approved_rules *approved)
{
	const struct command command = {COMMAND_SET_APPROVED, .generation = generation,
					.approved = approved};
	struct sandbox_entry *entry = registry_table_find_generation(&registry->table, generation);

	if (entry == NULL)
		return;
	entry->approved_until = 0;
	for (const struct approved_rules *stage = approved; stage != NULL; stage = stage->next)
		entry->approved_until = stage->until;
	worker_rpc_send_with(registry->rpc, command, approved ? approved->ref : NULL);
}
