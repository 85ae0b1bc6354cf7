/*
 * Keeps a proxy running. It asks the root helper for one, gives the workers its descriptors, takes
 * them away when it dies or hangs, and asks for the next. That work is on util/loop. The main
 * thread makes these calls, but for the last two, which are for any thread.
 */
#pragma once

#include "events/journal/journal.h"
#include "host/spawner.h"
#include "registry/worker_rpc.h"

struct supervisor;

struct proxy_status {
	bool is_up;
	bool has_been_up;
	uint64_t restarts; /* how many proxies have come up after the first */
	uint64_t authority_expires; /* in seconds since 1970, or 0 without an authority */
	struct error error; /* why it is down, or why it last was */
};

/* Asks for the first proxy, which starts while the caller does other things. */
struct supervisor *supervisor_create(const struct spawner *spawner, uint32_t workers);
/* Waits for that proxy. If it cannot start, the gateway may go on, and later attempts are made. */
bool supervisor_await_proxy(struct supervisor *supervisor, struct error *error);
/* On return, the workers have the descriptors of the proxy that is up. */
bool supervisor_start(struct supervisor *supervisor, struct worker_rpc *rpc,
		      struct journal *journal, struct error *error);
/* Call it before `rpc` is destroyed. For these two, `supervisor` may be NULL. */
void supervisor_stop(struct supervisor *supervisor);
/* Ends the proxy, once the workers have stopped. */
void supervisor_destroy(struct supervisor *supervisor);

/*
 * Has the root helper read the proxy's files again. The proxy then has the new credentials beside
 * the old ones, and nothing else has changed. The second function may be called without the first.
 */
bool supervisor_begin_reload(struct supervisor *supervisor, struct error *error);
void supervisor_end_reload(struct supervisor *supervisor, bool is_accepted);

struct proxy_status supervisor_status(struct supervisor *supervisor);
/* A copy of the authority's certificates as PEM, or NULL if there is no authority. */
const char *supervisor_authority(struct supervisor *supervisor, struct arena *arena);
