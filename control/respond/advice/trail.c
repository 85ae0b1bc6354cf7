#include "respond/advice/trail.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/name.h"
#include "config/arena.h"
#include "policy/pattern.h"
#include "proto/dns.h"

#define CHAIN_MAX 16
#define WHO_SIZE 512

static void
recall(struct attempt *attempt, json_t *names)
{
	for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
		attempt->names[attempt->name_count++] = json_object_iter_key(at);
}

static void
pin_name(struct trail *trail, json_t *names, const char *name)
{
	memory_mark(trail->memory, names, name);
	if (json_object_size(names) > ATTEMPT_NAMES_MAX)
		memory_forget(trail->memory, names, json_object_iter_key(json_object_iter(names)));
}

/* To the name asked and then to those that led to it, so that an alias is never the newest. */
static void
pin(struct trail *trail, const struct attempt *answer, json_t *table, const char *key)
{
	json_t *names = memory_object(trail->memory, table, key);

	pin_name(trail, names, answer->name);
	for (uint32_t i = 0; i < answer->name_count; i++)
		pin_name(trail, names, answer->names[i]);
}

/* The record's data if it is of this owner and type, or else NULL. */
static const char *
data_of(const json_t *record, const char *owner, uint16_t type)
{
	bool fits = strcmp(memory_text(record, "rrname"), owner) == 0 &&
		    attempt_dns_type(memory_text(record, "rrtype")) == type;

	return fits ? memory_text(record, "rdata") : NULL;
}

/* Returns its length, with the name asked. */
static size_t
follow_chain(const struct attempt *answer, const char *chain[CHAIN_MAX + 1])
{
	const char *next = answer->name;
	size_t length = 0;

	do {
		chain[length++] = next;
		next = NULL;
		for (size_t i = 0; i < json_array_size(answer->answers) && next == NULL; i++)
			next = data_of(json_array_get(answer->answers, i), chain[length - 1],
				       DNS_TYPE_CNAME);
	} while (next != NULL && length <= CHAIN_MAX);
	return length;
}

static void
take_answer(struct trail *trail, json_t *sandbox, const struct attempt *answer)
{
	const char *chain[CHAIN_MAX + 1];
	size_t length = follow_chain(answer, chain);
	json_t *aliases = memory_object(trail->memory, sandbox, "aliases");
	json_t *pins = memory_object(trail->memory, sandbox, "pins");
	struct attempt place;

	for (size_t i = 0; i < length; i++)
		if (name_is_plain(chain[i]) && rule_set_find_name(trail->deny, chain[i]))
			return;
	for (size_t i = 0; i < json_array_size(answer->answers); i++) {
		const char *data = data_of(json_array_get(answer->answers, i), chain[length - 1],
					   answer->dns_type);

		if (data != NULL && judge_is_address_type(answer->dns_type) &&
		    attempt_set_address(&place, data))
			pin(trail, answer, pins, place.address);
	}
	/* `answer->names` are the keys of the asked name's own entry, which must stay as it is. */
	for (size_t i = 1; i < length; i++)
		if (strcmp(chain[i], answer->name) != 0)
			pin(trail, answer, aliases, chain[i]);
}

static void
follow_lookup(struct trail *trail, json_t *sandbox, struct attempt *attempt)
{
	const struct site *site = trail->site;

	attempt->misdirected = site->resolver_count > 0 ? !addr_in(&attempt->addr, site->resolvers,
								   site->resolver_count)
							: attempt->reason == REASON_RESOLVER_DENIED;
	recall(attempt, json_object_get(json_object_get(sandbox, "aliases"), attempt->name));
	if (attempt->kind == ATTEMPT_ANSWER && !attempt->misdirected)
		take_answer(trail, sandbox, attempt);
}

/* The lookup may be older than the first event, or the rule may have had `addresses`. */
static bool
shows_a_pin(const struct attempt *attempt)
{
	const char *space = strrchr(attempt->rule, ' ');

	if (attempt->kind == ATTEMPT_CONNECTION)
		return attempt->name[0] != '\0';
	return (attempt->verdict == VERDICT_ALLOW || attempt->reason == REASON_METHOD_DENIED ||
		attempt->reason == REASON_PATH_DENIED) &&
	       name_is_plain(attempt->name) &&
	       pattern_matches(space ? space + 1 : attempt->rule, 0, attempt->name);
}

