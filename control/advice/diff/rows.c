#include "advice/diff/rows.h"

#include "proto/dns.h"

#define EXAMPLES_MAX 3
#define EXAMPLE_SIZE_MAX 200

const char *const diff_rows_keys[DIFFERENCE_NONE] = {"newly_denied", "newly_allowed", "emptied",
						     "reclassified", "credential_changed"};

static enum difference
difference_of(const struct simulated_verdict *before, const struct simulated_verdict *after)
{
	bool crossed = before->verdict != VERDICT_DENY, crosses = after->verdict != VERDICT_DENY;

	/* A flow that one policy denied earlier was counted then. */
	if ((before->is_repeat && (after->is_repeat || (!crossed && crosses))) ||
	    (after->is_repeat && !crosses))
		return DIFFERENCE_NONE;
	if (crossed != crosses)
		return crossed ? DIFFERENCE_DENIED : DIFFERENCE_ALLOWED;
	if (before->is_empty != after->is_empty)
		return after->is_empty ? DIFFERENCE_EMPTIED : DIFFERENCE_ALLOWED;
	if (before->verdict != after->verdict)
		return after->verdict == VERDICT_ALLOW ? DIFFERENCE_ALLOWED : DIFFERENCE_DENIED;
	if (before->reason != after->reason)
		return DIFFERENCE_RECLASSIFIED;
	return strcmp(before->credential ?: "", after->credential ?: "") != 0
		       ? DIFFERENCE_CREDENTIAL
		       : DIFFERENCE_NONE;
}

static const char *
kind_of(const struct advice_event *event)
{
	if (event->kind == ADVICE_EVENT_TOOL_CALL)
		return "tool";
	if (event->inbound)
		return "inbound";
	if (event->kind == ADVICE_EVENT_LOOKUP || (event->port == DNS_PORT && event->name[0]))
		return "lookup";
	enum protocol protocol = event->protocol ?: event->transport;

	return protocol != PROTOCOL_NONE ? advice_protocol_name(protocol) : "other";
}

json_t *
diff_rows_destination(const struct advice_event *event)
{
	const char *host = event->kind == ADVICE_EVENT_TOOL_CALL
				   ? json_get_text(event->call, "tool")
				   : advice_event_host(event);
	const char *kind = kind_of(event);
	json_t *destination =
		json_pack("{so ss}", "destination",
			  json_safe_string(host[0] ? host : event->address), "kind", kind);

	if (strcmp(kind, "lookup") != 0 && (event->transport & (PROTOCOL_TCP | PROTOCOL_UDP)))
		json_set_uint(destination, "port", event->port);
	return destination;
}

/* The one object in `*table` that has these fields. Takes ownership of `fields`. */
static json_t *
intern(struct json_maps *maps, json_t **table, json_t *fields)
{
	arena_auto_t temp = {0};

	if (*table == NULL)
		*table = arena_require(json_object());
	json_t *kept = json_map_child(maps, *table, json_to_text(&temp, fields));

	json_object_update_new(kept, fields);
	return kept;
}

json_t *
diff_rows_intern_destination(struct diff_rows *diff_rows, const struct advice_event *event)
{
	return intern(diff_rows->maps, &diff_rows->destinations, diff_rows_destination(event));
}

/* Only a tool call that waits for an approver is denied without a reason. */
static const char *
reason_of(const struct simulated_verdict *result)
{
	if (result->reason != REASON_NONE)
		return reason_name(result->reason);
	return result->verdict == VERDICT_DENY ? "approval_required" : NULL;
}

static void
add_example(struct json_maps *maps, json_t *row, const char *method, struct span text)
{
	json_t *requests = json_map_child(maps, row, "requests");
	size_t length = min_u64(text.length, EXAMPLE_SIZE_MAX);

	/* Not within a UTF-8 sequence. */
	while (length > 0 && length < text.length && (text.data[length] & 0xc0) == 0x80)
		length--;
	json_auto_t *request =
		json_sprintf("%s%s%.*s", method, method[0] ? " " : "", (int)length, text.data);

	if (request != NULL && json_object_size(requests) < EXAMPLES_MAX)
		json_map_add_key(maps, requests, json_string_value(request));
}

