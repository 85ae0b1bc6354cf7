#include "hooks/load.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <nettle/base16.h>
#include <stdlib.h>
#include <unistd.h>

#include "host/protected_file.h"
#include "host/spawner.h"
#include "util/file.h"
#include "util/log.h"

#define SECRET_MAX 8192
#define SECRET_BYTES 32
#define GROUPS_MAX 1024

static bool
is_member(const struct system_user *user, gid_t group)
{
	gid_t groups[GROUPS_MAX];
	int count = GROUPS_MAX;

	if (getgrouplist(user->name, user->gid, groups, &count) < 0)
		return true;
	for (int i = 0; i < count; i++)
		if (groups[i] == group)
			return true;
	return false;
}

bool
hook_check_config_owner(const struct hook_load_options *options, const struct stat *file,
			struct error *error)
{
	const struct system_user *user = &options->user;

	if (user->name == NULL || user->uid == geteuid())
		return true;
	if (file->st_uid != user->uid && !(file->st_mode & S_IWOTH) &&
	    !((file->st_mode & S_IWGRP) && is_member(user, file->st_gid)))
		return true;
	return error_set(error,
			 "user '%s' can write %s, whose hooks run with more privileges; give the "
			 "file to root, with mode 644",
			 user->name, options->config_path);
}

/* Errors name the key and not the path, in case the secret itself was written there by mistake. */
static const char *
read_secret(struct arena *arena, const struct system_user *user, const char *path, int flags,
	    const char *label, struct error *error)
{
	char *text = arena_array(arena, SECRET_MAX + 2, 1);
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
	bool is_redirected = fd >= 0 && protected_file_is_redirected(fd, path, user);
	ssize_t length = fd < 0 || is_redirected ? -1 : read(fd, text, SECRET_MAX + 1);
	const char *secret =
		length >= 0 && length <= SECRET_MAX ? file_trim_line(text, length) : NULL;

	if (is_redirected)
		error_set(error, "%s is a link that user '%s' can change", label, user->name);
	else if (length < 0)
		error_set(error, "cannot read %s: %m", label);
	else if (secret == NULL)
		error_set(error, "%s must hold one line of UTF-8 text, of 1 to %d bytes", label,
			  SECRET_MAX);
	if (fd >= 0)
		close(fd);
	return secret;
}

static bool
make_secret(struct arena *arena, const char *path)
{
	uint8_t bytes[SECRET_BYTES];
	char text[BASE16_ENCODE_LENGTH(SECRET_BYTES) + 1] = {0};

	arc4random_buf(bytes, sizeof(bytes));
	base16_encode_update(text, sizeof(bytes), bytes);
	return file_write_atomic(path, 0600, span_of_text(arena_format(arena, "%s\n", text)));
}

/* The gateway's user can write to state_dir, so a link there is not followed. */
static const char *
default_secret(struct arena *arena, const struct hook_load_options *options, struct error *error)
{
	const char *path = arena_format(arena, "%s/" HOOK_SECRET_FILE, options->state_dir);
	struct stat status;

	if (options->is_dry_run && access(path, R_OK) != 0)
		return NULL;
	if (lstat(path, &status) == 0 || make_secret(arena, path))
		return read_secret(arena, &options->user, path, O_NOFOLLOW, path, error);
	error_set(error, "cannot write %s: %m", path);
	return NULL;
}

static bool
read_files(struct hook *hook, struct arena *arena, const struct hook_load_options *options,
	   struct error *error)
{
	const struct config_hook *config = hook->config;
	const char *secret = arena_format(arena, "the secret_file of hook '%s'", config->name);
	const char *token = arena_format(arena, "the token_file of hook '%s'", config->name);

	hook->secret = config->secret_file ? read_secret(arena, &options->user, config->secret_file,
							 0, secret, error)
					   : default_secret(arena, options, error);
	if (config->token_file != NULL)
		hook->token =
			read_secret(arena, &options->user, config->token_file, 0, token, error);
	if (config->ca_file != NULL && access(config->ca_file, R_OK) != 0)
		error_set(error, "cannot read the ca_file of hook '%s': %m", config->name);
	return !error_is_set(error);
}

