#include "advice/event_actions.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hostname.h"
#include "config/reader.h"
#include "policy/host_pattern.h"
#include "proto/dns.h"

#define SANDBOX_KEY_SIZE 512
#define FLOW_ID_SIZE sizeof("18446744073709551615")

/* Adds the names that were pinned when the flow started, which may be long before its report. */
static void
add_pinned_names(struct advice_event *event, json_t *names)
{
	const char *name;
	json_t *pin;

	json_object_foreach(names, name, pin)
		if (json_map_key_time(pin) <= event->start)
			event->names[event->name_count++] = name;
}

static void
drop_oldest(struct json_maps *maps, json_t *set, size_t max)
{
	while (json_object_size(set) > max)
		json_map_remove(maps, set, json_object_iter_key(json_object_iter(set)));
}

/* Pins the name asked and then those that led to it, so that an alias is never the newest. */
static void
pin(struct json_maps *maps, const struct advice_event *answer, json_t *table, const char *key)
{
	json_t *names = json_map_child(maps, table, key);

	for (uint32_t i = 0; i <= answer->name_count; i++) {
		json_map_add_key_at(maps, names, i == 0 ? answer->name : answer->names[i - 1],
				    answer->time);
		drop_oldest(maps, names, ADVICE_EVENT_NAMES_MAX);
	}
}

/* The record's data if it is of this owner and type, or else NULL. */
static const char *
data_of(const json_t *record, const char *owner, uint16_t type)
{
	bool matches = strcmp(json_get_text(record, "rrname"), owner) == 0 &&
		       advice_parse_dns_type(json_get_text(record, "rrtype")) == type;

	return matches ? json_get_text(record, "rdata") : NULL;
}

/* Follows the answer's CNAME chain, and pins its addresses and aliases. */
static void
record_answer(struct event_actions *replay, json_t *sandbox, struct advice_event *answer)
{
	struct json_maps *maps = replay->maps;
	json_t *aliases = json_map_child(maps, sandbox, "aliases");
	json_t *pins = json_map_child(maps, sandbox, "pins");
	const char *owner, *next = answer->name;
	struct advice_event to;

	do {
		owner = answer->chain[answer->chain_length++] = next;
		next = NULL;
		for (size_t i = 0; i < json_array_size(answer->answers) && next == NULL; i++)
			next = data_of(json_array_get(answer->answers, i), owner, DNS_TYPE_CNAME);
	} while (next != NULL && answer->chain_length <= ADVICE_EVENT_CHAIN_MAX);

	for (size_t i = 0; i < json_array_size(answer->answers); i++) {
		const char *data =
			data_of(json_array_get(answer->answers, i), owner, answer->dns_type);

		if (data == NULL || !eval_is_address_type(answer->dns_type) ||
		    !advice_event_set_address(&to, data))
			continue;
		pin(maps, answer, pins, to.address);
		if (answer->chain_length == 1 && answer->name_count == 0)
			continue;
		json_t *owners =
			json_map_child(maps, json_map_child(maps, sandbox, "owners"), to.address);

		for (uint32_t j = 0; j < answer->chain_length; j++)
			json_map_add_key(maps, owners, answer->chain[j]);
		drop_oldest(maps, owners, ADVICE_EVENT_CHAIN_MAX);
	}
	/* `answer->names` are the keys of the asked name's own entry, which must stay as it is. */
	for (size_t i = 1; i < answer->chain_length; i++)
		if (strcmp(answer->chain[i], answer->name) != 0)
			pin(maps, answer, aliases, answer->chain[i]);
}

static void
replay_lookup(struct event_actions *replay, json_t *sandbox, struct advice_event *event)
{
	const struct global_config *global = replay->global;

	event->wrong_resolver =
		global->resolver_count > 0
			? !addr_in(&event->addr, global->resolvers, global->resolver_count)
			: event->reason == REASON_RESOLVER_DENIED;
	event->aliases = json_object_get(sandbox, "aliases");
	add_pinned_names(event, json_object_get(event->aliases, event->name));
	if (event->kind == ADVICE_EVENT_ANSWER && !event->wrong_resolver)
		record_answer(replay, sandbox, event);
}

/* The lookup may be older than the first event, or the rule may have had `addresses`. */
static bool
implies_pin(const struct advice_event *event)
{
	const char *space = strrchr(event->rule, ' ');

	if (event->kind == ADVICE_EVENT_CONNECTION)
		return event->name[0] != '\0';
	return (event->verdict == VERDICT_ALLOW || event->reason == REASON_METHOD_DENIED ||
		event->reason == REASON_PATH_DENIED || advice_event_is_inspected_request(event)) &&
	       name_is_plain(event->name) &&
	       host_pattern_matches(space ? space + 1 : event->rule, 0, event->name);
}

