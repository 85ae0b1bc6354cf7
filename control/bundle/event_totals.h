/* Sums a bundle's events for its report. Events come oldest first. For one thread. */
#pragma once

#include "events/journal/incomplete_mark.h"
#include "events/journal/journal.h"
#include "events/search/group_by.h"

struct bundle_totals {
	struct group_by denials;
	struct group_by names; /* of lookups and hellos */
	struct group_by requests;
	struct group_by models;
	struct group_by flows;
	struct group_by changes;
	json_t *open_flows; /* what has been counted of each flow that has not ended */
	uint64_t events;
	struct journal_pos first;
	uint64_t since; /* since 1970 */
	uint64_t until;
	uint64_t summed; /* denials whose destination is not known */
	enum registration registration;
	bool is_truncated;
};

void bundle_totals_init(struct bundle_totals *totals);
/* Call this before adding any event, because the flow may have ended since it was listed. */
void bundle_totals_add_open_flow(struct bundle_totals *totals, struct span line);
void bundle_totals_add_event(struct bundle_totals *totals, struct span line);
/* Frees the tables but keeps the numbers, and returns the lists by name. */
json_t *bundle_totals_finish(struct bundle_totals *totals);
