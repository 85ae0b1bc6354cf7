#include "cli/client/checks.h"
#include "cli/client/dossier.h"
#include "cli/client/enrolment.h"
#include "cli/client/errand.h"
#include "cli/commands.h"
#include "cli/menu.h"

struct selection {
	struct errand errand;
	const char *labels[USAGE_REPEATS_MAX + 1];
	const char *policy;
	const char *status;
	const char *contained;
};

static bool
list(struct errand *errand)
{
	const struct selection *selection = CONTAINER_OF(errand, struct selection, errand);
	const char *path = errand_query_all(errand, "/v1/sandboxes?limit=" ERRAND_PAGE, "label",
					    selection->labels);

	path = connection_query(errand->connection, path, "policy", selection->policy);
	path = connection_query(errand->connection, path, "status", selection->status);
	path = connection_query(errand->connection, path, "contained",
				selection->contained ? "true" : NULL);
	return errand_list(errand, path, "sandboxes", dossier_columns);
}

static int
run_list(int argc, char **argv)
{
	struct selection it = {0};
	const struct usage usage = {
		.synopsis = "[FILTER...] [OPTION...]",
		.about = "Lists the sandboxes, by id.\n\n"
			 "  sallyport sandbox list --label run=42 --contained",
		.options = {{"label", "KEY=VALUE", "with this label", it.labels, .repeats = true},
			    {"policy", "NAME", "under this policy", &it.policy},
			    {"status", "STATUS", "secure, warning or compromised", &it.status},
			    {"contained", NULL, "only those that are contained", &it.contained}},
	};

	return errand_run(&it.errand, &usage, argc, argv, list);
}

static bool
show(struct errand *errand)
{
	return errand_ask_about(errand, NULL, "sandboxes", "", dossier_print_sandbox);
}

static int
run_show(int argc, char **argv)
{
	return errand_run_on("ID",
			     "Shows a sandbox's definition, status and usage.\n\n"
			     "  sallyport sandbox show eval-7",
			     argc, argv, show);
}

static bool
report(struct errand *errand)
{
	return errand_ask_about(errand, NULL, "sandboxes", "/report", dossier_print_report);
}

static int
run_report(int argc, char **argv)
{
	return errand_run_on(
		"ID",
		"Shows where a sandbox went, what it was denied and what it spent, even "
		"after its removal.\n\n"
		"  sallyport sandbox report eval-7",
		argc, argv, report);
}

static bool
remove_sandbox(struct errand *errand)
{
	return errand_ask_about(errand, "DELETE", "sandboxes", "", dossier_print_report);
}

static int
run_remove(int argc, char **argv)
{
	struct errand errand = {0};
	const struct usage usage = {
		.synopsis = "ID [OPTION...]",
		.about = "Removes a sandbox and prints its report. Its events stay.\n\n"
			 "  sallyport sandbox remove eval-7 --json > report.json",
		.options = {ERRAND_IF_GENERATION(errand)},
		.operand = {.argument = "ID", .value = &errand.name, .required = true},
	};

	return errand_run(&errand, &usage, argc, argv, remove_sandbox);
}

static void
print_switched(const json_t *sandbox)
{
	errand_print_deed(json_is_true(json_object_get(sandbox, "contained")) ? "contained"
									      : "released",
			  sandbox, "id");
}

static bool
throw_switch(struct errand *errand, const char *suffix)
{
	return errand_order(errand, "POST",
			    connection_path(errand->connection, "sandboxes", errand->name, suffix),
			    print_switched);
}

static bool
contain(struct errand *errand)
{
	return throw_switch(errand, "/contain");
}

static bool
release(struct errand *errand)
{
	return throw_switch(errand, "/release");
}

static int
run_switch(int argc, char **argv, const char *about, bool (*act)(struct errand *errand))
{
	struct errand errand = {0};
	const struct usage usage = {
		.synopsis = "ID [--note TEXT] [OPTION...]",
		.about = about,
		.options = {{"note", "TEXT", "why, for the record", &errand.note},
			    ERRAND_IF_GENERATION(errand)},
		.operand = {.argument = "ID", .value = &errand.name, .required = true},
	};

	return errand_run(&errand, &usage, argc, argv, act);
}

static int
run_contain(int argc, char **argv)
{
	return run_switch(argc, argv,
			  "Cuts a sandbox off at once, until an admin releases it.\n\n"
			  "  sallyport sandbox contain eval-7 --note 'probing the network'",
			  contain);
}

static int
run_release(int argc, char **argv)
{
	return run_switch(argc, argv,
			  "Ends a sandbox's containment. It takes an admin's token.\n\n"
			  "  sallyport sandbox release eval-7 --note 'reviewed'",
			  release);
}

int
command_sandbox(int argc, char **argv)
{
	static const struct menu_entry entries[] = {
		{"list", run_list, "list the sandboxes", {"ls"}},
		{"show", run_show, "show one", {"get"}},
		{"register",
		 enrolment_register,
		 "register one or many",
		 {"add", "create", "put", "apply"}},
		{"update", enrolment_update, "change a part of one", {"set"}},
		{"remove", run_remove, "remove one, and print its report", {"rm", "delete"}},
		{"contain", run_contain, "cut one off"},
		{"release", run_release, "end its containment", {"lift"}},
		{"report", run_report, "where it went, and what it was denied"},
		{"check", checks_run_request, "ask whether it may make a request"},
		{"tool-call", checks_run_call, "ask whether it may call a tool", {"tool-calls"}},
		{0},
	};
	const struct menu menu = {
		.about = "Manages the sandboxes of a running gateway.",
		.footer =
			"Example:\n"
			"  sallyport sandbox register eval-7 --address 192.0.2.7 --policy coding\n"
			"  sallyport sandbox remove eval-7",
		.entries = entries,
	};

	return menu_run(&menu, argc, argv);
}