static void
find_pins(json_t *sandbox, struct advice_event *event)
{
	json_t *pins = json_object_get(json_object_get(sandbox, "pins"), event->address);
	json_t *owners = json_object_get(json_object_get(sandbox, "owners"), event->address);
	json_t *aliases = json_object_get(sandbox, "aliases"), *member, *pin;
	size_t capacity = ADVICE_EVENT_NAMES_MAX - json_object_size(pins);
	const char *owner, *name;

	/* An alias's addresses count for every name that led to it: sandbox/dns_pin_search.h. */
	json_object_foreach(owners, owner, member)
		json_object_foreach(json_object_get(aliases, owner), name, pin)
			if (event->name_count < capacity &&
			    json_map_key_time(pin) <= event->start &&
			    json_object_get(pins, name) == NULL &&
			    !advice_event_has_name(event, name))
				event->names[event->name_count++] = name;
	/*
	 * A connection's name is that of any rule that allows its address, which may be a name that
	 * only shares an alias.
	 */
	if (event->kind == ADVICE_EVENT_CONNECTION && advice_event_has_name(event, event->name))
		event->name = "";
	add_pinned_names(event, pins);
	event->assumed = implies_pin(event) && !advice_event_has_name(event, event->name);
	if (event->assumed)
		event->names[event->name_count++] = event->name;
}

/* Journals from before `sallyport.inbound` show a caller only by the rule that covers it. */
static bool
is_inbound(json_t *sandbox, const struct advice_event *event, const char *source)
{
	struct prefix range;
	struct addr from;

	if (!address_parse_prefix(event->rule, &range) || !address_parse(source, &from) ||
	    !prefix_contains(&range, &from))
		return false;
	return !prefix_contains(&range, &event->addr) ||
	       json_object_get(json_object_get(sandbox, "addresses"), event->address) != NULL;
}

static void
replay_connection(const struct event_actions *replay, json_t *sandbox, struct advice_event *event)
{
	const char *source = event->parsed->source;

	if (event->inbound)
		return;
	event->inbound = is_inbound(sandbox, event, source);
	if (event->inbound) {
		advice_event_set_address(event, source);
	} else if (event->protocol == PROTOCOL_NONE) {
		find_pins(sandbox, event);
	} else if (event->stopped || event->start < replay->first_time) {
		/* A limit stopped its hello or request, or that came before the first event. */
		event->kind = ADVICE_EVENT_REQUEST;
	} else if (event->verdict == VERDICT_ALLOW) {
		event->kind = ADVICE_EVENT_PROGRESS;
	} else {
		/* It began as a hello or a request, and none could be read. */
		event->kind = ADVICE_EVENT_OTHER_DENIAL;
		event->reason = REASON_MALFORMED;
	}
}

/* Returns by how much a flow's total has grown. */
static uint64_t
advance(json_t *flow_data, const char *key, uint64_t total)
{
	uint64_t growth = total - min_u64(total, json_get_uint(flow_data, key));

	json_add_uint(flow_data, key, growth);
	return growth;
}

static const char *
format_flow_id(uint64_t flow_id, char id[FLOW_ID_SIZE])
{
	snprintf(id, FLOW_ID_SIZE, "%" PRIu64, flow_id);
	return id;
}

