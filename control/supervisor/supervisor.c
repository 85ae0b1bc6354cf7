#include "supervisor/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "events/control_event.h"
#include "proxy/spawn/message.h"
#include "proxy/spawn/service.h"
#include "util/fd_message.h"
#include "util/log.h"
#include "util/loop.h"

/* Times are counted in ticks of the loop, so a suspended host does not look like a hung proxy. */
#define TICK (100 * MILLISECOND)
#define HEARTBEAT_TIMEOUT (10 * SECOND)
#define ANSWER_TIMEOUT (30 * SECOND) /* of the root helper, and of a proxy that starts */
/* The delay before a restart doubles, until a proxy has stayed up for STABLE_TIME. */
#define DELAY_MAX (5 * SECOND)
#define DELAY_MAX_IF_NEVER_UP MINUTE
#define STABLE_TIME MINUTE

enum state {
	STATE_DOWN,
	STATE_LOADING, /* the root helper has yet to answer */
	STATE_STARTING,
	STATE_UP,
};

struct authority_info {
	char *certificates;
	uint64_t expires;
};

struct supervisor {
	const struct spawner *spawner;
	uint32_t workers;
	struct worker_rpc *rpc; /* NULL until supervisor_start() */
	struct journal *journal;
	int epoll; /* has the proxy's socket, so that the loop's source never changes */
	struct loop_source *source;
	struct loop_source *timer;
	struct authority_info reloaded; /* the main thread's, between the two calls of a reload */

	/* The loop's thread owns these, once it has started. */
	enum state state;
	int socket; /* to the proxy, unless it is down */
	struct proxy_fds fds[WORKERS_MAX];
	bool has_fds;
	uint64_t withdrawal; /* the number of the command that took `fds` from the workers */
	uint64_t now;
	uint64_t deadline; /* of the proxy's next message or, while it is down, of the next start */
	uint64_t up_since;
	uint64_t delay;

	pthread_mutex_t lock; /* for these two */
	struct proxy_status status;
	char *certificates;
};

/* Returns as recv() does. The proxy may be subverted, so a message is checked and terminated. */
static ssize_t
receive(int socket, struct spawn_message *message, int *fds, size_t fd_count)
{
	const ssize_t header_size = offsetof(struct spawn_message, text);
	ssize_t size = fd_message_receive(socket, message, sizeof(*message) - 1, fds, fd_count);

	if (size < header_size)
		return size < 0 && errno == EAGAIN ? -1 : 0;
	message->text[size - header_size] = '\0';
	return size;
}

static bool
await_message(int socket, uint64_t timeout)
{
	struct pollfd readable = {socket, POLLIN};

	return TEMP_FAILURE_RETRY(poll(&readable, 1, (int)(timeout / MILLISECOND))) > 0;
}

static struct authority_info
read_authority(const struct spawn_message *message)
{
	return (struct authority_info){arena_require(strdup(message->text)), message->expires};
}

static void
set_authority(struct supervisor *supervisor, struct authority_info authority)
{
	pthread_mutex_lock(&supervisor->lock);
	free(supervisor->certificates);
	supervisor->certificates = authority.certificates;
	supervisor->status.authority_expires = authority.expires;
	pthread_mutex_unlock(&supervisor->lock);
}

static void
report(struct supervisor *supervisor, const char *action, const char *text, const char *cause)
{
	struct error note = {0};

	error_set(&note, "%s%s", text, cause);
	log_message("%s", note.text);
	journal_buffer_audit(supervisor->journal,
			     &(struct audit){&(struct actor){0}, action, .note = note.text});
}

static void
report_down(struct supervisor *supervisor, const char *cause)
{
	report(supervisor, "proxy.down",
	       "the proxy is down, so inspected rules pass nothing: ", cause);
}

static uint64_t
give_workers(struct supervisor *supervisor, const struct proxy_fds *fds)
{
	return worker_rpc_send(supervisor->rpc,
			       (struct command){.type = COMMAND_SET_PROXY, .proxy = fds});
}

static void
close_fds(struct supervisor *supervisor)
{
	for (uint32_t i = 0; supervisor->has_fds && i < supervisor->workers; i++) {
		close(supervisor->fds[i].tun);
		close(supervisor->fds[i].socket);
	}
	supervisor->has_fds = false;
}

/* A proxy that is still running exits when it sees this, or is killed at the next start. */
static void
close_socket(struct supervisor *supervisor)
{
	if (supervisor->socket >= 0)
		close(supervisor->socket);
	supervisor->socket = -1;
}

