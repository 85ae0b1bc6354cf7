#include "hooks/hooks.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "hooks/ipc.h"
#include "util/json.h"
#include "util/log.h"
#include "util/loop.h"

/* The current helper, and those of earlier reloads that still have jobs. */
#define HELPERS_MAX 16
#define RESPAWN_INTERVAL SECOND
#define WARNING_INTERVAL MINUTE
#define STOP_TIMEOUT_MS 1000

/* The gateway's record of one helper process. */
struct connection {
	LIST_ENTRY(connection) link;
	struct hooks *hooks;
	struct hook_ipc ipc;
	atomic_bool is_ready; /* the helper has said that it started */
	struct error error; /* why it did not start */
	json_t *jobs; /* the size of each job's document by its incident, oldest first */
	uint64_t job_bytes;
};

/*
 * The helpers' sockets are in an epoll set of their own, which is one source of the loop. That set
 * can be changed without the loop's lock, so a job can be submitted under locks that handlers take.
 * Only the loop's thread reads from a listed connection, or frees one.
 */
struct hooks {
	const struct spawner *spawner;
	int epoll;
	struct connection *reloaded; /* between the two calls of a reload; not listed */

	/* The loop's thread owns these. */
	struct loop_source *sockets;
	struct loop_source *timer;
	void (*on_report)(void *context, const struct hook_report *report);
	void *context;
	uint64_t respawn_at;
	uint64_t warn_at;

	/* For all below, and each connection's output and jobs. Not held in `on_report`. */
	pthread_mutex_t lock;
	LIST_HEAD(, connection) connections;
	uint32_t connection_count;
	struct connection *current; /* gets the new jobs; NULL after its helper's death */
};

static struct connection *
open_connection(struct hooks *hooks, enum hook_spawn_request request, struct error *error)
{
	int socket =
		spawner_connect(hooks->spawner, &hook_spawn_service, request, SOCK_STREAM, error);

	if (socket < 0)
		return NULL;
	struct connection *connection = arena_require(malloc(sizeof(*connection)));

	*connection = (struct connection){
		.hooks = hooks,
		.ipc = {socket},
		.jobs = arena_require(json_object()),
	};
	return connection;
}

static void
close_connection(struct connection *connection)
{
	epoll_ctl(connection->hooks->epoll, EPOLL_CTL_DEL, connection->ipc.socket, NULL);
	hook_ipc_close(&connection->ipc);
	json_decref(connection->jobs);
	free(connection);
}

/* Under the lock. The loop sends the rest when the socket has room. */
static void
flush(struct connection *connection)
{
	struct epoll_event event = {EPOLLIN, {connection}};

	if (!hook_ipc_flush(&connection->ipc))
		event.events |= EPOLLOUT;
	epoll_ctl(connection->hooks->epoll, EPOLL_CTL_MOD, connection->ipc.socket, &event);
}

/* Under the lock. Ends a replaced helper that has no job left; the loop then sees the hang-up. */
static void
retire_if_idle(struct connection *connection)
{
	if (connection != connection->hooks->current && json_object_size(connection->jobs) == 0)
		shutdown(connection->ipc.socket, SHUT_RDWR);
}

/* Under the lock. Adding to an epoll set fails only for want of memory. */
static void
make_current(struct hooks *hooks, struct connection *connection)
{
	struct connection *old = hooks->current;
	struct epoll_event event = {EPOLLIN, {connection}};

	if (epoll_ctl(hooks->epoll, EPOLL_CTL_ADD, connection->ipc.socket, &event) != 0)
		arena_require(NULL);
	LIST_INSERT_HEAD(&hooks->connections, connection, link);
	hooks->connection_count++;
	hooks->current = connection;
	if (old != NULL)
		retire_if_idle(old);
}

