#include "respond/hooks/hooks.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "respond/hooks/hook_helper.h"
#include "respond/hooks/hook_wire.h"

#define REMINDER_MILLISECONDS 60000

struct letter {
	STAILQ_ENTRY(letter) link;
	struct hook_frame *frame;
	size_t sent;
};

struct hooks {
	pid_t helper; /* 0 once it has been waited for */
	int socket;
	int bell;

	pthread_mutex_t lock;
	STAILQ_HEAD(, letter) outbox;
	uint32_t jobs;
	uint64_t bytes;
	bool has_thread;
	bool is_dead;
	bool is_stopping;
	pthread_t thread;

	pthread_mutex_t listening; /* held during `take`, which may submit */
	void (*take)(void *context, const struct hook_report *report);
	void *context;
};

static void
drop_letter(struct hooks *hooks)
{
	struct letter *letter = STAILQ_FIRST(&hooks->outbox);

	STAILQ_REMOVE_HEAD(&hooks->outbox, link);
	free(letter->frame);
	free(letter);
}

/* Under the lock. True if nothing is left to send. */
static bool
flush(struct hooks *hooks)
{
	for (struct letter *letter; (letter = STAILQ_FIRST(&hooks->outbox)) != NULL;) {
		size_t left = hook_wire_size(letter->frame) - letter->sent;
		ssize_t count = send(hooks->socket, (char *)letter->frame + letter->sent, left,
				     MSG_DONTWAIT | MSG_NOSIGNAL);

		if (count < 0)
			return false;
		letter->sent += count;
		if ((size_t)count == left)
			drop_letter(hooks);
	}
	return true;
}

static void
deliver(struct hooks *hooks, json_t *message)
{
	struct hook_report report = {.status = HOOK_OK, .code = -1, .output = ""};
	json_int_t started = 0, finished = 0, size = 0;
	int status = HOOK_OK, attempts = 0, is_cut = 0;

	if (json_unpack(message, "{ss s?s s?i s?i s?I s?I s?i s?s s?s s?b s?I}", "incident",
			&report.incident, "hook", &report.hook, "status", &status, "attempts",
			&attempts, "started", &started, "finished", &finished, "code", &report.code,
			"output", &report.output, "error", &report.error, "cut", &is_cut, "size",
			&size) != 0)
		return;
	report.status = status;
	report.attempts = attempts;
	report.started = started;
	report.finished = finished;
	report.is_cut = is_cut;
	if (report.hook == NULL) {
		pthread_mutex_lock(&hooks->lock);
		hooks->jobs--;
		hooks->bytes -= size;
		pthread_mutex_unlock(&hooks->lock);
	}
	pthread_mutex_lock(&hooks->listening);
	if (hooks->take != NULL)
		hooks->take(hooks->context, &report);
	pthread_mutex_unlock(&hooks->listening);
}

/* False when the helper's end has closed. */
static bool
exchange(struct hooks *hooks)
{
	struct pollfd watched[] = {{hooks->socket, POLLIN}, {hooks->bell, POLLIN}};
	eventfd_t rings;

	pthread_mutex_lock(&hooks->lock);
	if (!hooks->is_stopping && !flush(hooks))
		watched[0].events |= POLLOUT;
	pthread_mutex_unlock(&hooks->lock);
	poll(watched, COUNT_OF(watched), -1);
	if (watched[1].revents != 0)
		eventfd_read(hooks->bell, &rings);
	if ((watched[0].revents & ~POLLOUT) == 0)
		return true;
	json_t *message = hook_wire_receive(hooks->socket);

	if (message == NULL)
		return false;
	deliver(hooks, message);
	json_decref(message);
	return true;
}

static int
bury_helper(struct hooks *hooks)
{
	int status = 0;

	shutdown(hooks->socket, SHUT_RDWR);
	if (hooks->helper > 0)
		TEMP_FAILURE_RETRY(waitpid(hooks->helper, &status, 0));
	hooks->helper = 0;
	return status;
}

/* Without privileges the gateway cannot start another, so it says so until it is stopped. */
static void
mourn(struct hooks *hooks, uint32_t jobs)
{
	int status = bury_helper(hooks);
	struct pollfd bell = {hooks->bell, POLLIN};

	fprintf(stderr,
		"sallyport: the hook helper has died (%s %d), and the hooks of %u incident%s with "
		"it\n",
		WIFSIGNALED(status) ? "signal" : "status",
		WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), jobs,
		jobs == 1 ? "" : "s");
	do
		fputs("sallyport: NO HOOK WILL RUN until the gateway is restarted; those that are "
		      "owed run then\n",
		      stderr);
	while (poll(&bell, 1, REMINDER_MILLISECONDS) <= 0);
}

static void *
attend(void *argument)
{
	struct hooks *hooks = argument;
	eventfd_t rings;

	pthread_setname_np(pthread_self(), "hooks");
	while (exchange(hooks))
		continue;
	pthread_mutex_lock(&hooks->lock);
	bool is_expected = hooks->is_stopping;
	uint32_t jobs = hooks->jobs;

	hooks->is_dead = true;
	eventfd_read(hooks->bell, &rings);
	pthread_mutex_unlock(&hooks->lock);
	if (!is_expected)
		mourn(hooks, jobs);
	return NULL;
}

