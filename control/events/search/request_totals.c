#include "events/search/request_totals.h"

#include "util/json.h"

#define PATH_SHOWN_MAX 200

const struct group_by_columns request_totals_columns = {
	{"name", "method", "path", "verdict", "writes", "credential"},
	{"count", "request_bytes", "response_bytes"},
};

/* The path as a JSON value. A query may hold secrets, and would make a row of each request. */
static struct span
path_of(struct arena *arena, const struct parsed_event *event)
{
	size_t length = min_u64(strcspn(event->url, "?"), PATH_SHOWN_MAX);
	json_auto_t *path = json_safe_string(arena_format(arena, "%.*s", (int)length, event->url));

	return span_of_text(json_to_text(arena, path));
}

void
request_totals_add(struct group_by *table, const struct parsed_event *event)
{
	const struct event_values *json = &event->json;
	bool is_plain_read = event->verdict == VERDICT_ALLOW && !event->is_write;
	arena_auto_t arena = {0};

	group_by_add(table,
		     (struct span[]){json->own.name, json->http.http_method,
				     is_plain_read ? (struct span){0} : path_of(&arena, event),
				     json->own.verdict,
				     span_of_text(event->is_write ? "true" : "false"),
				     json->own.credential},
		     (uint64_t[]){1, event->request.request_size, event->request.response_size});
}
