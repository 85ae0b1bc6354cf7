/*
 * A running gateway's sandboxes and policies, those of the file and those of the API, kept the same
 * in the workers and on disk. Any thread, once it is open. A change is in force, stored and audited
 * when its function returns, and a refused one changes nothing. OpenAPI has the bodies.
 */
#pragma once

#include "base/error.h"
#include "channel/channel.h"
#include "config/config.h"
#include "events/control_event.h"
#include "events/search/search.h"
#include "sandbox/shared_by_workers.h"
#include "store/store.h"
#include "util/result.h"

#define REGISTRY_OK ((struct result){RESULT_OK, NULL})
#define REGISTRY_SEARCH_WORDS_MAX 8

struct registry_options {
	struct config *config; /* it takes a reference of its own */
	struct channel *const *channels; /* one for each worker */
	struct shared_state *shared;
	struct store *store;
	struct journal *journal;
	struct event_search *event_search;
};

struct registry_filter {
	struct sandbox_label labels[EVENT_FILTER_VALUES_MAX];
	uint32_t label_count;
	const char *policy; /* each may be NULL */
	const char *status;
	const char *search; /* part of an id, a label or an address */
	int contained; /* 0, 1, or -1 for either */
	const char *cursor;
	uint32_t limit;
};

struct registry_status {
	bool lockdown;
	bool is_stored; /* false while the disk has yet to take something that is in force */
	uint32_t sandboxes;
	uint32_t policies;
	uint64_t store_failures;
};

struct registry;

/*
 * For the main thread, once the workers obey commands and util/loop runs. When it returns, the file
 * and the stored state are in force, and threads of its own carry events to the journal and changes
 * to the store. NULL after saying why on standard error.
 */
struct registry *registry_open(const struct registry_options *options);
/* Saves, stops the workers and frees it, within a bounded time. False if they did not stop. */
bool registry_close(struct registry *registry);
/* A refusal's message says why the file cannot replace the one in force. */
struct result registry_reload(struct registry *registry, struct config *config);

/* `if_match` is a generation, this for any generation, or 0 for no condition. */
#define REGISTRY_EXISTING UINT64_MAX
struct result registry_put_sandbox(struct registry *registry, const struct actor *actor,
				   const char *id, const json_t *body, uint64_t if_match);
/* `patch` is a JSON merge patch (RFC 7396) of the definition. No other change comes in between. */
struct result registry_patch_sandbox(struct registry *registry, const struct actor *actor,
				     const char *id, const json_t *patch, uint64_t if_match);
struct result registry_register_sandboxes(struct registry *registry, const struct actor *actor,
					  const json_t *body);
struct result registry_remove_sandbox(struct registry *registry, const struct actor *actor,
				      const char *id, uint64_t if_match);
struct result registry_get_sandbox(struct registry *registry, const char *id);
struct result registry_list_sandboxes(struct registry *registry,
				      const struct registry_filter *filter);
/* The removed sandboxes whose reports are stored, by rank and then newest first. */
struct result registry_list_removed(struct registry *registry,
				    const struct registry_filter *filter);
struct result registry_report(struct registry *registry, const char *id);
/* Of a filter's `search`, whose words beyond REGISTRY_SEARCH_WORDS_MAX are ignored. */
size_t registry_count_search_words(const char *text);

/* Containment and lockdown take effect without waiting for the disk, or for any other request. */
struct result registry_contain(struct registry *registry, const struct actor *actor, const char *id,
			       const char *note, uint64_t if_match);
/*
 * For a detector: contains the audit event's generation unless that has been removed, and waits for
 * no disk. `details` is an object for the incident. False if the worker has not confirmed it.
 */
bool registry_contain_generation(struct registry *registry, const struct audit *audit,
				 const json_t *details);
struct result registry_release(struct registry *registry, const struct actor *actor, const char *id,
			       const char *note, uint64_t if_match);
struct result registry_set_lockdown(struct registry *registry, const struct actor *actor, bool on,
				    const char *note);
struct result registry_get_lockdown(struct registry *registry);

struct result registry_put_policy(struct registry *registry, const struct actor *actor,
				  const char *name, const json_t *body);
struct result registry_remove_policy(struct registry *registry, const struct actor *actor,
				     const char *name);
struct result registry_get_policy(struct registry *registry, const char *name);
struct result registry_list_policies(struct registry *registry);
struct result registry_list_credentials(struct registry *registry);
struct result registry_list_prices(struct registry *registry);

/* `sandbox` and `cursor` may be NULL. */
struct result registry_list_flows(struct registry *registry, const char *sandbox,
				  bool include_closed, const char *cursor, uint32_t limit);
/* One for each worker. False if a worker does not answer. */
bool registry_worker_stats(struct registry *registry, struct worker_stats *stats);
/* For a caller that may not wait for the workers, and so sends its own query. */
struct worker_rpc *registry_rpc(struct registry *registry);
struct registry_status registry_status(struct registry *registry);
/* Whether any policy or sandbox in force has an inspected rule. */
bool registry_inspects(struct registry *registry);
/* The file's resolvers, routers and search_domains, as an object. */
json_t *registry_site(struct registry *registry);
/* The file in force, with a reference for the caller. */
struct config *registry_config(struct registry *registry);
/* Waits until the events that the workers have queued so far are in the journal. */
void registry_await_events(struct registry *registry, uint64_t timeout);
/* Waits a bounded time until the events that the workers have queued so far can be searched. */
void registry_flush_events(struct registry *registry);
