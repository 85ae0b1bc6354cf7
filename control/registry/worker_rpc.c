#include "registry/worker_rpc.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/clock.h"

/* From one channel in one turn, so that a busy worker does not starve the others. */
#define RECORDS_AT_ONCE 1024
#define REFS_MAX 1024

struct pending_command {
	STAILQ_ENTRY(pending_command) link;
	struct command command;
	uint64_t number;
	struct ref *ref;
};

struct worker_rpc {
	struct worker_rpc_options options;
	pthread_rwlock_t ref_put_lock;
	pthread_mutex_t lock; /* for all below */
	pthread_cond_t progress;
	STAILQ_HEAD(, pending_command) commands; /* until they are done */
	struct pending_command *unsent[WORKERS_MAX]; /* each worker's next, or NULL */
	uint64_t last_number;
	uint32_t refs;
	atomic_bool is_busy; /* `commands` is not empty; may be read without the lock */
};

struct worker_rpc *
worker_rpc_create(const struct worker_rpc_options *options)
{
	struct worker_rpc *rpc = arena_require(malloc(sizeof(*rpc)));

	*rpc = (struct worker_rpc){
		.options = *options,
		.ref_put_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.progress = PTHREAD_COND_INITIALIZER,
	};
	STAILQ_INIT(&rpc->commands);
	return rpc;
}

static struct ref *
ref_for_workers(const struct command *command)
{
	switch (command->type) {
	case COMMAND_SET_GLOBAL:
		return command->global->ref;
	case COMMAND_REGISTER:
	case COMMAND_RESTORE:
	case COMMAND_UPDATE:
		return command->def->ref;
	default:
		return NULL;
	}
}

static void
free_oldest(struct worker_rpc *rpc)
{
	struct pending_command *pending = STAILQ_FIRST(&rpc->commands);

	STAILQ_REMOVE_HEAD(&rpc->commands, link);
	if (pending->ref != NULL) {
		ref_put(pending->ref);
		rpc->refs--;
	}
	free(pending);
}

void
worker_rpc_destroy(struct worker_rpc *rpc)
{
	if (rpc == NULL)
		return;
	while (!STAILQ_EMPTY(&rpc->commands))
		free_oldest(rpc);
	free(rpc);
}

bool
worker_rpc_is_done(const struct worker_rpc *rpc, uint64_t number)
{
	for (uint32_t worker = 0; worker < rpc->options.workers; worker++) {
		if (channel_commands_done(rpc->options.channels[worker]) < number)
			return false;
	}
	return true;
}

bool
worker_rpc_has_unsaved(const struct worker_rpc *rpc)
{
	for (uint32_t worker = 0; worker < rpc->options.workers; worker++) {
		if (channel_has_unsaved(rpc->options.channels[worker]))
			return true;
	}
	return worker_rpc_has_model_calls(rpc);
}

bool
worker_rpc_has_model_calls(const struct worker_rpc *rpc)
{
	for (uint32_t worker = 0; worker < rpc->options.workers; worker++) {
		if (channel_model_calls_waiting(rpc->options.channels[worker]) > 0)
			return true;
	}
	return false;
}

struct model_call_message *
worker_rpc_take_model_calls(struct worker_rpc *rpc, uint32_t worker)
{
	return channel_take_model_calls(rpc->options.channels[worker]);
}

static bool
send_queued(struct worker_rpc *rpc)
{
	bool moved = false;

	for (uint32_t worker = 0; worker < rpc->options.workers; worker++) {
		struct channel *channel = rpc->options.channels[worker];
		struct pending_command **next = &rpc->unsent[worker];

		while (*next != NULL && channel_send_command(channel, &(*next)->command)) {
			*next = STAILQ_NEXT(*next, link);
			moved = true;
		}
	}
	return moved;
}

