#include "gate/proxy/request_log.h"

#include "gate/log/event.h"
#include "gate/log/request.h"
#include "gate/sandbox/work_queue.h"
#include "proto/http_syntax.h"

static const char *
version_name(uint8_t version)
{
	if (version == REQUEST_HTTP_2)
		return "HTTP/2";
	return version == REQUEST_HTTP_1_0 ? "HTTP/1.0" : "HTTP/1.1";
}

/* Sets the texts that an event and an alert with this reason share, and returns the rest. */
static struct record_judged
describe(const struct proxy_request *request, const struct policy *policy, enum reason reason,
	 struct span texts[TEXT_COUNT])
{
	const struct app_request for_rules = request_for_rules(request);
	struct record_judged judged = log_request_describe(&for_rules, request->route, texts);
	struct span rest = request->target;

	judged.by_rules = reason != REASON_NONE && reason == request->rules_reason;
	texts[TEXT_NAME] = span_of_text(request->name);
	texts[TEXT_METHOD] = request->method;
	texts[TEXT_VERSION] = span_of_text(version_name(request->head.version));
	texts[TEXT_DETAIL] = request->target;
	if (!(policy->records & REQUEST_QUERY))
		http_syntax_split(&rest, '?', &texts[TEXT_DETAIL]);
	if (policy->records & REQUEST_HEADERS)
		texts[TEXT_USER_AGENT] = request->user_agent;
	return judged;
}

void
request_log_denial(struct shard *shard, const struct proxy_request *request, struct denial denial,
		   struct span detail)
{
	struct sandbox *sandbox = request_sandbox(shard, request);
	struct span texts[TEXT_COUNT] = {[TEXT_EXPLANATION] = detail};

	denial.judged = describe(request, sandbox_policy(sandbox), denial.reason, texts);
	denial.name = request->name;
	denial.flow = request->connection->flow;
	denial.texts = texts;
	denial.inspected = true;
	deny_record(shard, sandbox, &denial);
}

static void
count(struct worker_stats *stats, enum verdict verdict, const struct record_request *outcome)
{
	stats->requests[verdict]++;
	stats->model_calls += outcome->has_cost;
	stats->model_cost.input += outcome->cost.input;
	stats->model_cost.output += outcome->cost.output;
	stats->model_cost.spend += outcome->cost.spend;
}

void
request_log_end(struct shard *shard, const struct proxy_request *request,
		const struct record_request *outcome, const struct span texts[PROXY_TEXT_COUNT])
{
	struct sandbox *sandbox = request_sandbox(shard, request);
	const struct policy *policy = sandbox_policy(sandbox);
	struct span logged[TEXT_COUNT] = {[TEXT_CREDENTIAL] = span_of_text(request->credential)};
	struct record event =
		log_event_for_flow(shard, request->connection->flow, RECORD_HTTP, logged);

	event.judged = describe(request, policy, request->reason, logged);
	if (policy->records & REQUEST_HEADERS)
		logged[TEXT_HEADERS] = texts[PROXY_TEXT_HEADERS];
	if (policy->records & REQUEST_BODY)
		logged[TEXT_BODY] = texts[PROXY_TEXT_BODY];
	event.inspected = true;
	event.verdict = request->verdict;
	event.reason = request->reason;
	event.rule = request->def == sandbox->def ? request->rule : NULL;
	event.request = *outcome;
	if (request->body) {
		uint64_t input =
			max_u64(request->call.estimate.input, request->body->input_estimate);

		event.request.input_estimate = min_u64(input, UINT32_MAX);
		event.request.max_output = min_u64(request->body->max_output, UINT32_MAX);
	}
	count(&shard->stats, request->verdict, outcome);
	/* A request beyond the quotas was not sent, and must not make the kept events grow. */
	if (request->has_room) {
		if (!log_event_publish_or_keep(shard, sandbox, &event, logged))
			work_queue_add(shard, sandbox);
	} else if (log_event_has_room(shard, sandbox)) {
		log_event_publish(shard, sandbox, &event, logged);
	}
}
