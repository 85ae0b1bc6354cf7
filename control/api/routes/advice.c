/*
 * The routes that help to write a policy and change nothing: text, preview, explain, suggestion and
 * remedy. Any viewer may call them and they can be slow, so only a few run at once.
 */
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "advice/denial_fix.h"
#include "advice/diff/diff.h"
#include "advice/diff/exhausted_limits.h"
#include "advice/draft_policy.h"
#include "advice/explain.h"
#include "advice/json_map.h"
#include "advice/policy_text.h"
#include "advice/recent_events.h"
#include "advice/rule_summary.h"
#include "advice/suggest/suggest.h"
#include "api/http/params.h"
#include "api/http/request_context.h"
#include "api/routes/handlers.h"
#include "base/clock.h"
#include "config/lint/lint.h"
#include "registry/lookup.h"
#include "util/time.h"

#define CONCURRENCY_MAX 2
#define SLOT_TIMEOUT SECOND
#define ROWS_MAX 1000
#define URL_MAX (16 * KIB)
#define WORD_MAX 64

/* Each kind has its own slots, so that a long read of events does not delay an editor's checks. */
enum advice_kind {
	ADVICE_TEXT,
	ADVICE_HISTORY,
	ADVICE_KIND_COUNT,
};

struct advice_request {
	struct request *request;
	const char *name; /* the policy's */
	struct policy_view view;
	struct draft draft; /* starts as the policy in force, if any */
	struct reader reader;
};

static sem_t slots[ADVICE_KIND_COUNT];

__attribute__((constructor)) static void
init_slots(void)
{
	for (enum advice_kind kind = 0; kind < ADVICE_KIND_COUNT; kind++)
		sem_init(&slots[kind], 0, CONCURRENCY_MAX);
}

/* A request reads only events of its own policy, so `name` is always that policy's. */
static const struct policy *
find_saved(struct draft *draft, const char *name)
{
	const struct advice_request *advice = CONTAINER_OF(draft, struct advice_request, draft);

	(void)name;
	return advice->view.source ? &advice->view.source->policy : NULL;
}

/* Runs `work`, unless the request is refused or no slot becomes free within SLOT_TIMEOUT. */
static struct result
advice_run(struct request *request, enum advice_kind kind, const char *name,
	   struct result (*work)(struct advice_request *advice))
{
	const struct timespec deadline = clock_deadline(SLOT_TIMEOUT);
	struct advice_request advice = {.request = request, .name = name};
	struct draft *draft = &advice.draft;

	if (request_is_refused(request))
		return (struct result){0};
	if (sem_clockwait(&slots[kind], CLOCK_MONOTONIC, &deadline) != 0)
		return result_error(RESULT_BUSY, NULL,
				    "%d such requests are at work already; try again",
				    CONCURRENCY_MAX);
	advice.view = lookup_policy(request->services->registry, name, &draft->arena);
	draft->global = &advice.view.config->global;
	draft->sandboxes = advice.view.sandboxes;
	draft->generations = advice.view.generations;
	draft->policy = find_saved(draft, name);
	draft->find_saved = find_saved;
	draft->is_live = true;
	struct result result = work(&advice);

	reader_free(&advice.reader);
	arena_free(&draft->arena);
	sem_post(&slots[kind]);
	return result;
}

static struct result
advice_no_policy(const struct advice_request *advice)
{
	return result_error(RESULT_NOT_FOUND, NULL, "there is no policy '%.200s'", advice->name);
}

static struct result
get_text(struct advice_request *advice)
{
	const struct policy_view *view = &advice->view;

	if (view->source == NULL)
		return advice_no_policy(advice);
	return (struct result){RESULT_OK,
			       json_pack("{ss ss ss}", "name", advice->name, "source",
					 view->is_from_file ? "file" : "api", "text",
					 policy_text_write(&advice->draft.arena, view->source))};
}

struct result
route_get_policy_text(struct request *request)
{
	return advice_run(request, ADVICE_TEXT, request->subject, get_text);
}

