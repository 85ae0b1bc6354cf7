#include "policy/rule_request.h"

#include <ctype.h>

#include "proto/http_method_override.h"
#include "proto/http_path.h"

#define SERVER_TOOL_ADVICE(id, name)                                                             \
	"The rule does not allow what server_tools calls '" name "', which makes the provider "  \
	"reach out or keep state. Turn it off in the agent, or add server_tools: [" name "] to " \
	"the rule.",
static const char *const server_tool_advice[] = {SERVER_TOOLS(SERVER_TOOL_ADVICE)};

/* Agents declare this one unasked. */
static const char web_search_advice[] =
	"The rule does not allow the provider's web search. Turn it off in the agent (Codex: "
	"web_search = \"disabled\"; Claude Code: --disallowedTools WebSearch), or add "
	"server_tools: [web_search] to the rule.";

static struct route_verdict
refusal(enum reason reason, const char *detail)
{
	return (struct route_verdict){.reason = reason, .detail = detail};
}

static bool
is_get_or_head(struct span method)
{
	return span_equal(method, span_of_text("GET")) || span_equal(method, span_of_text("HEAD"));
}

bool
request_only_reads(const struct app_request *request)
{
	return is_get_or_head(request->method) && !request->has_body && !request->websocket &&
	       (!request->override_method.length || is_get_or_head(request->override_method));
}

const char *
request_body_model(const struct request_body *body, size_t index)
{
	if (index == 0)
		return body->model;
	return index <= OTHER_MODELS_MAX && body->other_models[index - 1][0]
		       ? body->other_models[index - 1]
		       : NULL;
}

static bool
is_read_only(const struct rule *rule)
{
	return rule->inspect && !rule->routes && !rule->may_write;
}

/*
 * A WebSocket's messages have no method, so a rule that lists methods allows none. On plain HTTP
 * the gateway reads nothing after the upgrade, so there a rule with paths or routes allows none.
 */
static bool
allows_websocket(const struct rule *rule, const struct app_request *request)
{
	return rule->method_count == 0 && !is_read_only(rule) &&
	       (request->protocol == PROTOCOL_TLS || (rule->path_count == 0 && !rule->routes));
}

/* Whether the rule admits only some of a host's paths, and not all that it serves. */
static bool
selects_paths(const struct rule *rule)
{
	return rule->path_count || rule->repo_count ||
	       (rule->routes && routes_call_models(rule->routes));
}

static struct route_verdict
eval_head(const struct rule *rule, const struct app_request *request)
{
	struct span override = request->override_method;

	/* A server may heed the override or ignore it, so both methods must be allowed. */
	if (!rule_allows_method(rule, request->method))
		return refusal(REASON_METHOD_DENIED, "The rule does not list this method.");
	if (override.length && !rule_allows_method(rule, override))
		return refusal(REASON_METHOD_DENIED, "A header or parameter overrides the method "
						     "with one that the rule does not list.");
	if (is_read_only(rule) && !request->websocket && !request_only_reads(request))
		return refusal(REASON_METHOD_DENIED,
			       "The rule only reads: it allows GET and HEAD, without a body.");
	if (!rule_allows_path(rule, request->path) ||
	    (rule->routes && http_path_has_traversal(request->path)))
		return refusal(REASON_PATH_DENIED, "The rule does not allow this path.");
	/* Plain HTTP is spared, because apt sends `//` whenever a mirror's URL ends in a slash. */
	if (selects_paths(rule) && request->protocol == PROTOCOL_TLS &&
	    http_path_is_ambiguous(request->path))
		return refusal(REASON_MALFORMED,
			       "The path has '//', '#', a backslash or a control character, which "
			       "servers read in different ways.");
	if (rule->routes)
		return routes_eval(rule, request);
	return (struct route_verdict){.allowed = true, .writes = !request_only_reads(request)};
}

struct route_verdict
rule_eval_request(const struct rule *rule, const struct app_request *request)
{
	struct route_verdict verdict = request->method.length
					       ? eval_head(rule, request)
					       : (struct route_verdict){.allowed = true};

	if (!verdict.allowed)
		return verdict;
	if (request->websocket && !allows_websocket(rule, request))
		verdict.detail = "The rule allows no WebSocket.";
	else if (request->protocol == PROTOCOL_HTTP && verdict.body_format != BODY_UNREAD)
		verdict.detail = "The gateway reads such a request's body only over HTTPS.";
	else
		return verdict;
	verdict.allowed = false;
	verdict.reason = REASON_PROTOCOL_DENIED;
	return verdict;
}

static bool
allows_models(const struct rule *rule, const struct request_body *body)
{
	const char *model;

	for (size_t i = 0; (model = request_body_model(body, i)); i++)
		if (model[0] ? !rule_allows_model(rule, model)
			     : rule->model_count && !body->is_free)
			return false;
	return true;
}

void
rule_eval_model_call(const struct rule *rule, const struct request_body *body,
		     struct route_verdict *verdict)
{
	uint32_t denied_tools = body->server_tools & ~rule->server_tools;

	if (!allows_models(rule, body)) {
		verdict->reason = REASON_MODEL_DENIED;
		verdict->detail = "The rule's 'models' does not list this model.";
	} else if (denied_tools) {
		/* The bits come from the proxy, so one may stand for no tool. */
		size_t tool = min_u64(__builtin_ctz(denied_tools), SERVER_TOOL_OTHER);

		verdict->reason = REASON_SERVER_TOOL_DENIED;
		verdict->detail = tool == SERVER_TOOL_WEB_SEARCH ? web_search_advice
								 : server_tool_advice[tool];
	} else {
		return;
	}
	verdict->allowed = false;
}

static bool
allows_reading(const struct rule *rule, const struct app_request *request, struct span method,
	       const struct lenient_path *path)
{
	uint8_t capitals[HTTP_METHOD_MAX];
	struct app_request reading = *request;

	reading.method = request_method_in_capitals(method, capitals);
	reading.override_method = (struct span){0};
	reading.path = path->normal;
	/* An unknown method may be the rule's own, or that of a model call. */
	if (span_equal(method, span_of_text(HTTP_OVERRIDE_UNKNOWN)))
		reading.method = span_of_text(rule->method_count ? rule->methods[0] : "POST");
	if (!rule_allows_method(rule, reading.method) ||
	    (is_read_only(rule) && !request_only_reads(&reading)))
		return false;
	if (path->has_traversal)
		return true;
	/* Among routes only a model call is sought, as it alone uses `tokens` and `spend`. */
	return rule_may_cover_path(rule, request->path, path->normal) &&
	       (!rule->routes || body_is_model_call(routes_eval(rule, &reading).body_format));
}

bool
rule_allows_other_reading(const struct rule *rule, const struct app_request *request,
			  struct lenient_path *path)
{
	if (!path->is_read) {
		path->has_traversal = http_path_has_traversal(request->path);
		path->normal = http_path_normalise(request->path, path->buf);
		path->is_read = true;
	}
	return allows_reading(rule, request, request->method, path) ||
	       (request->override_method.length &&
		allows_reading(rule, request, request->override_method, path));
}

struct span
request_method_in_capitals(struct span method, uint8_t buf[HTTP_METHOD_MAX])
{
	if (method.length > HTTP_METHOD_MAX)
		return span_of_text(HTTP_OVERRIDE_UNKNOWN);
	for (size_t i = 0; i < method.length; i++)
		buf[i] = toupper(method.data[i]);
	return (struct span){buf, method.length};
}