static bool
handle_message(void *context, json_t *message)
{
	struct connection *connection = context;
	struct hooks *hooks = connection->hooks;
	struct hook_report report = {.code = -1, .output = ""};
	json_int_t started = 0, finished = 0;
	int status = HOOK_OK, attempts = 0, is_cut = 0;

	if (!connection->is_ready) {
		if (json_get_string(message, "error") != NULL)
			return error_set(&connection->error, "%s",
					 json_get_string(message, "error"));
		connection->is_ready = true;
		return true;
	}
	if (json_unpack(message, "{ss s?s s?i s?i s?I s?I s?i s?s s?s s?b}", "incident",
			&report.incident, "hook", &report.hook, "status", &status, "attempts",
			&attempts, "started", &started, "finished", &finished, "code", &report.code,
			"output", &report.output, "error", &report.error, "cut", &is_cut) != 0)
		return false;
	report.status = status;
	report.attempts = attempts;
	report.started = started;
	report.finished = finished;
	report.is_cut = is_cut;

	if (report.hook == NULL) {
		pthread_mutex_lock(&hooks->lock);
		connection->job_bytes -= json_get_uint(connection->jobs, report.incident);
		json_object_del(connection->jobs, report.incident);
		retire_if_idle(connection);
		pthread_mutex_unlock(&hooks->lock);
	}
	hooks->on_report(hooks->context, &report);
	return true;
}

static void
warn_no_helper(struct hooks *hooks, const struct error *error)
{
	if (!error_is_set(error) || clock_now() < hooks->warn_at)
		return;
	hooks->warn_at = clock_now() + WARNING_INTERVAL;
	log_message("NO HOOK WILL RUN: %s", error->text);
}

/* The request is sent under the lock, so that it cannot overtake a reload's commit. */
static void
respawn_if_dead(void *context)
{
	struct hooks *hooks = context;
	struct error error = {0};

	pthread_mutex_lock(&hooks->lock);
	if (hooks->current == NULL && clock_now() >= hooks->respawn_at) {
		struct connection *connection = open_connection(hooks, HOOK_SPAWN_CURRENT, &error);

		hooks->respawn_at = clock_now() + RESPAWN_INTERVAL;
		if (connection != NULL)
			make_current(hooks, connection);
	}
	pthread_mutex_unlock(&hooks->lock);
	warn_no_helper(hooks, &error);
}

static void
handle_hangup(struct hooks *hooks, struct connection *connection)
{
	const char *incident;
	json_t *size;

	pthread_mutex_lock(&hooks->lock);
	bool was_current = connection == hooks->current;

	LIST_REMOVE(connection, link);
	hooks->connection_count--;
	if (was_current)
		hooks->current = NULL;
	pthread_mutex_unlock(&hooks->lock);

	if (connection->is_ready && (was_current || json_object_size(connection->jobs) > 0))
		log_message("the hook helper has died; hooks without a result run again");
	warn_no_helper(hooks, &connection->error);
	json_object_foreach(connection->jobs, incident, size)
		hooks->on_report(hooks->context, &(struct hook_report){incident, .is_lost = true});
	close_connection(connection);
	respawn_if_dead(hooks);
}

static void
handle_socket(void *context)
{
	struct hooks *hooks = context;
	struct epoll_event event;

	if (epoll_wait(hooks->epoll, &event, 1, 0) != 1)
		return;
	struct connection *connection = event.data.ptr;

	if (event.events & EPOLLOUT) {
		pthread_mutex_lock(&hooks->lock);
		flush(connection);
		pthread_mutex_unlock(&hooks->lock);
	}
	if (!hook_ipc_receive(&connection->ipc, handle_message, connection))
		handle_hangup(hooks, connection);
}

bool
hooks_listen(struct hooks *hooks,
	     void (*on_report)(void *context, const struct hook_report *report), void *context,
	     struct error *error)
{
	hooks->on_report = on_report;
	hooks->context = context;
	hooks->sockets = loop_add_fd(hooks->epoll, handle_socket, hooks, error);
	hooks->timer = loop_add_timer(RESPAWN_INTERVAL / 4, respawn_if_dead, hooks, error);
	if (hooks->sockets != NULL && hooks->timer != NULL)
		return true;
	hooks_unlisten(hooks);
	return false;
}

void
hooks_unlisten(struct hooks *hooks)
{
	loop_remove(hooks->sockets);
	loop_remove(hooks->timer);
	hooks->sockets = hooks->timer = NULL;
}

