#include "events/format/eve.h"

#include <stdlib.h>

#include "events/control_event.h"
#include "events/format/community_id.h"
#include "events/format/eve_app_layer.h"
#include "events/format/json_writer.h"
#include "events/json_scan.h"
#include "util/arena.h"

#define THOUSANDTHS_MAX 1e18

const char *const event_type_names[] = ENUM_NAMES(EVENT_TYPES);

/* Writes `amount` per second, to three decimal places. */
static void
write_rate(struct json_writer *out, const char *key, double amount, uint64_t time)
{
	double exact = amount * (1000 * SECOND) / (double)time + 0.5;
	uint64_t thousandths = (uint64_t)(exact < THOUSANDTHS_MAX ? exact : THOUSANDTHS_MAX);

	json_writer_key(out, key);
	json_writer_put_number(out, thousandths / 1000);
	json_writer_put(out, ".");
	json_writer_put_digits(out, thousandths % 1000, 3);
	json_writer_put(out, ",");
}

static void
write_own_fields(struct json_writer *out, const struct record_flow *flow)
{
	json_writer_number(out, "uploaded", flow->uploaded);
	if (flow->recent_time) {
		write_rate(out, "pps_toserver", (double)flow->recent_packets[0], flow->recent_time);
		write_rate(out, "pps_toclient", (double)flow->recent_packets[1], flow->recent_time);
		write_rate(out, "bps_toserver", 8 * (double)flow->recent_bytes[0],
			   flow->recent_time);
		write_rate(out, "bps_toclient", 8 * (double)flow->recent_bytes[1],
			   flow->recent_time);
	}
	if (flow->websocket)
		json_writer_flag(out, "websocket", true);
}

/* Suricata's `flow` object. With `is_live`, for an open flow, it has Sallyport's fields too. */
static void
write_flow(struct json_writer *out, const struct record_flow *flow, int64_t clock_offset,
	   bool is_live)
{
	static const char *const reasons[] = {
		[FLOW_END_CLOSED] = "timeout", /* as in Suricata, whose `state` tells it apart */
		[FLOW_END_TIMEOUT] = "timeout",
		[FLOW_END_FORCED] = "forced",
		[FLOW_END_SHUTDOWN] = "shutdown",
	};
	uint64_t end = max_u64(flow->start, flow->last_seen);
	const char *state = flow->answered ? "established" : "new";

	json_writer_open(out, "flow", "{");
	json_writer_number(out, "pkts_toserver", flow->packets[0]);
	json_writer_number(out, "pkts_toclient", flow->packets[1]);
	json_writer_number(out, "bytes_toserver", flow->bytes[0]);
	json_writer_number(out, "bytes_toclient", flow->bytes[1]);
	if (is_live)
		write_own_fields(out, flow);
	json_writer_time(out, "start", flow->start + clock_offset);
	json_writer_time(out, "end", end + clock_offset);
	json_writer_number(out, "age", (end - flow->start) / SECOND);
	json_writer_word(out, "state", flow->end == FLOW_END_CLOSED ? "closed" : state);
	if (flow->end != FLOW_END_NONE)
		json_writer_word(out, "reason", reasons[flow->end]);
	json_writer_flag(out, "alerted", flow->alerted);
	json_writer_close(out, "}");
}

/*
 * Escapes one letter of each `"sallyport":{` in the detail, so that the scanner cannot mistake it
 * for the event's own object. The text grows less than 1.4 times, which the line has room for.
 */
static void
escape_own_keys(struct json_writer *out, char *start)
{
	static const char escape[] = "\\u0073";
	const size_t added = strlen(escape) - 1;

	while ((start = memmem(start, out->at - start, JSON_SCAN_OWN_KEY,
			       strlen(JSON_SCAN_OWN_KEY)))) {
		start++;
		memmove(start + added, start, out->at - start);
		memcpy(start, escape, added + 1);
		out->at += added;
	}
}