static void
find_pins(json_t *sandbox, struct attempt *attempt)
{
	/* Nothing was pinned when it began, whatever was looked up before its flow's event. */
	if (attempt->kind == ATTEMPT_CONNECTION && attempt->reason == REASON_ADDRESS_DENIED &&
	    attempt->name[0] == '\0' && attempt->rule[0] == '\0')
		return;
	recall(attempt, json_object_get(json_object_get(sandbox, "pins"), attempt->address));
	attempt->assumed = shows_a_pin(attempt) && !attempt_has_name(attempt, attempt->name);
	if (attempt->assumed)
		attempt->names[attempt->name_count++] = attempt->name;
}

/* Events do not say which way a flow went, but an `inbound` rule covers its source. */
static bool
is_inbound(json_t *sandbox, const struct attempt *attempt, const char *source)
{
	struct prefix range;
	struct addr from;

	if (!address_parse_prefix(attempt->rule, &range) || !address_parse(source, &from) ||
	    !prefix_contains(&range, &from))
		return false;
	return !prefix_contains(&range, &attempt->addr) ||
	       json_object_get(json_object_get(sandbox, "addresses"), attempt->address) != NULL;
}

static void
follow_connection(json_t *sandbox, struct attempt *attempt, const char *source)
{
	attempt->inbound = is_inbound(sandbox, attempt, source);
	if (attempt->inbound) {
		attempt_set_address(attempt, source);
	} else if (attempt->protocol == PROTOCOL_NONE) {
		find_pins(sandbox, attempt);
	} else if (attempt->verdict == VERDICT_ALLOW) {
		attempt->kind = ATTEMPT_PROGRESS;
	} else {
		/* It began as a hello or a request, and none could be read. */
		attempt->kind = ATTEMPT_UNRULED;
		attempt->reason = REASON_MALFORMED;
	}
}

static void
follow_flow(struct trail *trail, json_t *flows, const char *id, struct attempt *attempt)
{
	if (attempt->kind == ATTEMPT_CONNECTION && json_object_get(flows, id) != NULL)
		attempt->kind = ATTEMPT_PROGRESS;
	attempt->notes = memory_object(trail->memory, flows, id);
	attempt->newly_sent =
		attempt->sent - least(attempt->sent, memory_number(attempt->notes, "sent"));
	memory_add(attempt->notes, "sent", attempt->newly_sent);
}

static void
follow(struct trail *trail, json_t *sandbox, struct attempt *attempt, const json_t *event)
{
	json_t *flows = memory_object(trail->memory, sandbox, "flows");
	const char *source = memory_text(event, "src_ip");
	char id[sizeof("18446744073709551615")];

	snprintf(id, sizeof(id), "%" PRIu64, memory_number(event, "flow_id"));
	if (attempt->kind == ATTEMPT_LOOKUP || attempt->kind == ATTEMPT_ANSWER) {
		memory_mark(trail->memory, memory_object(trail->memory, sandbox, "addresses"),
			    source);
		follow_lookup(trail, sandbox, attempt);
	} else if (json_object_get(event, "alert") == NULL) {
		follow_flow(trail, flows, id, attempt);
	}
	if (attempt->kind == ATTEMPT_OPENING)
		find_pins(sandbox, attempt);
	else if (attempt->kind == ATTEMPT_CONNECTION)
		follow_connection(sandbox, attempt, source);
	trail->take(trail->context, attempt);
	if (json_object_get(json_object_get(event, "flow"), "reason") != NULL)
		memory_forget(trail->memory, flows, id);
}

void
trail_take(struct trail *trail, const json_t *event)
{
	const json_t *own = json_object_get(event, "sallyport");
	struct attempt attempt;
	char who[WHO_SIZE];

	if (trail->events++ == 0)
		trail->sandboxes = arena_require(json_object());
	attempt_read(&attempt, event);
	snprintf(who, sizeof(who), "%" PRIu64 " %.200s %.255s", memory_number(own, "generation"),
		 attempt.sandbox, memory_text(event, "host"));
	attempt.who = who;
	if (strcmp(memory_text(own, "action"), "removed") == 0)
		memory_forget(trail->memory, trail->sandboxes, who);
	else if (attempt.kind != ATTEMPT_NONE && attempt.sandbox[0] != '\0')
		follow(trail, memory_object(trail->memory, trail->sandboxes, who), &attempt, event);
}

void
trail_free(struct trail *trail)
{
	json_decref(trail->sandboxes);
}
