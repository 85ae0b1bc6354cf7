#include "respond/advice/attempt.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <stdlib.h>

#include "classify/catalog.h"
#include "config/terms.h"
#include "proto/dns.h"
#include "respond/advice/memory.h"

/* Counters are of whole frames, so payload is known only between these bounds. */
#define UDP_HEADERS 42
#define TCP_HEADERS 54
#define IPV6_EXTRA 20
#define VLAN_EXTRA 4
#define TIMESTAMP_OPTION 12
#define SYN_EXTRA 12

static bool
is(const json_t *object, const char *key, const char *text)
{
	return strcmp(memory_text(object, key), text) == 0;
}

enum reason
attempt_reason(const char *name)
{
	for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
		if (strcmp(name, reason_name(reason)) == 0)
			return reason;
	return REASON_NONE;
}

static bool
is_limit(enum reason reason)
{
	return reason >= REASON_LIMIT_FLOW_UPLOAD && reason <= REASON_LIMIT_UPLOAD_RATE;
}

/* Whether other rules could have given another verdict. */
static bool
is_ruled(enum reason reason)
{
	return reason == REASON_NONE || reason == REASON_NOISE || reason == REASON_METADATA ||
	       reason == REASON_RESOLVER_DENIED ||
	       (reason != REASON_LATERAL && reason_severity(reason) == SEVERITY_CRITICAL);
}

static enum protocol
protocol_of(const char *name)
{
	int bit = reader_index_of(strcmp(name, "IPv6-ICMP") == 0 ? "icmp" : name, TERMS_PROTOCOLS);

	return bit < 0 ? PROTOCOL_NONE : 1 << bit;
}

const char *
attempt_protocol_name(enum protocol protocol)
{
	return TERMS_PROTOCOLS[__builtin_ctz(protocol)];
}

uint16_t
attempt_dns_type(const char *text)
{
	uint16_t type = dns_type_by_name(text);

	return type != 0 ? type : (uint16_t)strtoul(text, NULL, 10);
}

bool
attempt_set_address(struct attempt *attempt, const char *text)
{
	attempt->has_address = address_parse(text, &attempt->addr);
	if (attempt->has_address) {
		attempt->addr = addr_unwrap(&attempt->addr);
		address_format(&attempt->addr, attempt->address);
	}
	return attempt->has_address;
}

bool
attempt_has_name(const struct attempt *attempt, const char *name)
{
	for (uint32_t i = 0; i < attempt->name_count; i++)
		if (strcmp(attempt->names[i], name) == 0)
			return true;
	return false;
}

const char *
attempt_host(const struct attempt *attempt)
{
	if (attempt->name[0] != '\0' || attempt->name_count == 0)
		return attempt->name;
	return attempt->names[attempt->name_count - 1];
}

