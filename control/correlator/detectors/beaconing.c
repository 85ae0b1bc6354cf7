/* Detects a sandbox that makes small, regular calls to a destination that its peers rarely use. */
#include <stdlib.h>

#include "correlator/detectors/detectors.h"
#include "correlator/finding.h"

#define OUTLIER_SHARE 6 /* one interval in this many may be irregular */

/* The latest intervals between a sandbox's calls on one destination. */
struct call_history {
	uint64_t count;
	uint64_t bytes; /* since the latest interval ended */
	uint64_t body_bytes; /* likewise, of inspected requests; `bytes` has them too, or will */
	struct call_interval {
		uint32_t milliseconds;
		uint32_t bytes;
	} intervals[];
};

static int
compare_values(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

/* Returns the period in milliseconds, or 0 unless the calls are both regular and small. */
static uint64_t
period_of(const struct config_correlator *config, const struct call_history *history)
{
	uint64_t count = config->beaconing.intervals, bytes = 0;
	uint64_t steady = count - count / OUTLIER_SHARE;
	uint32_t sorted[CORRELATOR_INTERVALS_MAX];

	if (history == NULL || history->count < count)
		return 0;
	for (uint64_t i = 0; i < count; i++) {
		sorted[i] = history->intervals[i].milliseconds;
		bytes += history->intervals[i].bytes;
	}
	if (bytes > count * config->beaconing.max_size)
		return 0;
	qsort(sorted, count, sizeof(*sorted), compare_values);
	for (uint64_t i = 0; i + steady <= count; i++) {
		uint64_t low = sorted[i], high = sorted[i + steady - 1];
		uint64_t median = sorted[count / 2];

		if (100 * (high - low) <= config->beaconing.jitter_percent * (high + low) &&
		    median * MILLISECOND >= config->beaconing.min_interval)
			return median;
	}
	return 0;
}

void
beaconing_update(struct tracker *tracker, struct contact *contact, const struct parsed_event *event,
		 const struct traffic *traffic)
{
	bool is_flow = event->kind == PARSED_FLOW;
	bool is_request = event_is_inspected_request(event);
	/*
	 * Polling a host that the policy names is normal on a connection that stays open, and an
	 * agent's work sets the pace of its model calls.
	 */
	bool is_call = is_request ? contact->is_open && event->json.model.name.length == 0
				  : !is_flow || (traffic->is_first && !event->flow.had_request);
	uint64_t time = is_flow ? event->flow.start : event->request.start;
	uint64_t call = contact->last_call, start = contact->last_interval_end;
	uint64_t room = tracker->config->beaconing.intervals;
	struct call_history *history = contact->history;

	if (history != NULL)
		history->bytes += traffic->sent + traffic->received;
	/* A connection's bytes are reported only once a minute, and may come too late. */
	if (history != NULL && is_request)
		history->body_bytes += event->request.request_size + event->request.response_size;
	if (contact->is_reported || !is_call || time < call)
		return;
	contact->last_call = time;
	/* A lookup, its connection and their retries are one call. */
	if (call != 0 && time - call < tracker->config->beaconing.min_interval / 2)
		return;
	contact->last_interval_end = time;
	if (start == 0)
		return;
	if (history == NULL)
		history = contact->history = arena_require(
			calloc(1, sizeof(*history) + room * sizeof(struct call_interval)));
	history->intervals[history->count++ % room] = (struct call_interval){
		min_u64((time - start) / MILLISECOND, UINT32_MAX),
		min_u64(max_u64(history->bytes, history->body_bytes), UINT32_MAX)};
	history->bytes = history->body_bytes = 0;
	beaconing_eval(tracker, contact, false);
}

void
beaconing_eval(struct tracker *tracker, struct contact *contact, bool has_waited)
{
	const struct config_correlator *config = tracker->config;
	const struct policy_group *group = contact->sandbox->group;
	uint64_t peers = group->count - 1, users = contact->dest->count - 1;
	/* Polling a host that the policy names is normal, so it counts only if no peer uses it. */
	uint64_t rare_percent = contact->is_open ? config->beaconing.rare_percent : 0;
	char span[FINDING_AMOUNT_SIZE];

	if (contact->is_reported || peers < config->peers || 100 * users > rare_percent * peers)
		return;
	uint64_t period = period_of(config, contact->history);

	if (period == 0 ||
	    !(has_waited || has_baseline_peers(tracker, contact, contact->sandbox->first)))
		return;
	contact->is_reported = true;
	finding_report_single(
		tracker, DETECTOR_BEACONING, contact->sandbox, contact->dest->name,
		json_pack("{ss sf si si si}", "destination", contact->dest->name, "period_seconds",
			  (double)period / 1000, "calls", (int)config->beaconing.intervals + 1,
			  "peers", (int)peers, "peers_using_it", (int)users),
		"called %s about every %s, %d times running, while %d of the %d other "
		"sandboxes of policy %s went there",
		contact->dest->name, finding_duration(period * MILLISECOND, span),
		(int)config->beaconing.intervals + 1, (int)users, (int)peers, group->name);
}