/* Replays the policy's recent events that match the filter. False if the request is refused. */
static bool
replay_events(struct advice_request *advice, struct recent_events *recent)
{
	struct request *request = advice->request;

	if (request_is_refused(request))
		return false;
	recent->registry = request->services->registry;
	recent->event_search = request->services->event_search;
	recent->filter.policy = advice->name;
	recent->is_stopping = &request->server->is_stopping;
	return recent_events_replay(recent) ||
	       request_refuse(request, result_error(RESULT_UNAVAILABLE, NULL,
						    "cannot read the events: %s", strerror(errno)));
}

static uint64_t
read_since(struct request *request)
{
	const char *text = request_field(request, "since", SIZE_MAX);
	uint64_t since = 0;

	if (text != NULL && !time_parse(text, &since))
		request_fail(request, "since", "must be " TIME_FORMS);
	return since;
}

/* Cuts each table to ROWS_MAX rows. False if any row was removed. */
static bool
truncate_tables(json_t *tables)
{
	bool is_complete = true;
	const char *key;
	json_t *rows;

	json_object_foreach(tables, key, rows) {
		is_complete &= json_array_size(rows) <= ROWS_MAX;
		while (json_array_size(rows) > ROWS_MAX)
			json_array_remove(rows, json_array_size(rows) - 1);
	}
	return is_complete;
}

/* Adds `sandboxes` and `exhausted`. */
static void
add_usage(struct advice_request *advice, json_t *response)
{
	struct request *request = advice->request;
	json_t *usage = exhausted_limits_find(request->services->registry, advice->name,
					      advice->draft.policy);

	if (usage == NULL)
		request_refuse(request, registry_error_timeout());
	json_object_update_new(response, usage);
}

/* Usage is read after the events, which may take seconds, so that it is current in the response. */
static void
add_changes(struct advice_request *advice, json_t *response)
{
	struct policy_diff diff;
	struct recent_events recent = {.filter.since = read_since(advice->request),
				       .replay = &diff.replay};

	policy_diff_init(&diff, &advice->draft);
	if (replay_events(advice, &recent)) {
		add_usage(advice, response);
		json_t *changes =
			policy_diff_result(&diff, recent.unreadable, recent.is_partial,
					   json_array_size(json_object_get(response, "exhausted")));

		if (!truncate_tables(changes)) {
			json_object_set_new(changes, "complete", json_false());
			json_array_append_new(
				json_object_get(changes, "gaps"),
				json_sprintf("rows after a table's first %d", ROWS_MAX));
		}
		json_object_set_new(response, "changes", changes);
	}
	policy_diff_free(&diff);
}

static bool
read_flag(struct request *request, const char *field, bool fallback)
{
	const json_t *flag = json_object_get(request->body.json, field);

	if (flag != NULL && !json_is_boolean(flag))
		request_fail(request, field, "must be true or false");
	return json_is_boolean(flag) ? json_is_true(flag) : fallback;
}

static struct result
preview(struct advice_request *advice)
{
	struct request *request = advice->request;
	struct draft *draft = &advice->draft;
	struct reader *reader = &advice->reader;
	const struct node *root = policy_text_read(draft, reader, advice->name,
						   json_get_text(request->body.json, "text"));
	const struct config_policy *source = root ? config_policy_of(draft->policy) : NULL;

	if (source != NULL)
		lint_policy(reader, root, draft->global, source);
	json_t *response =
		json_pack("{sb so so so? so? sn sn sn}", "valid", source != NULL, "errors",
			  policy_text_diagnostics(&reader->errors), "warnings",
			  policy_text_diagnostics(&reader->warnings), "definition",
			  source ? json_loads(source->definition, 0, NULL) : NULL, "rules",
			  source ? rule_summary_list(&source->lists[LIST_ALLOW], ROWS_MAX) : NULL,
			  "changes", "sandboxes", "exhausted");

	if (source != NULL && read_flag(request, "changes", true))
		add_changes(advice, response);
	else if (source != NULL && read_flag(request, "usage", false))
		add_usage(advice, response);
	return (struct result){RESULT_OK, response};
}

