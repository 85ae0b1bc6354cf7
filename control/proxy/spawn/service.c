#include "proxy/spawn/service.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proxy/spawn/load.h"
#include "proxy/spawn/message.h"
#include "proxy/spawn/process.h"
#include "proxy/spawn/stored_authority.h"
#include "util/fd_message.h"
#include "util/json.h"

static struct {
	const struct config *config;
	struct proxy_load_options load_options;
	struct stored_authority stored;
	char *own_authority; /* read once, so that the gateway's user cannot have it replaced */

	/* Documents of settings. Each may be NULL. */
	json_t *current;
	json_t *reloaded; /* between the two requests of a reload */
	json_t *sent; /* what the proxy has */

	pid_t proxy; /* 0 once it has been reaped */
	int gateway_socket; /* the proxy's end, on which its exit is reported */
	int settings_socket;
} service = {.gateway_socket = -1, .settings_socket = -1};

static bool
add_own_authority(json_t *document, struct error *error)
{
	arena_auto_t arena = {0};
	const char *text =
		service.own_authority ?: stored_authority_read(&service.stored, &arena, error);
	struct error fault = {0};

	if (text != NULL && text[0] == '\0')
		text = stored_authority_create(&service.stored, &arena, error);
	if (text == NULL)
		return false;
	if (!proxy_load_authority(document, text, text, &fault))
		return error_set(error,
				 "%s/" STORED_AUTHORITY_KEY
				 ": %s; restore it, or remove it to make a new authority",
				 service.stored.state_dir, fault.text);
	service.own_authority = service.own_authority ?: arena_require(strdup(text));
	return true;
}

static json_t *
load(bool is_reload, struct error *error)
{
	if (geteuid() != 0) {
		error_set(error, "the proxy needs a gateway that root has started");
		return NULL;
	}
	json_t *document =
		is_reload ? proxy_reload(&service.load_options, error)
			  : proxy_load(&service.load_options, &service.config->inspection, error);

	if (document == NULL || json_object_get(document, "key") != NULL ||
	    add_own_authority(document, error))
		return document;
	json_decref(document);
	return NULL;
}

static void
send_authority(int socket, const json_t *document)
{
	spawn_message_send_authority(socket, json_get_text(document, "certificate"),
				     json_get_uint(document, "expires"));
}

/* Takes over the reference. */
static void
make_current(json_t *document)
{
	json_decref(service.current);
	service.current = document;
	if (document != NULL)
		stored_authority_publish(&service.stored, json_get_text(document, "certificate"));
}

/* The settings in force, and after their credentials those of a reload that is under way. */
static json_t *
wanted_settings(void)
{
	json_t *wanted = arena_require(json_deep_copy(service.current));
	json_t *credentials = json_object_get(wanted, "credentials");
	json_t *next = json_object_get(service.reloaded, "credentials");

	if (next != NULL && !json_equal(credentials, next))
		json_array_extend(credentials, next);
	return wanted;
}

static void
kill_proxy(void)
{
	if (service.proxy > 0)
		kill(service.proxy, SIGKILL);
}

/*
 * The proxy closes `reply`, unless that is -1, once it has the settings. A proxy that cannot be
 * sent them is ended, as it must not go on with a secret that has been withdrawn.
 */
static void
send_settings(int reply)
{
	if (service.proxy == 0)
		return;
	json_auto_t *wanted = wanted_settings();

	if (json_equal(wanted, service.sent))
		return;
	arena_auto_t arena = {0};
	const char *text = arena_require((char *)json_to_text(&arena, wanted));
	const int fds[] = {memfd_create("settings", MFD_CLOEXEC), reply};

	if (write(fds[0], text, strlen(text)) != (ssize_t)strlen(text) ||
	    !fd_message_send(service.settings_socket, "", 1, fds, reply >= 0 ? 2 : 1))
		kill_proxy();
	close(fds[0]);
	json_decref(service.sent);
	service.sent = json_incref(wanted);
}

/* The workers poll, so a thread that shared a CPU with one would get half of it, and late. */
static void
avoid_worker_cpus(const struct config *config)
{
	cpu_set_t cpus;

	if (config->cores == NULL || sched_getaffinity(0, sizeof(cpus), &cpus) != 0)
		return;
	for (uint32_t i = 0; i < config->workers; i++)
		CPU_CLR(config->cores[i], &cpus);
	if (CPU_COUNT(&cpus) > 0)
		sched_setaffinity(0, sizeof(cpus), &cpus);
}

