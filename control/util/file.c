#include "util/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *
file_read_text(struct arena *arena, const char *path, size_t max)
{
	char *text = arena_array(arena, max + 1, 1);
	FILE *file = fopen(path, "re");

	if (file == NULL)
		return NULL;
	int error = fread(text, 1, max, file) < max && ferror(file) ? errno : 0;

	fclose(file);
	errno = error;
	return error == 0 ? text : NULL;
}

const char *
file_trim_line(char *text, size_t length)
{
	char *end = text + length;

	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		text += strlen(BYTE_ORDER_MARK);
	while (text < end && isspace((unsigned char)text[0]))
		text++;
	while (text < end && isspace((unsigned char)end[-1]))
		*--end = '\0';
	for (const char *c = text; c < end; c++)
		if (iscntrl((unsigned char)*c))
			return NULL;
	return text < end ? text : NULL;
}

bool
file_write_atomic(const char *path, mode_t mode, struct span text)
{
	arena_auto_t arena = {0};
	char *temporary = arena_format(&arena, "%s.XXXXXX", path);
	int folder = open(dirname(arena_strdup(&arena, path)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int fd = folder >= 0 ? mkostemp(temporary, O_CLOEXEC) : -1;
	bool is_written = fd >= 0 && dprintf(fd, "%.*s", (int)text.length, text.data) >= 0 &&
			  fchmod(fd, mode) == 0 && fsync(fd) == 0 && rename(temporary, path) == 0 &&
			  fsync(folder) == 0;
	int error = errno;

	if (fd >= 0 && !is_written)
		unlink(temporary);
	close(fd);
	close(folder);
	errno = error;
	return is_written;
}
