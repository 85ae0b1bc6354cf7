#include "gate/sandbox/check.h"

#include <stdio.h>

#include "gate/address_match.h"
#include "gate/conn_limits.h"
#include "gate/deny.h"
#include "gate/flow_policy.h"
#include "gate/inspect/dns_verdict.h"
#include "gate/log/request.h"
#include "gate/meter.h"
#include "gate/proxy/connection.h"
#include "gate/request_limits.h"
#include "proto/dns.h"

struct dry_run_context {
	struct dry_run_ops ops;
	struct shard *shard;
	struct sandbox *sandbox;
	const char *name; /* that the client has looked up, or NULL */
};

static struct dry_run_context *
context_of(struct dry_run_ops *ops)
{
	return CONTAINER_OF(ops, struct dry_run_context, ops);
}

/*
 * The address that the name last resolved to for the sandbox, or NULL if it has not been looked up.
 */
static const struct addr *
last_address(const struct dry_run_context *context, const char *name)
{
	struct interned_name *host = name_table_find(&context->shard->name_table, name);

	return host ? pin_search_address(context->sandbox, host) : NULL;
}

static struct policy_verdict
op_lookup(struct dry_run_ops *ops, const char *name)
{
	struct dry_run_context *context = context_of(ops);
	struct policy_verdict verdict =
		dns_verdict_eval_name(context->shard, context->sandbox, name, DNS_TYPE_A);

	if (verdict.wildcard_only &&
	    dns_verdict_is_over_limit(context->shard, context->sandbox, name) &&
	    !last_address(context, name))
		return (struct policy_verdict){
			.reason = REASON_LIMIT_LOOKUPS, .rule = verdict.rule, .name = name};
	return verdict;
}

static void
op_resolve(struct dry_run_ops *ops, const char *name, struct destination *to)
{
	struct dry_run_context *context = context_of(ops);
	struct shard *shard = context->shard;
	struct pin_query query = {.addr = name ? last_address(context, name) : to->addr};

	context->name = name;
	to->addr = query.addr;
	if (!to->addr)
		query.alias = name_table_find(&shard->name_table, name);
	else if (address_is_own(shard, context->sandbox, to->addr))
		to->owner = ADDR_OWNER_SELF;
	else if (address_is_sandbox_side(shard, to->addr))
		to->owner = ADDR_OWNER_OTHER;
	flow_policy_find_names(shard, context->sandbox, &query, name, to);
}

static struct policy_verdict
op_connect(struct dry_run_ops *ops, const struct destination *to)
{
	struct dry_run_context *context = context_of(ops);
	struct policy_verdict verdict =
		flow_policy_eval_outbound(context->shard, context->sandbox, to);

	if (verdict.allowed && to->port != DNS_PORT) {
		verdict.reason = conn_limits_eval(context->shard, context->sandbox);
		verdict.allowed = verdict.reason == REASON_NONE;
	}
	return verdict;
}

static struct policy_verdict
op_request(struct dry_run_ops *ops, struct destination *to, const struct app_request *request)
{
	struct dry_run_context *context = context_of(ops);
	struct shard *shard = context->shard;
	struct policy_verdict verdict =
		flow_policy_eval_request_to(shard, context->sandbox, to, context->name, request);

	if (!verdict.allowed || !verdict.inspected || shard->forwards_inspected ||
	    shard->proxy->socket.is_open)
		return verdict;
	verdict.detail = "The proxy is down, so no inspected rule passes anything.";
	return flow_policy_deny_inspection(verdict);
}

static uint64_t
bytes_left(struct shard *shard, struct sandbox *sandbox, const struct rule *charged, enum side side)
{
	uint64_t limit = limits_total(&sandbox_policy(sandbox)->limits, side);
	uint64_t spent = sandbox->budgets[side].spent;

	if (charged && limits_total(charged->limits, side) != UNLIMITED) {
		const struct counter *counter =
			counter_find(&shard->counters, sandbox, rule_budget_id(charged));

		limit = limits_total(charged->limits, side);
		spent = counter ? counter->rule_budget->budgets[side].spent : 0;
	}
	return limit - min_u64(spent, limit);
}

