#include "host/protected_file.h"

#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/file_path.h"
#include "util/arena.h"

#define LINKS_MAX 40 /* as in the kernel */

static bool
is_separate(const struct system_user *user)
{
	return user->name != NULL && user->uid != 0 && geteuid() == 0;
}

/* An owner can give itself any access. */
static bool
has_access(const struct system_user *user, const char *path, const struct stat *status, int mode)
{
	return status->st_uid == user->uid || privileges_user_can(user, path, mode);
}

/* `entry` is NULL if it does not exist. In a sticky folder, only owners can replace entries. */
static bool
can_replace(const struct system_user *user, const char *folder, const struct stat *entry)
{
	struct stat status;

	if (stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
		return false;
	if ((status.st_mode & S_ISVTX) && status.st_uid != user->uid && entry != NULL)
		return entry->st_uid == user->uid;
	return has_access(user, folder, &status, W_OK);
}

/* Resolves the path as the kernel does. Returns the first folder where `user` could redirect it. */
static const char *
find_open_folder(struct arena *arena, const char *path, const struct system_user *user)
{
	char *rest = arena_format(arena, "%s%s", path[0] == '/' ? "" : "/proc/self/cwd/", path);
	char *folder = arena_strdup(arena, "/");
	int links = 0;

	for (const char *name; links <= LINKS_MAX && (name = strsep(&rest, "/")) != NULL;) {
		if (strcmp(name, "..") == 0)
			folder = dirname(folder);
		if (name[0] == '\0' || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;
		char *entry = arena_format(arena, "%s/%s", folder[1] != '\0' ? folder : "", name);
		char target[PATH_MAX + 1] = {0};
		struct stat status;
		bool exists = lstat(entry, &status) == 0;

		if (can_replace(user, folder, exists ? &status : NULL))
			return folder;
		if (!exists)
			return NULL;
		if (readlink(entry, target, PATH_MAX) < 0) {
			folder = entry;
			continue;
		}
		links++;
		rest = arena_format(arena, "%s/%s", target, rest ?: "");
		if (target[0] == '/')
			folder = arena_strdup(arena, "/");
	}
	return NULL;
}

bool
protected_file_check(const char *path, const struct system_user *user, bool is_secret,
		     struct error *error)
{
	arena_auto_t arena = {0};
	struct stat status;

	if (!is_separate(user))
		return true;
	const char *folder = find_open_folder(&arena, path, user);

	if (folder != NULL)
		return error_set(
			error,
			"the gateway's user '%s' can replace what is in %s; move the file to "
			"a folder that only root can write",
			user->name, folder);
	if (stat(path, &status) != 0)
		return true;
	bool can_write = has_access(user, path, &status, W_OK);

	if (!can_write && !(is_secret && has_access(user, path, &status, R_OK)))
		return true;
	return error_set(error, "the gateway's user '%s' can %s %s; give it to root, with mode %s",
			 user->name, can_write ? "write" : "read", path, is_secret ? "600" : "644");
}

bool
protected_file_is_redirected(int fd, const char *path, const struct system_user *user)
{
	arena_auto_t arena = {0};
	const char *folder = is_separate(user) ? find_open_folder(&arena, path, user) : NULL;
	char real[PATH_MAX + 1] = {0};

	return folder != NULL &&
	       (readlink(arena_format(&arena, "/proc/self/fd/%d", fd), real, PATH_MAX) < 0 ||
		!path_covers(folder, real));
}
