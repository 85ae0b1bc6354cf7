#include "respond/advice/comparison.h"

#include <inttypes.h>
#include <stdlib.h>

#define EXAMPLES_MAX 3
#define EXAMPLE_PATH_MAX 200

const char *const comparison_keys[DIFFERENCE_NONE] = {"newly_denied", "newly_allowed", "emptied"};

static enum difference
change_of(const struct attempt *attempt, const struct ruling *ruling)
{
	bool was_allowed = attempt->verdict == VERDICT_ALLOW;

	if (!ruling->allowed)
		return was_allowed ? DIFFERENCE_DENIED : DIFFERENCE_NONE;
	if (!was_allowed)
		return DIFFERENCE_ALLOWED;
	return attempt->kind == ATTEMPT_LOOKUP && !ruling->forward ? DIFFERENCE_EMPTIED
								   : DIFFERENCE_NONE;
}

static const char *
kind_of(const struct attempt *attempt)
{
	if (attempt->kind == ATTEMPT_LOOKUP)
		return "lookup";
	if (attempt->inbound)
		return "inbound";
	return attempt_protocol_name(attempt->protocol ? attempt->protocol : attempt->transport);
}

static json_t *
describe(const struct attempt *attempt, const struct ruling *ruling)
{
	bool is_lookup = attempt->kind == ATTEMPT_LOOKUP;
	const char *host = is_lookup ? attempt->name : attempt_host(attempt);
	json_t *row = json_pack(
		"{s:s,s:s,s:s*}", "destination", host[0] ? host : attempt->address, "kind",
		kind_of(attempt), "rule",
		ruling->rule && (ruling->allowed || ruling->by_deny) ? ruling->rule->text : NULL);

	if (!is_lookup && attempt->transport != PROTOCOL_ICMP)
		memory_set(row, "port", attempt->port);
	if (ruling->allowed)
		return row;
	enum severity severity = reason_severity(ruling->reason);

	json_object_update_new(row,
			       json_pack("{s:s,s:s,s:b}", "reason", reason_name(ruling->reason),
					 "severity", severity_name(severity), "violation",
					 severity == SEVERITY_CRITICAL && !attempt->inbound));
	return row;
}

static void
add_example(struct memory *memory, json_t *group, const struct attempt *attempt)
{
	json_t *requests = memory_object(memory, group, "requests");
	struct span path = attempt->path;
	size_t length = least(path.length, EXAMPLE_PATH_MAX);

	/* Not within a UTF-8 sequence. */
	while (length > 0 && length < path.length && (path.data[length] & 0xc0) == 0x80)
		length--;
	json_t *request = json_sprintf("%s %.*s", attempt->method, (int)length, path.data);

	if (request != NULL && json_object_size(requests) < EXAMPLES_MAX)
		memory_mark(memory, requests, json_string_value(request));
	json_decref(request);
}

static void
count(struct comparison *comparison, json_t *groups, const struct attempt *attempt,
      const struct ruling *ruling)
{
	struct memory *memory = &comparison->memory;
	json_t *row = describe(attempt, ruling);
	char *key = arena_require(json_dumps(row, JSON_COMPACT));
	json_t *group = memory_object(memory, groups, key);

	json_object_update_new(group, row);
	memory_add(group, "events", attempt->count);
	memory_mark(memory, memory_object(memory, group, "sandboxes"), attempt->who);
	if (attempt->method[0] != '\0')
		add_example(memory, group, attempt);
	free(key);
}

static void
compare(void *context, const struct attempt *attempt)
{
	struct comparison *comparison = context;

	if (attempt->kind == ATTEMPT_UNRULED)
		*(attempt->has_address ? &comparison->unruled : &comparison->summed) +=
			attempt->count;
	if (attempt->kind != ATTEMPT_LOOKUP && attempt->kind != ATTEMPT_OPENING &&
	    attempt->kind != ATTEMPT_CONNECTION)
		return;
	struct ruling ruling = draft_judge(comparison->draft, attempt);
	enum difference change = change_of(attempt, &ruling);

	comparison->judged += attempt->count;
	comparison->assumed += attempt->assumed;
	if (change != DIFFERENCE_NONE)
		count(comparison, comparison->groups[change], attempt, &ruling);
}

static json_t *
list_rows(json_t *groups)
{
	const char **keys = memory_sorted_keys(groups);
	json_t *rows = json_array();

	for (const char **key = keys; *key != NULL; key++) {
		json_t *row = json_object_get(groups, *key);
		json_t *seen = json_object_get(row, "requests");
		json_t *requests = seen ? json_array() : NULL;

		for (void *at = json_object_iter(seen); at; at = json_object_iter_next(seen, at))
			json_array_append_new(requests, json_string(json_object_iter_key(at)));
		if (requests != NULL)
			json_object_set_new(row, "requests", requests);
		memory_set(row, "sandboxes", json_object_size(json_object_get(row, "sandboxes")));
		json_array_append(rows, row);
	}
	free(keys);
	return rows;
}

static void
add_count(json_t *list, const char *text, uint64_t number)
{
	if (number > 0)
		json_array_append_new(list, json_sprintf("%s: %" PRIu64, text, number));
}

static json_t *
list_unknowns(const struct comparison *comparison, uint64_t unreadable)
{
	json_t *list = json_pack(
		"[s,s,s]", "whether the draft's limits would be reached, or a sandbox contained",
		"what would have followed a lookup or connection that gets another verdict",
		comparison->draft->is_live
			? "the own 'allow' of a sandbox that has been removed"
			: "a sandbox's own 'allow', unless a configuration that was given has it");

	if (draft_lacks_site(comparison->draft))
		json_array_append_new(
			list,
			json_string("the site's resolvers and search domains; give --config"));
	add_count(list, "summed alerts, which name no destination", comparison->summed);
	add_count(list, "denials that no rule decides, such as limits and malformed traffic",
		  comparison->unruled);
	add_count(list, "attempts with no recorded lookup, taken to have had one",
		  comparison->assumed);
	add_count(list, "lines that could not be read", unreadable);
	return list;
}

void
comparison_start(struct comparison *comparison, const struct draft *draft)
{
	*comparison = (struct comparison){
		.trail = {&comparison->memory, draft->site, draft->policy->deny, compare,
			  comparison},
		.draft = draft,
	};
	for (enum difference change = 0; change < DIFFERENCE_NONE; change++)
		comparison->groups[change] = json_object();
}

json_t *
comparison_result(const struct comparison *comparison, uint64_t unreadable)
{
	json_t *result = json_object();

	memory_set(result, "events", comparison->trail.events);
	memory_set(result, "judged", comparison->judged);
	for (enum difference change = 0; change < DIFFERENCE_NONE; change++)
		json_object_set_new(result, comparison_keys[change],
				    list_rows(comparison->groups[change]));
	json_object_set_new(result, "unknown", list_unknowns(comparison, unreadable));
	return result;
}

void
comparison_free(struct comparison *comparison)
{
	trail_free(&comparison->trail);
	for (enum difference change = 0; change < DIFFERENCE_NONE; change++)
		json_decref(comparison->groups[change]);
}
