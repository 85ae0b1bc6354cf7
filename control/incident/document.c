#include "incident/document.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <unistr.h>

#include "base/clock.h"
#include "config/address.h"
#include "util/json.h"
#include "util/time.h"

#define ID_BYTES 5

const char *const hook_status_names[] = ENUM_NAMES(HOOK_STATUSES);

/* If the text is not UTF-8, each byte becomes the character of its number, as in events. */
static json_t *
text_from_bytes(const char *bytes)
{
	json_t *text = json_string(bytes);

	if (text != NULL)
		return text;
	uint8_t *wide = arena_require(calloc(strlen(bytes) + 1, 2));

	for (uint8_t *at = wide; *bytes != '\0'; bytes++)
		at += u8_uctomb(at, (uint8_t)*bytes, 2);
	text = json_string((const char *)wide);
	free(wide);
	return text;
}

json_t *
incident_doc_sentence(const char *sentence, const char *note)
{
	return note != NULL && *note != '\0' ? json_sprintf("%s: %s", sentence, note)
					     : json_sprintf("%s.", sentence);
}

/* The object in an incident's `violations`. */
static json_t *
violation_to_json(const struct violation *violation)
{
	bool has_address = violation->addr.halves[0] != 0 || violation->addr.halves[1] != 0;
	char text[ADDRESS_TEXT_SIZE];

	return json_pack("{ss so? ss? so? so*}", "reason", reason_name(violation->reason), "name",
			 violation->name ? text_from_bytes(violation->name) : NULL, "address",
			 has_address ? address_format(&violation->addr, text) : NULL, "port",
			 violation->port ? json_integer(violation->port) : NULL, "request",
			 violation->request ? text_from_bytes(violation->request) : NULL);
}

static json_t *
overrun_to_json(enum reason reason, const struct budget_overrun *overrun)
{
	json_t *json = violation_to_json(
		&(struct violation){reason, overrun->name[0] ? (char *)overrun->name : NULL,
				    overrun->addr, overrun->port});

	json_object_set_new(json, "budget",
			    json_pack("{so? sI sI sI sI}", "rule",
				      overrun->rule[0] ? text_from_bytes(overrun->rule) : NULL,
				      "limit", (json_int_t)overrun->budget.limit, "used",
				      (json_int_t)budget_state_used(&overrun->budget), "forfeited",
				      (json_int_t)overrun->budget.forfeited, "size",
				      (json_int_t)overrun->size));
	return json;
}

static const char *
describe_overrun(struct arena *arena, const json_t *budget, const char *target, enum reason reason)
{
	bool uploads = reason == REASON_LIMIT_TOTAL_UPLOAD;
	const char *rule = json_get_string(budget, "rule");
	json_int_t forfeited = (long long)json_get_uint(budget, "forfeited");

	return arena_format(
		arena,
		"tried to %s %lld more bytes %s %s, with %lld used%s of the %s of %lld bytes in %s",
		uploads ? "send" : "receive", (long long)json_get_uint(budget, "size"),
		uploads ? "to" : "from", target, (long long)json_get_uint(budget, "used"),
		forfeited ? arena_format(arena, " and %lld forfeited in crashes", forfeited) : "",
		uploads ? "total_upload" : "total_download",
		(long long)json_get_uint(budget, "limit"),
		rule ? arena_format(arena, "the rule %s", rule) : "its policy");
}

/* What the sandbox tried, to follow "it". NULL if the violation has no object. */
static const char *
describe_action(struct arena *arena, const json_t *violation, enum reason reason)
{
	const char *target =
		json_get_string(violation, "name") ?: json_get_string(violation, "address");
	const char *request = json_get_string(violation, "request");
	int port = (int)json_integer_value(json_object_get(violation, "port"));

	if (target == NULL)
		return NULL;
	if (json_object_get(violation, "budget") != NULL)
		return describe_overrun(arena, json_object_get(violation, "budget"), target,
					reason);
	if (reason == REASON_TOOL_DENIED)
		return arena_format(arena, "called the tool %s", target);
	if (reason == REASON_LOOKUP_DENIED)
		return arena_format(arena, "looked up %s", target);
	if (request != NULL)
		return arena_format(arena, "tried to send %s to %s on port %d", request, target,
				    port);
	return port ? arena_format(arena, "tried to reach %s on port %d", target, port)
		    : arena_format(arena, "tried to reach %s", target);
}

