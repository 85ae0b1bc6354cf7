/* Creates and locks the folder in which a gateway keeps its state. For the main thread. */
#pragma once

#include <sys/stat.h>

#include "host/privileges.h"

#define STATE_DIR_JOURNAL "journal"
#define STATE_DIR_BUNDLE_KEY "bundle.key"
#define STATE_DIR_BUNDLE_PUBLIC_KEY "bundle.pub"
/*
 * The mode of a file that keeps its owner under any name. The gateway's user can rename it to one
 * of its own files, which the next start would otherwise give to that user.
 */
#define STATE_DIR_KEEPS_OWNER (S_ISVTX | S_IRUSR)

/* Whether the open folder's owner may be changed: not if it is shared, like /tmp. */
bool state_dir_can_chown(int fd, const char *path, struct error *error);
/*
 * Creates the folder and its parents, locks it until the process ends, and makes `user` its owner.
 */
bool state_dir_acquire(const char *path, const struct system_user *user, struct error *error);

/* The disk space of its files, without other mounts if `is_one_device`. Any thread. */
uint64_t state_dir_size(const char *path, bool is_one_device);
