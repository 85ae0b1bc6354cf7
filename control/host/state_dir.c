#include "host/state_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/capture.h"
#include "events/incident_copy.h"

static bool
make_folders(const char *path)
{
	char part[PATH_MAX];
	size_t length = strlen(path);

	if (length >= sizeof(part)) {
		errno = ENAMETOOLONG;
		return false;
	}
	for (size_t end = 1; end <= length; end++) {
		if (path[end] != '/' && path[end] != '\0')
			continue;
		bool is_last = path[end + strspn(path + end, "/")] == '\0';

		snprintf(part, sizeof(part), "%.*s", (int)end, path);
		if (mkdir(part, is_last ? 0750 : 0755) != 0 && errno != EEXIST)
			return false;
	}
	return true;
}

/* The user may have planted links here, so only a regular file with one link changes owner. */
static bool
chown_file(int folder, const char *name, const struct system_user *user)
{
	struct stat status;

	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    status.st_uid == user->uid && status.st_gid == user->gid)
		return true;
	int fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT;
	bool ok = fstat(fd, &status) == 0 &&
		  (!S_ISREG(status.st_mode) || status.st_nlink != 1 ||
		   (status.st_mode & ALLPERMS) == STATE_DIR_KEEPS_OWNER ||
		   fchownat(fd, "", user->uid, user->gid, AT_EMPTY_PATH) == 0);

	close(fd);
	return ok;
}

/* The folder may be left from a run as another user. */
static bool
chown_folder(int state, const char *name, const struct system_user *user)
{
	int fd = openat(state, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
	DIR *folder = fdopendir(fd);

	if (folder == NULL) {
		close(fd);
		return false;
	}
	bool ok = fchown(fd, user->uid, user->gid) == 0;

	for (struct dirent *entry; ok && (entry = readdir(folder)) != NULL;)
		ok = chown_file(fd, entry->d_name, user);
	closedir(folder);
	return ok;
}

/*
 * Only known names change owner, as the folder may also hold the operator's files, such as the
 * configuration.
 */
static bool
chown_state(int state, const struct system_user *user)
{
	static const char *const names[] = {
		"state.db",    "state.db-wal",       "state.db-shm",
		"index.db",    "index.db-wal",       "index.db-shm",
		"admin.token", STATE_DIR_BUNDLE_KEY, STATE_DIR_BUNDLE_PUBLIC_KEY};
	bool ok = fchown(state, user->uid, user->gid) == 0;

	for (size_t i = 0; ok && i < COUNT_OF(names); i++)
		ok = chown_file(state, names[i], user);
	return ok && chown_folder(state, STATE_DIR_JOURNAL, user) &&
	       chown_folder(state, CAPTURE_FOLDER, user) &&
	       chown_folder(state, INCIDENT_COPY_FOLDER, user);
}

bool
state_dir_can_chown(int fd, const char *path, struct error *error)
{
	struct stat status;

	return fstat(fd, &status) != 0 || !(status.st_mode & S_ISVTX) ||
	       error_set(error, "state_dir %s is a shared folder; name one inside it", path);
}

bool
state_dir_acquire(const char *path, const struct system_user *user, struct error *error)
{
	int fd = make_folders(path) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd < 0)
		return error_set(error, "cannot make state_dir %s: %m", path);
	if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
		if (errno == EWOULDBLOCK)
			return error_set(error, "another gateway is using state_dir %s", path);
		return error_set(error, "cannot lock state_dir %s: %m", path);
	}
	if (user->name == NULL)
		return true;
	return state_dir_can_chown(fd, path, error) &&
	       (chown_state(fd, user) ||
		error_set(error, "cannot give state_dir %s to '%s': %m", path, user->name));
}

uint64_t
state_dir_size(const char *path, bool is_one_device)
{
	FTS *tree = fts_open(
		(char *[]){(char *)path, NULL},
		FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | (is_one_device ? FTS_XDEV : 0), NULL);
	uint64_t size = 0;

	if (tree == NULL)
		return 0;
	for (const FTSENT *entry; (entry = fts_read(tree)) != NULL;)
		if (entry->fts_info == FTS_F)
			size += (uint64_t)entry->fts_statp->st_blocks * S_BLKSIZE;
	fts_close(tree);
	return size;
}
