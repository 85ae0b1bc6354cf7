/* The root helper's service that loads the hooks and forks their helpers. It runs no hook. */
#pragma once

#include "host/spawner.h"

/* The first two come with a stream socket, on which the new helper says whether it started. */
enum hook_spawn_request {
	HOOK_SPAWN_CURRENT, /* a helper for the hooks that are in force */
	HOOK_SPAWN_RELOADED, /* a helper for the hooks that the file has now */
	HOOK_COMMIT_RELOAD, /* puts the hooks of the last HOOK_SPAWN_RELOADED in force */
};

extern const struct spawner_service hook_spawn_service;
