/* Small files, such as keys, secrets and those of /proc and /sys. Any thread. */
#pragma once

#include <sys/types.h>

#include "base/cursor.h"
#include "util/arena.h"

/* At most the first `max` bytes of a file, and a NUL. NULL with errno set. */
char *file_read_text(struct arena *arena, const char *path, size_t max);
/*
 * Strips a byte order mark and white space from a file's content, which ends in a NUL, in place.
 * NULL unless one line of text is left.
 */
const char *file_trim_line(char *text, size_t length);

/*
 * Writes `text` to `path` through a temporary file, and syncs the file and its folder, so that a
 * crash leaves the whole text or none of it. A link at `path` is replaced, never followed. False
 * with errno set.
 */
bool file_write_atomic(const char *path, mode_t mode, struct span text);