uint64_t
worker_rpc_send_with(struct worker_rpc *rpc, struct command command, struct ref *ref)
{
	struct pending_command *pending = arena_require(malloc(sizeof(*pending)));
	struct ref *for_workers = ref_for_workers(&command);

	if (ref != NULL)
		ref_get(ref);
	pthread_mutex_lock(&rpc->lock);
	uint64_t number = ++rpc->last_number;

	*pending = (struct pending_command){.command = command, .number = number, .ref = ref};
	STAILQ_INSERT_TAIL(&rpc->commands, pending, link);
	rpc->refs += ref != NULL;
	rpc->is_busy = true;
	for (uint32_t worker = 0; worker < rpc->options.workers; worker++) {
		if (for_workers != NULL)
			ref_get(for_workers);
		if (rpc->unsent[worker] == NULL)
			rpc->unsent[worker] = pending;
		if (command_is_urgent(&command))
			channel_send_urgent(rpc->options.channels[worker], &command, number);
	}
	send_queued(rpc);
	pthread_mutex_unlock(&rpc->lock);
	return number;
}

uint64_t
worker_rpc_send(struct worker_rpc *rpc, struct command command)
{
	return worker_rpc_send_with(rpc, command, NULL);
}

uint64_t
worker_rpc_send_config(struct worker_rpc *rpc, const struct config *config,
		       struct shared_state *shared)
{
	worker_rpc_send(rpc,
			(struct command){.type = COMMAND_SET_GLOBAL, .global = &config->global});
	for (uint32_t i = 0; i < config->sandbox_count; i++) {
		const struct command command = {
			.type = COMMAND_REGISTER,
			.generation = shared_next_generation(shared),
			.def = &config->sandboxes[i],
		};

		worker_rpc_send(rpc, command);
	}
	return worker_rpc_last_sent(rpc);
}

uint64_t
worker_rpc_last_sent(struct worker_rpc *rpc)
{
	pthread_mutex_lock(&rpc->lock);
	uint64_t number = rpc->last_number;

	pthread_mutex_unlock(&rpc->lock);
	return number;
}

static bool
send_and_reap(struct worker_rpc *rpc)
{
	if (!rpc->is_busy)
		return false;
	pthread_mutex_lock(&rpc->lock);
	bool moved = send_queued(rpc);

	while (!STAILQ_EMPTY(&rpc->commands) &&
	       worker_rpc_is_done(rpc, STAILQ_FIRST(&rpc->commands)->number))
		free_oldest(rpc);
	rpc->is_busy = !STAILQ_EMPTY(&rpc->commands);
	pthread_mutex_unlock(&rpc->lock);
	return moved;
}

int
worker_rpc_listen(struct worker_rpc *rpc, enum channel_signal signal, struct error *error)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	bool ok = fd >= 0;

	for (uint32_t worker = 0; ok && worker < rpc->options.workers; worker++)
		ok = channel_set_eventfd(rpc->options.channels[worker], signal, fd);
	if (ok)
		return fd;
	error_set(error, "cannot listen to the workers: %m");
	if (fd >= 0)
		close(fd);
	return -1;
}

void
worker_rpc_wake(struct worker_rpc *rpc)
{
	pthread_mutex_lock(&rpc->lock);
	send_queued(rpc);
	pthread_mutex_unlock(&rpc->lock);
	pthread_cond_broadcast(&rpc->progress);
}

/* Waits until a counter of the channel has reached `target`. False if `deadline` comes first. */
static bool
await_counter(struct worker_rpc *rpc, const struct channel *channel,
	      uint64_t (*counter)(const struct channel *channel), uint64_t target,
	      const struct timespec *deadline)
{
	pthread_mutex_lock(&rpc->lock);
	while (counter(channel) < target &&
	       pthread_cond_clockwait(&rpc->progress, &rpc->lock, CLOCK_MONOTONIC, deadline) == 0)
		continue;
	pthread_mutex_unlock(&rpc->lock);
	return counter(channel) >= target;
}

bool
worker_rpc_await(struct worker_rpc *rpc, uint64_t number, uint64_t timeout)
{
	const struct timespec deadline = clock_deadline(timeout);

	for (uint32_t worker = 0; worker < rpc->options.workers; worker++)
		await_counter(rpc, rpc->options.channels[worker], channel_commands_done, number,
			      &deadline);
	return worker_rpc_is_done(rpc, number);
}