struct result
route_preview_policy(struct request *request)
{
	request_require(request, "text", POLICY_TEXT_SIZE_MAX);
	read_since(request);
	bool wants_usage = read_flag(request, "usage", false);
	bool is_slow = read_flag(request, "changes", true) || wants_usage;

	return advice_run(request, is_slow ? ADVICE_HISTORY : ADVICE_TEXT, request->subject,
			  preview);
}

static json_t *
format_suggestion(const struct suggestion *suggestion, bool is_partial)
{
	char *text = NULL;
	size_t length;
	FILE *stream = arena_require(open_memstream(&text, &length));

	suggest_print_preamble(stream, suggestion);
	if (is_partial)
		fputs("# Not every event was read. 'sallyport policy suggest' reads them all.\n",
		      stream);
	suggest_print_policy(stream, suggestion);
	suggest_print_left_out(stream, suggestion);
	fclose(stream);
	json_t *string = json_safe_string(text);

	free(text);
	return string;
}

static struct result
suggest(struct advice_request *advice)
{
	struct request *request = advice->request;
	struct suggestion suggestion;
	struct recent_events recent = {
		.filter.sandbox = params_text(request, "sandbox"),
		.filter.since = params_date(request, "since"),
		.filter.until = params_date(request, "until"),
		.replay = &suggestion.replay,
	};
	struct result result;

	recent.filter.label_count = params_labels(request, recent.filter.labels);
	suggest_init(&suggestion, &advice->draft);
	size_t sandboxes = replay_events(advice, &recent) ? suggest_sandbox_count(&suggestion) : 0;

	if (sandboxes > 0 && !suggest_finish(&suggestion, &advice->reader, recent.is_partial))
		result = result_error(RESULT_INVALID, NULL, "these events give no valid policy: %s",
				      advice->reader.errors.items[0].message);
	else
		result = (struct result){
			RESULT_OK,
			json_pack("{sI sI so? sO? sb}", "events",
				  (json_int_t)suggestion.replay.events, "sandboxes",
				  (json_int_t)sandboxes, "text",
				  sandboxes > 0 ? format_suggestion(&suggestion, recent.is_partial)
						: NULL,
				  "definition", sandboxes > 0 ? suggestion.body : NULL, "complete",
				  !recent.is_partial)};
	suggest_free(&suggestion);
	return result;
}

struct result
route_suggest_policy(struct request *request)
{
	return advice_run(request, ADVICE_HISTORY, request->subject, suggest);
}

static struct result
find_remedy(struct advice_request *advice)
{
	static const struct config_policy removed;
	struct request *request = advice->request;

	if (advice->view.source == NULL)
		advice->draft.policy = &removed.policy;
	json_t *remedy =
		denial_fix_find(&advice->draft, json_object_get(request->body.json, "event"));

	if (remedy == NULL)
		request_fail(request, "event", "is no denial: it needs a known sallyport.reason");
	else
		json_object_set_new(remedy, "policy",
				    json_safe_string(advice->view.source ? advice->name : NULL));
	return (struct result){RESULT_OK, remedy};
}

struct result
route_find_remedy(struct request *request)
{
	const json_t *fields =
		json_object_get(json_object_get(request->body.json, "event"), "sallyport");

	if (request_value(request, "event") == NULL)
		request_fail(request, "event", "is required");
	return advice_run(request, ADVICE_TEXT, json_get_text(fields, "policy"), find_remedy);
}

/*
 * Parses the stored policy from its text form, which gives each rule the line number that an editor
 * shows. False if the policy is used without line numbers.
 */
static bool
parse_stored_policy(struct advice_request *advice)
{
	struct draft *draft = &advice->draft;
	const struct config_policy *source = advice->view.source;

	if (strlen(source->definition) <= POLICY_TEXT_SIZE_MAX &&
	    policy_text_read(draft, &advice->reader, advice->name,
			     policy_text_write(&draft->arena, source)))
		return true;
	draft->policy = &source->policy;
	return false;
}

