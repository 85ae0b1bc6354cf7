/* `sallyport explain`: evaluates one destination against a configuration file. */
#include <stdio.h>

#include "advice/explain.h"
#include "cli/commands.h"
#include "cli/yaml_input.h"
#include "config/units.h"

static void
print_field(const char *label, const char *text)
{
	if (text == NULL)
		return;
	printf("  %-9s", label);
	diagnostics_print_text(stdout, text);
	putchar('\n');
}

static void
print_rule(const char *label, const struct rule *rule, const struct rule_origin *origin,
	   const char *file)
{
	printf("  %-9s%s (", label, rule->text);
	diagnostics_print_text(stdout, file);
	printf(":%u)\n", origin->line);
	print_field("why", origin->why);
}

static void
print(const struct explanation *explanation, const struct config *config, const char *file)
{
	const struct explain_request *request = &explanation->request;
	const struct policy_verdict *verdict = &explanation->result.verdict;

	if (verdict->allowed)
		printf("allowed: %s\n", explanation->summary);
	else
		printf("denied: %s (%s): %s\n", reason_name(verdict->reason),
		       severity_name(reason_severity(verdict->reason)), explanation->summary);
	if (verdict->rule != NULL)
		print_rule(verdict->allowed ? "rule" : explanation->role, verdict->rule,
			   explain_rule_origin(config, request, verdict->rule), file);
	if (verdict->allowed && verdict->charged != NULL) {
		if (verdict->charged == verdict->rule)
			print_field("limits", "the rule's own");
		else
			print_rule("limits", verdict->charged,
				   explain_rule_origin(config, request, verdict->charged), file);
	}
	if (explanation->result.request_protocol == PROTOCOL_TLS)
		print_field("inspect",
			    explanation->inspected ? "yes" : "no: only the name is seen");
	print_field("keys", explanation->keys);
	for (const char *const *condition = explanation->conditions; *condition; condition++)
		print_field("body", *condition);
	print_field("missing", explanation->missing);
	print_field("change", explanation->change);
	for (uint32_t i = 0; i < explanation->note_count; i++)
		print_field("note", explanation->notes[i]);
	print_field("policy", request->def->policy->name);
	print_field("mode", explanation->mode);
}

_Noreturn static void
die_unknown_sandbox(const struct config *config, const char *id)
{
	struct spellcheck nearest = {.word = id};

	for (uint32_t i = 0; i < config->sandbox_count; i++)
		spellcheck_add(&nearest, config->sandboxes[i].id);
	if (spellcheck_is_close(&nearest))
		args_die("explain: no sandbox '%s'; did you mean '%s'?", id, nearest.best);
	args_die("explain: no sandbox '%s'; give an id from 'sandboxes', or NAME-ADDRESS "
		 "for a free address in one of 'networks' (NAME-MAC under key: mac)",
		 id);
}

_Noreturn static void
die_bad_request(const struct proposed_request *request)
{
	if (strcmp(request->field, "url") == 0)
		args_die("explain: %s", request->error);
	args_die("explain: --%s %s",
		 strcmp(request->field, "server_tools") == 0 ? "server-tool" : request->field,
		 request->error);
}

static uint64_t
parse_size(const char *text)
{
	struct reader reader = {0};
	uint64_t size = units_read(&reader, text ? &(struct node){NODE_TEXT, .text = text} : NULL,
				   (struct units_range){UNITS_SIZE, 0, UNITS_SIZE_MAX}, 0);

	if (reader.errors.count > 0)
		args_die("explain: --size: %s", reader.errors.items[0].message);
	reader_free(&reader);
	return size;
}

int
command_explain(int argc, char **argv)
{
	const char *path = NULL, *sandbox = NULL, *protocol = NULL, *size = NULL;
	const char *server_tools[ARGS_REPEATS_MAX + 1] = {NULL};
	struct proposed_fields fields = {.server_tools = server_tools};
	const struct args_spec spec = {
		.synopsis = "--config FILE --sandbox ID URL|HOST:PORT",
		.about = "Says whether the rules let a sandbox reach a destination, and which rule "
			 "decides\n"
			 "or is missing. Exits 0 if they allow it, and 1 if they deny it.",
		.options = {{"config", "FILE", "the configuration", &path, true},
			    {"sandbox", "ID", "a sandbox's id, or NAME-ADDRESS in a network",
			     &sandbox, true},
			    {"method", "METHOD", "for a URL (GET, or POST for a model call)",
			     &fields.method},
			    {"size", "SIZE", "of the request's body", &size},
			    {"key", "KIND", "the key that it carries: placeholder or own",
			     &fields.key},
			    {"model", "NAME", "the model that it calls", &fields.model},
			    {"server-tool", "NAME", "a provider-side tool that it uses",
			     server_tools, .repeats = true},
			    {"protocol", "NAME",
			     "tls, http, quic, tcp or udp (the URL's, or any over TCP)",
			     &protocol}},
		.operand = {.argument = "URL|HOST:PORT", .value = &fields.url, .required = true},
	};
	arena_auto_t arena = {0};
	struct explanation explanation = {.arena = &arena};

	args_parse(&spec, argc, argv);
	fields.size = parse_size(size);
	if (!explain_parse(&explanation, &fields, protocol))
		die_bad_request(&explanation.request.proposed);
	const struct config *config = yaml_input_config(&arena, path);

	if (!explain_find_sandbox(config, sandbox, &explanation.request))
		die_unknown_sandbox(config, sandbox);
	if (!explain_eval(&explanation, config))
		die_bad_request(&explanation.request.proposed);
	print(&explanation, config, path);
	return explanation.result.verdict.allowed ? EXIT_SUCCESS : EXIT_DENIED;
}
