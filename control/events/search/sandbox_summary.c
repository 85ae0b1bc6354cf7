/* Sums one generation's destinations, requests and denials from its events, for a sandbox's report.
 */
#include <errno.h>
#include <stdlib.h>

#include "events/parse.h"
#include "events/search/group_by.h"
#include "events/search/request_totals.h"
#include "events/search/search.h"
#include "proto/dns.h"
#include "util/json.h"

#define PAGES_MAX 25 /* of each type of event */
/* A frame with no data: Ethernet, IPv4, and TCP with timestamps. */
#define BARE_FRAME (14 + 20 + 32)
#define IPV6_EXTRA 20
#define VLAN_EXTRA 4
#define SYN_EXTRA 32 /* options, and again if it is repeated */

struct summary {
	struct event_search *search;
	struct event_query query;
	struct group_by destinations;
	struct group_by requests;
	struct group_by denials;
	/* Sets of flow ids. */
	json_t *open;
	json_t *counted;
	bool is_truncated;
};

static const struct group_by_columns destination_columns = {
	{"name", "address", "port", "proto", "app_proto"},
	{"connections", "bytes_toserver", "bytes_toclient"},
};
static const struct group_by_columns denial_columns = {
	{"reason", "severity", "verdict", "name", "address", "port"},
	{"count"},
};

static bool
set_has(const json_t *set, uint64_t id)
{
	return json_object_getn(set, (const char *)&id, sizeof(id)) != NULL;
}

/* Returns false if there is no memory. */
static bool
set_add(json_t *set, uint64_t id)
{
	return json_object_setn_new_nocheck(set, (const char *)&id, sizeof(id), json_true()) == 0;
}

/* Counters are of whole frames, so data shows as more bytes than the headers account for. */
static bool
carried_data(const struct parsed_event *event, int direction)
{
	uint64_t bare = BARE_FRAME + (strchr(event->address, ':') ? IPV6_EXTRA : 0) +
			(event->json.top.vlan.length ? VLAN_EXTRA : 0);

	return event->flow.bytes[direction] > event->flow.packets[direction] * bare + SYN_EXTRA;
}

/* Events are read newest first, so the first report of a flow that is seen here is its latest. */
static void
count_flow(struct summary *summary, const struct parsed_event *event)
{
	const struct event_values *json = &event->json;
	bool is_dns = json_scan_is(json->top.app_proto, "dns") && event->port == DNS_PORT;
	/* A TCP handshake is forwarded even if its request is denied, so it does not count. */
	bool was_forwarded = event->verdict == VERDICT_DENY && event->is_tcp
				     ? carried_data(event, 0) || carried_data(event, 1)
				     : event->flow.packets[0] || event->flow.packets[1];

	if (set_has(summary->counted, event->flow_id))
		return;
	summary->is_truncated |= !set_add(summary->counted, event->flow_id);
	if (was_forwarded)
		group_by_add(&summary->destinations,
			     (struct span[]){is_dns ? (struct span){0} : json->own.name,
					     json->top.dest_ip, json->top.dest_port,
					     json->top.proto, json->top.app_proto},
			     (uint64_t[]){1, event->flow.bytes[0], event->flow.bytes[1]});
}

/* An open flow is newer than its periodic reports, but may have ended since it was listed. */
static void
handle_line(void *context, struct span line)
{
	struct summary *summary = context;
	struct parsed_event event;
	const struct event_values *json = &event.json;

	event_parse(&event, line);
	if (event.kind == PARSED_ALERT)
		group_by_add(&summary->denials,
			     (struct span[]){json->own.reason, json->own.severity,
					     json->own.verdict, json->own.name, json->top.dest_ip,
					     json->top.dest_port},
			     &event.count);
	else if (event.kind == PARSED_REQUEST)
		request_totals_add(&summary->requests, &event);
	else if (event.flow.has_ended || !set_has(summary->open, event.flow_id))
		count_flow(summary, &event);
}

static bool
read_all(struct summary *summary, const char *type)
{
	struct event_query query = summary->query;

	query.filter.types[query.filter.type_count++] = type;
	for (int page = 0; page < PAGES_MAX; page++) {
		if (!event_search_page(summary->search, &query, &query.cursor))
			return false;
		if (!query.cursor.seq)
			return true;
	}
	summary->is_truncated = true;
	return true;
}

json_t *
event_search_summarise(struct event_search *search, const char *sandbox, uint64_t generation,
		       const json_t *open_flows)
{
	json_auto_t *open = json_object(), *counted = json_object();
	struct summary summary = {
		.search = search,
		.query = {{sandbox, generation},
			  .newest_first = true,
			  .limit = EVENT_SEARCH_PAGE_MAX,
			  .on_line = handle_line,
			  .context = &summary},
		.destinations = {&destination_columns},
		.requests = {&request_totals_columns},
		.denials = {&denial_columns},
		.open = open,
		.counted = counted,
	};
	const json_t *flow;
	bool has_all = false;

	for (size_t i = 0; (flow = json_array_get(open_flows, i)); i++)
		summary.is_truncated |= !set_add(open, json_get_uint(flow, "flow_id"));
	event_search_refresh(search);
	/* Completeness is checked last, so it covers events removed during the reading. */
	bool is_read = read_all(&summary, "flow") && read_all(&summary, "http") &&
		       read_all(&summary, "alert") &&
		       event_search_has_all(search, sandbox, generation, &has_all);
	int error = is_read ? ENOMEM : errno;

	for (size_t i = 0; is_read && (flow = json_array_get(open_flows, i)); i++) {
		struct parsed_event event;
		char *line;

		summary.is_truncated |= !event_parse_json(&event, flow, &line);
		count_flow(&summary, &event);
		free(line);
	}
	json_auto_t *destinations = group_by_finish(&summary.destinations);
	json_auto_t *requests = group_by_finish(&summary.requests);
	json_auto_t *denials = group_by_finish(&summary.denials);
	bool is_complete = has_all && !summary.is_truncated && !summary.destinations.is_truncated &&
			   !summary.requests.is_truncated && !summary.denials.is_truncated;

	errno = error;
	return is_read ? json_pack("{sO sO sO sb}", "destinations", destinations, "requests",
				   requests, "denials", denials, "complete", is_complete)
		       : NULL;
}