bool
hooks_submit(struct hooks *hooks, const struct hook_job *job)
{
	size_t size = strlen(job->document);
	json_auto_t *finished = json_array();

	for (const char *const *name = job->finished; name != NULL && *name != NULL; name++)
		json_array_append_new(finished, json_string(*name));
	pthread_mutex_lock(&hooks->lock);
	struct connection *to = hooks->current;
	bool is_accepted =
		to != NULL && to->is_ready && json_object_size(to->jobs) < HOOK_IPC_JOBS_MAX &&
		to->job_bytes + size <= HOOK_IPC_BYTES_MAX &&
		json_object_set_new(to->jobs, job->incident, json_integer((json_int_t)size)) == 0;

	if (is_accepted) {
		to->job_bytes += size;
		hook_ipc_queue(&to->ipc,
			       arena_require(json_pack("{ss ss ss sO sb}", "incident",
						       job->incident, "cause", job->cause,
						       "document", job->document, "finished",
						       finished, "is_stored", job->is_stored)));
		flush(to);
	}
	pthread_mutex_unlock(&hooks->lock);
	return is_accepted;
}

void
hooks_note_stored(struct hooks *hooks, const char *incident)
{
	struct connection *connection;

	pthread_mutex_lock(&hooks->lock);
	LIST_FOREACH(connection, &hooks->connections, link) {
		if (json_object_get(connection->jobs, incident) == NULL)
			continue;
		hook_ipc_queue(&connection->ipc, json_pack("{ss}", "stored", incident));
		flush(connection);
	}
	pthread_mutex_unlock(&hooks->lock);
}

bool
hooks_is_alive(struct hooks *hooks)
{
	pthread_mutex_lock(&hooks->lock);
	bool is_alive = hooks->current != NULL && hooks->current->is_ready;

	pthread_mutex_unlock(&hooks->lock);
	return is_alive;
}

/* Asks for a helper, and blocks until it is ready. NULL with the error set. */
static struct connection *
start_helper(struct hooks *hooks, enum hook_spawn_request request, struct error *error)
{
	struct connection *connection = open_connection(hooks, request, error);

	while (connection != NULL && !connection->is_ready) {
		poll(&(struct pollfd){connection->ipc.socket, POLLIN}, 1, -1);
		if (hook_ipc_receive(&connection->ipc, handle_message, connection))
			continue;
		error_set(&connection->error, "cannot start the hook helper: it ended at once");
		error_set(error, "%s", connection->error.text);
		close_connection(connection);
		return NULL;
	}
	return connection;
}

bool
hooks_begin_reload(struct hooks *hooks, struct error *error)
{
	pthread_mutex_lock(&hooks->lock);
	bool has_room = hooks->connection_count < HELPERS_MAX;

	pthread_mutex_unlock(&hooks->lock);
	if (!has_room)
		return error_set(error, "the hooks of %d earlier reloads are still running",
				 HELPERS_MAX - 1);
	hooks->reloaded = start_helper(hooks, HOOK_SPAWN_RELOADED, error);
	return hooks->reloaded != NULL;
}

void
hooks_end_reload(struct hooks *hooks, bool is_accepted)
{
	if (!is_accepted) {
		close_connection(hooks->reloaded);
		return;
	}
	pthread_mutex_lock(&hooks->lock);
	spawner_send(hooks->spawner, &hook_spawn_service, HOOK_COMMIT_RELOAD);
	make_current(hooks, hooks->reloaded);
	pthread_mutex_unlock(&hooks->lock);
}

struct hooks *
hooks_start(const struct spawner *spawner, struct error *error)
{
	struct hooks *hooks = arena_require(malloc(sizeof(*hooks)));
	struct connection *connection = NULL;

	*hooks = (struct hooks){
		.spawner = spawner,
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (hooks->epoll < 0)
		error_set(error, "cannot start the hook helper: %m");
	else
		connection = start_helper(hooks, HOOK_SPAWN_CURRENT, error);
	if (connection == NULL) {
		hooks_stop(hooks);
		return NULL;
	}
	make_current(hooks, connection);
	return hooks;
}

void
hooks_stop(struct hooks *hooks)
{
	for (struct connection *next = LIST_FIRST(&hooks->connections), *connection;
	     (connection = next) != NULL;) {
		struct pollfd writable = {connection->ipc.socket, POLLOUT};

		/* The helper must get every job that is not stored, since no later start has it. */
		while (!hook_ipc_flush(&connection->ipc) && poll(&writable, 1, STOP_TIMEOUT_MS) > 0)
			continue;
		next = LIST_NEXT(connection, link);
		shutdown(connection->ipc.socket, SHUT_RDWR);
		close_connection(connection);
	}
	close(hooks->epoll);
	free(hooks);
}