/* The question is about no particular sandbox, so any sandbox's address counts as a neighbour's. */
static bool
evaluate(struct advice_request *advice, struct explanation *explanation,
	 const struct sandbox_def *def)
{
	const struct url *url = &explanation->request.proposed.url;
	const struct addr addr = addr_unwrap(&url->addr);
	const struct prefix prefix = prefix_of(&addr, ADDR_BITS);
	const struct sandbox_def neighbour = {.addresses = &prefix, .address_count = 1};
	const struct config config = {
		.global = *advice->draft.global,
		.sandboxes = &neighbour,
		.sandbox_count =
			url->is_address &&
			lookup_is_address_taken(advice->request->services->registry, &addr),
	};

	explanation->request.def = def;
	return explain_eval(explanation, &config);
}

static json_t *
rule_to_json(const struct explanation *explanation, const struct policy *policy, bool has_lines)
{
	const struct rule *rule = explanation->result.verdict.rule;

	for (enum list_kind kind = 0; rule != NULL && kind < LIST_KIND_COUNT; kind++) {
		const struct rule_origin *origin =
			rule_list_origin(&config_policy_of(policy)->lists[kind], rule);

		if (origin != NULL)
			return json_pack("{ss ss so so?}", "kind", explanation->role, "text",
					 rule->text, "why", json_safe_string(origin->why), "line",
					 has_lines ? json_integer(origin->line) : NULL);
	}
	return json_null();
}

static json_t *
explanation_to_json(const struct explanation *explanation, const struct policy *policy,
		    bool has_lines)
{
	const struct policy_verdict *verdict = &explanation->result.verdict;
	json_t *notes = json_array(), *conditions = json_array();

	for (const char *const *condition = explanation->conditions; *condition; condition++)
		json_array_append_new(conditions, json_string(*condition));
	if (explanation->keys != NULL)
		json_array_append_new(notes, json_string(explanation->keys));
	for (uint32_t i = 0; i < explanation->note_count; i++)
		json_array_append_new(notes, json_safe_string(explanation->notes[i]));
	if (explanation->mode != NULL)
		json_array_append_new(notes, json_string(explanation->mode));
	return json_pack("{sb ss ss? ss? so so so sb ss? so so ss}", "allowed", verdict->allowed,
			 "summary", explanation->summary, "reason",
			 verdict->allowed ? NULL : reason_name(verdict->reason), "severity",
			 verdict->allowed ? NULL : severity_name(reason_severity(verdict->reason)),
			 "rule", rule_to_json(explanation, policy, has_lines), "missing",
			 json_safe_string(explanation->missing), "change",
			 json_safe_string(explanation->change), "inspected", explanation->inspected,
			 "credential", verdict->credential ? verdict->credential->name : NULL,
			 "depends_on_body", conditions, "notes", notes, "mode",
			 policy->monitor ? "monitor" : "enforce");
}

static struct result
explain(struct advice_request *advice)
{
	struct request *request = advice->request;
	struct draft *draft = &advice->draft;
	struct explanation explanation = {.arena = &draft->arena};
	const struct proposed_fields fields = checks_read_proposed(request, URL_MAX);
	const char *protocol = request_field(request, "protocol", WORD_MAX);
	const char *text = request_field(request, "text", POLICY_TEXT_SIZE_MAX);

	if (request_is_refused(request))
		return (struct result){0};
	if (!explain_parse(&explanation, &fields, protocol))
		return checks_refuse_proposed(&explanation.request.proposed);
	if (text == NULL && advice->view.source == NULL)
		return advice_no_policy(advice);
	if (text != NULL && policy_text_read(draft, &advice->reader, advice->name, text) == NULL) {
		struct diagnostics *errors = &advice->reader.errors;

		diagnostics_sort(errors);
		return result_error(RESULT_INVALID, "text", "text: line %u: %s",
				    (unsigned int)max_u64(errors->items[0].line, 1),
				    errors->items[0].message);
	}
	bool has_lines = text != NULL || parse_stored_policy(advice);
	const struct sandbox_def def = {.global = draft->global, .policy = draft->policy};

	if (!evaluate(advice, &explanation, &def))
		return checks_refuse_proposed(&explanation.request.proposed);
	return (struct result){RESULT_OK,
			       explanation_to_json(&explanation, draft->policy, has_lines)};
}

struct result
route_explain(struct request *request)
{
	request_require(request, "url", URL_MAX);
	return advice_run(request, ADVICE_TEXT, request->subject, explain);
}