static bool
is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *
hook_find_program(const char *name, char path[PATH_MAX])
{
	int cause = ENOENT;

	if (strchr(name, '/') != NULL)
		return name;
	for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin";; folder++) {
		int length = (int)strcspn(folder, ":");

		snprintf(path, PATH_MAX, "%.*s/%s", length ?: 1, length > 0 ? folder : ".", name);
		if (is_program(path))
			return path;
		if (access(path, F_OK) == 0)
			cause = EACCES;
		folder += length;
		if (*folder == '\0')
			break;
	}
	errno = cause;
	return NULL;
}

static bool
fill(struct hook_set *set, const struct hook_load_options *options, struct config_hooks hooks,
     const struct stat *file, struct error *error)
{
	if (hooks.count > 0 && !hook_check_config_owner(options, file, error))
		return false;
	set->count = hooks.count;
	set->lock_path = arena_format(&set->arena, "%s/hooks.lock", options->state_dir);
	for (uint32_t i = 0; i < hooks.count; i++) {
		set->hooks[i].config = &hooks.at[i];
		if (hooks.at[i].url != NULL &&
		    !read_files(&set->hooks[i], &set->arena, options, error))
			return false;
	}
	/* A missing program is only a warning: it may be installed later, and other hooks work. */
	for (uint32_t i = 0; i < hooks.count; i++) {
		if (hooks.at[i].command == NULL)
			continue;
		char buffer[PATH_MAX];
		const char *path = hook_find_program(hooks.at[i].command[0], buffer);
		struct error missing = {0};

		if (path != NULL && is_program(path))
			continue;
		error_set(&missing, "hook '%s' will fail: its program is %s", hooks.at[i].name,
			  path != NULL ? "missing or not executable" : "not on PATH");
		if (options->is_dry_run)
			return error_set(error, "%s", missing.text);
		log_message("%s", missing.text);
	}
	return true;
}

struct hook_set *
hook_set_load(const struct hook_load_options *options, struct config_hooks hooks,
	      struct error *error)
{
	struct hook_set *set = arena_require(calloc(1, sizeof(*set)));
	bool checks_file = hooks.count > 0 && options->user.name != NULL;
	int fd = checks_file ? open(options->config_path, O_PATH | O_CLOEXEC) : -1;
	struct stat file = {0};

	if (checks_file && (fd < 0 || fstat(fd, &file) != 0))
		error_set(error, "cannot read %s: %m", options->config_path);
	else if (checks_file &&
		 protected_file_is_redirected(fd, options->config_path, &options->user))
		error_set(error, "%s is a link that user '%s' can change", options->config_path,
			  options->user.name);
	else
		fill(set, options, hooks, &file, error);
	if (fd >= 0)
		close(fd);
	if (!error_is_set(error))
		return set;
	hook_set_free(set);
	return NULL;
}

struct hook_set *
hook_set_reload(const struct hook_load_options *options, struct error *error)
{
	struct hook_set *set = arena_require(calloc(1, sizeof(*set)));
	struct reader reader = {.arena = &set->arena};
	struct stat file;
	const struct node *root =
		spawner_read_config(options->config_path, &options->user, &reader, &file, error);
	struct config_hooks hooks = config_read_hooks(&reader, node_get(root, "hooks"));

	if (reader.errors.count > 0)
		error_set(error, "%s has errors, which 'sallyport check' shows",
			  options->config_path);
	else if (root != NULL)
		fill(set, options, hooks, &file, error);
	reader_free(&reader);
	if (!error_is_set(error))
		return set;
	hook_set_free(set);
	return NULL;
}

void
hook_set_free(struct hook_set *set)
{
	if (set != NULL)
		arena_free(&set->arena);
	free(set);
}
