#include "cli/advice/advice.h"
#include "cli/client/definition.h"
#include "cli/client/errand.h"
#include "cli/commands.h"
#include "cli/menu.h"

struct draft {
	struct errand errand;
	const char *file;
};

static bool
list(struct errand *errand)
{
	static const struct column columns[] = {
		{"NAME", "name"},
		{"SOURCE", "source"},
		{"MODE", "mode"},
		{"SANDBOXES", "sandboxes"},
		{0},
	};

	return errand_list(errand, "/v1/policies", "policies", columns);
}

static int
run_list(int argc, char **argv)
{
	const struct usage usage = {
		.synopsis = "[OPTION...]",
		.about = "Lists the policies, and how many sandboxes use each.\n\n"
			 "  sallyport policy list",
	};

	return errand_run(&(struct errand){0}, &usage, argc, argv, list);
}

/* YAML whose values are JSON, a rule to a line, so that it can be edited and put back. */
static void
print_policy(const json_t *policy)
{
	struct arena brief = {0};
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)policy, key, value) {
		printf("%s:%c", display_harmless(&brief, key), json_array_size(value) ? '\n' : ' ');
		if (json_array_size(value) == 0)
			errand_print_json(value);
		for (size_t i = 0; i < json_array_size(value); i++) {
			fputs("  - ", stdout);
			errand_print_json(json_array_get(value, i));
		}
	}
	arena_free(&brief);
}

static bool
show(struct errand *errand)
{
	return errand_ask_about(errand, NULL, "policies", "", print_policy);
}

static int
run_show(int argc, char **argv)
{
	return errand_run_on("NAME",
			     "Prints a policy as YAML, which 'policy put' takes back.\n\n"
			     "  sallyport policy show coding > coding.yaml",
			     argc, argv, show);
}

static void
print_put(const json_t *policy)
{
	errand_print_deed("put", policy, "name");
}

static bool
put(struct errand *errand)
{
	const struct draft *draft = CONTAINER_OF(errand, struct draft, errand);
	const struct call call = {
		.method = "PUT",
		.path = connection_path(errand->connection, "policies", errand->name, ""),
		.body = errand_keep(errand, definition_load(draft->file)),
	};

	return call.body != NULL && errand_ask(errand, &call, print_put);
}

static int
run_put(int argc, char **argv)
{
	struct draft draft = {0};
	const struct usage usage = {
		.synopsis = "NAME --file FILE [OPTION...]",
		.about =
			"Makes or replaces a policy, at once for every sandbox that uses it. The "
			"file holds\nwhat the configuration would have under the policy's name.\n\n"
			"  echo 'allow: [{preset: pypi}]' | sallyport policy put coding --file -",
		.options = {{"file", "FILE", "YAML or JSON; - for standard input", &draft.file,
			     .required = true, .letter = 'f'}},
		.operand = {.argument = "NAME", .value = &draft.errand.name, .required = true},
	};

	return errand_run(&draft.errand, &usage, argc, argv, put);
}

static void
print_removed(const json_t *policy)
{
	errand_print_deed("removed", policy, "name");
}

static bool
remove_policy(struct errand *errand)
{
	return errand_ask_about(errand, "DELETE", "policies", "", print_removed);
}

static int
run_remove(int argc, char **argv)
{
	return errand_run_on("NAME",
			     "Removes a policy that no sandbox uses.\n\n"
			     "  sallyport policy remove coding",
			     argc, argv, remove_policy);
}

int
command_policy(int argc, char **argv)
{
	static const struct menu_entry entries[] = {
		{"list", run_list, "list the policies", {"ls"}},
		{"show", run_show, "print one", {"get"}},
		{"put",
		 run_put,
		 "make or replace one",
		 {"set", "apply", "add", "create", "update"}},
		{"remove", run_remove, "remove one", {"rm", "delete"}},
		{"suggest", advice_suggest, "write a policy that fits recorded events"},
		{"diff", advice_diff, "show what a draft would have judged differently"},
		{0},
	};
	const struct menu menu = {
		.about = "Reads and changes the policies of a running gateway.",
		.footer = "Example:\n  sallyport policy put coding --file coding.yaml",
		.entries = entries,
	};

	return menu_run(&menu, argc, argv);
}