/* Under the lock. Not in hooks_start(), or the thread would keep the gateway's capabilities. */
static bool
ensure_thread(struct hooks *hooks)
{
	if (!hooks->has_thread)
		hooks->has_thread = pthread_create(&hooks->thread, NULL, attend, hooks) == 0;
	return hooks->has_thread;
}

/* Under the lock. It takes the frame, which may be NULL. */
static bool
post(struct hooks *hooks, struct hook_frame *frame)
{
	bool is_open = frame != NULL && !hooks->is_dead && ensure_thread(hooks);
	struct letter *letter = is_open ? calloc(1, sizeof(*letter)) : NULL;

	if (letter == NULL) {
		free(frame);
		return false;
	}
	letter->frame = frame;
	STAILQ_INSERT_TAIL(&hooks->outbox, letter, link);
	if (!flush(hooks))
		eventfd_write(hooks->bell, 1);
	return true;
}

bool
hooks_submit(struct hooks *hooks, const struct hook_job *job)
{
	size_t size = strlen(job->document);
	json_t *finished = json_array();

	for (const char *const *name = job->finished; name != NULL && *name != NULL; name++)
		json_array_append_new(finished, json_string(*name));
	struct hook_frame *frame = hook_wire_pack(
		json_pack("{ss ss ss so}", "incident", job->incident, "cause", job->cause,
			  "document", job->document, "finished", finished));

	pthread_mutex_lock(&hooks->lock);
	bool has_room =
		hooks->jobs < HOOK_WIRE_JOBS_MAX && hooks->bytes + size <= HOOK_WIRE_BYTES_MAX;
	bool is_taken = has_room && post(hooks, frame);

	if (is_taken) {
		hooks->jobs++;
		hooks->bytes += size;
	}
	pthread_mutex_unlock(&hooks->lock);
	if (!has_room)
		free(frame);
	return is_taken;
}

void
hooks_reload(struct hooks *hooks)
{
	pthread_mutex_lock(&hooks->lock);
	bool is_sent = post(hooks, hook_wire_pack(json_pack("{sb}", "reload", true)));

	pthread_mutex_unlock(&hooks->lock);
	if (!is_sent)
		fputs("sallyport: hooks are not reloaded: their helper cannot be reached\n",
		      stderr);
}

void
hooks_listen(struct hooks *hooks, void (*take)(void *context, const struct hook_report *report),
	     void *context)
{
	pthread_mutex_lock(&hooks->listening);
	hooks->take = take;
	hooks->context = context;
	pthread_mutex_unlock(&hooks->listening);
	pthread_mutex_lock(&hooks->lock);
	ensure_thread(hooks);
	pthread_mutex_unlock(&hooks->lock);
}

bool
hooks_is_alive(struct hooks *hooks)
{
	pthread_mutex_lock(&hooks->lock);
	bool is_alive = !hooks->is_dead;

	pthread_mutex_unlock(&hooks->lock);
	return is_alive;
}

static bool
fork_helper(struct hooks *hooks, const char *config_path, const struct config *config,
	    struct fault *fault)
{
	int ends[2];

	if (hooks->bell < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return fault_set(fault, "cannot start the hook helper: %m");
	hooks->socket = ends[0];
	/* Whoever started the gateway may have ignored it, and no exit status would be kept. */
	signal(SIGCHLD, SIG_DFL);
	hooks->helper = fork();
	if (hooks->helper == 0)
		hook_helper_run(ends[1], config_path, config);
	if (hooks->helper < 0)
		fault_set(fault, "cannot start the hook helper: %m");
	close(ends[1]);
	return hooks->helper > 0;
}

static bool
await_helper(struct hooks *hooks, struct fault *fault)
{
	json_t *greeting = hook_wire_receive(hooks->socket);
	const char *why = json_string_value(json_object_get(greeting, "fault"));
	bool is_ready = why != NULL && why[0] == '\0';

	if (!is_ready)
		fault_set(fault, "%s", why ? why : "the hook helper ended as it started");
	json_decref(greeting);
	return is_ready;
}

struct hooks *
hooks_start(const char *config_path, const struct config *config, struct fault *fault)
{
	struct hooks *hooks = malloc(sizeof(*hooks));

	if (hooks == NULL) {
		fault_no_memory(fault);
		return NULL;
	}
	*hooks = (struct hooks){
		.socket = -1,
		.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.outbox = STAILQ_HEAD_INITIALIZER(hooks->outbox),
		.listening = PTHREAD_MUTEX_INITIALIZER,
	};
	if (fork_helper(hooks, config_path, config, fault) && await_helper(hooks, fault))
		return hooks;
	hooks_stop(hooks);
	return NULL;
}

void
hooks_stop(struct hooks *hooks)
{
	pthread_mutex_lock(&hooks->lock);
	hooks->is_stopping = true;
	eventfd_write(hooks->bell, 1);
	pthread_mutex_unlock(&hooks->lock);
	shutdown(hooks->socket, SHUT_RDWR);
	if (hooks->has_thread)
		pthread_join(hooks->thread, NULL);
	bury_helper(hooks);
	while (!STAILQ_EMPTY(&hooks->outbox))
		drop_letter(hooks);
	close(hooks->socket);
	close(hooks->bell);
	free(hooks);
}
