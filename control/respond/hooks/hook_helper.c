#include "respond/hooks/hook_helper.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "respond/hooks/hook_queue.h"
#include "respond/hooks/hook_wire.h"

#define SOCKET (STDERR_FILENO + 1)
#define DESCRIPTORS_WANTED 16384

/* Only standard error stays: state_dir's lock must end with the gateway. */
static bool
shed_descriptors(int socket)
{
	if (socket != SOCKET && dup3(socket, SOCKET, O_CLOEXEC) < 0)
		return false;
	closefrom(SOCKET + 1);
	int null = open("/dev/null", O_RDWR);

	if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
		return false;
	if (null > SOCKET)
		close(null);
	return true;
}

/* A terminal or a service manager signals all of the gateway's processes; it alone should act. */
static void
detach(void)
{
	struct rlimit files;

	setsid();
	signal(SIGHUP, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	prctl(PR_SET_NAME, "sallyport-hooks");
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = most(files.rlim_cur, least(files.rlim_max, DESCRIPTORS_WANTED));
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static void
reload(struct hook_queue *queue, const struct hook_source *source)
{
	struct fault fault = {0};
	struct hook_plan *plan = hook_plan_reread(source, &fault);

	if (plan != NULL)
		hook_queue_adopt(queue, plan);
	else
		fprintf(stderr, "sallyport: hooks are not reloaded: %s; the earlier ones stay\n",
			fault.text);
}

static bool
serve(struct hook_queue *queue, const struct hook_source *source)
{
	bool is_good = true;

	for (json_t *message; is_good && (message = hook_wire_receive(SOCKET)) != NULL;) {
		if (json_object_get(message, "reload") != NULL) {
			json_decref(message);
			reload(queue, source);
		} else {
			is_good = hook_queue_add(queue, message);
		}
	}
	hook_queue_finish(queue);
	return is_good;
}

static struct hook_queue *
prepare(const struct hook_source *source, const struct config *config, struct fault *fault)
{
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
		fault_set(fault, "cannot start libcurl for the hooks");
		return NULL;
	}
	struct hook_plan *plan = hook_plan_first(source, config->hooks, fault);

	return plan ? hook_queue_start(SOCKET, plan, fault) : NULL;
}

void
hook_helper_run(int socket, const char *config_path, const struct config *config)
{
	const struct hook_source source = {config_path, config->state_dir, config->user};
	struct fault fault = {0};

	if (!shed_descriptors(socket))
		_exit(EXIT_FAILURE);
	detach();
	struct hook_queue *queue = prepare(&source, config, &fault);
	json_t *why = hook_attempt_text(fault.text, strlen(fault.text));
	bool is_ready = hook_wire_send(SOCKET, json_pack("{so}", "fault", why)) && queue != NULL;

	_exit(is_ready && serve(queue, &source) ? EXIT_SUCCESS : EXIT_FAILURE);
}
