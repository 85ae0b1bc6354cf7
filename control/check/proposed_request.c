#include "check/proposed_request.h"

#include <inttypes.h>

#include "config/lint/well_known_hosts.h"
#include "config/rule.h"
#include "proxy/credential/keys.h"
#include "proxy/exchange.h"
#include "proxy/model/request.h"
#include "util/json.h"

#define PATH_LENGTH_MAX 8190

static const char *const server_tool_names[] = ENUM_NAMES(SERVER_TOOLS);

__attribute__((format(printf, 3, 4))) static bool
fail(struct proposed_request *request, const char *field, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	request->error = arena_vformat(request->arena, format, arguments);
	va_end(arguments);
	request->field = field;
	return false;
}

static const char *
join(struct arena *arena, const char *const *words, uint32_t count)
{
	const char *text = "";

	for (uint32_t i = 0; i < count; i++)
		text = arena_format(arena, "%s%s%s", text, i > 0 ? ", " : "", words[i]);
	return text;
}

/* The rules judge an inspected target without the keys in its query. */
static void
find_keys_in_target(struct proposed_request *request)
{
	static const struct proxy_settings no_credentials;
	struct http_head head = {.target = request->run.path};

	request->run.keys |= keys_find(&head, &no_credentials, request->url.host);
	struct span target = keys_recordable_target(&head);

	request->run.path =
		span_of_text(arena_format(request->arena, "%.*s", (int)target.length, target.data));
	http_head_free(&head);
}

static bool
parse_head(struct proposed_request *request, const struct proposed_fields *fields)
{
	char *method = arena_array(request->arena, HTTP_METHOD_MAX + 1, 1);
	bool is_model_call = request->model != NULL || request->server_tools != 0;
	int key = fields->key ? reader_index_of(fields->key, WORDS("placeholder", "own")) : 0;
	const char *rest = request->url.rest;
	size_t length = strcspn(rest, "#");

	if (!rule_parse_method(fields->method ?: is_model_call ? "POST" : "GET", method))
		return fail(request, "method", "'%.80s' is not an HTTP method", fields->method);
	if (length > PATH_LENGTH_MAX)
		return fail(request, "url", "the path is longer than %d bytes", PATH_LENGTH_MAX);
	if (key < 0)
		return fail(request, "key",
			    "takes placeholder or own, for the kind of key that is sent, and never "
			    "the key itself");
	request->run.method = span_of_text(method);
	request->run.path = span_of_text(arena_format(
		request->arena, "%s%.*s", rest[0] == '/' ? "" : "/", (int)length, rest));
	if (fields->key != NULL)
		request->run.keys = key == 0 ? REQUEST_HAS_PLACEHOLDER : REQUEST_HAS_OWN_KEY;
	if (request->url.protocol == PROTOCOL_TLS)
		find_keys_in_target(request);
	return true;
}

static bool
parse_server_tools(struct proposed_request *request, const char *const *names)
{
	for (; names != NULL && *names != NULL; names++) {
		int tool = reader_index_of(*names, server_tool_names);

		if (tool < 0)
			return fail(request, "server_tools", "'%.80s' is none of %s", *names,
				    join(request->arena, server_tool_names, SERVER_TOOL_COUNT));
		request->server_tools |= UINT32_C(1) << tool;
	}
	return true;
}

bool
proposed_request_parse(struct proposed_request *request, const struct proposed_fields *fields)
{
	struct url *url = &request->url;
	const char *error = url_parse(fields->url, url);

	if (error == NULL && strchr(url->host, '*') != NULL)
		error = "is a pattern; ask about one name";
	if (error != NULL)
		return fail(request, "url", "'%.200s' %s", fields->url, error);
	if (!parse_server_tools(request, fields->server_tools))
		return false;
	request->model = fields->model;
	request->run = (struct dry_run_request){url->host, url->is_address, url->protocol,
						.size = fields->size};
	if (url->protocol != PROTOCOL_NONE)
		return parse_head(request, fields);
	const char *misplaced = fields->method          ? "method"
				: fields->key           ? "key"
				: fields->model         ? "model"
				: request->server_tools ? "server_tools"
							: NULL;

	if (well_known_needs_tcp(url->port))
		request->run.protocol = PROTOCOL_TCP;
	return misplaced == NULL || fail(request, misplaced, "needs a URL, and not HOST:PORT");
}

struct policy_verdict
proposed_request_eval(const struct proposed_request *request, const struct dry_run_request *run,
		      const struct sandbox_def *def)
{
	struct dry_run_result result;

	dry_run_eval_rules(def, run, &request->url.addr, request->url.port, ADDR_OWNER_NONE,
			   &result);
	result.verdict.name = NULL; /* it may point into `result` */
	result.verdict.suffix = NULL;
	return result.verdict;
}

