#include "cli/client/checks.h"

#include <stdlib.h>
#include <string.h>

#include "cli/client/errand.h"
#include "cli/commands.h"

/* clang-format off */
#define DRY_RUN(it) {"dry-run", NULL, "count and record nothing", &(it).dry_run}
/* clang-format on */

struct question {
	struct errand errand;
	const char *url;
	const char *method;
	const char *size;
	const char *tool;
	const char *parameters;
	const char *pairs[USAGE_REPEATS_MAX + 1];
	const char *source_file;
	const char *dry_run;
	bool is_allowed;
};

static const char *
format_contained(struct arena *arena, const json_t *value)
{
	(void)arena;
	return json_is_true(value) ? "yes" : NULL;
}

static void
print_ruling(const json_t *ruling)
{
	static const struct column columns[] = {
		{"verdict", "verdict"},
		{"reason", "reason"},
		{"detail", "detail"},
		{"rule", "rule"},
		{"approval", "approval"},
		{"contained", "contained", format_contained},
		{0},
	};

	sheet_print_record(columns, ruling);
}

static bool
ask(struct question *question, const char *suffix, json_t *body)
{
	struct errand *errand = &question->errand;
	const char *path = connection_path(errand->connection, "sandboxes", errand->name, suffix);

	json_object_set_new(body, "dry_run", json_boolean(question->dry_run != NULL));
	const json_t *ruling = errand_keep(
		errand, connection_call(errand->connection,
					&(struct call){"POST", path, body, errand->generation}));

	if (ruling == NULL)
		return false;
	(errand->json ? errand_print_json : print_ruling)(ruling);
	question->is_allowed = json_is_true(json_object_get(ruling, "allowed"));
	return true;
}

static int
run(struct question *question, const struct usage *usage, int argc, char **argv,
    bool (*act)(struct errand *errand))
{
	int status = errand_run(&question->errand, usage, argc, argv, act);
	bool has_asked = question->errand.command != NULL;

	return status == EXIT_SUCCESS && has_asked && !question->is_allowed ? EXIT_DENIED : status;
}

static bool
ask_about_request(struct errand *errand)
{
	struct question *question = CONTAINER_OF(errand, struct question, errand);
	json_t *body = errand_keep(errand, json_object());

	return errand_set(errand, body, "url", question->url) &&
	       errand_set(errand, body, "method", question->method) &&
	       errand_set(errand, body, "size", question->size) && ask(question, "/check", body);
}

int
checks_run_request(int argc, char **argv)
{
	struct question it = {0};
	const struct usage usage = {
		.synopsis = "ID --url URL [OPTION...]",
		.about =
			"Asks whether a sandbox may make a request, and exits 1 if not. A refusal\n"
			"counts as it would on the wire, so it may contain the sandbox.\n\n"
			"  sallyport sandbox check eval-7 --url https://pypi.org/ --size 2MB "
			"--dry-run",
		.options = {{"url", "URL", "or HOST:PORT", &it.url, true},
			    {"method", "METHOD", "by default GET", &it.method},
			    {"size", "SIZE", "how much it would upload", &it.size},
			    DRY_RUN(it),
			    ERRAND_IF_GENERATION(it.errand)},
		.operand = {.argument = "ID", .value = &it.errand.name, .required = true},
	};

	return run(&it, &usage, argc, argv, ask_about_request);
}

/* NULL after saying why. */
static json_t *
load_parameters(struct errand *errand, const char *text)
{
	json_error_t error;
	json_t *parameters = errand_keep(
		errand, strcmp(text, "-") == 0 ? json_loadf(stdin, JSON_REJECT_DUPLICATES, &error)
					       : json_loads(text, JSON_REJECT_DUPLICATES, &error));

	if (json_is_object(parameters))
		return parameters;
	errand_fail(errand, "--parameters takes a JSON object: %s",
		    parameters ? "this is a list" : error.text);
	return NULL;
}

static bool
add_pair(struct errand *errand, json_t *parameters, const char *pair)
{
	const char *equals = strchr(pair, '=');

	if (equals == NULL)
		return errand_fail(errand, "--parameter takes NAME=TEXT, and not '%s'", pair);
	const char *name = arena_format(&errand->arena, "%.*s", (int)(equals - pair), pair);

	if (json_object_get(parameters, name) != NULL)
		return errand_fail(errand, "the parameter '%s' is given twice", name);
	return errand_set(errand, parameters, name, equals + 1);
}

static bool
ask_about_call(struct errand *errand)
{
	struct question *question = CONTAINER_OF(errand, struct question, errand);
	json_t *parameters = load_parameters(errand, question->parameters ?: "{}");

	if (parameters == NULL)
		return false;
	for (const char *const *pair = question->pairs; *pair != NULL; pair++) {
		if (!add_pair(errand, parameters, *pair))
			return false;
	}
	json_t *body = errand_keep(errand, json_pack("{sO}", "parameters", parameters));

	return errand_set(errand, body, "tool", question->tool) &&
	       errand_set(errand, body, "source_file", question->source_file) &&
	       ask(question, "/tool-calls", body);
}

int
checks_run_call(int argc, char **argv)
{
	struct question it = {0};
	const struct usage usage = {
		.synopsis = "ID --tool NAME [OPTION...]",
		.about = "Asks whether a sandbox may call a tool, and exits 1 if not, or not yet. "
			 "A\n"
			 "refusal counts toward contain.tool_violations.\n\n"
			 "  sallyport sandbox tool-call eval-7 --tool read_file --parameter "
			 "path=/work/a.c",
		.options = {{"tool", "NAME", "the tool", &it.tool, true},
			    {"parameter", "NAME=TEXT", "one parameter", it.pairs, .repeats = true},
			    {"parameters", "JSON", "an object of them; - reads standard input",
			     &it.parameters},
			    {"source-file", "PATH", "where the call came from, for the record",
			     &it.source_file},
			    DRY_RUN(it),
			    ERRAND_IF_GENERATION(it.errand)},
		.operand = {.argument = "ID", .value = &it.errand.name, .required = true},
	};

	return run(&it, &usage, argc, argv, ask_about_call);
}
