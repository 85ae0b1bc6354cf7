#include "proxy/spawn/stored_authority.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "host/state_dir.h"
#include "proxy/authority.h"
#include "proxy/spawn/message.h"
#include "util/file.h"
#include "util/log.h"

#define OPEN_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

static bool
write_file(const struct stored_authority *stored, const char *name, mode_t mode, const char *text)
{
	arena_auto_t arena = {0};

	return file_write_atomic(arena_format(&arena, "/proc/self/fd/%d/%s", stored->folder, name),
				 mode, span_of_text(text));
}

/*
 * A key that a restore from backup has left with another mode gets its own mode back, unless it has
 * a second name: the gateway's user may have linked some other key of root's here.
 */
static bool
is_roots_alone(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != 0 ||
	    (status.st_mode & (S_IRWXG | S_IRWXO)))
		return false;
	return (status.st_mode & ALLPERMS) == STATE_DIR_ROOT_ONLY ||
	       (status.st_nlink == 1 && fchmod(fd, STATE_DIR_ROOT_ONLY) == 0);
}

const char *
stored_authority_read(const struct stored_authority *stored, struct arena *arena,
		      struct error *error)
{
	char *text = arena_array(arena, SPAWN_TEXT_SIZE, 1);
	int fd = openat(stored->folder, STORED_AUTHORITY_KEY, OPEN_FLAGS);

	if (fd < 0 && errno == ENOENT)
		return text;
	if (fd >= 0 ? !is_roots_alone(fd) : errno == ELOOP)
		error_set(error,
			  "%s/" STORED_AUTHORITY_KEY
			  " is not a plain file that only root can read, "
			  "so others may know its key; remove it to make a new authority",
			  stored->state_dir);
	else if (fd < 0 || read(fd, text, SPAWN_TEXT_SIZE - 1) < 0)
		error_set(error, "cannot read %s/" STORED_AUTHORITY_KEY ": %m", stored->state_dir);
	if (fd >= 0)
		close(fd);
	return error_is_set(error) ? NULL : text;
}

const char *
stored_authority_create(const struct stored_authority *stored, struct arena *arena,
			struct error *error)
{
	const char *text = authority_generate(arena, time(NULL), error);

	if (text == NULL || write_file(stored, STORED_AUTHORITY_KEY, STATE_DIR_ROOT_ONLY, text))
		return text;
	error_set(error, "cannot write %s/" STORED_AUTHORITY_KEY ": %m", stored->state_dir);
	return NULL;
}

void
stored_authority_publish(const struct stored_authority *stored, const char *certificates)
{
	char old[SPAWN_TEXT_SIZE + 1] = {0};
	int fd = openat(stored->folder, STORED_AUTHORITY_CERTIFICATE, OPEN_FLAGS);
	bool had_one = fd >= 0 && read(fd, old, SPAWN_TEXT_SIZE) > 0;

	if (fd >= 0)
		close(fd);
	if (strcmp(old, certificates) == 0)
		return;
	if (!write_file(stored, STORED_AUTHORITY_CERTIFICATE, 0644, certificates))
		log_message("warning: cannot write %s/" STORED_AUTHORITY_CERTIFICATE ": %m",
			    stored->state_dir);
	else if (had_one)
		log_message("the authority in %s/" STORED_AUTHORITY_CERTIFICATE
			    " has changed, and sandboxes must trust the new one",
			    stored->state_dir);
}
