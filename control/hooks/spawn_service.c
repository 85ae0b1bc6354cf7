#include "hooks/spawn_service.h"

#include <curl/curl.h>
#include <unistd.h>

#include "hooks/helper.h"
#include "hooks/ipc.h"

static struct hook_load_options load_options;
static struct hook_set *current, *reloaded;
static struct error start_error; /* why `current` is NULL */

/* Without a set, or if the fork fails, it sends the error in the helper's place. */
static void
spawn_helper(int socket, const struct hook_set *set, struct error *error)
{
	pid_t helper = set != NULL ? fork() : -1;

	if (helper == 0) {
		spawner_keep_descriptors(&socket, 1);
		hook_helper_run(SPAWNER_CHILD_FD, set);
	}
	if (helper > 0)
		return;
	error_set(error, "cannot start the hook helper: %m");
	struct hook_ipc gateway = {dup(socket)};

	/* A path in the text need not be UTF-8. */
	hook_ipc_queue(&gateway, json_pack("{so}", "error",
					   hook_ipc_string(error->text, strlen(error->text))));
	hook_ipc_flush(&gateway);
	hook_ipc_close(&gateway);
}

static void
start(const struct spawner_options *options)
{
	const struct config *config = options->config;

	load_options =
		(struct hook_load_options){options->config_path, config->state_dir, options->user};
	if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
		current = hook_set_load(&load_options, config->hooks, &start_error);
	else
		error_set(&start_error, "cannot start libcurl for the hooks");
}

static void
serve(uint8_t request, int socket)
{
	struct error error = start_error;

	if (socket >= 0 && request == HOOK_SPAWN_RELOADED) {
		hook_set_free(reloaded);
		reloaded = hook_set_reload(&load_options, &error);
		spawn_helper(socket, reloaded, &error);
	} else if (socket >= 0) {
		spawn_helper(socket, current, &error);
	} else if (request == HOOK_COMMIT_RELOAD && reloaded != NULL) {
		hook_set_free(current);
		current = reloaded;
		reloaded = NULL;
	}
}

const struct spawner_service hook_spawn_service = {start, serve};