static void
replay_traffic(struct event_actions *replay, json_t *sandbox, struct advice_event *event)
{
	const struct parsed_event *parsed = event->parsed;
	json_t *flows = json_map_child(replay->maps, sandbox, "flows");
	char id[FLOW_ID_SIZE];
	bool is_known = json_object_get(flows, format_flow_id(parsed->flow_id, id)) != NULL;

	/* The last requests of a connection may be logged after its end. */
	if (event_is_inspected_request(parsed)) {
		event->flow_data = json_object_get(flows, id);
	} else if (parsed->kind != PARSED_ALERT) {
		bool is_unreported =
			parsed->kind != PARSED_FLOW && event->kind == ADVICE_EVENT_REQUEST;

		if (event->kind == ADVICE_EVENT_CONNECTION && is_known)
			event->kind = ADVICE_EVENT_PROGRESS;
		event->flow_data = json_map_child(replay->maps, flows, id);
		event->newly_sent = advance(event->flow_data, "sent", event->sent);
		event->newly_received = advance(event->flow_data, "received", event->received);
		replay->unreported += is_unreported - json_get_uint(event->flow_data, "unreported");
		json_set_uint(event->flow_data, "unreported", is_unreported);
	} else if (event->reason == REASON_NOISE && event->method[0] == '\0' && is_known) {
		event->kind = ADVICE_EVENT_OTHER_DENIAL; /* a change of policy cut it */
	}
	if (event->kind == ADVICE_EVENT_LOOKUP || event->kind == ADVICE_EVENT_ANSWER) {
		json_map_add_key(replay->maps, json_map_child(replay->maps, sandbox, "addresses"),
				 parsed->source);
		replay_lookup(replay, sandbox, event);
	}
	if (event->kind == ADVICE_EVENT_CONNECTION)
		replay_connection(replay, sandbox, event);
	if (event->kind == ADVICE_EVENT_REQUEST || event->websocket)
		find_pins(sandbox, event);
	replay->on_event(replay->context, event);
	if (parsed->flow.has_ended) {
		json_map_remove(replay->maps, flows, id);
		json_object_del(replay->open_flows, id);
	}
}

static void
replay_event(struct event_actions *replay, struct advice_event *event)
{
	char sandbox_key[SANDBOX_KEY_SIZE];

	snprintf(sandbox_key, sizeof(sandbox_key), "%" PRIu64 " %.200s %.255s", event->generation,
		 event->sandbox, event->parsed->gateway);
	/* A tool call reaches the journal by another path, and may precede the registration. */
	bool begins = event->kind != ADVICE_EVENT_TOOL_CALL;
	json_t *sandbox = json_map_child(replay->maps, replay->sandboxes, sandbox_key);

	if (json_object_size(sandbox) == 0)
		replay->partial++;
	if (begins && !json_get_uint(sandbox, "begun")) {
		/* A sandbox comes under a policy when it is registered, or updated. */
		replay->partial -=
			event->kind == ADVICE_EVENT_LIFECYCLE &&
			reader_is_one_of(event->parsed->action, WORDS("registered", "updated")) &&
			!event->parsed->json.own.incomplete.length;
		json_set_uint(sandbox, "begun", true);
	}
	event->sandbox_key = sandbox_key;
	event->sandbox_data = json_map_child(replay->maps, sandbox, "callback");
	if (event->kind == ADVICE_EVENT_LIFECYCLE || event->kind == ADVICE_EVENT_TOOL_CALL)
		replay->on_event(replay->context, event);
	else
		replay_traffic(replay, sandbox, event);
	if (event->kind == ADVICE_EVENT_LIFECYCLE && strcmp(event->parsed->action, "removed") == 0)
		json_map_remove(replay->maps, replay->sandboxes, sandbox_key);
}

static void
replay_parsed(struct event_actions *replay, const struct parsed_event *parsed)
{
	struct advice_event event;

	advice_event_init(&event, parsed);
	if (replay->sandboxes == NULL) {
		replay->sandboxes = arena_require(json_object());
		replay->first_time = event.time;
	}
	if (event.kind != ADVICE_EVENT_NONE && event.sandbox[0] != '\0')
		replay_event(replay, &event);
	advice_event_free(&event);
}

void
event_actions_add(struct event_actions *replay, const struct parsed_event *parsed)
{
	replay->events++;
	replay_parsed(replay, parsed);
}

bool
event_actions_add_open_flow(struct event_actions *replay, json_t *flow)
{
	char id[FLOW_ID_SIZE];

	if (replay->open_flows == NULL)
		replay->open_flows = arena_require(json_object());
	return json_object_size(replay->open_flows) < EVENT_ACTIONS_OPEN_FLOWS_MAX &&
	       json_object_set(replay->open_flows,
			       format_flow_id(json_get_uint(flow, "flow_id"), id), flow) == 0;
}

void
event_actions_finish(struct event_actions *replay)
{
	json_auto_t *flows = replay->open_flows;
	json_t *flow;
	const char *id;

	replay->open_flows = NULL;
	json_object_foreach(flows, id, flow) {
		struct parsed_event parsed;
		char *line;

		event_parse_json(&parsed, flow, &line);
		replay_parsed(replay, &parsed);
		free(line);
	}
}

void
event_actions_free(struct event_actions *replay)
{
	json_decref(replay->sandboxes);
	json_decref(replay->open_flows);
}