/* Whatever its size, a request takes a byte each way. */
static enum reason
eval_byte_limits(struct shard *shard, struct sandbox *sandbox, const struct rule *charged,
		 uint64_t size)
{
	uint64_t left = bytes_left(shard, sandbox, charged, SIDE_SANDBOX);
	uint64_t flow_limit = limits_flow_upload(charged ? charged->limits : NULL,
						 &sandbox_policy(sandbox)->limits);

	if (max_u64(size, 1) > min_u64(left, flow_limit))
		return left <= flow_limit ? REASON_LIMIT_TOTAL_UPLOAD : REASON_LIMIT_FLOW_UPLOAD;
	return bytes_left(shard, sandbox, charged, SIDE_WORLD) > 0 ? REASON_NONE
								   : REASON_LIMIT_TOTAL_DOWNLOAD;
}

static enum reason
eval_request_limits(struct shard *shard, struct sandbox *sandbox,
		    const struct policy_verdict *verdict, const struct worker_check *check)
{
	if (check->proposed.size > request_limits_size(sandbox, verdict) ||
	    check->limit == REASON_LIMIT_REQUEST_SIZE)
		return REASON_LIMIT_REQUEST_SIZE;
	return request_limits_has_rate(shard, sandbox, verdict) ? check->limit
								: REASON_LIMIT_REQUEST_RATE;
}

/* Whether the gateway would see the requests, and not only a hello or opaque bytes. */
static bool
sees_requests(const struct dry_run_result *dry_run)
{
	return dry_run->request_protocol == PROTOCOL_HTTP ||
	       (dry_run->request_protocol == PROTOCOL_TLS && dry_run->verdict.inspected);
}

static struct policy_verdict
eval_url(struct shard *shard, struct sandbox *sandbox, const struct worker_check *check,
	 struct dry_run_result *dry_run)
{
	struct dry_run_context context = {
		{sandbox->def, op_lookup, op_resolve, op_connect, op_request}, shard, sandbox};

	dry_run_eval(&context.ops, &check->proposed, &check->addr, check->port, dry_run);
	struct policy_verdict verdict = dry_run->verdict;

	if (sandbox_is_cut_off(sandbox))
		return (struct policy_verdict){.reason = REASON_CONTAINED};
	if (verdict.allowed && dry_run->to.port != DNS_PORT)
		verdict.reason = conn_limits_eval_host(shard, sandbox, &verdict, dry_run->to.addr);
	if (verdict.allowed && verdict.reason == REASON_NONE && sees_requests(dry_run))
		verdict.reason = eval_request_limits(shard, sandbox, &verdict, check);
	if (verdict.allowed && verdict.reason == REASON_NONE)
		verdict.reason =
			eval_byte_limits(shard, sandbox, verdict.charged, check->proposed.size);
	if (dry_run->request_protocol != PROTOCOL_NONE &&
	    (verdict.reason != REASON_NO_NAME || !check->proposed.is_address))
		verdict.name = check->proposed.host;
	return verdict;
}

static struct policy_verdict
eval_tool_call(const struct sandbox *sandbox, const struct worker_check *check)
{
	if (sandbox_is_cut_off(sandbox))
		return (struct policy_verdict){.reason = REASON_CONTAINED};
	if (check->kind == CHECK_DENIED_TOOL_CALL)
		return (struct policy_verdict){.reason = REASON_TOOL_DENIED, .name = check->tool};
	return (struct policy_verdict){.allowed = true};
}