/* Writes a control event's object, whose keys and values may come from a sandbox or a user. */
static void
write_detail(struct json_writer *out, const char *key, const json_t *detail)
{
	json_writer_open(out, key, "{");
	char *start = out->at, *end = start + CONTROL_EVENT_DETAIL_MAX;
	bool is_complete = true;
	const char *name;
	json_t *value;

	json_object_foreach((json_t *)detail, name, value) {
		json_auto_t *member = json_pack("{sO}", name, value);
		size_t room = out->at < end ? end - out->at : 0;
		size_t length = json_dumpb(member, out->at, room, JSON_COMPACT | JSON_EMBED);

		if (length == 0 || length > room) {
			is_complete = false;
			continue;
		}
		out->at += length;
		json_writer_put(out, ",");
	}
	escape_own_keys(out, start);
	if (!is_complete)
		json_writer_flag(out, "truncated", true);
	json_writer_close(out, "}");
}

struct eve {
	uint64_t epoch;
	uint64_t next_seq;
	struct json_writer out;
	char host[];
};

struct eve *
eve_create(const char *host, uint64_t epoch, uint64_t next_seq)
{
	size_t size = strlen(host) + 1;
	struct eve *eve = arena_require(calloc(1, sizeof(*eve) + size));

	eve->epoch = epoch;
	eve->next_seq = next_seq;
	memcpy(eve->host, host, size);
	return eve;
}

void
eve_destroy(struct eve *eve)
{
	free(eve);
}

static void
write_ip_proto(struct json_writer *out, uint8_t ip_proto)
{
	static const char *const names[UINT8_MAX + 1] = {
		[IPPROTO_ICMP] = "ICMP", [IPPROTO_IGMP] = "IGMP", [IPPROTO_TCP] = "TCP",
		[IPPROTO_UDP] = "UDP",   [IPPROTO_GRE] = "GRE",   [IPPROTO_ESP] = "ESP",
		[IPPROTO_AH] = "AH",     [IPPROTO_SCTP] = "SCTP", [IPPROTO_ICMPV6] = "IPv6-ICMP",
	};

	json_writer_open(out, "proto", "\"");
	if (names[ip_proto])
		json_writer_put(out, names[ip_proto]);
	else
		json_writer_put_digits(out, ip_proto, 3);
	json_writer_put(out, "\",");
}

static void
write_endpoints(struct json_writer *out, const struct endpoints *endpoints)
{
	bool is_icmp = endpoints->ip_proto == IPPROTO_ICMP || endpoints->ip_proto == IPPROTO_ICMPV6;
	char id[COMMUNITY_ID_SIZE];

	json_writer_address(out, "src_ip", &endpoints->src);
	if (endpoints->has_ports && !is_icmp)
		json_writer_number(out, "src_port", endpoints->src_port);
	json_writer_address(out, "dest_ip", &endpoints->dst);
	if (endpoints->has_ports && !is_icmp)
		json_writer_number(out, "dest_port", endpoints->dst_port);
	if (endpoints->ip_proto)
		write_ip_proto(out, endpoints->ip_proto);
	if (!endpoints->has_ports)
		return;
	if (is_icmp) {
		json_writer_number(out, "icmp_type", endpoints->src_port);
		json_writer_number(out, "icmp_code", endpoints->dst_port);
	}
	community_id(endpoints, id);
	json_writer_word(out, "community_id", id);
}

static void
write_checked_endpoints(struct json_writer *out, const struct endpoints *endpoints)
{
	if (endpoints->has_addresses) {
		json_writer_address(out, "src_ip", &endpoints->src);
		json_writer_address(out, "dest_ip", &endpoints->dst);
	}
	json_writer_number(out, "dest_port", endpoints->dst_port);
	write_ip_proto(out, endpoints->ip_proto);
	if (endpoints->scheme & (PROTOCOL_TLS | PROTOCOL_HTTP))
		json_writer_word(out, "app_proto",
				 endpoints->scheme == PROTOCOL_TLS ? "tls" : "http");
}

static void
begin_event(struct eve *eve, const char *type, uint64_t time)
{
	json_writer_begin(&eve->out);
	json_writer_time(&eve->out, "timestamp", time);
	json_writer_text(&eve->out, "host", eve->host);
	json_writer_word(&eve->out, "event_type", type);
}

static void
write_ether(struct json_writer *out, const uint8_t mac[MAC_SIZE])
{
	json_writer_open(out, "ether", "{");
	json_writer_open(out, "src_mac", "\"");
	json_writer_put_mac(out, mac);
	json_writer_put(out, "\"},");
}

