/* Interprets a parsed event as what the sandbox tried to do. One thread at a time. */
#pragma once

#include "advice/recorded_request.h"
#include "config/address.h"
#include "events/parse.h"
#include "policy/eval.h"

#define ADVICE_EVENT_NAMES_MAX 256
#define ADVICE_EVENT_CHAIN_MAX 16

enum advice_event_kind {
	ADVICE_EVENT_NONE, /* another event covers it, or it is not traffic */
	ADVICE_EVENT_LOOKUP,
	ADVICE_EVENT_ANSWER,
	ADVICE_EVENT_REQUEST, /* a hello or a request */
	ADVICE_EVENT_CONNECTION, /* in which no hello or request was read */
	ADVICE_EVENT_PROGRESS, /* more bytes of a flow that was seen before */
	ADVICE_EVENT_OTHER_DENIAL, /* a denial that no rule decides, or one that is summed */
	ADVICE_EVENT_TOOL_CALL,
	ADVICE_EVENT_LIFECYCLE, /* a `sandbox` event */
};

/* Strings point into `parsed`, and are "" where the event has none. */
struct advice_event {
	const struct parsed_event *parsed;
	const char *sandbox;
	uint64_t generation;
	const char *policy;
	uint64_t time; /* nanoseconds since 1970; of a flow's report, that of its latest packet */
	uint64_t count;
	enum advice_event_kind kind;
	enum verdict verdict; /* the rules' verdict: "allow" if only a limit was reached */
	enum reason reason;
	enum reason limit; /* the limit that was reached, if any */
	bool stopped; /* that limit was enforced */
	bool approved; /* `rule` is an approval, which allowed it */
	bool own_rule; /* `rule` is the sandbox's own, and allowed it */
	bool is_check; /* it was only the subject of a check, and was not sent */
	bool inspected; /* the proxy decrypted its connection or, in `replay`, would have */
	bool inbound; /* then `addr` is the caller's */
	uint16_t dns_type;
	bool has_address;
	bool has_label;
	const char *rule;
	const char *name;

	struct addr addr; /* unwrapped */
	char address[ADDRESS_TEXT_SIZE];
	uint16_t port;
	enum protocol transport;
	enum protocol protocol; /* that the gateway read, if any */
	struct app_label label;

	json_t *answers;
	const char *method;
	struct span path; /* without its query */
	struct recorded_request request; /* zeros unless it has a method */
	bool websocket; /* of a flow's report */
	json_t *call; /* the `tool_call` object */

	/* Of a flow's report; otherwise `start` is that of a request, or else `time`. */
	uint64_t start;
	uint64_t end; /* when it ceased to count as open, or NEVER */
	bool unanswered; /* or refused */
	bool no_data; /* it carried no data, as far as its counters show */
	uint64_t sent; /* payload, since the flow began */
	uint64_t received; /* at most this much, as TCP's options count too */

	/* event_actions.c fills in the rest. */
	const char *sandbox_key; /* identifies the sandbox, with its gateway and generation */
	json_t *sandbox_data; /* the callback's state for the sandbox */
	json_t *flow_data; /* the callback's state for the flow, or NULL */
	uint64_t newly_sent;
	uint64_t newly_received;
	const char *chain[ADVICE_EVENT_CHAIN_MAX + 1]; /* of an answer: the name, and its aliases */
	uint32_t chain_length;
	json_t *aliases; /* the sandbox's, each with the set of names that led to it; may be NULL */
	bool wrong_resolver; /* a lookup at a server that is no resolver */
	bool assumed; /* the verdict shows that `name` was pinned, and no recorded answer does */
	/*
	 * The names pinned to the address or, for a lookup, those that led to its name. The newest
	 * is last.
	 */
	const char *names[ADVICE_EVENT_NAMES_MAX + 1];
	uint32_t name_count;
};

void advice_event_init(struct advice_event *event, const struct parsed_event *parsed);
void advice_event_free(struct advice_event *event);
/* Whether the rules decide the event: it is a lookup, a request or a connection. */
bool advice_event_has_rule_verdict(const struct advice_event *event);
/* Whether it is a request that the proxy decrypted, or the check of one. */
bool advice_event_is_inspected_request(const struct advice_event *event);
/* The hello or request as the rules judge it. It points into the event. */
struct app_request advice_event_request(const struct advice_event *event);
/* False if the text is no address. */
bool advice_event_set_address(struct advice_event *event, const char *text);
bool advice_event_has_name(const struct advice_event *event, const char *name);
/* The event's name, or else the newest name pinned to its address, or "". */
const char *advice_event_host(const struct advice_event *event);
/* Such as "tls" or "udp". */
const char *advice_protocol_name(enum protocol protocol);
/* A mnemonic or a number; 0 if it is neither. */
uint16_t advice_parse_dns_type(const char *text);
