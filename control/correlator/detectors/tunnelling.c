/* Detects data that is sent out in DNS names, or in datagrams to the ports of DNS and NTP. */
#include <stdlib.h>

#include "base/hash.h"
#include "correlator/detectors/detectors.h"
#include "correlator/finding.h"
#include "policy/host_pattern.h"

#define GRACE (10 * SECOND) /* from a lookup to the connection that it was for */
#define DATA_LABEL_MIN 32
#define CONTENT_MIN 16000 /* more than a handshake and an empty answer bring */
#define NTP_PORT 123
#define SERVERS_MAX 64
/* In milliseconds: an NTP client's burst of 8, at each poll of 64 seconds. */
#define DATAGRAM_INTERVAL 8000

struct last_name {
	char latest[NAME_SIZE];
	char pattern[NAME_SIZE];
};

bool
tunnelling_is_suspicious_lookup(const struct parsed_event *event)
{
	if (event->kind != PARSED_ALERT || event->reason != REASON_NOISE)
		return false;
	for (const char *at = event->name; *at != '\0'; at += strspn(at, ".")) {
		size_t length = strcspn(at, ".");

		if (length >= DATA_LABEL_MIN)
			return true;
		at += length;
	}
	return false;
}

/* A fallback resolver's queries have names, and an entry of `ignore` is the alert's rule. */
bool
tunnelling_is_suspicious_datagram(const struct parsed_event *event)
{
	if (event->kind != PARSED_ALERT || !event->is_udp || event->rule[0] != '\0')
		return false;
	if (event->port == DNS_PORT)
		return event->reason == REASON_RESOLVER_DENIED && event->name[0] == '\0';
	return event->port == NTP_PORT && event->reason == REASON_NOISE;
}

/* An entry's size is how many milliseconds its datagrams are ahead of one in DATAGRAM_INTERVAL. */
static void
handle_datagrams(struct tracker *tracker, struct tracked_sandbox *sandbox,
		 const struct parsed_event *event)
{
	struct window_set *servers = &sandbox->activity.servers;
	uint64_t hash = hash_text(event->port, event->address);
	const struct window_entry *known = window_set_find(servers, hash);
	uint64_t elapsed = known ? sandbox->last - min_u64(sandbox->last, known->time) : 0;
	uint64_t lead = known ? known->size - min_u64(known->size, elapsed / MILLISECOND) : 0;

	lead = min_u64(lead + event->count * DATAGRAM_INTERVAL, UINT32_MAX);
	window_set_add(servers, hash, sandbox->last, tracker->config->window, SERVERS_MAX)->size =
		lead;
	if (lead < tracker->config->tunnelling.datagrams * DATAGRAM_INTERVAL)
		return;
	sandbox->activity.has_tunnelled = true;
	finding_report_single(
		tracker, DETECTOR_TUNNELLING, sandbox, "",
		json_pack("{ss si sI}", "address", event->address, "port", event->port, "datagrams",
			  (json_int_t)(lead / DATAGRAM_INTERVAL)),
		"kept sending datagrams to port %u of %s, %s", event->port, event->address,
		event->port == DNS_PORT ? "and they were not DNS"
					: "faster than a time client does");
}

/* The wildcard that let the name through, or NULL. Monitor mode lets every name through. */
static const char *
wildcard_of(const struct parsed_event *event)
{
	const char *space = strrchr(event->rule, ' ');
	const char *pattern = space ? space + 1 : event->rule;

	if (event->verdict != VERDICT_ALLOW)
		return "*";
	return strchr(pattern, '*') && host_pattern_matches(pattern, 0, event->name) ? pattern
										     : NULL;
}

/* The bytes that the sandbox chose, less what the name shares at either end with the one before. */
static uint32_t
count_new_bytes(const char *name, const char *before, const char *pattern)
{
	size_t length = strlen(name), other = strlen(before), head = 0, tail = 0;

	while (tail < min_u64(length, other) && name[length - 1 - tail] == before[other - 1 - tail])
		tail++;
	tail = min_u64(length, max_u64(tail, strlen(host_pattern_suffix(pattern)) + 1));
	while (head < length - tail && name[head] == before[head])
		head++;
	return max_u64(length - tail - head, 1);
}

