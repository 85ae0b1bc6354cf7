#include "advice/event_parse.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <stdlib.h>

#include "check/approved_destination.h"
#include "classify/ndpi_names.h"
#include "config/rule.h"
#include "proto/dns.h"

/* Frame counters include headers, so they give the payload only between these bounds. */
#define UDP_HEADERS 42
#define TCP_HEADERS 54
#define IPV6_EXTRA 20
#define VLAN_EXTRA 4
#define TIMESTAMP_OPTION 12
#define SYN_EXTRA 12

/* Whether other rules could have given another verdict. */
static bool
is_rule_reason(enum reason reason)
{
	return reason == REASON_NONE || reason == REASON_NOISE || reason == REASON_METADATA ||
	       reason == REASON_RESOLVER_DENIED || reason == REASON_ROUTE_DENIED ||
	       reason == REASON_CREDENTIAL_MISSING || reason == REASON_MODEL_DENIED ||
	       reason == REASON_SERVER_TOOL_DENIED ||
	       (reason != REASON_LATERAL && reason_severity(reason) == SEVERITY_CRITICAL);
}

static enum protocol
protocol_of(struct span value)
{
	char name[JSON_SCAN_TEXT_SIZE];

	json_scan_copy(value, name);
	int bit = reader_index_of(strcmp(name, "IPv6-ICMP") == 0 ? "icmp" : name,
				  RULE_PROTOCOL_NAMES);

	return bit < 0 ? PROTOCOL_NONE : 1 << bit;
}

const char *
advice_protocol_name(enum protocol protocol)
{
	return RULE_PROTOCOL_NAMES[__builtin_ctz(protocol)];
}

uint16_t
advice_parse_dns_type(const char *text)
{
	uint16_t type = dns_type_by_name(text);

	return type != 0 ? type : (uint16_t)strtoul(text, NULL, 10);
}

bool
advice_event_has_rule_verdict(const struct advice_event *event)
{
	return event->kind == ADVICE_EVENT_LOOKUP || event->kind == ADVICE_EVENT_REQUEST ||
	       event->kind == ADVICE_EVENT_CONNECTION;
}

bool
advice_event_is_inspected_request(const struct advice_event *event)
{
	return event->inspected && event->method[0] != '\0';
}

struct app_request
advice_event_request(const struct advice_event *event)
{
	struct app_request request = {
		.protocol = event->protocol,
		.name = event->kind == ADVICE_EVENT_REQUEST ? event->name : "",
		.method = span_of_text(event->method),
		.websocket = event->websocket,
	};

	if (event->method[0] != '\0')
		recorded_request_apply(&event->request, &request);
	return request;
}

bool
advice_event_set_address(struct advice_event *event, const char *text)
{
	event->has_address = address_parse(text, &event->addr);
	if (event->has_address) {
		event->addr = addr_unwrap(&event->addr);
		address_format(&event->addr, event->address);
	}
	return event->has_address;
}

bool
advice_event_has_name(const struct advice_event *event, const char *name)
{
	for (uint32_t i = 0; i < event->name_count; i++)
		if (strcmp(event->names[i], name) == 0)
			return true;
	return false;
}

const char *
advice_event_host(const struct advice_event *event)
{
	if (event->name[0] != '\0' || event->name_count == 0)
		return event->name;
	return event->names[event->name_count - 1];
}

static void
read_label(struct advice_event *event, struct span ndpi)
{
	char text[JSON_SCAN_TEXT_SIZE];
	struct span proto;

	json_scan_members(ndpi, WORDS("proto"), &proto, 1);
	char *dot = strchr(json_scan_copy(proto, text), '.');

	event->has_label = text[0] != '\0';
	event->label.app = ndpi_names_app_by_name(text);
	if (event->label.app != 0 || dot == NULL)
		return;
	*dot = '\0';
	event->label.master = ndpi_names_app_by_name(text);
	event->label.app = ndpi_names_app_by_name(dot + 1);
}

/* RFC 9112, 3.2: the target may be in absolute form. */
static struct span
path_of(const char *target)
{
	const char *authority = target[0] == '/' ? NULL : strstr(target, "://");

	if (authority != NULL) {
		target = authority + strlen("://");
		target += strcspn(target, "/?");
		target = target[0] == '/' ? target : "/";
	}
	return span_first(span_of_text(target), strcspn(target, "?"));
}

static json_t *
load_tree(struct span value)
{
	return value.length
		       ? json_loadb((const char *)value.data, value.length, JSON_ALLOW_NUL, NULL)
		       : NULL;
}

