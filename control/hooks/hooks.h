/* The gateway's end of the helper processes that run hooks. Any thread, once it has started. */
#pragma once

#include "hooks/spawn_service.h"

/* clang-format off */
#define HOOK_STATUSES(X) \
	X(HOOK_PENDING, "pending") \
	X(HOOK_RUNNING, "running") \
	X(HOOK_OK, "ok") \
	X(HOOK_FAILED, "failed") \
	X(HOOK_TIMEOUT, "timeout")
/* clang-format on */

enum hook_status {
	HOOK_STATUSES(ENUMERATOR)
};

/* The pointers are valid only during the callback. */
struct hook_report {
	const char *incident;
	const char *hook; /* NULL in an incident's last report: all its hooks have run */
	enum hook_status status;
	uint32_t attempts;
	uint64_t started; /* nanoseconds since 1970; 0 while it is pending */
	uint64_t finished; /* 0 until it has ended */
	int code; /* the exit status or HTTP status, or -1 */
	const char *output; /* valid UTF-8, and bounded */
	const char *error; /* why it failed, in words, or NULL */
	bool is_cut; /* the output was truncated */
	bool is_lost; /* the job's helper has died, so submit it again; only `incident` is set */
};

struct hook_job {
	const char *incident; /* its id */
	const char *cause;
	const char *document; /* the incident as JSON */
	const char *const *finished; /* hooks that ended before a restart; it ends in NULL */
	bool is_stored; /* if not, the helper runs it even after the gateway has gone */
};

struct hooks;

/* The root helper must have hook_spawn_service, and must outlive the hooks. */
struct hooks *hooks_start(const struct spawner *spawner, struct error *error);
/* Call it after hooks_unlisten(). Jobs that have not finished are for the next start to submit. */
void hooks_stop(struct hooks *hooks);

/*
 * For one thread. hooks_begin_reload() has the file read again, with privileges, and changes
 * nothing. If it succeeds, call hooks_end_reload(). Jobs that are under way finish with the hooks
 * that they began with.
 */
bool hooks_begin_reload(struct hooks *hooks, struct error *error);
void hooks_end_reload(struct hooks *hooks, bool is_accepted);

/*
 * Adds the helpers to util/loop, whose thread calls `on_report`. A job's reports are HOOK_PENDING
 * for each hook that its cause selects, then HOOK_RUNNING and a result for each in turn, and then
 * the last. The caller of these two must hold no lock that a handler of the loop takes.
 */
bool hooks_listen(struct hooks *hooks,
		  void (*on_report)(void *context, const struct hook_report *report), void *context,
		  struct error *error);
/* On return, `on_report` is not running, and is not called again. */
void hooks_unlisten(struct hooks *hooks);

/* Copies the job and never waits. False if there is no room or no helper: try again later. */
bool hooks_submit(struct hooks *hooks, const struct hook_job *job);
/* Tells the helper that a job's incident has been stored since it was submitted. Never waits. */
void hooks_note_stored(struct hooks *hooks, const char *incident);
/* False from a helper's death until another has taken its place. */
bool hooks_is_alive(struct hooks *hooks);