static void
report(struct tracker *tracker, struct tracked_sandbox *sandbox, uint32_t count, uint64_t size,
       const char *outcome)
{
	const struct last_name *last_name = sandbox->activity.last_name;
	bool is_any = strcmp(last_name->pattern, "*") == 0;
	char amount[FINDING_AMOUNT_SIZE];

	sandbox->activity.has_tunnelled = true;
	finding_report_single(
		tracker, DETECTOR_TUNNELLING, sandbox, "",
		json_pack("{si sI ss ss}", "names", (int)count, "bytes", (json_int_t)size,
			  "wildcard", last_name->pattern, "latest", last_name->latest),
		"put %s of its own choosing into %u names%s%s, and %s", finding_size(size, amount),
		count, is_any ? "" : " under ", is_any ? "" : last_name->pattern, outcome);
}

void
tunnelling_eval(struct tracker *tracker, struct tracked_sandbox *sandbox, uint64_t now)
{
	const struct config_correlator *config = tracker->config;
	const struct window_set *set = &sandbox->activity.wildcard_names;
	uint64_t size = 0, unvisited_size = 0;
	uint32_t count = 0, unvisited = 0;

	for (uint32_t i = 0; i < set->count && !sandbox->activity.has_tunnelled; i++) {
		const struct window_entry *entry = &set->at[i];

		if (entry->time + GRACE > now) {
			tracker_timer_set(sandbox->gateway, TIMER_NAMES, &sandbox->timer, GRACE);
			continue;
		}
		count += entry->size > 0;
		size += entry->size;
		unvisited += !entry->is_visited;
		unvisited_size += entry->is_visited ? 0 : entry->size;
	}
	if (unvisited >= config->tunnelling.names ||
	    unvisited_size >= config->tunnelling.unvisited_size)
		report(tracker, sandbox, unvisited, unvisited_size, "connected to none of them");
	else if (size >= config->tunnelling.size)
		report(tracker, sandbox, count, size, "fetched next to nothing from them");
}

static struct window_entry *
add_name(struct tracker *tracker, struct tracked_sandbox *sandbox, const char *name,
	 const char *pattern)
{
	struct activity *activity = &sandbox->activity;
	struct window_entry *entry =
		window_set_add(&activity->wildcard_names, hash_text(0, name), sandbox->last,
			       tracker->config->window, CORRELATOR_NAMES_MAX);

	if (entry->size > 0 || entry->is_visited)
		return entry;
	if (activity->last_name == NULL)
		activity->last_name = arena_require(calloc(1, sizeof(*activity->last_name)));
	entry->size = count_new_bytes(name, activity->last_name->latest, pattern);
	snprintf(activity->last_name->latest, NAME_SIZE, "%.*s", NAME_SIZE - 1, name);
	snprintf(activity->last_name->pattern, NAME_SIZE, "%.*s", NAME_SIZE - 1, pattern);
	tracker_timer_set(sandbox->gateway, TIMER_NAMES, &sandbox->timer, GRACE);
	/* A flood of names would push each one out before its grace is over. */
	if (activity->wildcard_names.count == CORRELATOR_NAMES_MAX &&
	    window_set_oldest(&activity->wildcard_names)->time + GRACE > sandbox->last)
		tunnelling_eval(tracker, sandbox, NEVER);
	return entry;
}

void
tunnelling_update(struct tracker *tracker, struct tracked_sandbox *sandbox,
		  const struct parsed_event *event)
{
	if (!sandbox->activity.has_tunnelled && tunnelling_is_suspicious_datagram(event))
		handle_datagrams(tracker, sandbox, event);
	if (sandbox->activity.has_tunnelled || event->name[0] == '\0' ||
	    event->kind == PARSED_DNS_ANSWER || event_is_inspected_request(event) ||
	    (event->kind == PARSED_ALERT && !tunnelling_is_suspicious_lookup(event)))
		return;
	const char *pattern = event->kind == PARSED_FLOW ? NULL : wildcard_of(event);
	struct window_entry *entry = pattern ? add_name(tracker, sandbox, event->name, pattern)
					     : window_set_find(&sandbox->activity.wildcard_names,
							       hash_text(0, event->name));

	if (entry == NULL || event->kind == PARSED_DNS_QUERY || event->kind == PARSED_ALERT)
		return;
	entry->is_visited = true;
	/* A content network's names look as random as a tunnel's, but have content behind them. */
	if (event->kind == PARSED_FLOW && event->flow.bytes[1] >= CONTENT_MIN)
		entry->size = 0;
}