/*
 * A new image holds none of the hooks' secrets, and a new environment none of the operator's.
 * /proc/self/exe is this very program, even if an upgrade has replaced its file.
 */
static __attribute__((noreturn)) void
exec_proxy(int gateway_socket, int settings_socket)
{
	static const char *const kept[] = {"LD_LIBRARY_PATH", "ASAN_OPTIONS", "LSAN_OPTIONS",
					   "TSAN_OPTIONS", "UBSAN_OPTIONS"};
	struct arena arena = {0};
	struct system_user user;
	char *environment[COUNT_OF(kept) + 1] = {0};

	for (size_t i = 0, count = 0; i < COUNT_OF(kept); i++)
		if (getenv(kept[i]) != NULL)
			environment[count++] =
				arena_format(&arena, "%s=%s", kept[i], getenv(kept[i]));
	privileges_find_proxy_user(&user, &service.load_options.user);
	char *arguments[] = {
		PROXY_PROCESS_NAME,
		arena_format(&arena, "%u", service.config->workers),
		arena_format(&arena, "%u", user.uid),
		arena_format(&arena, "%u", user.gid),
		NULL,
	};

	avoid_worker_cpus(service.config);
	spawner_keep_descriptors((int[]){gateway_socket, settings_socket}, 2);
	if (fcntl(PROXY_GATEWAY_FD, F_SETFD, 0) == 0 && fcntl(PROXY_SETTINGS_FD, F_SETFD, 0) == 0)
		execve("/proc/self/exe", arguments, environment);
	spawn_message_send_error(PROXY_GATEWAY_FD,
				 arena_format(&arena, "cannot execute the proxy: %m"));
	_exit(EXIT_FAILURE);
}

static void
forget_proxy(void)
{
	close(service.gateway_socket);
	service.gateway_socket = -1;
	service.proxy = 0;
	json_decref(service.sent);
	service.sent = NULL;
}

static bool
start_proxy(int socket, struct error *error)
{
	int ends[2];

	kill_proxy();
	forget_proxy();
	/* This releases the last proxy's TUN devices; see process.c. */
	close(service.settings_socket);
	service.settings_socket = -1;

	if (service.current == NULL)
		make_current(load(false, error));
	if (service.current == NULL)
		return false;
	send_authority(socket, service.current);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return error_set(error, "cannot start the proxy: %m");
	service.settings_socket = ends[0];
	pid_t child = fork();

	if (child == 0)
		exec_proxy(socket, ends[1]);
	close(ends[1]);
	if (child < 0)
		return error_set(error, "cannot start the proxy: %m");
	service.proxy = child;
	service.gateway_socket = fcntl(socket, F_DUPFD_CLOEXEC, 0);
	send_settings(-1);
	return true;
}

static void
reload(enum spawn_request request, int socket, struct error *error)
{
	if (request == SPAWN_COMMIT_RELOAD && service.reloaded != NULL)
		make_current(json_incref(service.reloaded));
	json_decref(service.reloaded);
	service.reloaded = request == SPAWN_BEGIN_RELOAD ? load(true, error) : NULL;
	if (service.reloaded != NULL)
		send_authority(socket, service.reloaded);
	send_settings(socket);
}

static void
serve(uint8_t request, int socket)
{
	struct error error = {0};

	if (socket < 0)
		return;
	if (request == SPAWN_START)
		start_proxy(socket, &error);
	else
		reload(request, socket, &error);
	if (error_is_set(&error))
		spawn_message_send_error(socket, error.text);
}

static void
report_exit(pid_t child, int status)
{
	struct error cause = {0};

	if (child != service.proxy)
		return;
	if (WIFSIGNALED(status))
		error_set(&cause, "it was ended by signal %d (%s)", WTERMSIG(status),
			  strsignal(WTERMSIG(status)));
	else
		error_set(&cause, "it exited with status %d", WEXITSTATUS(status));
	spawn_message_send_error(service.gateway_socket, cause.text);
	forget_proxy();
}

static void
start(const struct spawner_options *options)
{
	const char *state_dir = options->config->state_dir;

	service.config = options->config;
	service.load_options = (struct proxy_load_options){options->config_path, options->user};
	service.stored = (struct stored_authority){
		state_dir, open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC), options->user};
}

const struct spawner_service proxy_spawn_service = {start, serve, report_exit, kill_proxy};
