#include "gate/inspect/verdict.h"

#include "gate/conn_limits.h"
#include "gate/deny.h"
#include "gate/flow_policy.h"
#include "gate/inspect/apps.h"
#include "gate/inspect/state.h"
#include "gate/inspect/tcp_hold.h"
#include "gate/log/event.h"
#include "gate/log/request.h"
#include "gate/meter.h"
#include "gate/proxy/divert.h"
#include "gate/request_limits.h"
#include "sandbox/quic_hello_hash.h"

/*
 * In monitor mode: whether enforcement would have ended the connection at its first packet, with no
 * violation.
 */
static bool
is_already_noise(const struct flow *flow)
{
	return !flow->named && (flow->reason == REASON_NOISE || flow->reason == REASON_UNSOLICITED);
}

static struct policy_verdict
eval_message(struct shard *shard, struct flow *flow, const struct app_request *request)
{
	/* An inspected name is inspected, whatever other rule allows its address. */
	if (flow->may_be_inspected && (flow->opaque || flow->needs_label) &&
	    request->protocol == PROTOCOL_TLS) {
		struct policy_verdict verdict = flow_policy_eval_request(shard, flow, request);

		if (verdict.allowed && verdict.inspected)
			return verdict;
	}
	if (flow->opaque || flow->needs_label) {
		struct policy_verdict verdict = flow_policy_eval_connection(shard, flow);

		verdict.inspected = false;
		if (verdict.opaque || !verdict.named)
			return verdict;
		flow->named = true;
	}
	return flow_policy_eval_request(shard, flow, request);
}

/* Marks the flow if its hello has an inspected name, or denies that if it cannot be decrypted. */
static struct policy_verdict
require_proxy(struct shard *shard, struct flow *flow, struct policy_verdict verdict)
{
	if (!verdict.allowed || !verdict.inspected || flow->protocol != PROTOCOL_TLS)
		return verdict;
	if (!shard->forwards_inspected && !shard->proxy->socket.is_open)
		verdict.detail = "The proxy is down, so no inspected rule passes anything.";
	else if (shard->forwards_inspected ? flow->has_request && !flow->inspected
					   : !proxy_divert_is_possible(shard, flow))
		verdict.detail = "The name is inspected, and other bytes came before this hello.";
	if (verdict.detail)
		return flow_policy_deny_inspection(verdict);
	flow->inspected = true;
	return verdict;
}

static void
apply_request_limits(struct shard *shard, struct flow *flow, struct client_message *message,
		     struct policy_verdict *verdict)
{
	struct sandbox *sandbox = shard_sandbox(shard, flow);

	message->max_size = request_limits_size(sandbox, verdict);
	verdict->reason = request_limits_take_rate(shard, sandbox, verdict);
	verdict->allowed = verdict->reason == REASON_NONE;
}

/* Fills in the event's verdict. False if the flow has been aborted. */
static bool
eval_and_apply(struct shard *shard, struct flow *flow, struct client_message *message,
	       struct record *event)
{
	if (is_already_noise(flow) ||
	    (flow->opaque && !flow->has_app_rule && !flow->may_be_inspected))
		return true;
	struct policy_verdict verdict =
		require_proxy(shard, flow, eval_message(shard, flow, &message->request));

	if (!flow_policy_apply(shard, flow, &verdict))
		return false;
	/*
	 * A rule's static `addresses` allow the request, so the flow stops depending on the pin
	 * that allowed its SYN.
	 */
	if (verdict.allowed && !verdict.opaque && !verdict.name)
		flow_policy_set_pin(shard, flow, NULL);
	if (verdict.allowed && !verdict.opaque && flow->protocol == PROTOCOL_HTTP)
		apply_request_limits(shard, flow, message, &verdict);
	event->inspected = flow->inspected;
	event->rule = verdict.rule;
	event->reason = verdict.reason;
	event->verdict = verdict.allowed ? VERDICT_ALLOW : VERDICT_WOULD_DENY;
	if (verdict.allowed)
		return true;
	message->texts[TEXT_EXPLANATION] = span_of_text(verdict.detail ?: "");
	struct denial denial = {
		verdict.reason,
		verdict.rule,
		message->request.name,
		.flow = flow,
		.texts = message->texts,
		.may_respond = message->may_respond && reason_is_limit(verdict.reason)};

	if (event->type == RECORD_HTTP)
		denial.judged = event->judged;
	return !deny_flow_with(shard, &denial);
}

static bool
record_quic_hello(struct shard *shard, struct flow *flow, const struct client_message *message)
{
	if (flow->protocol != PROTOCOL_QUIC || !shard_must_hold(shard, flow))
		return true;
	enum reason reason = quic_hello_hash_add(&shard->hello_hashes, shard_sandbox(shard, flow),
						 message->quic_key, message->bytes, shard->now);

	return reason == REASON_NONE || !deny_flow(shard, flow, reason);
}

static enum record_type
record_type_of(enum protocol protocol)
{
	if (protocol == PROTOCOL_HTTP)
		return RECORD_HTTP;
	return protocol == PROTOCOL_TLS ? RECORD_TLS : RECORD_QUIC;
}

