/* Sums `http` events, for a sandbox's report and a bundle's. One thread at a time. */
#pragma once

#include "events/parse.h"
#include "events/search/group_by.h"

extern const struct group_by_columns request_totals_columns;

/* The table has those columns. Reads that were allowed are merged, whatever their paths. */
void request_totals_add(struct group_by *table, const struct parsed_event *event);