json_t *
diff_rows_add(struct diff_rows *diff_rows, const struct advice_event *event, json_t *destination,
	      const struct simulated_verdict *before, const struct simulated_verdict *after)
{
	enum difference difference = difference_of(before, after);
	const json_t *parameters = json_object_get(event->call, "parameters");
	struct json_maps *maps = diff_rows->maps;
	arena_auto_t temp = {0};

	if (difference == DIFFERENCE_NONE)
		return NULL;
	json_t *fields = destination ? json_copy(destination) : diff_rows_destination(event);

	json_object_update_new(
		fields,
		json_pack("{ss so* ss* ss ss* so* ss* so*}", "verdict",
			  verdict_name(after->verdict), "rule",
			  after->rule ? json_safe_string(after->rule) : NULL, "reason",
			  reason_of(after), "was", verdict_name(before->verdict), "was_reason",
			  reason_of(before), "approved", event->approved ? json_true() : NULL,
			  "severity",
			  after->reason ? severity_name(reason_severity(after->reason)) : NULL,
			  "violation",
			  after->verdict != VERDICT_ALLOW ? json_boolean(after->is_violation)
							  : NULL));
	if (after->credential != NULL)
		json_object_set_new(fields, "credential", json_safe_string(after->credential));
	if (before->credential != NULL && difference == DIFFERENCE_CREDENTIAL)
		json_object_set_new(fields, "was_credential", json_safe_string(before->credential));
	json_t *row = intern(maps, &diff_rows->rows[difference], fields);

	json_add_uint(row, "events", event->count);
	json_add_uint(
		json_map_child(maps, json_map_child(maps, row, "sandboxes"), event->sandbox_key),
		"events", event->count);
	if (parameters != NULL)
		add_example(maps, row, "", span_of_text(json_to_text(&temp, parameters)));
	else if (destination == NULL && event->method[0] != '\0')
		add_example(maps, row, event->method, event->path);
	return row;
}

void
diff_rows_remove(json_t *row, const struct advice_event *event)
{
	json_t *sandboxes = json_object_get(row, "sandboxes");
	json_t *own = json_object_get(sandboxes, event->sandbox_key);

	if (own == NULL)
		return;
	json_set_uint(row, "events", json_get_uint(row, "events") - event->count);
	json_set_uint(own, "events", json_get_uint(own, "events") - event->count);
	if (json_get_uint(own, "events") == 0)
		json_object_del(sandboxes, event->sandbox_key);
}

size_t
diff_rows_list(struct diff_rows *diff_rows, json_t *result)
{
	size_t count = 0;

	for (enum difference difference = 0; difference < DIFFERENCE_NONE; difference++) {
		json_t *list = json_array(), *row;
		const char *key;

		json_map_sort(diff_rows->rows[difference]);
		json_object_foreach(diff_rows->rows[difference], key, row) {
			json_t *requests = json_object_get(row, "requests");

			if (requests != NULL)
				json_object_set_new(row, "requests", json_map_list_keys(requests));
			json_set_uint(row, "sandboxes",
				      json_object_size(json_object_get(row, "sandboxes")));
			if (json_get_uint(row, "events") > 0)
				json_array_append(list, row);
		}
		count += json_array_size(list);
		json_object_set_new(result, diff_rows_keys[difference], list);
	}
	return count;
}

void
diff_rows_free(struct diff_rows *diff_rows)
{
	for (enum difference difference = 0; difference < DIFFERENCE_NONE; difference++)
		json_decref(diff_rows->rows[difference]);
	json_decref(diff_rows->destinations);
}
