#include "bundle/event_totals.h"

#include "events/parse.h"
#include "events/search/request_totals.h"
#include "policy/price.h"
#include "util/json.h"

/* Beyond this, a flow counts only once it has ended. */
#define OPEN_FLOWS_MAX 100000

static const struct group_by_columns denial_columns = {
	{"reason", "verdict", "name", "address", "port", "proto"}, {"count"}};
static const struct group_by_columns name_columns = {{"type", "detail", "name"}, {"count"}};
static const struct group_by_columns model_columns = {
	{"model", "credential"}, {"count", "input_tokens", "output_tokens", "spend"}};
static const struct group_by_columns flow_columns = {
	{"verdict", "name", "address", "port", "proto", "app_proto"}, {"count", "up", "down"}};
/* The time is part of the key, so that changes stay apart and in order. */
static const struct group_by_columns change_columns = {{"at", "action", "by", "cause"}};

void
bundle_totals_init(struct bundle_totals *totals)
{
	*totals = (struct bundle_totals){
		{&denial_columns}, {&name_columns}, {&request_totals_columns},
		{&model_columns},  {&flow_columns}, {&change_columns},
		json_object(),
	};
}

/* A flow's events carry running totals, so each event adds only its increase. */
static void
add_flow(struct bundle_totals *totals, const struct parsed_event *event, bool has_ended)
{
	const struct event_values *json = &event->json;
	const struct span id = json->top.flow_id;
	const json_t *before =
		json_object_getn(totals->open_flows, (const char *)id.data, id.length);
	uint64_t counters[] = {1, event->flow.bytes[0], event->flow.bytes[1]};
	uint64_t added[COUNT_OF(counters)];

	if (counters[1] == 0 && counters[2] == 0 && before == NULL)
		return;
	if (!has_ended && before == NULL &&
	    json_object_size(totals->open_flows) == OPEN_FLOWS_MAX) {
		totals->is_truncated = true;
		return;
	}
	for (size_t i = 0; i < COUNT_OF(counters); i++) {
		uint64_t counted = json_integer_value(json_array_get(before, i));

		counters[i] = max_u64(counters[i], counted);
		added[i] = counters[i] - counted;
	}
	if (added[0] + added[1] + added[2] > 0)
		group_by_add(&totals->flows,
			     (struct span[]){json->own.verdict, json->own.name, json->top.dest_ip,
					     json->top.dest_port, json->top.proto,
					     json->top.app_proto},
			     added);
	if (has_ended)
		json_object_deln(totals->open_flows, (const char *)id.data, id.length);
	else
		json_object_setn_new_nocheck(totals->open_flows, (const char *)id.data, id.length,
					     json_pack("[III]", (json_int_t)counters[0],
						       (json_int_t)counters[1],
						       (json_int_t)counters[2]));
}

void
bundle_totals_add_open_flow(struct bundle_totals *totals, struct span line)
{
	struct parsed_event event;

	event_parse(&event, line);
	add_flow(totals, &event, false);
}

static void
add_request(struct bundle_totals *totals, const struct parsed_event *event)
{
	const struct event_values *json = &event->json;
	const struct parsed_request *request = &event->request;

	request_totals_add(&totals->requests, event);
	if (json->model.input_tokens.length > 0)
		group_by_add(&totals->models,
			     (struct span[]){json->model.name, json->own.credential},
			     (uint64_t[]){1, request->input_tokens, request->output_tokens,
					  request->spend});
}

void
bundle_totals_add_event(struct bundle_totals *totals, struct span line)
{
	struct parsed_event event;
	const struct event_values *json = &event.json;

	if (!event_parse(&event, line))
		return;
	if (totals->events++ == 0) {
		totals->first = event.pos;
		totals->since = event.time;
	}
	totals->since = min_u64(totals->since, event.time);
	totals->until = max_u64(totals->until, event.time);
	if (totals->registration == REGISTRATION_NONE && event.kind == PARSED_SANDBOX)
		totals->registration = incomplete_mark_read(line, NULL);

	if (event.kind == PARSED_FLOW) {
		add_flow(totals, &event, event.flow.has_ended);
	} else if (event.kind == PARSED_ALERT) {
		group_by_add(&totals->denials,
			     (struct span[]){json->own.reason, json->own.verdict, json->own.name,
					     json->top.dest_ip, json->top.dest_port,
					     json->top.proto},
			     &event.count);
		totals->summed += json_scan_flag(json->own.summed) ? event.count : 0;
	} else if (event.kind == PARSED_SANDBOX || event.kind == PARSED_AUDIT) {
		group_by_add(&totals->changes,
			     (struct span[]){json->top.timestamp, json->own.action, json->own.token,
					     json->own.cause},
			     NULL);
	} else if (event.kind == PARSED_REQUEST) {
		add_request(totals, &event);
	} else if (json->top.flow_id.length > 0 && event.kind != PARSED_DNS_ANSWER) {
		group_by_add(
			&totals->names,
			(struct span[]){json->top.event_type, json->dns.rrtype, json->own.name},
			&(uint64_t){1});
	}
}

/* Money is summed in billionths, and shown in the currency of the prices. */
static json_t *
finish_models(struct group_by *models)
{
	json_t *rows = group_by_finish(models), *row;
	size_t i;

	json_array_foreach(rows, i, row)
		json_object_set_new(row, "spend",
				    json_real((double)json_get_uint(row, "spend") / MONEY_UNIT));
	return rows;
}

json_t *
bundle_totals_finish(struct bundle_totals *totals)
{
	json_t *lists = json_pack(
		"{so so so so so so}", "denials", group_by_finish(&totals->denials), "names",
		group_by_finish(&totals->names), "requests", group_by_finish(&totals->requests),
		"models", finish_models(&totals->models), "flows", group_by_finish(&totals->flows),
		"changes", group_by_finish(&totals->changes));

	totals->is_truncated |= totals->denials.is_truncated || totals->names.is_truncated ||
				totals->requests.is_truncated || totals->models.is_truncated ||
				totals->flows.is_truncated || totals->changes.is_truncated;
	json_decref(totals->open_flows);
	return arena_require(lists);
}