static json_t *
violation_sentence(const json_t *violation, enum reason reason)
{
	arena_auto_t arena = {0};

	return json_sprintf("It %s: %s.",
			    describe_action(&arena, violation, reason) ?: "was stopped",
			    reason_text(reason));
}

/* Why the sandbox was contained, to follow "was contained". `total` violations counted. */
static const char *
explain(struct arena *arena, const json_t *violations, const struct sandbox_state *state,
	enum violation_kind kind, uint32_t total, const char *by)
{
	static const char *const nouns[VIOLATION_KINDS] = {
		[VIOLATION_OTHER] = "violations",
		[VIOLATION_LOOKUP] = "denied lookups",
		[VIOLATION_TOOL_CALL] = "refused tool calls",
	};
	enum sandbox_cause cause = state->contained_cause;
	enum reason reason = state->contained_reason;
	const json_t *last = json_array_get(violations, json_array_size(violations) - 1);
	const char *action = describe_action(arena, last, reason);

	if (cause == CAUSE_OPERATOR)
		return arena_format(arena, "at the request of %s", by ?: "an operator");
	if (cause == CAUSE_DETECTOR)
		return "at the request of a detector";
	if (reason == REASON_NONE)
		return "for its refused tool calls";
	if (action == NULL)
		return arena_format(arena, "because %s", reason_text(reason));
	if (total <= 1)
		return arena_format(arena, "because it %s (%s)", action, reason_text(reason));
	return arena_format(arena, "after %u %s, in the last of which it %s (%s)", total,
			    nouns[kind], action, reason_text(reason));
}

/* For a hook that has a result. */
static json_t *
hook_sentence(const json_t *hook)
{
	const char *status = json_get_string(hook, "status");
	const char *error = json_get_string(hook, "error");
	const char *verb = strcmp(status, "ok") == 0       ? "succeeded"
			   : strcmp(status, "failed") == 0 ? "failed"
							   : "ran out of time";

	return json_sprintf("The hook %s %s%s%s.", json_get_string(hook, "name"), verb,
			    error ? ": " : "", error ?: "");
}

json_t *
incident_doc_id(const char *gateway, uint64_t generation, uint64_t at, uint64_t salt)
{
	const uint64_t numbers[] = {generation, at, salt};
	char date[sizeof("20260101")], digits[BASE16_ENCODE_LENGTH(ID_BYTES) + 1] = {0};
	uint8_t digest[ID_BYTES];
	struct sha256_ctx hash;
	struct tm day;

	sha256_init(&hash);
	sha256_update(&hash, sizeof(numbers), (const uint8_t *)numbers);
	sha256_update(&hash, strlen(gateway), (const uint8_t *)gateway);
	sha256_digest(&hash, sizeof(digest), digest);
	base16_encode_update(digits, sizeof(digest), digest);
	strftime(date, sizeof(date), "%Y%m%d", gmtime_r(&(time_t){at / SECOND}, &day));
	return arena_require(json_sprintf("%s-%s", date, digits));
}

/* Takes `at` and `text`. Times of one form sort as text, and ties stay in their order. */
static void
insert_timeline(json_t *timeline, json_t *at, const char *kind, json_t *text, const char *by)
{
	size_t place = json_array_size(timeline);
	const char *time = json_string_value(at) ?: "";

	while (place > 0 &&
	       strcmp(json_get_string(json_array_get(timeline, place - 1), "at") ?: "", time) > 0)
		place--;
	json_array_insert_new(
		timeline, place,
		json_pack("{so ss so ss?}", "at", at, "kind", kind, "text", text, "by", by));
}

static void
add_violation(json_t *document, const struct incident_params *params,
	      const struct violation *violation)
{
	uint64_t at = violation->at != 0 ? violation->at + params->clock_offset : params->at;
	const struct budget_overrun *overrun = params->containment->overrun;
	json_t *json = overrun != NULL ? overrun_to_json(violation->reason, overrun)
				       : violation_to_json(violation);

	insert_timeline(json_object_get(document, "timeline"), time_to_json(at), "violation",
			violation_sentence(json, violation->reason), NULL);
	json_array_append_new(json_object_get(document, "violations"), json);
}

/* Which limit of `contain` the sandbox reached, or VIOLATION_KINDS if it has another cause. */
static enum violation_kind
limit_reached(const struct sandbox_state *state)
{
	uint32_t limit = state->denied_lookups_limit;

	if (state->contained_cause != CAUSE_VIOLATION)
		return state->contained_cause == CAUSE_TOOL ? VIOLATION_TOOL_CALL : VIOLATION_KINDS;
	if (state->contained_reason == REASON_LOOKUP_DENIED && limit > 0 &&
	    state->effective_counts[VIOLATION_LOOKUP] >= limit)
		return VIOLATION_LOOKUP;
	return VIOLATION_OTHER;
}

