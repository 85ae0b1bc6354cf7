#include "events/parse.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "policy/price.h"

#define COUNTER_MAX (UINT64_C(1) << 50) /* so that sums and multiples of counters fit */

/* Each list is in the order of its struct in `struct event_values`. */
#define QUOTED(key) #key,
static const char *const top_keys[] = {EVENT_TOP_KEYS(QUOTED)};
static const char *const own_keys[] = {EVENT_OWN_KEYS(QUOTED)};
static const char *const flow_keys[] = {EVENT_FLOW_KEYS(QUOTED)};
static const char *const dns_keys[] = {EVENT_DNS_KEYS(QUOTED)};
static const char *const http_keys[] = {EVENT_HTTP_KEYS(QUOTED)};
static const char *const request_keys[] = {EVENT_REQUEST_KEYS(QUOTED)};
static const char *const model_keys[] = {EVENT_MODEL_KEYS(QUOTED)};

/* Compares a value with one of the gateway's own keywords, which have no escapes. */
static inline bool
is_word(struct span value, const char *word)
{
	return value.length == strlen(word) + 2 && !memcmp(value.data + 1, word, value.length - 2);
}

static uint64_t
parse_counter(struct span value)
{
	return min_u64(json_scan_number(value), COUNTER_MAX);
}

static uint64_t
parse_money(struct span value)
{
	char text[sizeof("18446744073.709551615e-123")];

	if (value.length == 0)
		return 0;
	size_t quote = value.data[0] == '"';

	snprintf(text, sizeof(text), "%.*s", (int)(value.length - quote), value.data + quote);
	double amount = strtod(text, NULL) * MONEY_UNIT + 0.5;

	return amount >= (double)COUNTER_MAX ? COUNTER_MAX : amount > 0 ? (uint64_t)amount : 0;
}

static enum parsed_kind
parse_kind(const struct event_values *json)
{
	struct span type = json->top.event_type;

	if (is_word(type, "flow"))
		return PARSED_FLOW;
	if (is_word(type, "dns"))
		return is_word(json->dns.type, "answer") ? PARSED_DNS_ANSWER : PARSED_DNS_QUERY;
	if (is_word(type, "tls") || is_word(type, "quic"))
		return PARSED_HELLO;
	if (is_word(type, "http"))
		return PARSED_REQUEST;
	if (is_word(type, "alert"))
		return PARSED_ALERT;
	if (is_word(type, "sandbox"))
		return PARSED_SANDBOX;
	if (is_word(type, "audit"))
		return PARSED_AUDIT;
	return is_word(type, "tool_call") ? PARSED_TOOL_CALL : PARSED_OTHER;
}

static bool
is_write_method(struct span method)
{
	return method.length && !is_word(method, "GET") && !is_word(method, "HEAD") &&
	       !is_word(method, "OPTIONS") && !is_word(method, "PROPFIND");
}

/* An unknown event type may be a later version's, but one that is not a plain word is corrupt. */
static bool
is_valid_type(struct span value)
{
	for (size_t i = 1; i + 1 < value.length; i++)
		if (!islower(value.data[i]) && value.data[i] != '_')
			return false;
	return value.length > 2 && value.data[0] == '"';
}

bool
event_parse(struct parsed_event *event, struct span line)
{
	struct event_values *json = &event->json;
	char word[JSON_SCAN_TEXT_SIZE];

	line.length -= line.length > 0 && line.data[line.length - 1] == '\n';
	bool is_whole = json_scan_members(line, top_keys, &json->top, COUNT_OF(top_keys));

	is_whole &=
		json_scan_members(json->top.sallyport, own_keys, &json->own, COUNT_OF(own_keys));
	json_scan_members(json->top.flow, flow_keys, &json->flow, COUNT_OF(flow_keys));
	json_scan_members(json->top.dns, dns_keys, &json->dns, COUNT_OF(dns_keys));
	json_scan_members(json->top.http, http_keys, &json->http, COUNT_OF(http_keys));
	json_scan_members(json->own.request, request_keys, &json->request, COUNT_OF(request_keys));
	json_scan_members(json->own.model, model_keys, &json->model, COUNT_OF(model_keys));

	json_scan_copy(json->top.host, event->gateway);
	json_scan_copy(json->own.sandbox, event->sandbox);
	json_scan_copy(json->own.policy, event->policy);
	json_scan_copy(json->own.rule, event->rule);
	json_scan_copy(json->own.name, event->name);
	json_scan_copy(json->own.action, event->action);
	json_scan_copy(json->http.http_method, event->method);
	json_scan_copy(json->http.url, event->url);
	json_scan_copy(json->top.src_ip, event->source);
	json_scan_copy(json->top.dest_ip, event->address);

	event->kind = parse_kind(json);
	event->time = json_scan_time(json->top.timestamp);
	event->pos.epoch = json_scan_number(json->own.epoch);
	event->pos.seq = json_scan_number(json->own.seq);
	event->generation = json_scan_number(json->own.generation) & INT64_MAX;
	event->flow_id = json_scan_number(json->top.flow_id);
	event->count = parse_counter(json->own.count);
	event->verdict = enum_from_name(verdict_names, json_scan_copy(json->own.verdict, word),
					VERDICT_DENY);
	event->reason = json->own.reason.length
				? reason_from_name(json_scan_copy(json->own.reason, word))
				: REASON_NONE;
	event->port = (uint16_t)json_scan_number(json->top.dest_port);
	event->is_tcp = is_word(json->top.proto, "TCP");
	event->is_udp = is_word(json->top.proto, "UDP");
	event->is_nxdomain = is_word(json->dns.rcode, "NXDOMAIN");
	event->is_write = json->request.writes.length ? json_scan_flag(json->request.writes)
						      : is_write_method(json->http.http_method);
	event->is_inspected = span_equal(json->own.inspected, span_of_text("true"));
	event->request = (struct parsed_request){
		.start = min_u64(json_scan_time(json->request.start) ?: NEVER, event->time),
		.request_size = max_u64(parse_counter(json->request.size),
					parse_counter(json->request.stated_size)),
		.response_size = parse_counter(json->http.length),
		.input_tokens = parse_counter(json->model.input_tokens),
		.output_tokens = parse_counter(json->model.output_tokens),
		.spend = parse_money(json->model.spend),
		.status = (uint16_t)json_scan_number(json->http.status),
	};
	event->flow = (struct parsed_flow){
		.start = min_u64(json_scan_time(json->flow.start) ?: NEVER, event->time),
		.packets = {parse_counter(json->flow.pkts_toserver),
			    parse_counter(json->flow.pkts_toclient)},
		.bytes = {parse_counter(json->flow.bytes_toserver),
			  parse_counter(json->flow.bytes_toclient)},
		.has_ended = json->flow.reason.length > 0,
		.had_request = event->name[0] && (is_word(json->top.app_proto, "tls") ||
						  is_word(json->top.app_proto, "http") ||
						  is_word(json->top.app_proto, "quic")),
	};
	return is_whole && event->time != 0 && is_valid_type(json->top.event_type);
}

bool
event_parse_json(struct parsed_event *event, const json_t *json, char **line)
{
	*line = json_dumps(json, JSON_COMPACT);
	return event_parse(event, span_of_text(*line ?: ""));
}

bool
event_parse_spaced(struct parsed_event *event, struct span text, char **line)
{
	*line = NULL;
	if (event_parse(event, text))
		return true;
	json_auto_t *json = json_loadb((const char *)text.data, text.length, JSON_ALLOW_NUL, NULL);

	return event_parse_json(event, json, line);
}
