/* What the files of the registry share. registry/state_thread.h says who may touch what. */
#pragma once

#include "registry/journal_writer.h"
#include "registry/observer.h"
#include "registry/state_thread.h"
#include "registry/table.h"
#include "spending/calls.h"
#include "util/loop.h"
#include "util/thread.h"

struct lockdown {
	bool is_on;
	uint64_t changes;
	uint64_t saved_changes;
	uint64_t since; /* nanoseconds since 1970, or NEVER while it is off */
	json_t *note; /* never NULL */
};

struct registry {
	/* Set when it is opened. */
	struct store *reader; /* for any thread */
	struct journal *journal;
	struct event_search *event_search;
	struct shared_state *shared;
	struct worker_rpc *rpc;
	struct journal_writer writer;
	uint32_t workers;
	struct thread thread;
	int progress_fd;
	struct loop_source *progress_source;

	/* The state thread's alone. */
	struct store *store;
	struct spending_calls *calls;
	const struct registry_observer *observer; /* there is one while the API is served */
	void (*periodic)(void *context);
	void *periodic_context;
	bool has_begun; /* the workers have had a command */
	bool has_stopped; /* the last state has been polled */
	struct worker_query *unanswered; /* a poll that has timed out */
	uint64_t polled_at; /* when the last poll was sent */
	uint64_t sync_at; /* the earliest time for a sync that no thread waits for */
	uint64_t full_sync_at;
	uint64_t retry_at; /* the earliest time for such a sync to write, after a failure */
	int64_t stored_offset; /* the wall clock's, as the disk has it */
	uint64_t committed_at; /* of the last transaction that wrote */
	uint64_t closed_version; /* of the closed addresses, as the disk has them */

	/* Never held while waiting for anything, as containment needs it. */
	pthread_mutex_t lock;
	/* The state thread changes these two under `lock`, and so reads them without it. */
	struct config *config;
	struct registry_table table;
	/* Any thread changes these under `lock`. */
	STAILQ_HEAD(, sandbox_entry) unsaved;
	atomic_uint unsaved_count; /* may be read without the lock */
	json_t *unsaved_audits; /* a list of copies for the outbox */
	struct lockdown lockdown;
	TAILQ_HEAD(, queued_job) jobs;
	uint32_t job_count;
	atomic_bool wants_sync; /* may be read without the lock */
	bool wants_full_sync;
	uint64_t syncs_begun;
	uint64_t syncs_done;
	enum sync_result last_sync;
	pthread_cond_t progress; /* a job or a sync is done */

	atomic_uint urgent_waiters; /* for `lock`; see registry_lock_urgent() */
	atomic_uint disk_waiters; /* containments and lockdowns whose answers wait for the disk */
	atomic_bool wants_save; /* see state_request_save() */
	_Atomic uint64_t postponed_to; /* 0 unless the next sync has been put off */
	atomic_bool stores_calls; /* model calls have left the workers, and are not stored yet */
	atomic_bool is_behind; /* the disk has refused something that is in force */
	atomic_bool lacks_sandbox; /* one of the file's ended just as a reload lengthened its ttl */
	atomic_bool has_shared_targets; /* see hook_conflicts_exist() */
	_Atomic uint64_t store_failures;
};

/* How long an answer about what is in force already waits for connections to be reset. */
#define REGISTRY_RESET_TIMEOUT SECOND

/*
 * Takes `lock` for what may be a containment or lockdown. Whoever holds it for thousands of steps
 * calls registry_yield() between them, since a mutex that is only let go and taken again would
 * not reach the waiter.
 */
void registry_lock_urgent(struct registry *registry);
void registry_yield(struct registry *registry);

/* The first job: puts the stored state and the file in force. It logs why it fails. */
struct result registry_restore(void *context);

/* The report of an entry that a change has just removed. It waits for the last state. */
struct result registry_report_removed(struct registry *registry, struct sandbox_entry *entry);

/* These two return the command's number. */
uint64_t registry_send(struct registry *registry, enum command_type type, uint64_t generation);
/*
 * For a command that contains a sandbox. `details` becomes the notice's containment_details.
 * `network` and `key` are NULL, or name the sandbox as struct command describes.
 */
uint64_t registry_send_containment(struct registry *registry, struct command command,
				   const json_t *details, const char *network,
				   const struct addr *key);

/* In a job: replaces a sandbox's approved rules, by none if NULL. It does not wait. */
void registry_set_approved_rules(struct registry *registry, uint64_t generation,
				 const struct approved_rules *approved);

/* The network of that name, and the one that could give out that id. Each may be NULL. */
const struct sandbox_def *registry_find_network(const struct config *config, const char *name);
const struct sandbox_def *registry_network_of_id(const struct config *config, const char *id);

struct result registry_error_timeout(void);
struct result registry_error_unconfirmed(void);
/* These two are for the thread whose transaction has just failed. */
struct result registry_error_disk(void);
struct result registry_error_read(void);
struct result registry_error_journal(void);
struct result registry_error_no_sandbox(const char *id);
/* Good if the sandbox's generation, which is 0 if there is none, fits `If-Match`. */
struct result registry_check_if_match(uint64_t generation, uint64_t if_match);
