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
 * A key that is new or restored gets its mode and owner, unless it has a second name: the gateway's
 * user may have linked some other key of root's here.
 */
static bool
protect_key(const struct stored_authority *stored, int fd, struct error *error)
{
	uid_t owner = privileges_find_key_owner(&stored->gateway);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
	    !privileges_may_own_key(status.st_uid, &stored->gateway) ||
	    (status.st_mode & (S_IRWXG | S_IRWXO)) ||
	    (status.st_nlink != 1 && (status.st_mode & ALLPERMS) != STATE_DIR_KEEPS_OWNER))
		return error_set(error,
				 "%s/" STORED_AUTHORITY_KEY " is not a plain file that only root "
				 "and the proxy's user can read, so others may know its key; "
				 "remove it to make a new authority",
				 stored->state_dir);
	if (status.st_uid == owner && (status.st_mode & ALLPERMS) == STATE_DIR_KEEPS_OWNER)
		return true;
	if (fchmod(fd, STATE_DIR_KEEPS_OWNER) == 0 && fchown(fd, owner, -1) == 0)
		return true;
	return error_set(error, "cannot give %s/" STORED_AUTHORITY_KEY " to uid %u: %m%s",
			 stored->state_dir, owner,
			 errno == EINVAL ? "; create the user " PRIVILEGES_PROXY_USER : "");
}

const char *
stored_authority_read(const struct stored_authority *stored, struct arena *arena,
		      struct error *error)
{
	char *text = arena_array(arena, SPAWN_TEXT_SIZE, 1);
	int fd = openat(stored->folder, STORED_AUTHORITY_KEY, OPEN_FLAGS);

	if (fd < 0 && errno == ENOENT)
		return text;
	if ((fd < 0 && errno != ELOOP) ||
	    (protect_key(stored, fd, error) && read(fd, text, SPAWN_TEXT_SIZE - 1) < 0))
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

	if (text == NULL)
		return NULL;
	if (write_file(stored, STORED_AUTHORITY_KEY, STATE_DIR_KEEPS_OWNER, text))
		return stored_authority_read(stored, arena, error);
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
