/*
 * The control side's end of every worker's channel. It gives each command to all workers in one
 * order, keeping what does not fit yet, and passes their events on. Any thread, except that one
 * alone calls worker_rpc_poll().
 */
#pragma once

#include "base/error.h"
#include "channel/channel.h"
#include "config/config.h"
#include "sandbox/shared_by_workers.h"

struct worker_rpc_options {
	struct channel *const *channels; /* one for each worker; nobody else sends to them */
	uint32_t workers;
	/* False leaves the event in its queue, to be offered again. */
	bool (*on_event)(void *context, const struct record *record);
	void *context;
};

struct worker_rpc;

struct worker_rpc *worker_rpc_create(const struct worker_rpc_options *options);
/* Once the workers have stopped. */
void worker_rpc_destroy(struct worker_rpc *rpc);

/*
 * Takes the command's reference for every worker, and never waits for one. An urgent command
 * overtakes those before it. Returns its number.
 */
uint64_t worker_rpc_send(struct worker_rpc *rpc, struct command command);
/* The same, holding `ref` until the command is done, even if its sender gives up. */
uint64_t worker_rpc_send_with(struct worker_rpc *rpc, struct command command, struct ref *ref);
/* For a single worker that stores nothing: the global settings and every sandbox. */
uint64_t worker_rpc_send_config(struct worker_rpc *rpc, const struct config *config,
				struct shared_state *shared);

/* Whether every worker has finished the commands up to that number. */
bool worker_rpc_is_done(const struct worker_rpc *rpc, uint64_t number);
/* Returns an eventfd, or -1, that every worker writes to for `signal`. The caller closes it. */
int worker_rpc_listen(struct worker_rpc *rpc, enum channel_signal signal, struct error *error);
/*
 * Has the threads in the worker_rpc_await functions look again, and sends the commands that fit.
 * Call it at each CHANNEL_PROGRESS signal, and when records that are awaited have been consumed.
 */
void worker_rpc_wake(struct worker_rpc *rpc);
/* Waits until that command is done. False if that takes longer than `timeout`. */
bool worker_rpc_await(struct worker_rpc *rpc, uint64_t number, uint64_t timeout);
/* Waits up to `timeout` for the flows that the commands up to that number end to be reset. */
void worker_rpc_await_resets(struct worker_rpc *rpc, uint64_t number, uint64_t timeout);
/* The number of the latest command. */
uint64_t worker_rpc_last_sent(struct worker_rpc *rpc);
/* Whether any worker has something to be saved that should not wait. */
bool worker_rpc_has_unsaved(const struct worker_rpc *rpc);
/* These two are about the messages of channel/model_call.h. One thread alone takes them. */
bool worker_rpc_has_model_calls(const struct worker_rpc *rpc);
struct model_call_message *worker_rpc_take_model_calls(struct worker_rpc *rpc, uint32_t worker);
/* Whether so many references of worker_rpc_send_with() are held that no more should be added. */
bool worker_rpc_is_backlogged(struct worker_rpc *rpc);

/* Consumes a bounded number of records and sends the commands that fit. True if anything moved. */
bool worker_rpc_poll(struct worker_rpc *rpc);
/* Waits for the records queued so far to be consumed. False if that takes too long. */
bool worker_rpc_await_records(struct worker_rpc *rpc, uint64_t timeout);

/* Between these two no worker's reference is dropped, so what an answer points to stays valid. */
void worker_rpc_read_lock(struct worker_rpc *rpc);
void worker_rpc_read_unlock(struct worker_rpc *rpc);

/* How long anything waits for a worker. */
#define WORKER_TIMEOUT (5 * SECOND)

/* A query for every worker. It lasts until they and its sender are all done with it. */
struct worker_query {
	struct ref ref;
	uint64_t number; /* of its command */
	uint64_t *generations;
	uint32_t workers;
	struct channel_query queries[];
};

/* Gives every worker a copy of `model`. Its reference count is 1. */
struct worker_query *worker_query_create(uint32_t workers, const struct channel_query *model);
void worker_query_send(struct worker_query *request, struct worker_rpc *rpc,
		       enum command_type type);
/* Sends it and waits. False unless every worker has answered in full. */
bool worker_query_run(struct worker_query *request, struct worker_rpc *rpc);