/* Starts that fail again and again for one cause are reported once. */
static void
set_down(struct supervisor *supervisor, const char *cause)
{
	bool was_up = supervisor->state == STATE_UP;
	struct error error = {0};

	if (was_up)
		supervisor->withdrawal = give_workers(supervisor, NULL);
	close_socket(supervisor);
	error_set(&error, "%s", cause);
	pthread_mutex_lock(&supervisor->lock);
	bool is_news = was_up || strcmp(error.text, supervisor->status.error.text) != 0;
	uint64_t delay_max = supervisor->status.has_been_up ? DELAY_MAX : DELAY_MAX_IF_NEVER_UP;

	supervisor->status.is_up = false;
	supervisor->status.error = error;
	pthread_mutex_unlock(&supervisor->lock);

	if (is_news && supervisor->rpc != NULL)
		report_down(supervisor, error.text);
	if (was_up && supervisor->now - supervisor->up_since >= STABLE_TIME)
		supervisor->delay = 0;
	supervisor->delay = min_u64(max_u64(2 * supervisor->delay, TICK), delay_max);
	supervisor->deadline = supervisor->now + supervisor->delay;
	supervisor->state = STATE_DOWN;
}

static void
set_up(struct supervisor *supervisor)
{
	supervisor->state = STATE_UP;
	supervisor->up_since = supervisor->now;
	supervisor->deadline = supervisor->now + HEARTBEAT_TIMEOUT;
	if (supervisor->rpc != NULL)
		give_workers(supervisor, supervisor->fds);
	pthread_mutex_lock(&supervisor->lock);
	supervisor->status.restarts += supervisor->status.has_been_up;
	supervisor->status.is_up = supervisor->status.has_been_up = true;
	pthread_mutex_unlock(&supervisor->lock);
	if (supervisor->rpc != NULL)
		report(supervisor, "proxy.up", "the proxy is up", "");
}

/* Descriptors and the authority are taken only from messages that precede all traffic. */
static void
handle_message(void *context)
{
	struct supervisor *supervisor = context;
	const enum state state = supervisor->state;
	const size_t fd_count = state == STATE_STARTING ? 2 * supervisor->workers : 0;
	struct spawn_message message;
	ssize_t size = receive(supervisor->socket, &message, (int *)supervisor->fds, fd_count);

	if (size < 0)
		return;
	supervisor->has_fds |= fd_count > 0;
	if (size == 0) {
		set_down(supervisor, "it has ended");
	} else if (message.type == SPAWN_ERROR) {
		set_down(supervisor, message.text);
	} else if (state == STATE_LOADING && message.type == SPAWN_AUTHORITY) {
		set_authority(supervisor, read_authority(&message));
		supervisor->state = STATE_STARTING;
	} else if (state == STATE_STARTING && message.type == SPAWN_READY) {
		if (supervisor->fds[supervisor->workers - 1].socket >= 0)
			set_up(supervisor);
		else
			set_down(supervisor, "the gateway has no room for more descriptors");
	} else if (state == STATE_UP && message.type == SPAWN_HEARTBEAT) {
		supervisor->deadline = supervisor->now + HEARTBEAT_TIMEOUT;
	} else {
		set_down(supervisor, "it has sent a message that was not expected");
	}
}

static int
request(struct supervisor *supervisor, enum spawn_request number, struct error *error)
{
	return spawner_connect(supervisor->spawner, &proxy_spawn_service, number, SOCK_SEQPACKET,
			       error);
}

static void
request_proxy(struct supervisor *supervisor)
{
	struct error error = {0};

	supervisor->socket = request(supervisor, SPAWN_START, &error);
	supervisor->state = STATE_LOADING;
	supervisor->deadline = supervisor->now + ANSWER_TIMEOUT;
	if (epoll_ctl(supervisor->epoll, EPOLL_CTL_ADD, supervisor->socket,
		      &(struct epoll_event){EPOLLIN}) == 0)
		return;
	error_set(&error, "cannot watch the proxy: %m");
	set_down(supervisor, error.text);
}

static void
tick(void *context)
{
	struct supervisor *supervisor = context;

	supervisor->now += TICK;
	if (supervisor->now < supervisor->deadline)
		return;
	if (supervisor->state != STATE_DOWN) {
		set_down(supervisor, "it has stopped responding");
	} else if (worker_rpc_is_done(supervisor->rpc, supervisor->withdrawal)) {
		close_fds(supervisor);
		request_proxy(supervisor);
	}
}