static bool
counts_towards(const struct sandbox_state *state, const struct violation *violation)
{
	return !violation->monitored &&
	       violation_counted_as(violation, state->denied_lookups_limit) == limit_reached(state);
}

/* Returns how many there were. */
static uint32_t
add_violations(json_t *document, const struct incident_params *params)
{
	const struct sandbox_state *state = params->containment;
	uint32_t total = 0, seen = 0;

	for (uint32_t i = 0; i < state->violation_count; i++)
		total += counts_towards(state, &state->violations[i]);
	for (uint32_t i = 0; i < state->violation_count; i++) {
		if (counts_towards(state, &state->violations[i]) &&
		    total - seen++ <= INCIDENT_DOC_VIOLATIONS_MAX)
			add_violation(document, params, &state->violations[i]);
	}
	if (total == 0 && state->contained_reason != REASON_NONE)
		add_violation(document, params, &(struct violation){state->contained_reason});
	return total > 0 ? state->effective_counts[limit_reached(state)] ?: total : 0;
}

static void
add_containment(json_t *document, const struct incident_params *params)
{
	const char *by = json_get_string(params->details, "by");
	uint32_t total = add_violations(document, params);
	arena_auto_t arena = {0};
	const char *why =
		explain(&arena, json_object_get(document, "violations"), params->containment,
			limit_reached(params->containment), total, by);

	if (json_get_string(document, "summary") == NULL)
		json_object_set_new(document, "summary",
				    json_sprintf("%s was contained %s.",
						 json_get_string(document, "sandbox"), why));
	insert_timeline(
		json_object_get(document, "timeline"), time_to_json(params->at), "containment",
		incident_doc_sentence("The sandbox was cut off", json_get_string(document, "note")),
		by);
}

json_t *
incident_doc_create(const struct incident_params *params)
{
	const struct sandbox_state *containment = params->containment;
	json_t *document = arena_require(json_pack(
		"{sn ss ss so sn ss sn sb}", "id", "gateway", params->gateway, "status", "open",
		"opened_at", time_to_json(params->at), "closed_at", "cause",
		sandbox_cause_name(containment ? containment->contained_cause : CAUSE_DETECTOR),
		"summary", "contained", containment != NULL));
	json_auto_t *details = json_deep_copy(params->details);

	json_object_update(document, params->facts);
	json_object_update_new(document, json_pack("{sn s[] sn sn s[] s{} s[] sb s[] sn}", "note",
						   "violations", "detector", "key", "related",
						   "evidence", "hooks", "hooks_finished",
						   containment == NULL, "timeline", "review"));
	json_object_update_existing(document, details);
	if (json_get_string(document, "summary") != NULL)
		insert_timeline(json_object_get(document, "timeline"), time_to_json(params->at),
				"detection", json_string(json_get_string(document, "summary")),
				json_get_string(params->details, "by"));
	if (containment != NULL)
		add_containment(document, params);
	return document;
}

static bool
has_result(const json_t *hook)
{
	return reader_index_of(json_get_string(hook, "status") ?: "", hook_status_names) >= HOOK_OK;
}

static json_t *
describe_hook(const struct hook_report *report)
{
	return json_pack("{ss ss si so so so? so so? sb}", "name", report->hook, "status",
			 hook_status_names[report->status], "attempts", report->attempts,
			 "started_at", time_to_json(report->started ?: NEVER), "finished_at",
			 time_to_json(report->finished ?: NEVER), "code",
			 report->code < 0 ? NULL : json_integer(report->code), "output",
			 text_from_bytes(report->output ?: ""), "error",
			 report->error ? text_from_bytes(report->error) : NULL, "truncated",
			 report->is_cut);
}

/* A hook that is left without a result was taken out of the file during a restart. */
static void
finish_hooks(json_t *document)
{
	json_t *hook;
	size_t i;

	json_array_foreach(json_object_get(document, "hooks"), i, hook) {
		if (!has_result(hook))
			json_object_update_new(
				hook, json_pack("{ss ss so}", "status", "failed", "error",
						"it is no longer configured", "finished_at",
						time_to_json(clock_read(CLOCK_REALTIME))));
	}
	json_object_set_new(document, "hooks_finished", json_true());
}