static void
write_alert(struct json_writer *out, const struct record *record)
{
	json_writer_open(out, "alert", "{");
	json_writer_word(out, "action", record->verdict == VERDICT_DENY ? "blocked" : "allowed");
	json_writer_number(out, "gid", 1);
	json_writer_number(out, "signature_id", record->reason);
	json_writer_number(out, "rev", 1);
	json_writer_text(out, "signature", reason_text(record->reason));
	json_writer_word(out, "category", reason_name(record->reason));
	json_writer_number(out, "severity", reason_severity(record->reason));
	json_writer_close(out, "}");
	if (record->alert.has_mac)
		write_ether(out, record->alert.mac);
	eve_app_write_denied(out, record);
}

static void
write_sandbox(struct json_writer *out, const struct sandbox_ident *ident)
{
	const struct sandbox_def *def = ident->def;

	json_writer_open(out, "sandbox", "\"");
	json_writer_put_text(out, def->id);
	if (def->is_network) {
		json_writer_put(out, "-");
		if (def->by_mac)
			json_writer_put_mac(out, ident->key.bytes);
		else
			json_writer_put_address(out, &ident->key);
	}
	json_writer_put(out, "\",");
	json_writer_number(out, "generation", ident->generation);
	json_writer_text(out, "policy", def->policy->name);
}

/* Labels come last, as they are the only member that can fill the line. */
static void
write_labels(struct json_writer *out, const struct sandbox_label *labels, uint32_t count)
{
	if (!count)
		return;
	json_writer_open(out, "labels", "{");
	for (uint32_t i = 0; i < count && json_writer_has_room(out); i++) {
		json_writer_put(out, "\"");
		json_writer_put_text(out, labels[i].key);
		json_writer_put(out, "\":\"");
		json_writer_put_text(out, labels[i].value);
		json_writer_put(out, "\",");
	}
	json_writer_close(out, "}");
}

/*
 * events/json_scan.c relies on `sallyport` being the last member, and on its starting with `epoch`
 * and `seq`.
 */
static void
open_sallyport(struct eve *eve, bool is_numbered)
{
	json_writer_open(&eve->out, "sallyport", "{");
	if (!is_numbered)
		return;
	json_writer_number(&eve->out, "epoch", eve->epoch);
	json_writer_number(&eve->out, "seq", eve->next_seq++);
}

static void
write_reason(struct json_writer *out, enum reason reason)
{
	if (reason == REASON_NONE)
		return;
	json_writer_word(out, "reason", reason_name(reason));
	json_writer_word(out, "severity", severity_name(reason_severity(reason)));
}

static void
write_sallyport(struct eve *eve, const struct record *record, int64_t clock_offset,
		bool is_numbered)
{
	const struct sandbox_def *def = record->ident.def;
	struct json_writer *out = &eve->out;

	open_sallyport(eve, is_numbered);
	if (def)
		write_sandbox(out, &record->ident);
	if (record->rule)
		json_writer_text(out, "rule", record->rule->text);
	if (def && rule_set_contains(def->allow, record->rule))
		json_writer_flag(out, "own_rule", true);
	if (record->endpoints.inbound)
		json_writer_flag(out, "inbound", true);
	json_writer_bytes(out, "name", record_text(record, TEXT_NAME));
	if (record->type == RECORD_SANDBOX) {
		json_writer_word(out, "action", sandbox_action_names[record->sandbox.action]);
		if (record->sandbox.cause != CAUSE_NONE)
			json_writer_word(out, "cause", sandbox_cause_name(record->sandbox.cause));
		json_writer_word(out, "status", sandbox_status_name(record->sandbox.status));
		json_writer_flag(out, "contained", record->sandbox.contained);
	} else {
		json_writer_word(out, "verdict", verdict_name(record->verdict));
	}
	write_reason(out, record->reason);
	if (record->type == RECORD_ALERT)
		json_writer_number(out, "count", record->alert.count);
	if (record->type == RECORD_ALERT && record->alert.summed)
		json_writer_flag(out, "summed", true);
	if (record->type == RECORD_TLS || record->type == RECORD_QUIC)
		eve_app_write_alpn(out, record);
	if (record->inspected || record->lengths[TEXT_METHOD])
		eve_app_write_request(out, record, clock_offset);
	/* The fields that Suricata's `flow` object lacks. */
	if (record->type == RECORD_FLOW && is_numbered) {
		json_writer_open(out, "flow", "{");
		write_own_fields(out, &record->flow);
		json_writer_close(out, "}");
	}
	if (out->is_truncated)
		json_writer_flag(out, "truncated", true);
	if (def)
		write_labels(out, def->labels, def->label_count);
	json_writer_close(out, "}");
}