static void
read_flow(struct advice_event *event)
{
	const struct parsed_event *parsed = event->parsed;
	const struct event_values *json = &parsed->json;
	const struct parsed_flow *flow = &parsed->flow;
	bool is_closed = json_scan_is(json->flow.state, "closed");
	uint64_t headers = (parsed->is_tcp ? TCP_HEADERS : UDP_HEADERS) +
			   (strchr(parsed->address, ':') ? IPV6_EXTRA : 0) +
			   (json->top.vlan.length ? VLAN_EXTRA : 0);
	uint64_t from_client = flow->bytes[0] - min_u64(flow->bytes[0], flow->packets[0] * headers);
	uint64_t from_server = flow->bytes[1] - min_u64(flow->bytes[1], flow->packets[1] * headers);
	struct {
		struct span uploaded, websocket;
	} own;

	/* An open flow has these in `flow`. Older journals have only frame counters. */
	json_scan_members(json->own.flow.length ? json->own.flow : json->top.flow,
			  WORDS("uploaded", "websocket"), &own, 2);
	event->sent = own.uploaded.length ? json_scan_number(own.uploaded) : from_client;
	event->received = event->inbound ? from_client : from_server;
	event->websocket = json_scan_flag(own.websocket);
	event->unanswered =
		flow->packets[1] == 0 || (parsed->is_tcp && flow->packets[1] == 1 && is_closed);
	/* `uploaded` exceeds the payload where empty packets were charged whole. */
	bool has_data = own.uploaded.length && event->sent <= from_client
				? event->sent > 0
				: from_client > flow->packets[0] * TIMESTAMP_OPTION + SYN_EXTRA;

	event->no_data = parsed->is_tcp && event->label.app == 0 &&
			 event->reason != REASON_NO_NAME && !has_data && !event->stopped &&
			 !event->inbound;
	event->start = flow->start;
	event->time = json_scan_time(json->flow.end) ?: parsed->time;
	if (is_closed || json_scan_is(json->flow.reason, "forced"))
		event->end = event->time;
	else if (flow->has_ended)
		event->end = parsed->time;
}

static bool
could_connect(const struct advice_event *event)
{
	uint64_t type = json_scan_number(event->parsed->json.top.icmp_type);

	if (event->transport == PROTOCOL_ICMP && type != ICMP_ECHO && type != ICMP6_ECHO_REQUEST)
		return false;
	return event->has_address && event->transport != PROTOCOL_NONE;
}

/* Whether an alert on an inspected connection is about all of it. Repeats have no method. */
static bool
is_about_connection(const struct advice_event *event)
{
	const struct limit *limit = limit_of_reason(event->limit);
	enum reason reason = event->reason;

	if (event->method[0] != '\0')
		return false;
	if (limit != NULL)
		return limit->reason != REASON_LIMIT_REQUEST_SIZE &&
		       limit->reason != REASON_LIMIT_REQUEST_RATE &&
		       limit->unit != LIMIT_UNIT_TOKENS && limit->unit != LIMIT_UNIT_MONEY;
	return reason == REASON_CA_UNTRUSTED || reason == REASON_NAME_DENIED ||
	       reason == REASON_NO_NAME || reason == REASON_APP_DENIED;
}

static enum advice_event_kind
read_alert(struct advice_event *event)
{
	const struct event_values *json = &event->parsed->json;
	bool in_flow = json->top.flow_id.length > 0;
	bool crossed = event->verdict != VERDICT_DENY && !event->stopped;

	event->count = max_u64(1, event->parsed->count);
	event->is_check = json->top.dest_port.length && !json->top.src_port.length;
	if (event->is_check) {
		if (!(event->inspected && event->request.by_rules) &&
		    (event->limit != REASON_NONE || !is_rule_reason(event->reason)))
			return ADVICE_EVENT_OTHER_DENIAL;
		event->no_data = event->protocol == PROTOCOL_NONE;
		return event->no_data ? ADVICE_EVENT_CONNECTION : ADVICE_EVENT_REQUEST;
	}
	/* An inspected request has its `http` event even if it is refused. */
	if (event->inspected && in_flow && !is_about_connection(event))
		return ADVICE_EVENT_NONE;
	/* The `tool_call` event covers this denial. */
	if (event->reason == REASON_TOOL_DENIED)
		return ADVICE_EVENT_NONE;
	if (event->inbound && event->reason == REASON_UNSOLICITED && !in_flow &&
	    json_scan_number(json->top.src_port) != DNS_PORT && could_connect(event)) {
		/* An inbound packet that crossed has a flow, whose report covers it. */
		event->no_data = true;
		return crossed ? ADVICE_EVENT_NONE : ADVICE_EVENT_CONNECTION;
	}
	/* The flow's report covers the limit that it reached. */
	if (event->limit != REASON_NONE && (in_flow || crossed))
		return ADVICE_EVENT_OTHER_DENIAL;
	/* The traffic crossed, and so has an event of its own. */
	if (crossed && is_rule_reason(event->reason) &&
	    (could_connect(event) || json->own.summed.length))
		return ADVICE_EVENT_NONE;
	if (!is_rule_reason(event->reason) || !could_connect(event))
		return ADVICE_EVENT_OTHER_DENIAL;
	if (event->port == DNS_PORT)
		return event->name[0] != '\0' ? ADVICE_EVENT_LOOKUP : ADVICE_EVENT_OTHER_DENIAL;
	/* Without an `ignore` entry, a change of policy or the like cut this connection. */
	if (in_flow && event->reason == REASON_NOISE && event->rule[0] == '\0')
		return ADVICE_EVENT_OTHER_DENIAL;
	event->no_data = !in_flow && event->protocol == PROTOCOL_NONE;
	return event->protocol != PROTOCOL_NONE ? ADVICE_EVENT_REQUEST : ADVICE_EVENT_CONNECTION;
}

