/*
 * The state thread. It alone writes state.db and changes the registry's table.
 *
 * It alternates between two kinds of work. A *sync* polls the workers for the sandboxes that have
 * changed, stores them in one transaction, and tells the workers, who may then spend the leases
 * that were stored (registry/save.c). It also stores and answers their model calls
 * (registry/spending.c). A *job* is a function that another thread has queued and
 * waits for: a change of sandboxes or policies, a reload, a release, an approval, a token, or a
 * change to an incident. A sync that is due comes before the next job, so a lease waits for one job
 * at most. Request bodies are compiled before their job, and its caller waits for the workers and
 * the journal afterwards. A stalled worker holds the thread up for a second, or once for
 * WORKER_TIMEOUT if a job needs a sync. Later jobs go on without the worker.
 *
 * Nothing else runs between a job's steps, so a job reads the table without a lock, and an older
 * state is never stored after a newer one. Other threads copy what they need under the registry's
 * lock, and read state.db through connections of their own. A reader that must not show what a
 * crash could undo waits for the next sync; it never polls or commits itself.
 *
 * Containment and lockdown are no jobs, as they must not wait for the disk. The caller's thread
 * sends them under the registry's lock, and the next sync stores them. Their opposites are jobs
 * that send under the same lock, so the workers and the table see one order. The worker sends a
 * notice of each containment to util/loop, which opens the incident in memory and starts its hooks.
 * That notice is sent before the worker answers any later poll. So a sync that finds a containment
 * also finds its incident, and stores both in one transaction. Until a sync has found the
 * containment, the incident is not stored, so a crash never leaves either without the other.
 *
 * Locks are taken in this order: the incidents', the registry's, and worker_rpc's. None is held
 * while waiting for a disk or a worker.
 */
#pragma once

#include "registry/registry.h"

enum sync_result {
	SYNC_TIMEOUT, /* of a worker, or of the wait for the state thread */
	SYNC_NO_DISK,
	SYNC_STORED,
};

/* A good result of a job need have no body. */
typedef struct result state_job(void *context);

/* For the main thread, while util/loop runs. Between them the state thread owns the store. */
bool state_thread_start(struct registry *registry, struct error *error);
void state_thread_stop(struct registry *registry);

/*
 * Runs a job and returns its result. If the queue is full, or the job has not begun within 15
 * seconds, it does not run and the result is registry_error_timeout(). A job may call this too.
 */
struct result state_run(struct registry *registry, state_job *job, void *context);
/* The same, returning only whether the result is good. */
bool state_try(struct registry *registry, state_job *job, void *context);
/* Like state_try() without those limits, for starting and stopping. */
bool state_run_always(struct registry *registry, state_job *job, void *context);

/*
 * Waits up to 15 seconds for a sync that begins after the call. In a job, it runs one. A sync that
 * is not full leaves out bytes that no limit counts, and long lists of pins.
 */
enum sync_result state_sync(struct registry *registry, bool is_full);
/* Waits up to 2 seconds, for an answer that is right even if the disk hangs. */
void state_sync_briefly(struct registry *registry);
/* Has the next sync come soon and call the observer's `write`. It never waits. */
void state_request_save(struct registry *registry);
/*
 * Puts off a sync that no thread waits for by 3 ms, so that it does not take the processor from a
 * hook that is starting. A sync is put off once at most. It never waits.
 */
void state_postpone_sync(struct registry *registry);

/* In a job: has the state thread call `task`, unless that is NULL, about once a second. */
void state_set_periodic(struct registry *registry, void (*task)(void *context), void *context);
/* In a job: good if the disk takes a change and its audit event now. */
struct result state_probe_disk(struct registry *registry);