bool
inspect_verdict_decide(struct shard *shard, struct flow *flow, struct client_message *message)
{
	const struct app_request *request = &message->request;
	struct sandbox *sandbox = shard_sandbox(shard, flow);

	flow->protocol = request->protocol;
	if (!flow->opaque && strcmp(interned_name_text(flow->name), request->name) != 0)
		flow->host_counted = false;
	if (!name_table_assign(&shard->name_table, &flow->name, request->name))
		return !deny_flow(shard, flow, REASON_NO_ROOM);
	if (!apps_classify_message(shard, flow, message->bytes))
		return false;
	struct record event =
		log_event_for_flow(shard, flow, record_type_of(request->protocol), message->texts);

	event.hello.tls_version = message->tls_version;
	event.hello.quic_version = message->quic_version;
	if (event.type == RECORD_HTTP)
		event.judged = log_request_describe(request, NULL, message->texts);
	message->texts[TEXT_NAME] = span_of_text(request->name);
	if (!eval_and_apply(shard, flow, message, &event) ||
	    !record_quic_hello(shard, flow, message))
		return false;
	if (!flow->host_counted && event.verdict == VERDICT_ALLOW &&
	    !conn_limits_count_host(shard, flow))
		return false;
	if (flow->inspected && !shard->forwards_inspected) {
		if (!proxy_divert(shard, flow, message->held))
			return !deny_flow(shard, flow, REASON_NO_ROOM);
	} else if (shard_must_hold(shard, flow) &&
		   !meter_allows(shard, sandbox, flow, SIDE_SANDBOX, message->held)) {
		return false;
	}
	if (!log_event_has_room(shard, sandbox) ||
	    !log_event_publish(shard, sandbox, &event, message->texts))
		return !deny_flow(shard, flow, REASON_NO_ROOM);
	flow->has_request = true;
	return true;
}

static enum reason
reason_for(enum parse_result result)
{
	return result == PARSE_FORBIDDEN ? REASON_PROTOCOL_DENIED : REASON_MALFORMED;
}

static bool
deny_unparsable(struct shard *shard, struct flow *flow, enum parse_result result)
{
	if (result != PARSE_OTHER_PROTOCOL || flow->protocol == PROTOCOL_DNS)
		return deny_flow(shard, flow, reason_for(result));
	struct policy_verdict verdict =
		flow_policy_eval_request(shard, flow, &(struct app_request){.name = ""});
	struct denial denial = deny_from_verdict(&verdict, NULL, flow);

	return deny_flow_with(shard, &denial);
}

void
inspect_verdict_bypass(struct shard *shard, struct flow *flow)
{
	flow->parsing_client = false;
	flow->ignores_server = true;
	if (!flow->inspection)
		return;
	struct tcp_stream *stream = &flow->inspection->streams[SIDE_SANDBOX];

	flow->parse_from[SIDE_SANDBOX] =
		min_u64(stream->allowed, stream->acked + REASSEMBLY_WINDOW_MAX);
	tcp_hold_release(shard, flow, UINT64_MAX);
}

void
inspect_verdict_parse_error(struct shard *shard, struct flow *flow, enum parse_result result,
			    struct span bytes)
{
	if (flow->is_server_leg) {
		proxy_divert_deny_hello(shard, flow);
		return;
	}
	flow->may_be_inspected = false;
	if (flow->needs_label && !flow->opaque && result != PARSE_MALFORMED) {
		flow->opaque = true;
	} else if (!flow->opaque && (flow->named || shard_must_hold(shard, flow)) &&
		   deny_unparsable(shard, flow, result)) {
		return;
	}
	/* nDPI is never given bytes that our own parsers found malformed. */
	bool is_alive = result == PARSE_MALFORMED ? apps_finish(shard, flow)
						  : apps_probe(shard, flow, SIDE_SANDBOX, bytes);

	if (is_alive && !inspection_monitors_dns(shard, flow))
		inspect_verdict_bypass(shard, flow);
}

struct inspect_step
inspect_verdict_tcp_parse_error(struct shard *shard, struct flow *flow, enum parse_result result,
				struct span bytes)
{
	if (tcp_hold_release_allowed(shard, flow))
		inspect_verdict_parse_error(shard, flow, result, bytes);
	return (struct inspect_step){STEP_STOP, 0};
}

void
inspect_verdict_log_unevaluated(struct shard *shard, struct flow *flow, enum record_type type,
				enum parse_result result, struct span texts[TEXT_COUNT])
{
	struct sandbox *sandbox = shard_sandbox(shard, flow);
	struct record event = log_event_for_flow(shard, flow, type, texts);

	if (result != PARSE_DONE && !flow->opaque) {
		event.verdict = VERDICT_WOULD_DENY;
		event.reason = reason_for(result);
	}
	if (flow->state != FLOW_RESET && log_event_has_room(shard, sandbox))
		log_event_publish(shard, sandbox, &event, texts);
}