struct supervisor *
supervisor_create(const struct spawner *spawner, uint32_t workers)
{
	struct supervisor *supervisor = arena_require(malloc(sizeof(*supervisor)));

	*supervisor = (struct supervisor){spawner, workers, .lock = PTHREAD_MUTEX_INITIALIZER};
	supervisor->epoll = epoll_create1(EPOLL_CLOEXEC);
	request_proxy(supervisor);
	return supervisor;
}

bool
supervisor_await_proxy(struct supervisor *supervisor, struct error *error)
{
	while (supervisor->state == STATE_LOADING || supervisor->state == STATE_STARTING) {
		if (await_message(supervisor->socket, ANSWER_TIMEOUT))
			handle_message(supervisor);
		else
			set_down(supervisor, "the proxy has not started in time");
	}
	return supervisor->state == STATE_UP ||
	       error_set(error, "%s", supervisor->status.error.text);
}

bool
supervisor_start(struct supervisor *supervisor, struct worker_rpc *rpc, struct journal *journal,
		 struct error *error)
{
	supervisor->rpc = rpc;
	supervisor->journal = journal;
	if (supervisor->state == STATE_UP)
		worker_rpc_await(rpc, give_workers(supervisor, supervisor->fds), WORKER_TIMEOUT);
	else
		report_down(supervisor, supervisor->status.error.text);
	supervisor->source = loop_add_fd(supervisor->epoll, handle_message, supervisor, error);
	supervisor->timer = loop_add_timer(TICK, tick, supervisor, error);
	return supervisor->source != NULL && supervisor->timer != NULL;
}

void
supervisor_stop(struct supervisor *supervisor)
{
	if (supervisor == NULL)
		return;
	loop_remove(supervisor->timer);
	loop_remove(supervisor->source);
}

void
supervisor_destroy(struct supervisor *supervisor)
{
	if (supervisor == NULL)
		return;
	close_socket(supervisor);
	close_fds(supervisor);
	close(supervisor->epoll);
	free(supervisor->certificates);
	free(supervisor);
}

/* Only the root helper's answer counts, and then the end of the socket, which the proxy gets too.
 */
bool
supervisor_begin_reload(struct supervisor *supervisor, struct error *error)
{
	int socket = request(supervisor, SPAWN_BEGIN_RELOAD, error);
	struct spawn_message answer;

	if (socket < 0)
		return false;
	if (!await_message(socket, ANSWER_TIMEOUT) || receive(socket, &answer, NULL, 0) <= 0) {
		error_set(error, "the root helper has not read the proxy's files");
	} else if (answer.type != SPAWN_AUTHORITY) {
		error_set(error, "%s", answer.text);
	} else {
		supervisor->reloaded = read_authority(&answer);
		await_message(socket, HEARTBEAT_TIMEOUT);
	}
	close(socket);
	return supervisor->reloaded.certificates != NULL;
}

/* A proxy that does not take its settings in time is hung, and the next one starts with them. */
void
supervisor_end_reload(struct supervisor *supervisor, bool is_accepted)
{
	bool commits = is_accepted && supervisor->reloaded.certificates != NULL;
	struct error error = {0};
	int socket =
		request(supervisor, commits ? SPAWN_COMMIT_RELOAD : SPAWN_ABORT_RELOAD, &error);

	if (socket >= 0) {
		await_message(socket, HEARTBEAT_TIMEOUT);
		close(socket);
	} else if (commits) {
		log_message("warning: the proxy keeps its old secrets: %s", error.text);
	}
	if (commits && socket >= 0)
		set_authority(supervisor, supervisor->reloaded);
	else
		free(supervisor->reloaded.certificates);
	supervisor->reloaded.certificates = NULL;
}

struct proxy_status
supervisor_status(struct supervisor *supervisor)
{
	pthread_mutex_lock(&supervisor->lock);
	struct proxy_status status = supervisor->status;

	pthread_mutex_unlock(&supervisor->lock);
	return status;
}

const char *
supervisor_authority(struct supervisor *supervisor, struct arena *arena)
{
	pthread_mutex_lock(&supervisor->lock);
	const char *certificates = supervisor->certificates != NULL
					   ? arena_strdup(arena, supervisor->certificates)
					   : NULL;

	pthread_mutex_unlock(&supervisor->lock);
	return certificates;
}
