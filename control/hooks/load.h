/* Loads the hooks of one reading of the configuration, with their secrets. For the root helper. */
#pragma once

#include <limits.h>

#include <sys/stat.h>

#include "base/error.h"
#include "config/hooks.h"
#include "host/privileges.h"

#define HOOK_SECRET_FILE "hooks.secret"

/* These keep the values that they had at the gateway's start. */
struct hook_load_options {
	const char *config_path;
	const char *state_dir;
	struct system_user user; /* the gateway's */
	bool is_dry_run; /* nothing is written, and a missing program is an error */
};

struct hook {
	const struct config_hook *config;
	const char *secret; /* signs the posts of a hook with a `url` */
	const char *token; /* may be NULL */
};

/* Immutable once loaded. */
struct hook_set {
	struct hook hooks[HOOKS_MAX];
	uint32_t count;
	const char *lock_path; /* a file in state_dir that all helpers share */
	struct arena arena;
};

/* Fails if the gateway's user can write the file, and so could choose what the helper runs. */
bool hook_check_config_owner(const struct hook_load_options *options, const struct stat *file,
			     struct error *error);

/* Looks a name up on PATH unless it has a slash, and allocates nothing. NULL with errno set. */
const char *hook_find_program(const char *name, char path[PATH_MAX]);

/* `hooks` must outlive the set. These two return NULL with the error set. */
struct hook_set *hook_set_load(const struct hook_load_options *options, struct config_hooks hooks,
			       struct error *error);
struct hook_set *hook_set_reload(const struct hook_load_options *options, struct error *error);
/* `set` may be NULL. */
void hook_set_free(struct hook_set *set);