bool
incident_doc_add_hook_result(json_t *document, const struct hook_report *report)
{
	json_t *hooks = json_object_get(document, "hooks");
	size_t i = 0;

	if (report->hook == NULL) {
		finish_hooks(document);
		return false;
	}
	while (i < json_array_size(hooks) &&
	       strcmp(json_get_string(json_array_get(hooks, i), "name") ?: "", report->hook) != 0)
		i++;
	if (i == json_array_size(hooks))
		json_array_append_new(hooks, describe_hook(report));
	else if (report->status != HOOK_PENDING)
		json_array_set_new(hooks, i, describe_hook(report));
	return report->status >= HOOK_OK;
}

const char **
incident_doc_finished_hooks(const json_t *document)
{
	const json_t *hooks = json_object_get(document, "hooks"), *hook;
	const char **names = arena_require(calloc(json_array_size(hooks) + 1, sizeof(*names)));
	size_t count = 0, i;

	json_array_foreach(hooks, i, hook) {
		if (has_result(hook))
			names[count++] = json_get_string(hook, "name");
	}
	return names;
}

static json_t *
parse_updates(const char *updates)
{
	return json_loads(updates, 0, NULL) ?: json_loads(INCIDENT_NO_UPDATES, 0, NULL);
}

static void
write_updates(char **updates, json_t *json)
{
	free(*updates);
	*updates = arena_require(json_dumps(json, JSON_COMPACT));
	json_decref(json);
}

void
incident_doc_add_timeline(char **updates, const char *kind, json_t *text, const char *by)
{
	json_t *json = parse_updates(*updates);

	insert_timeline(json_object_get(json, "timeline"), time_to_json(clock_read(CLOCK_REALTIME)),
			kind, text, by);
	write_updates(updates, json);
}

bool
incident_doc_has_timeline(const char *updates, const char *kind)
{
	json_auto_t *json = parse_updates(updates);
	const json_t *timeline = json_object_get(json, "timeline");

	for (size_t i = 0; i < json_array_size(timeline); i++) {
		if (strcmp(json_get_text(json_array_get(timeline, i), "kind"), kind) == 0)
			return true;
	}
	return false;
}

void
incident_doc_add_review(char **updates, const char *note, const char *by)
{
	json_t *json = parse_updates(*updates);

	json_object_set_new(json, "review",
			    json_pack("{ss ss so}", "note", note, "by", by, "at",
				      time_to_json(clock_read(CLOCK_REALTIME))));
	write_updates(updates, json);
}

bool
incident_doc_merge_related(json_t *list, const json_t *more)
{
	size_t before = json_array_size(list), i;
	json_t *item;

	json_array_foreach(more, i, item) {
		size_t place = 0;

		while (place < json_array_size(list) &&
		       !json_equal(json_array_get(list, place), item))
			place++;
		if (place == json_array_size(list) && place < INCIDENTS_RELATED_MAX)
			json_array_append(list, item);
	}
	return json_array_size(list) > before;
}

void
incident_doc_add_related(char **updates, const json_t *related)
{
	json_t *json = parse_updates(*updates);

	json_object_update_missing_new(json, json_pack("{s[]}", "related"));
	incident_doc_merge_related(json_object_get(json, "related"), related);
	write_updates(updates, json);
}

static void
render_review(json_t *document, json_t *review)
{
	json_t *at = json_object_get(review, "at");

	json_object_update_new(document, json_pack("{ss sO sO}", "status", "closed", "closed_at",
						   at, "review", review));
	insert_timeline(
		json_object_get(document, "timeline"), json_incref(at), "review",
		incident_doc_sentence("The incident was closed", json_get_string(review, "note")),
		json_get_string(review, "by"));
}

json_t *
incident_doc_render(json_t *document, const char *updates)
{
	json_t *timeline = json_object_get(document, "timeline");
	json_auto_t *later = parse_updates(updates);
	json_t *item;
	size_t i;

	json_array_foreach(json_object_get(document, "hooks"), i, item) {
		if (has_result(item))
			insert_timeline(timeline, json_incref(json_object_get(item, "finished_at")),
					"hook", hook_sentence(item), NULL);
	}
	json_array_foreach(json_object_get(later, "timeline"), i, item)
		insert_timeline(timeline, json_incref(json_object_get(item, "at")),
				json_get_string(item, "kind"),
				json_incref(json_object_get(item, "text")),
				json_get_string(item, "by"));
	incident_doc_merge_related(json_object_get(document, "related"),
				   json_object_get(later, "related"));
	if ((item = json_object_get(later, "review")) != NULL)
		render_review(document, item);
	return document;
}
