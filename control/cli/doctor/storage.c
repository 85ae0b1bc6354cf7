/* The doctor's checks of state_dir and its disk. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cli/doctor/doctor.h"
#include "host/state_dir.h"

#define FREE_BYTES_MIN (16 * MIB)
#define FREE_FILES_MIN 64
#define GB 1e9

/* state_dir if it exists, and otherwise its nearest existing parent. */
static const char *
nearest_existing_folder(struct doctor *doctor)
{
	char *path = arena_strdup(&doctor->arena, doctor->config->state_dir);

	while (access(path, F_OK) != 0 && strcmp(path, "/") != 0 && strcmp(path, ".") != 0)
		path = dirname(path);
	return path;
}

/* `run` makes `user` the owner of state_dir, but not of its parents. */
static void
check_access(struct doctor *doctor, bool exists)
{
	const char *path = doctor->config->state_dir;
	bool has_user = doctor->user != NULL;
	const char *folder = exists && has_user ? dirname(arena_strdup(&doctor->arena, path))
						: nearest_existing_folder(doctor);
	int err = doctor_access(doctor, folder, has_user ? X_OK : W_OK | X_OK);

	if (err == DOCTOR_UNKNOWN) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "whether the gateway can reach %s", path);
	} else if (err == EACCES && has_user) {
		doctor_report(doctor, DOCTOR_FAULT, "'%s' cannot reach %s", doctor->user, path);
		doctor_suggest_access(doctor, path, NULL);
	} else if (err != 0 && err != EROFS) {
		doctor_report(doctor, DOCTOR_FAULT, "cannot write in %s: %s", folder,
			      strerror(err));
		doctor_suggest_edit(doctor, "state_dir");
	} else {
		doctor_report(doctor, DOCTOR_OK, "%s %s", path,
			      doctor->is_running ? "is in use by a running gateway"
			      : exists           ? "is free"
						 : "will be made");
	}
}

void
doctor_check_state_dir(struct doctor *doctor)
{
	const char *path = doctor->config->state_dir;
	struct error error = {0};
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int err = fd >= 0 ? 0 : errno;

	/* Test the lock, and release it at once. */
	if (fd >= 0) {
		doctor->is_running = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
		if (doctor->user != NULL)
			state_dir_can_chown(fd, path, &error);
		close(fd);
	}
	doctor->may_be_running = err == EACCES;
	if (err != 0 && err != ENOENT && err != EACCES)
		error_set(&error, "cannot use %s: %s", path, strerror(err));
	if (error_is_set(&error)) {
		doctor_report(doctor, DOCTOR_FAULT, "%s", error.text);
		doctor_suggest_edit(doctor, "state_dir");
	} else if (err == EACCES) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "%s is closed to this user", path);
	} else {
		check_access(doctor, err == 0);
	}
}

static void
check_free_space(struct doctor *doctor, const char *folder, const struct statfs *disk)
{
	const struct config *config = doctor->config;
	uint64_t free = disk->f_bavail * disk->f_frsize;
	uint64_t wanted = config->journal_max_size +
			  (config->capture.scope == CAPTURE_NONE ? 0 : config->capture.max_size);
	uint64_t used_bytes = state_dir_size(config->state_dir, true);

	if (free < FREE_BYTES_MIN || (disk->f_files > 0 && disk->f_ffree < FREE_FILES_MIN)) {
		doctor_report(doctor, DOCTOR_FAULT,
			      "%s is %s, and what cannot be recorded does not cross", folder,
			      free < FREE_BYTES_MIN ? "full" : "out of inodes");
		doctor_suggest(
			doctor,
			"sudo du -xh --max-depth=2 \"$(findmnt -fno TARGET -T %s)\" | sort -h | "
			"tail"
			"  # and make room",
			doctor_quote(doctor, folder));
	} else if (free + used_bytes < wanted) {
		doctor_report(doctor, DOCTOR_WARNING,
			      "the journal and captures may grow to %.2f GB, and there is room for "
			      "%.2f GB",
			      (double)wanted / GB, (double)(free + used_bytes) / GB);
		doctor_suggest_edit(doctor, "journal.max_size or capture.max_size");
	} else {
		doctor_report(doctor, DOCTOR_OK, "%.2f GB is free", (double)free / GB);
	}
}

void
doctor_check_disk(struct doctor *doctor)
{
	const char *folder = nearest_existing_folder(doctor);
	struct statfs disk;

	if (statfs(folder, &disk) != 0) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "%s: %s", folder, strerror(errno));
		return;
	}
	if (disk.f_flags & ST_RDONLY) {
		doctor_report(doctor, DOCTOR_FAULT, "%s is read-only", folder);
		doctor_suggest(doctor, "sudo mount -o remount,rw \"$(findmnt -fno TARGET -T %s)\"",
			       doctor_quote(doctor, folder));
	} else if (disk.f_blocks > 0) {
		check_free_space(doctor, folder, &disk);
	}
	if (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC) {
		doctor_report(doctor, DOCTOR_WARNING,
			      "%s is in memory, so a reboot loses containment and evidence",
			      folder);
		doctor_suggest_edit(doctor, "state_dir");
	} else if (disk.f_blocks == 0) {
		doctor_report(doctor, DOCTOR_UNCHECKED,
			      "the file system of %s does not say its size", folder);
	}
}