void
worker_rpc_await_resets(struct worker_rpc *rpc, uint64_t number, uint64_t timeout)
{
	const struct timespec deadline = clock_deadline(timeout);

	for (uint32_t worker = 0; worker < rpc->options.workers; worker++)
		await_counter(rpc, rpc->options.channels[worker], channel_commands_applied, number,
			      &deadline);
}

bool
worker_rpc_is_backlogged(struct worker_rpc *rpc)
{
	send_and_reap(rpc);
	pthread_mutex_lock(&rpc->lock);
	bool is_backlogged = rpc->refs >= REFS_MAX;

	pthread_mutex_unlock(&rpc->lock);
	return is_backlogged;
}

static bool
handle_record(struct worker_rpc *rpc, const struct record *record)
{
	if (record->type != RECORD_REF_PUT)
		return rpc->options.on_event(rpc->options.context, record);
	pthread_rwlock_wrlock(&rpc->ref_put_lock);
	ref_put(record->ref);
	pthread_rwlock_unlock(&rpc->ref_put_lock);
	return true;
}

static bool
handle_records(struct worker_rpc *rpc, struct channel *channel)
{
	size_t taken;

	for (taken = 0; taken < RECORDS_AT_ONCE; taken++) {
		const struct record *record = channel_peek(channel);

		if (record == NULL || !handle_record(rpc, record))
			break;
		channel_consume(channel);
	}
	return taken > 0;
}

bool
worker_rpc_poll(struct worker_rpc *rpc)
{
	bool moved = false;

	for (uint32_t worker = 0; worker < rpc->options.workers; worker++)
		moved |= handle_records(rpc, rpc->options.channels[worker]);
	return send_and_reap(rpc) || moved;
}

static uint64_t
records_consumed(const struct channel *channel)
{
	return ring_consumed(channel_records(channel));
}

bool
worker_rpc_await_records(struct worker_rpc *rpc, uint64_t timeout)
{
	const struct timespec deadline = clock_deadline(timeout);

	for (uint32_t worker = 0; worker < rpc->options.workers; worker++) {
		const struct channel *channel = rpc->options.channels[worker];

		if (!await_counter(rpc, channel, records_consumed,
				   ring_produced(channel_records(channel)), &deadline))
			return false;
	}
	return true;
}

void
worker_rpc_read_lock(struct worker_rpc *rpc)
{
	pthread_rwlock_rdlock(&rpc->ref_put_lock);
}

void
worker_rpc_read_unlock(struct worker_rpc *rpc)
{
	pthread_rwlock_unlock(&rpc->ref_put_lock);
}

static void
destroy(struct ref *ref)
{
	struct worker_query *request = CONTAINER_OF(ref, struct worker_query, ref);

	for (uint32_t worker = 0; worker < request->workers; worker++)
		channel_query_clear(&request->queries[worker]);
	free(request->generations);
	free(request);
}

struct worker_query *
worker_query_create(uint32_t workers, const struct channel_query *model)
{
	struct worker_query *request =
		arena_require(calloc(1, sizeof(*request) + workers * sizeof(*model)));
	size_t size = model->generation_count * sizeof(*model->generations);

	request->ref.destroy = destroy;
	ref_get(&request->ref);
	request->workers = workers;
	if (size > 0)
		request->generations =
			memcpy(arena_require(malloc(size)), model->generations, size);
	for (uint32_t worker = 0; worker < workers; worker++) {
		request->queries[worker] = *model;
		request->queries[worker].generations = request->generations;
	}
	return request;
}

void
worker_query_send(struct worker_query *request, struct worker_rpc *rpc, enum command_type type)
{
	const struct command command = {.type = type, .queries = request->queries};

	request->number = worker_rpc_send_with(rpc, command, &request->ref);
}

bool
worker_query_run(struct worker_query *request, struct worker_rpc *rpc)
{
	if (worker_rpc_is_backlogged(rpc))
		return false;
	worker_query_send(request, rpc, COMMAND_QUERY);
	if (!worker_rpc_await(rpc, request->number, WORKER_TIMEOUT))
		return false;
	for (uint32_t worker = 0; worker < request->workers; worker++) {
		if (request->queries[worker].failed)
			return false;
	}
	return true;
}
