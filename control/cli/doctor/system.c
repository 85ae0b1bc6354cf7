/* The doctor's checks of the kernel, the user, the CPUs and the clock. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/timex.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/doctor/doctor.h"
#include "events/journal/segment.h"
#include "host/state_dir.h"

#define KERNEL_NEEDED "5.16" /* for the seal's egress hook */
#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/"
#define CLOCK_SLACK MINUTE
#define SYNCHRONISE "sudo timedatectl set-ntp true"

static bool
has_interfaces(const struct doctor *doctor)
{
	return doctor->port_pair.devices[0].interface_count +
		       doctor->port_pair.devices[1].interface_count >
	       0;
}

void
doctor_check_kernel(struct doctor *doctor)
{
	struct utsname system;

	uname(&system);
	if (!has_interfaces(doctor) || strverscmp(system.release, KERNEL_NEEDED) >= 0) {
		doctor_report(doctor, DOCTOR_OK, "Linux %s", system.release);
		return;
	}
	doctor_report(doctor, DOCTOR_FAULT,
		      "Linux %s cannot seal a data port, which takes " KERNEL_NEEDED,
		      system.release);
	doctor_suggest(
		doctor,
		"sudo apt-get install \"linux-image-$(dpkg --print-architecture)\"  # and reboot");
}

void
doctor_check_user(struct doctor *doctor)
{
	struct error error = {0};
	bool is_known = privileges_find_user(&doctor->system_user, doctor->config, &error);
	const char *user = doctor->user = doctor->config->user ?: doctor->system_user.name;

	if (!is_known) {
		doctor_report(doctor, DOCTOR_FAULT, "%s", error.text);
		doctor_suggest(doctor, "sudo useradd --system --shell /usr/sbin/nologin -- %s",
			       doctor_quote(doctor, user));
	} else if (user == NULL || doctor->system_user.uid == 0) {
		doctor_report(doctor, DOCTOR_WARNING, "%s",
			      doctor->config->user != NULL
				      ? "`user` is root, who owns the host's files"
				      : "`user` is not set, so the process that reads packets "
					"keeps its uid, "
					"and that user's files");
		doctor_suggest_edit(doctor, "user");
	} else if (doctor_access(doctor, doctor->path, R_OK) == EACCES) {
		doctor_report(doctor, DOCTOR_FAULT, "'%s' cannot read %s, so no reload would work",
			      user, doctor->path);
		doctor_suggest_access(doctor, doctor->path, "r");
	} else if (doctor_access(doctor, doctor->path, R_OK) == DOCTOR_UNKNOWN) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "whether '%s' can read %s", user,
			      doctor->path);
	} else {
		doctor_report(doctor, DOCTOR_OK, "the gateway becomes '%s'", user);
	}

	if (has_interfaces(doctor) && !privileges_can_open_interfaces()) {
		doctor_report(
			doctor, DOCTOR_UNCHECKED,
			"whether `run` will have root, or CAP_NET_ADMIN and CAP_NET_RAW: this "
			"command has not");
		doctor_suggest(doctor, "sudo sallyport doctor --config %s",
			       doctor_quote(doctor, doctor->path));
	}
}

/* Tries the CPU as `run` does, since an isolated CPU is not in a process's initial affinity. */
static bool
may_use(uint32_t core)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(core, &cpus);
	return sched_setaffinity(0, sizeof(cpus), &cpus) == 0;
}

void
doctor_check_cores(struct doctor *doctor)
{
	const struct config *config = doctor->config;
	uint32_t usable = 0;
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	while (config->cores != NULL && usable < config->workers && may_use(config->cores[usable]))
		usable++;
	sched_setaffinity(0, sizeof(cpus), &cpus);
	if (config->cores != NULL && usable < config->workers) {
		doctor_report(doctor, DOCTOR_FAULT, "`cores`: CPU %u is not available",
			      config->cores[usable]);
		doctor_suggest_edit(doctor, "cores");
	} else if (config->cores == NULL && config->workers > (uint32_t)CPU_COUNT(&cpus)) {
		doctor_report(doctor, DOCTOR_WARNING, "%u workers have only %d CPUs",
			      config->workers, CPU_COUNT(&cpus));
		doctor_suggest_edit(doctor, "workers");
	} else {
		doctor_report(doctor, DOCTOR_OK, "each worker can have a CPU");
	}
}

/* 0 if there is no journal that can be read. */
static uint64_t
last_written(struct doctor *doctor)
{
	int folder = open(
		arena_format(&doctor->arena, "%s/" STATE_DIR_JOURNAL, doctor->config->state_dir),
		O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct segment *segments = NULL;

	if (folder < 0)
		return 0;
	ssize_t count = segment_list(folder, &segments);
	uint64_t time = count > 0 ? segments[count - 1].modified : 0;

	free(segments);
	close(folder);
	return time;
}

void
doctor_check_clock(struct doctor *doctor)
{
	uint64_t written = last_written(doctor), now = clock_read(CLOCK_REALTIME);
	const char *source = doctor_read_line(doctor, CLOCK_SOURCES "current_clocksource");
	int state = adjtimex(&(struct timex){0});

	if (written > now + CLOCK_SLACK) {
		doctor_report(doctor, DOCTOR_FAULT,
			      "it is %llu minutes behind the journal's last event",
			      (unsigned long long)((written - now) / MINUTE));
		doctor_suggest(doctor, SYNCHRONISE);
	} else if (state < 0) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "whether it is synchronised: %s",
			      strerror(errno));
	} else if (state == TIME_ERROR) {
		doctor_report(doctor, DOCTOR_WARNING,
			      "nothing keeps it synchronised, so events' times may drift");
		doctor_suggest(doctor, SYNCHRONISE);
	} else {
		doctor_report(doctor, DOCTOR_OK, "it is synchronised");
	}

	/* Workers read the clock for every burst, and these two sources need a slow access. */
	if (strcmp(source, "hpet") == 0 || strcmp(source, "acpi_pm") == 0) {
		doctor_report(doctor, DOCTOR_WARNING,
			      "the clock source is %s, which slows forwarding", source);
		doctor_suggest(doctor, "echo tsc | sudo tee " CLOCK_SOURCES "current_clocksource");
	}
}
