/*
 * Checks that a file which the root helper reads is out of the gateway's reach. For a process with
 * one thread.
 */
#pragma once

#include "host/privileges.h"

/*
 * Fails if `user` could change what `path` holds or leads to, or read it if it `is_secret`. As that
 * user can change no part of a path that passes, the path may be opened afterwards. A missing file
 * passes only if that user could not make it. Everything passes for root, or for a user without a
 * name, and if the caller is not root.
 */
bool protected_file_check(const char *path, const struct system_user *user, bool is_secret,
			  struct error *error);
/*
 * For a file that may lie in a folder of `user`'s, and so cannot pass that check: whether a link
 * has led `fd`, which was opened by `path`, out of that folder.
 */
bool protected_file_is_redirected(int fd, const char *path, const struct system_user *user);
