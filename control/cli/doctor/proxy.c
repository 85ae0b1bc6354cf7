/* The doctor's checks of what the proxy needs: its privileges, its files and its authority. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/doctor/doctor.h"
#include "daemon/gateway.h"
#include "proxy/authority.h"
#include "proxy/spawn/confine.h"
#include "proxy/spawn/load.h"
#include "proxy/spawn/network.h"
#include "proxy/spawn/stored_authority.h"
#include "util/file.h"
#include "util/json.h"

#define EXPIRY_WARNING_DAYS 30
#define AUTHORITY_SIZE_MAX (64 * KIB)

/* A child takes the proxy's own first steps. Its namespace ends with it. */
static bool
try_confinement(const struct system_user *user, struct error *error)
{
	struct error *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = shared != MAP_FAILED ? fork() : -1;
	int status = EXIT_FAILURE;

	if (child == 0)
		_exit(!(network_create(shared) && network_open_tun(0, shared) >= 0 &&
			confine_drop_privileges(user, shared) && confine_system_calls(shared)));
	if (child > 0 && waitpid(child, &status, 0) == child)
		*error = *shared;
	munmap(shared, sizeof(*shared));
	return status == 0 || error_set(error, "a trial of the proxy's start has failed");
}

static void
check_start(struct doctor *doctor)
{
	bool is_needed = gateway_needs_proxy(doctor->config);
	struct system_user user;
	struct error error = {0};

	privileges_find_proxy_user(&user, &doctor->system_user);
	if (geteuid() != 0) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "whether it can start, which takes root");
	} else if (try_confinement(&user, &error)) {
		doctor_report(doctor, DOCTOR_OK,
			      "it can have a network namespace and a user of its own");
	} else {
		doctor_report(doctor, is_needed ? DOCTOR_FAULT : DOCTOR_WARNING, "%s%s", error.text,
			      is_needed ? "" : "; no rule in the file is inspected");
		if (strstr(error.text, "/dev/net/tun") != NULL)
			doctor_suggest(doctor,
				       "sudo modprobe tun  # a container needs the device too");
		else
			doctor_suggest(doctor,
				       "sudo setpriv --dump  # and give the gateway what it lacks");
	}
	if (access(PROXY_SYSTEM_ROOTS, F_OK) != 0) {
		doctor_report(doctor, DOCTOR_WARNING,
			      PROXY_SYSTEM_ROOTS
			      " is missing, so no public server can be verified");
		doctor_suggest(doctor, "sudo apt-get install ca-certificates");
	}
}

static void
report_file(void *context, const char *text, int cause)
{
	struct doctor *doctor = context;

	if (cause == EACCES && geteuid() != 0) {
		doctor_report(doctor, DOCTOR_UNCHECKED, "%s", text);
		return;
	}
	doctor_report(doctor, DOCTOR_FAULT, "%s", text);
	doctor_suggest_edit(doctor, "that key, or mend its file");
}

/* ca.crt is read and not ca.key, since it is public, and has the authority that is in force. */
static void
check_expiry(struct doctor *doctor)
{
	const char *path =
		doctor->config->inspection.ca_certificate
			?: arena_format(&doctor->arena, "%s/" STORED_AUTHORITY_CERTIFICATE,
					doctor->config->state_dir);
	const char *text = file_read_text(&doctor->arena, path, AUTHORITY_SIZE_MAX) ?: "";
	const gnutls_datum_t data = {(uint8_t *)text, strlen(text)};
	gnutls_x509_crt_t certificate;

	if (gnutls_x509_crt_init(&certificate) != 0)
		arena_require(NULL);
	bool is_read = gnutls_x509_crt_import(certificate, &data, GNUTLS_X509_FMT_PEM) == 0;
	long days = is_read ? (gnutls_x509_crt_get_expiration_time(certificate) - time(NULL)) /
				      DAY_SECONDS
			    : 0;

	gnutls_x509_crt_deinit(certificate);
	if (!is_read)
		return;
	doctor_report(doctor, days < EXPIRY_WARNING_DAYS ? DOCTOR_WARNING : DOCTOR_OK,
		      "the authority in %s is valid for %ld more days", path, days > 0 ? days : 0);
	if (days < EXPIRY_WARNING_DAYS)
		doctor_suggest_edit(doctor, "inspection.ca");
}

void
doctor_check_proxy(struct doctor *doctor)
{
	const struct proxy_load_options options = {doctor->path, doctor->system_user};

	check_start(doctor);
	proxy_check_files(&options, &doctor->config->inspection, report_file, doctor);
	check_expiry(doctor);
}