static void
read_label(struct attempt *attempt, const char *text)
{
	const char *dot = strchr(text, '.');
	char carrier[NAME_SIZE];

	attempt->has_label = text[0] != '\0';
	attempt->label.app = catalog_app_by_name(text);
	if (attempt->label.app != 0 || dot == NULL)
		return;
	snprintf(carrier, sizeof(carrier), "%.*s", (int)(dot - text), text);
	attempt->label.carrier = catalog_app_by_name(carrier);
	attempt->label.app = catalog_app_by_name(dot + 1);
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

static void
read_counters(struct attempt *attempt, const json_t *event)
{
	const json_t *flow = json_object_get(event, "flow");
	bool is_tcp = attempt->transport == PROTOCOL_TCP;
	uint64_t headers = (is_tcp ? TCP_HEADERS : UDP_HEADERS) +
			   (strchr(memory_text(event, "dest_ip"), ':') ? IPV6_EXTRA : 0) +
			   (json_object_get(event, "vlan") ? VLAN_EXTRA : 0);
	uint64_t packets = memory_number(flow, "pkts_toserver");
	uint64_t replies = memory_number(flow, "pkts_toclient");
	uint64_t bytes = memory_number(flow, "bytes_toserver");

	attempt->sent = bytes - least(bytes, packets * headers);
	attempt->unanswered =
		replies == 0 || (is_tcp && replies == 1 && is(flow, "state", "closed"));
	attempt->quiet = is_tcp && attempt->label.app == 0 && attempt->reason != REASON_NO_NAME &&
			 attempt->sent <= packets * TIMESTAMP_OPTION + SYN_EXTRA;
}

static bool
could_connect(const struct attempt *attempt, const json_t *event)
{
	uint64_t type = memory_number(event, "icmp_type");

	if (attempt->transport == PROTOCOL_ICMP && type != ICMP_ECHO && type != ICMP6_ECHO_REQUEST)
		return false;
	return attempt->has_address && attempt->transport != PROTOCOL_NONE;
}

static enum attempt_kind
read_alert(struct attempt *attempt, const json_t *event)
{
	bool in_flow = json_object_get(event, "flow_id") != NULL;

	attempt->count = most(1, memory_number(json_object_get(event, "sallyport"), "count"));
	if (!is_ruled(attempt->reason) || !could_connect(attempt, event))
		return ATTEMPT_UNRULED;
	/* It crossed, and so has an event of its own. */
	if (attempt->verdict == VERDICT_WOULD_DENY)
		return ATTEMPT_NONE;
	if (attempt->port == DNS_PORT)
		return attempt->name[0] != '\0' ? ATTEMPT_LOOKUP : ATTEMPT_UNRULED;
	/* Without an `ignore` entry, this is a connection that a change of policy cut, or the like.
	 */
	if (in_flow && attempt->reason == REASON_NOISE && attempt->rule[0] == '\0')
		return ATTEMPT_UNRULED;
	attempt->quiet = !in_flow && attempt->protocol == PROTOCOL_NONE;
	return attempt->protocol != PROTOCOL_NONE ? ATTEMPT_OPENING : ATTEMPT_CONNECTION;
}

static enum attempt_kind
read_traffic(struct attempt *attempt, const json_t *event)
{
	const char *type = memory_text(event, "event_type");
	const json_t *dns = json_object_get(event, "dns");

	if (is_limit(attempt->reason)) {
		attempt->verdict = VERDICT_ALLOW;
		attempt->reason = REASON_NONE;
	}
	if (!is_ruled(attempt->reason) && strcmp(type, "flow") != 0)
		return ATTEMPT_NONE;
	if (!could_connect(attempt, event))
		return ATTEMPT_NONE;
	if (strcmp(type, "dns") == 0) {
		attempt->dns_type = attempt_dns_type(memory_text(dns, "rrtype"));
		attempt->answers =
			is(dns, "rcode", "NOERROR") ? json_object_get(dns, "answers") : NULL;
		return is(dns, "type", "answer") ? ATTEMPT_ANSWER : ATTEMPT_LOOKUP;
	}
	if (strcmp(type, "flow") != 0)
		return attempt->protocol != PROTOCOL_NONE ? ATTEMPT_OPENING : ATTEMPT_NONE;
	read_counters(attempt, event);
	/* Alerts tell of the first two, and `dns` events of the last. */
	if (attempt->verdict == VERDICT_DENY || !is_ruled(attempt->reason) ||
	    attempt->port == DNS_PORT)
		return ATTEMPT_PROGRESS;
	return ATTEMPT_CONNECTION;
}

void
attempt_read(struct attempt *attempt, const json_t *event)
{
	const json_t *own = json_object_get(event, "sallyport");
	const json_t *http = json_object_get(event, "http");

	*attempt = (struct attempt){
		.sandbox = memory_text(own, "sandbox"),
		.count = 1,
		.verdict = is(own, "verdict", "allow")        ? VERDICT_ALLOW
			   : is(own, "verdict", "would_deny") ? VERDICT_WOULD_DENY
							      : VERDICT_DENY,
		.reason = attempt_reason(memory_text(own, "reason")),
		.rule = memory_text(own, "rule"),
		.name = memory_text(own, "name"),
		.port = (uint16_t)memory_number(event, "dest_port"),
		.transport = protocol_of(memory_text(event, "proto")) & ~TERMS_NAMED,
		.protocol = protocol_of(memory_text(event, "app_proto")) & TERMS_NAMED,
		.dns_type = DNS_TYPE_A,
		.method = memory_text(http, "http_method"),
		.path = path_of(memory_text(http, "url")),
	};
	attempt_set_address(attempt, memory_text(event, "dest_ip"));
	read_label(attempt, memory_text(json_object_get(event, "ndpi"), "proto"));
	attempt->kind = is(event, "event_type", "alert") ? read_alert(attempt, event)
							 : read_traffic(attempt, event);
}
