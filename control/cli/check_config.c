/* `sallyport check`: validates a configuration file. */
#include <errno.h>
#include <stdio.h>

#include "cli/commands.h"
#include "config/config.h"
#include "proxy/spawn/load.h"

struct file_faults {
	const char *path; /* of the configuration */
	uint32_t errors;
	uint32_t warnings;
};

static void
print_fault(struct file_faults *faults, bool is_error, const char *text)
{
	diagnostics_print_text(stderr, faults->path);
	fputs(is_error ? ": error: " : ": warning: ", stderr);
	diagnostics_print_text(stderr, text);
	fputc('\n', stderr);
	faults->errors += is_error;
	faults->warnings += !is_error;
}

/* A configuration is often checked on another host, or by a user who may not read its secrets. */
static void
report_file(void *context, const char *text, int cause)
{
	arena_auto_t arena = {0};

	if (cause == ENOENT)
		print_fault(context, false, arena_format(&arena, "%s; `run` needs it", text));
	else if (cause != EACCES)
		print_fault(context, true, text);
}

static struct file_faults
check_proxy_files(const char *path, const struct config *config)
{
	struct proxy_load_options options = {path};
	struct file_faults faults = {path};

	if (!proxy_has_files(&config->inspection))
		return faults;
	if (privileges_find_user(&options.user, config, &(struct error){0}) &&
	    config->user != NULL && options.user.uid == 0 &&
	    config_has_secrets(&config->inspection))
		print_fault(&faults, false,
			    "user: as root, the process that reads packets can read the secrets");
	proxy_check_files(&options, &config->inspection, report_file, &faults);
	return faults;
}

static void
print_count(uint32_t count, const char *one, const char *many, const char *end)
{
	printf("%u %s%s", count, count == 1 ? one : many, end);
}

int
command_check(int argc, char **argv)
{
	const char *path = NULL;
	const struct args_spec spec = {
		.synopsis = "--config FILE",
		.about = "Reports every error in a configuration, and warns of what weakens its "
			 "policies.\n"
			 "Exits 2 if there is an error, and otherwise 0.",
		.options = {{"config", "FILE", "the configuration", &path, true}},
	};

	args_parse(&spec, argc, argv);
	struct config *config = config_load(path, CONFIG_ALL_DIAGNOSTICS);

	if (config == NULL)
		return EXIT_BAD_INPUT;
	const struct file_faults faults = check_proxy_files(path, config);

	if (faults.errors > 0) {
		ref_put(&config->ref);
		return EXIT_BAD_INPUT;
	}
	diagnostics_print_text(stdout, path);
	fputs(": ok: ", stdout);
	print_count(config->policies.count, "policy", "policies", ", ");
	print_count(config->rule_count, "rule", "rules", ", ");
	print_count(config->sandbox_count, "sandbox", "sandboxes", ", ");
	print_count(config->global.network_count, "network", "networks", ", ");
	print_count(config->warning_count + faults.warnings, "warning", "warnings", "\n");
	ref_put(&config->ref);
	return EXIT_SUCCESS;
}