static enum advice_event_kind
read_kind(struct advice_event *event)
{
	const struct event_values *json = &event->parsed->json;
	enum parsed_kind kind = event->parsed->kind;
	char type[JSON_SCAN_TEXT_SIZE];

	if (kind == PARSED_SANDBOX)
		return ADVICE_EVENT_LIFECYCLE;
	if (kind == PARSED_TOOL_CALL)
		return ADVICE_EVENT_TOOL_CALL;
	if (kind == PARSED_ALERT)
		return read_alert(event);
	if (event_is_inspected_request(event->parsed) && could_connect(event))
		return event->method[0] && (event->reason == REASON_NONE || event->request.by_rules)
			       ? ADVICE_EVENT_REQUEST
			       : ADVICE_EVENT_OTHER_DENIAL;
	if (!could_connect(event) || (!is_rule_reason(event->reason) && kind != PARSED_FLOW))
		return ADVICE_EVENT_NONE;
	if (kind == PARSED_DNS_QUERY || kind == PARSED_DNS_ANSWER) {
		event->dns_type = advice_parse_dns_type(json_scan_copy(json->dns.rrtype, type));
		if (json_scan_is(json->dns.rcode, "NOERROR"))
			event->answers = load_tree(json->dns.answers);
		return kind == PARSED_DNS_ANSWER ? ADVICE_EVENT_ANSWER : ADVICE_EVENT_LOOKUP;
	}
	if (kind != PARSED_FLOW)
		return event->protocol != PROTOCOL_NONE ? ADVICE_EVENT_REQUEST : ADVICE_EVENT_NONE;
	read_flow(event);
	if (event->inbound && event->verdict != VERDICT_DENY)
		return ADVICE_EVENT_CONNECTION;
	/* Alerts cover the first two cases, and `dns` events the last. */
	if (event->verdict == VERDICT_DENY || !is_rule_reason(event->reason) ||
	    event->port == DNS_PORT)
		return ADVICE_EVENT_PROGRESS;
	return ADVICE_EVENT_CONNECTION;
}

void
advice_event_init(struct advice_event *event, const struct parsed_event *parsed)
{
	const struct event_values *json = &parsed->json;
	bool is_limit = reason_is_limit(parsed->reason);

	*event = (struct advice_event){
		.parsed = parsed,
		.sandbox = parsed->sandbox,
		.generation = parsed->generation,
		.policy = parsed->policy,
		.time = parsed->time,
		.count = 1,
		.verdict = is_limit ? VERDICT_ALLOW : parsed->verdict,
		.reason = is_limit ? REASON_NONE : parsed->reason,
		.limit = is_limit ? parsed->reason : REASON_NONE,
		.stopped = is_limit && parsed->verdict == VERDICT_DENY,
		.inbound = json_scan_flag(json->own.inbound),
		.inspected = parsed->is_inspected,
		.rule = parsed->rule,
		.name = parsed->name,
		.port = parsed->port,
		.transport = protocol_of(json->top.proto) & ~RULE_NAMED_PROTOCOLS,
		.dns_type = DNS_TYPE_A,
		.method = parsed->method,
		.path = path_of(parsed->url),
		.call = load_tree(json->top.tool_call),
		.start = parsed->request.start,
		.end = NEVER,
	};
	/* nDPI's label on an inbound flow does not mean that the gateway parsed a request. */
	if (!event->inbound)
		event->protocol = protocol_of(json->top.app_proto) & RULE_NAMED_PROTOCOLS;
	if (event->verdict == VERDICT_ALLOW) {
		event->approved = strncmp(event->rule, APPROVED_RULE_PREFIX,
					  strlen(APPROVED_RULE_PREFIX)) == 0;
		event->own_rule = json_scan_flag(json->own.own_rule);
	}
	if (event->method[0] != '\0')
		recorded_request_read(&event->request, parsed, event->path);
	advice_event_set_address(event, event->inbound ? parsed->source : parsed->address);
	read_label(event, json->top.ndpi);
	event->kind = read_kind(event);
}

void
advice_event_free(struct advice_event *event)
{
	json_decref(event->answers);
	json_decref(event->call);
}
