/* What the doctor's checks share: printing results and fixes, and testing access as `user`. */
#include "cli/doctor/doctor.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/diagnostics.h"
#include "util/file.h"

#define SUGGESTION_INDENT "    "

static const char *const level_names[] = {"ok", "warning", "FAULT", "unchecked"};

__attribute__((format(printf, 2, 0))) static void
end_line(struct doctor *doctor, const char *format, va_list arguments)
{
	diagnostics_print_text(stdout, arena_vformat(&doctor->arena, format, arguments));
	putchar('\n');
}

void
doctor_report(struct doctor *doctor, enum doctor_result level, const char *format, ...)
{
	va_list arguments;

	doctor->counts[level]++;
	printf("%-10s%-11s", level_names[level], doctor->topic);
	va_start(arguments, format);
	end_line(doctor, format, arguments);
	va_end(arguments);
}

void
doctor_suggest(struct doctor *doctor, const char *format, ...)
{
	va_list arguments;

	fputs(SUGGESTION_INDENT, stdout);
	va_start(arguments, format);
	end_line(doctor, format, arguments);
	va_end(arguments);
}

void
doctor_suggest_edit(struct doctor *doctor, const char *key)
{
	doctor_suggest(doctor, "sudoedit %s  # change %s", doctor_quote(doctor, doctor->path), key);
}

const char *
doctor_quote(struct doctor *doctor, const char *text)
{
	return arena_strdup(&doctor->arena, shell_quote(text).text);
}

const char *
doctor_read_line(struct doctor *doctor, const char *path)
{
	char *text = file_read_text(&doctor->arena, path, KIB);

	return text != NULL ? strsep(&text, "\n") : "";
}

/* Takes the effective ids of `user`, if it is set. False on failure. */
static bool
switch_user(struct doctor *doctor)
{
	const struct system_user *system_user = &doctor->system_user;

	if (doctor->user == NULL || (system_user->name != NULL && system_user->uid == geteuid()))
		return true;
	return system_user->name != NULL && setgroups(0, NULL) == 0 &&
	       setegid(system_user->gid) == 0 && seteuid(system_user->uid) == 0;
}

int
doctor_access(struct doctor *doctor, const char *path, int mode)
{
	int error = DOCTOR_UNKNOWN;

	if (switch_user(doctor))
		error = faccessat(AT_FDCWD, path, mode, AT_EACCESS) == 0 ? 0 : errno;
	if (seteuid(getuid()) != 0 || setegid(getgid()) != 0)
		abort();
	/* Without `user` the gateway may well be started by root. */
	return error == EACCES && doctor->user == NULL && getuid() != 0 ? DOCTOR_UNKNOWN : error;
}

void
doctor_suggest_access(struct doctor *doctor, const char *path, const char *rights)
{
	char *folder = arena_strdup(&doctor->arena, path);

	/*
	 * Access fails for every folder below a closed one, so skip those that others may already
	 * enter.
	 */
	while (strcmp(folder = dirname(folder), "/") != 0 && strcmp(folder, ".") != 0) {
		struct stat status;

		if (stat(folder, &status) == 0 && !(status.st_mode & S_IXOTH) &&
		    doctor_access(doctor, folder, X_OK) != 0)
			doctor_suggest(doctor, "sudo chmod o+x %s", doctor_quote(doctor, folder));
	}
	if (rights != NULL)
		doctor_suggest(doctor, "sudo chgrp %u %s && sudo chmod g+%s %s",
			       doctor->system_user.gid, doctor_quote(doctor, path), rights,
			       doctor_quote(doctor, path));
}
