#include "api/route_table.h"

#include "api/routes/handlers.h"
#include "config/reader.h"

#define SANDBOX "/v1/sandboxes/{id}"
#define POLICY "/v1/policies/{name}"
#define APPROVAL "/v1/approvals/{id}"
#define PROPOSED_FIELDS "url", "method", "size", "key", "model", "server_tools"
#define INCIDENT "/v1/incidents/{id}"
#define LIST_PARAMETERS "label", "policy", "status", "contained", "search", "limit", "cursor"
#define EVENT_FILTER_PARAMETERS                                                                   \
	"sandbox", "generation", "policy", "label", "type", "reason", "name", "verdict", "since", \
		"until", "min_severity", "dest_ip", "dest_port"
#define CONDITIONAL (ROUTE_IF_MATCH | ROUTE_ETAG)
#define ADVICE (ROUTE_NEEDS_BODY | ROUTE_PASSES_LIST)

/* clang-format off */
const struct route route_table[] = {
	{"GET", "/healthz", ROLE_METRICS, route_get_health, ROUTE_PUBLIC | ROUTE_URGENT},
	{"GET", "/metrics", ROLE_METRICS, route_get_metrics},
	{"GET", "/v1/openapi.json", ROLE_VIEWER, route_get_static_file},
	{"GET", "/v1/status", ROLE_VIEWER, route_get_status},
	{"GET", "/v1/ca", ROLE_VIEWER, route_get_authority},
	{"GET", "/v1/overview", ROLE_VIEWER, route_get_overview, .parameters = WORDS("since")},
	{"GET", "/v1/reasons", ROLE_VIEWER, route_list_reasons},

	{"GET", "/v1/sandboxes", ROLE_VIEWER, route_list_sandboxes, .parameters = WORDS(LIST_PARAMETERS)},
	{"POST", "/v1/sandboxes", ROLE_RUNNER, route_register_sandboxes, .document_limit = BODY_LARGE},
	{"GET", SANDBOX, ROLE_VIEWER, route_get_sandbox, ROUTE_ETAG},
	{"PUT", SANDBOX, ROLE_RUNNER, route_put_sandbox, CONDITIONAL, .document_limit = BODY_MEDIUM},
	{"PATCH", SANDBOX, ROLE_RUNNER, route_patch_sandbox, CONDITIONAL, .document_limit = BODY_MEDIUM},
	{"DELETE", SANDBOX, ROLE_RUNNER, route_remove_sandbox, ROUTE_IF_MATCH},
	{"POST", SANDBOX "/contain", ROLE_RUNNER, route_contain, CONDITIONAL | ROUTE_URGENT,
	 .document_limit = BODY_MEDIUM, .fields = WORDS("note")},
	{"POST", SANDBOX "/release", ROLE_ADMIN, route_release, CONDITIONAL, .fields = WORDS("note")},
	{"GET", SANDBOX "/report", ROLE_VIEWER, route_get_report},
	{"GET", "/v1/reports", ROLE_VIEWER, route_list_reports, .parameters = WORDS(LIST_PARAMETERS)},

	{"POST", SANDBOX "/check", ROLE_RUNNER, route_check_url, ROUTE_IF_MATCH,
	 .fields = WORDS(PROPOSED_FIELDS, "dry_run")},
	{"POST", SANDBOX "/tool-calls", ROLE_RUNNER, route_check_tool_call,
	 ROUTE_IF_MATCH | ROUTE_NEEDS_BODY,
	 .document_limit = BODY_MEDIUM, .fields = WORDS("tool", "parameters", "source_file", "dry_run")},

	{"GET", "/v1/approvals", ROLE_VIEWER, route_list_approvals,
	 .parameters = WORDS("status", "sandbox", "limit", "cursor")},
	{"POST", "/v1/approvals", ROLE_RUNNER, route_request_approval, ROUTE_IF_MATCH,
	 .fields = WORDS("sandbox", "destination", "methods", "credential", "sandbox_keys",
			 "duration", "timeout", "why")},
	{"GET", APPROVAL, ROLE_VIEWER, route_get_approval},
	{"POST", APPROVAL "/approve", ROLE_APPROVER, route_approve,
	 .fields = WORDS("note", "hash")},
	{"POST", APPROVAL "/refuse", ROLE_APPROVER, route_refuse,
	 .fields = WORDS("note", "hash")},

	{"GET", "/v1/lockdown", ROLE_VIEWER, route_get_lockdown},
	{"POST", "/v1/lockdown", ROLE_ADMIN, route_lock_down, ROUTE_URGENT,
	 .document_limit = BODY_MEDIUM, .fields = WORDS("note")},
	{"DELETE", "/v1/lockdown", ROLE_ADMIN, route_lift_lockdown, .fields = WORDS("note")},

	{"GET", "/v1/policies", ROLE_VIEWER, route_list_policies},
	{"GET", POLICY, ROLE_VIEWER, route_get_policy},
	{"PUT", POLICY, ROLE_ADMIN, route_put_policy, .document_limit = BODY_LARGE},
	{"DELETE", POLICY, ROLE_ADMIN, route_remove_policy},
	{"GET", POLICY "/text", ROLE_VIEWER, route_get_policy_text},
	{"POST", POLICY "/preview", ROLE_VIEWER, route_preview_policy, ADVICE,
	 .document_limit = BODY_MEDIUM, .fields = WORDS("text", "changes", "usage", "since")},
	{"POST", POLICY "/explain", ROLE_VIEWER, route_explain, ADVICE,
	 .document_limit = BODY_MEDIUM, .fields = WORDS(PROPOSED_FIELDS, "protocol", "text")},
	{"GET", POLICY "/suggestion", ROLE_VIEWER, route_suggest_policy,
	 .parameters = WORDS("sandbox", "label", "since", "until")},
	{"POST", "/v1/remedy", ROLE_VIEWER, route_find_remedy, ADVICE,
	 .document_limit = BODY_MEDIUM, .fields = WORDS("event")},

	{"GET", "/v1/credentials", ROLE_VIEWER, route_list_credentials},
	{"GET", "/v1/prices", ROLE_VIEWER, route_list_prices},

	{"GET", "/v1/flows", ROLE_VIEWER, route_list_flows,
	 .parameters = WORDS("sandbox", "closed", "limit", "cursor")},
	{"GET", "/v1/events", ROLE_VIEWER, route_search_events,
	 .parameters = WORDS(EVENT_FILTER_PARAMETERS, "order", "limit", "cursor")},
	{"GET", "/v1/events/stream", ROLE_VIEWER, route_stream_events,
	 .parameters = WORDS(EVENT_FILTER_PARAMETERS, "after")},
	{"GET", "/v1/captures", ROLE_VIEWER, route_export_capture,
	 .parameters = WORDS("sandbox", "generation", "flow", "incident", "since", "until", "filter",
			     "format", "own", "leg")},

	{"GET", "/v1/incidents", ROLE_VIEWER, route_list_incidents,
	 .parameters = WORDS("status", "sandbox", "cause", "limit", "cursor")},
	{"POST", "/v1/incidents", ROLE_RUNNER, route_open_incident, ROUTE_RESERVE,
	 .fields = WORDS("summary", "key", "sandbox", "generation", "detector", "contain", "related",
			 "evidence")},
	{"GET", INCIDENT, ROLE_VIEWER, route_get_incident},
	{"POST", INCIDENT "/close", ROLE_APPROVER, route_close_incident,
	 .fields = WORDS("note")},
	{"GET", INCIDENT "/events", ROLE_VIEWER, route_get_incident_events,
	 .parameters = WORDS("limit", "cursor")},
	{"GET", INCIDENT "/definitions", ROLE_VIEWER, route_get_incident_definitions},
	{"GET", INCIDENT "/bundle", ROLE_VIEWER, route_get_bundle},
	{"GET", "/v1/bundle-key", ROLE_VIEWER, route_get_bundle_key},

	{"GET", "/v1/session", ROLE_VIEWER, route_get_session},
	{"GET", "/v1/tokens", ROLE_ADMIN, route_list_tokens},
	{"POST", "/v1/tokens", ROLE_ADMIN, route_create_token,
	 .fields = WORDS("name", "role", "ttl", "expires_at", "policies")},
	{"DELETE", "/v1/tokens/{name}", ROLE_ADMIN, route_revoke_token, ROUTE_URGENT},

	{"GET", "/", ROLE_METRICS, route_get_static_file, ROUTE_PUBLIC},
	{"GET", "/console.js", ROLE_METRICS, route_get_static_file, ROUTE_PUBLIC},
	{"GET", "/console.css", ROLE_METRICS, route_get_static_file, ROUTE_PUBLIC},
	{"GET", "/icon.svg", ROLE_METRICS, route_get_static_file, ROUTE_PUBLIC},
};
/* clang-format on */

