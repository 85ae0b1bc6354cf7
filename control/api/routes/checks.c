/* The routes of checks and approvals. */
#include "api/http/params.h"
#include "api/routes/handlers.h"
#include "check/approvals.h"
#include "config/json.h"
#include "config/sandboxes.h"
#include "config/units.h"

#define URL_MAX 8192
#define TEXT_MAX 1024
#define TEXTS_MAX 16
#define DURATION_DEFAULT (15 * MINUTE)
#define PAGE_DEFAULT 100
#define PAGE_MAX 1000

static const struct units_range sizes = {UNITS_SIZE, 0, UNITS_SIZE_MAX};
static const struct units_range durations = {UNITS_DURATION, SECOND, DAY};

static uint64_t
read_quantity(struct request *request, const char *field, struct units_range range,
	      uint64_t fallback)
{
	struct reader reader = {.arena = &request->arena};
	const json_t *value = request_value(request, field);
	uint64_t quantity = units_read(&reader, value ? config_json_read(&reader, value) : NULL,
				       range, fallback);

	request_finish_reader(request, field, &reader);
	return quantity;
}

static struct checks_caller
read_caller(struct request *request, const char *sandbox)
{
	return (struct checks_caller){&request->actor, sandbox, request->if_match,
				      request_flag(request, "dry_run")};
}

/* A list of strings and then NULL, or NULL if the field is left out or null. */
static const char *const *
read_texts(struct request *request, const char *field)
{
	const json_t *list = request_value(request, field);
	size_t count = json_array_size(list);

	if (list == NULL)
		return NULL;
	const char **texts = arena_array(&request->arena, count + 1, sizeof(*texts));
	bool is_valid = count > 0 && count <= TEXTS_MAX;

	for (size_t i = 0; i < count; i++) {
		const json_t *item = json_array_get(list, i);

		texts[i] = json_string_value(item);
		is_valid &= texts[i] != NULL && strlen(texts[i]) == json_string_length(item);
	}
	if (!is_valid)
		request_fail(request, field, "must be a list of 1 to %d strings", TEXTS_MAX);
	return texts;
}

struct proposed_fields
checks_read_proposed(struct request *request, size_t url_max)
{
	struct proposed_fields fields = {.url = request_require(request, "url", url_max)};

	fields.method = request_field(request, "method", TEXT_MAX);
	fields.size = read_quantity(request, "size", sizes, 0);
	fields.key = request_field(request, "key", TEXT_MAX);
	fields.model = request_field(request, "model", TEXT_MAX);
	fields.server_tools = read_texts(request, "server_tools");
	return fields;
}

struct result
route_check_url(struct request *request)
{
	const struct checks_caller caller = read_caller(request, request->subject);
	const struct proposed_fields fields = checks_read_proposed(request, URL_MAX);

	if (request_is_refused(request))
		return (struct result){0};
	return checks_eval_url(request->services->checks, &caller, &fields);
}

struct result
route_check_tool_call(struct request *request)
{
	const struct checks_caller caller = read_caller(request, request->subject);
	struct checks_tool_call call = {.tool = request_require(request, "tool", SIZE_MAX)};

	call.parameters = request_value(request, "parameters");
	call.source_file = request_field(request, "source_file", TEXT_MAX);
	if (call.parameters != NULL && !json_is_object(call.parameters))
		request_fail(request, "parameters", "must be an object");
	if (request_is_refused(request))
		return (struct result){0};
	return checks_eval_tool_call(request->services->checks, &caller, &call);
}

struct result
route_list_approvals(struct request *request)
{
	int status = params_choice(request, "status", approval_status_names);
	uint32_t limit = params_number(request, "limit", PAGE_MAX, PAGE_DEFAULT);
	const struct approval_filter filter = {
		.status = status >= 0 ? approval_status_names[status] : NULL,
		.sandbox = params_text(request, "sandbox"),
		.before = params_number(request, "cursor", INT64_MAX, 0),
	};

	if (request_is_refused(request))
		return (struct result){0};
	return approvals_list(request->services->checks, &filter, limit);
}

struct result
route_request_approval(struct request *request)
{
	const struct checks_caller caller =
		read_caller(request, request_require(request, "sandbox", CONFIG_SANDBOX_ID_MAX));
	struct approvals_request approval = {
		.fields.destination = request_require(request, "destination", URL_MAX)};

	approval.fields.methods = read_texts(request, "methods");
	approval.fields.credential = request_field(request, "credential", TEXT_MAX);
	approval.fields.sandbox_keys = request_flag(request, "sandbox_keys");
	approval.duration = read_quantity(request, "duration", durations, DURATION_DEFAULT);
	approval.timeout = read_quantity(request, "timeout", durations, APPROVALS_TIMEOUT);
	approval.why = request_field(request, "why", TEXT_MAX);
	if (request_is_refused(request))
		return (struct result){0};
	return approvals_ask(request->services->checks, &caller, &approval);
}

struct result
route_get_approval(struct request *request)
{
	return approvals_get(request->services->checks, request->subject);
}

static struct result
decide_approval(struct request *request, enum approval_status status)
{
	struct approvals_decision decision = {status, request_field(request, "note", TEXT_MAX)};

	decision.hash = request_field(request, "hash", TEXT_MAX);
	if (request_is_refused(request))
		return (struct result){0};
	return approvals_decide(request->services->checks, &request->actor, request->subject,
				&decision);
}

struct result
route_approve(struct request *request)
{
	return decide_approval(request, APPROVAL_APPROVED);
}

struct result
route_refuse(struct request *request)
{
	return decide_approval(request, APPROVAL_REFUSED);
}