static struct span
format(struct eve *eve, const struct record *record, int64_t clock_offset, bool is_numbered)
{
	struct json_writer *out = &eve->out;

	begin_event(eve, event_type_names[record->type], record->time + clock_offset);
	if (record->flow_id)
		json_writer_number(out, "flow_id", record->flow_id);
	if (record->endpoints.vlan) {
		json_writer_open(out, "vlan", "[");
		json_writer_put_number(out, record->endpoints.vlan);
		json_writer_close(out, "]");
	}
	if (record->endpoints.is_proposed) {
		write_checked_endpoints(out, &record->endpoints);
	} else if (record->endpoints.has_addresses) {
		write_endpoints(out, &record->endpoints);
		eve_app_write_proto(out, record);
	}

	if (record->type == RECORD_DNS)
		eve_app_write_dns(out, record);
	else if (record->type == RECORD_TLS)
		eve_app_write_tls(out, record);
	else if (record->type == RECORD_HTTP)
		eve_app_write_http(out, record);
	else if (record->type == RECORD_QUIC)
		eve_app_write_quic(out, record);
	else if (record->type == RECORD_FLOW)
		write_flow(out, &record->flow, clock_offset, !is_numbered);
	else if (record->type == RECORD_ALERT)
		write_alert(out, record);
	else if (record->type == RECORD_SANDBOX && record->sandbox.has_mac)
		write_ether(out, record->sandbox.mac);

	if (record->has_label)
		eve_app_write_ndpi(out, record);
	write_sallyport(eve, record, clock_offset, is_numbered);
	return json_writer_end(out);
}

struct span
eve_format(struct eve *eve, const struct record *record, int64_t clock_offset)
{
	return format(eve, record, clock_offset, true);
}

struct span
eve_format_live(struct eve *eve, const struct record *record, int64_t clock_offset)
{
	return format(eve, record, clock_offset, false);
}

/* Writes a control event's `sallyport`, and ends the line. `token` may be NULL. */
static struct span
end_control_event(struct eve *eve, const struct control_event *event, const char *token)
{
	struct json_writer *out = &eve->out;

	open_sallyport(eve, true);
	json_writer_text(out, "sandbox", event->sandbox);
	if (event->generation)
		json_writer_number(out, "generation", event->generation);
	json_writer_text(out, "policy", event->policy);
	json_writer_text(out, "action", event->action);
	json_writer_text(out, "token", token);
	json_writer_text(out, "verdict", event->verdict);
	write_reason(out, event->reason);
	write_labels(out, event->labels, event->label_count);
	json_writer_close(out, "}");
	return json_writer_end(out);
}

struct span
eve_format_audit(struct eve *eve, const struct audit *audit, uint64_t time)
{
	const struct control_event event = {"audit",           NULL,          audit->sandbox,
					    audit->generation, audit->labels, audit->label_count,
					    audit->policy,     audit->action};
	struct json_writer *out = &eve->out;

	begin_event(eve, event.type, time);
	json_writer_open(out, "audit", "{");
	json_writer_text(out, "action", audit->action);
	json_writer_text(out, "token", audit->actor->token);
	json_writer_text(out, "role", audit->actor->role);
	json_writer_text(out, "peer", audit->actor->peer);
	json_writer_text(out, "subject", audit->subject);
	json_writer_text(out, "note", audit->note);
	json_writer_close(out, "}");
	return end_control_event(eve, &event, audit->actor->token);
}

struct span
eve_format_control_event(struct eve *eve, const struct control_event *event, uint64_t time)
{
	begin_event(eve, event->type, time);
	write_detail(&eve->out, event->type, event->detail);
	return end_control_event(eve, event, NULL);
}