const size_t route_table_count = COUNT_OF(route_table);

static bool
path_matches(const char *pattern, const char *path, struct span *subject)
{
	size_t fixed = strcspn(pattern, "{");

	if (pattern[fixed] == '\0')
		return strcmp(pattern, path) == 0;
	if (strncmp(pattern, path, fixed) != 0)
		return false;
	path += fixed;
	*subject = span_first(span_of_text(path), strcspn(path, "/"));
	return subject->length > 0 && strcmp(strchr(pattern, '}') + 1, path + subject->length) == 0;
}

struct route_match
route_table_match(const char *method, const char *path)
{
	struct route_match match = {0};

	if (strcmp(method, "HEAD") == 0)
		method = "GET";
	for (const struct route *route = route_table; route < route_table + route_table_count;
	     route++) {
		struct span subject = {0};

		if (!path_matches(route->path, path, &subject))
			continue;
		size_t length = strlen(match.allowed);

		snprintf(match.allowed + length, sizeof(match.allowed) - length, "%s%s%s",
			 length > 0 ? ", " : "", route->method,
			 strcmp(route->method, "GET") == 0 ? ", HEAD" : "");
		match.subject = subject;
		match.is_public = route->flags & ROUTE_PUBLIC;
		if (strcmp(route->method, method) == 0)
			match.route = route;
	}
	return match;
}