static struct endpoints
endpoints_of(const struct sandbox *sandbox, const struct destination *to)
{
	struct endpoints endpoints = {.dst_port = to->port,
				      .vlan = sandbox->def->vlan,
				      .ip_proto = IPPROTO_TCP,
				      .is_proposed = to->port != 0};
	struct addr own[SANDBOX_ADDRESSES_MAX];

	if (!to->addr)
		return endpoints;
	endpoints.dst = *to->addr;
	endpoints.has_addresses = true;
	for (uint32_t i = 0, count = sandbox_table_list_addresses(sandbox, own); i < count; i++)
		if (i == 0 || addr_is_v4(&own[i]) == addr_is_v4(to->addr))
			endpoints.src = own[i];
	return endpoints;
}

/*
 * Describes the request in its alert as one on the wire, but without the query string, which may
 * hold secrets.
 */
static struct record_judged
describe_request(const struct dry_run_request *proposed, const struct dry_run_result *dry_run,
		 struct span texts[TEXT_COUNT])
{
	struct record_judged judged =
		log_request_describe(&dry_run->request, dry_run->verdict.route, texts);
	struct span path = proposed->path;
	const uint8_t *query = path.length ? memchr(path.data, '?', path.length) : NULL;

	texts[TEXT_METHOD] = proposed->method;
	texts[TEXT_DETAIL] = query ? span_first(path, query - path.data) : path;
	judged.by_rules = !dry_run->verdict.allowed;
	return judged;
}

static struct worker_check_result
make_result(const struct sandbox *sandbox, const struct policy_verdict *verdict,
	    const struct denial *denial)
{
	struct worker_check_result result = {
		true,
		VERDICT_ALLOW,
		verdict->reason,
		verdict->by_deny,
		.inspected = denial->inspected,
		.detail = verdict->detail,
	};

	if (verdict->rule)
		snprintf(result.rule, sizeof(result.rule), "%s", verdict->rule->text);
	if (verdict->reason != REASON_NONE)
		result.verdict =
			deny_is_enforced(sandbox, denial) ? VERDICT_DENY : VERDICT_WOULD_DENY;
	else if (verdict->credential)
		snprintf(result.credential, sizeof(result.credential), "%s",
			 verdict->credential->name);
	return result;
}

void
gate_check_run(struct shard *shard, struct sandbox *sandbox, struct worker_check *check)
{
	struct worker_check_result *result = &check->result;
	struct dry_run_result dry_run = {0};
	struct policy_verdict verdict = check->kind == CHECK_REQUEST
						? eval_url(shard, sandbox, check, &dry_run)
						: eval_tool_call(sandbox, check);
	struct endpoints endpoints = endpoints_of(sandbox, &dry_run.to);
	struct denial denial = deny_from_verdict(&verdict, NULL, NULL);
	struct span texts[TEXT_COUNT] = {0};

	denial.inspected = sees_requests(&dry_run) && dry_run.verdict.inspected;
	if (check->proposed.protocol == PROTOCOL_HTTP || denial.inspected)
		denial.judged = describe_request(&check->proposed, &dry_run, texts);
	if (denial.inspected && verdict.detail)
		texts[TEXT_EXPLANATION] = span_of_text(verdict.detail);
	endpoints.scheme = check->proposed.protocol;
	denial.texts = texts;
	denial.endpoints = &endpoints;
	denial.always = check->always;
	*result = make_result(sandbox, &verdict, &denial);
	/* A connection to an address is decrypted once its hello names the host. */
	result->inspected |= check->proposed.is_address && verdict.inspected && !verdict.opaque;
	if (!check->dry_run && (verdict.reason == REASON_LIMIT_TOTAL_UPLOAD ||
				verdict.reason == REASON_LIMIT_TOTAL_DOWNLOAD))
		meter_record_overrun(
			shard, sandbox, verdict.charged,
			verdict.reason == REASON_LIMIT_TOTAL_UPLOAD ? SIDE_SANDBOX : SIDE_WORLD,
			&(struct meter_transfer){check->proposed.is_address ? NULL
									    : check->proposed.host,
						 endpoints.dst, endpoints.dst_port,
						 max_u64(check->proposed.size, 1)});
	if (verdict.reason != REASON_NONE && !check->dry_run)
		deny_record(shard, sandbox, &denial);
	result->contained = sandbox->contained;
}