/* A path may name the model, and a model's name may switch a tool on. */
static bool
read_model_call(struct proposed_request *request, enum body_format format)
{
	json_auto_t *json = json_pack("{so*}", "model",
				      request->model ? json_safe_string(request->model) : NULL);
	struct http_head head = {.version = 11,
				 .method = request->run.method,
				 .authority = span_of_text(request->url.host),
				 .target = request->run.path};
	struct model_request call;
	struct error error = {0};

	http_head_add(&head, "content-type", span_of_text("application/json"));
	model_request_read(&call, format, &head, span_of_text(json_to_text(request->arena, json)),
			   &error);
	http_head_free(&head);
	if (error_is_set(&error))
		return fail(request, request->model ? "model" : "url", "%s", error.text);
	request->body = call.body;
	request->body.server_tools |= request->server_tools;
	return true;
}

bool
proposed_request_add_body(struct proposed_request *request, const struct sandbox_def *def)
{
	const struct policy_verdict head = proposed_request_eval(request, &request->run, def);
	bool is_model_call = body_is_model_call(head.body_format);

	if (!head.allowed || head.body_format == BODY_UNREAD)
		return true;
	request->is_too_large =
		request->run.size > (is_model_call ? MODEL_BODY_MAX : OTHER_BODY_MAX);
	if (is_model_call && !read_model_call(request, head.body_format))
		return false;
	request->run.body = &request->body;
	if (!is_model_call || request->body.model[0] != '\0' || request->body.is_free)
		return true;
	/* A free call need name no model, so it shows what is refused whatever the model is. */
	request->body.is_free = true;
	if (proposed_request_eval(request, &request->run, def).allowed)
		request->run.body = NULL;
	request->body.is_free = request->run.body != NULL;
	return true;
}

static const char *
describe_server_tools(struct arena *arena, uint32_t allowed)
{
	const char *names[SERVER_TOOL_COUNT];
	uint32_t count = 0;

	for (enum server_tool tool = 0; tool < SERVER_TOOL_COUNT; tool++)
		if (allowed >> tool & 1)
			names[count++] = server_tool_names[tool];
	return arena_format(arena, "it must use no provider-side tool%s%s", count ? " but " : "",
			    join(arena, names, count));
}

static const char **
add_model_conditions(const struct proposed_request *request, const struct sandbox_def *def,
		     const struct policy_verdict *verdict, const char **next)
{
	const struct rule *rule = verdict->rule;
	bool lacks_model = request->run.body == NULL;

	if (lacks_model && rule->model_count > 0)
		*next++ = arena_format(request->arena, "its model must match %s",
				       join(request->arena, rule->models, rule->model_count));
	if (lacks_model && (verdict->limited_by.spend || def->policy->limits.spend != UNLIMITED ||
			    (verdict->credential && verdict->credential->spend != UNLIMITED)))
		*next++ = "its model must have a price";
	*next++ = describe_server_tools(request->arena, rule->server_tools);
	if (verdict->is_budgeted && !request->body.is_free)
		*next++ = "what is left of its budgets must cover its input and its maximum of "
			  "output";
	return next;
}

const char *const *
proposed_request_conditions(const struct proposed_request *request, const struct sandbox_def *def)
{
	const char **all = arena_array(request->arena, PROPOSED_CONDITIONS_MAX + 1, sizeof(*all));
	const struct policy_verdict verdict = proposed_request_eval(request, &request->run, def);
	const struct rule *sized = verdict.limited_by.request_size;
	uint64_t size = (sized ? sized->limits : &def->policy->limits)->request_size;
	struct dry_run_request writing = request->run;
	const char **next = all;

	if (!verdict.allowed || verdict.opaque ||
	    !(verdict.inspected || request->run.protocol == PROTOCOL_HTTP))
		return all;
	writing.body = &(struct request_body){.writes = true};
	if (body_is_model_call(verdict.body_format))
		next = add_model_conditions(request, def, &verdict, next);
	else if (verdict.body_format != BODY_UNREAD &&
		 !proposed_request_eval(request, &writing, def).allowed)
		*next++ = verdict.body_format == BODY_GRAPHQL ? "it must hold queries alone"
							      : "it must ask for a download";
	if (size != UNLIMITED && request->run.size == 0)
		*next = arena_format(request->arena, "it may have at most %" PRIu64 " bytes", size);
	return all;
}
