/* A sandbox's report: its state, with what the journal says of it. */
#include "base/clock.h"
#include "registry/flows.h"
#include "registry/lookup.h"
#include "registry/spending.h"
#include "store/rows.h"
#include "util/json.h"

#define OPEN_FLOWS_MAX 20000
#define EVENTS_TIMEOUT (2 * SECOND)

/* Adds what the journal says of its traffic. It takes `report` and `open_flows`. */
static struct result
add_events(struct registry *registry, json_t *report, json_t *open_flows, bool is_whole)
{
	is_whole &= journal_writer_flush(&registry->writer, EVENTS_TIMEOUT) &&
		    json_is_true(json_object_get(report, "complete"));
	event_search_refresh(registry->event_search);
	json_t *summary = event_search_summarise(
		registry->event_search, json_get_string(report, "id"),
		json_integer_value(json_object_get(report, "generation")), open_flows);

	/* A removal has happened by now, so a journal that cannot be read must not refuse it. */
	if (summary == NULL)
		summary = json_pack("{s[] s[] s[] sb}", "destinations", "requests", "denials",
				    "complete", false);
	json_object_del(report, "complete");
	json_object_update_new(report, summary);
	if (!is_whole)
		json_object_set_new(report, "complete", json_false());
	json_decref(open_flows);
	return (struct result){RESULT_OK, report};
}

/* The report without what the journal adds. */
static json_t *
describe_state(struct registry *registry, const struct sandbox_snapshot *snapshot)
{
	json_t *report = snapshot_report(snapshot);

	if (!registry_spending_complete_report(registry, snapshot, report))
		json_object_set_new(report, "complete", json_false());
	return report;
}

struct result
registry_report_removed(struct registry *registry, struct sandbox_entry *entry)
{
	const struct timespec deadline = clock_deadline(WORKER_TIMEOUT);

	/* A sync brings its last state, once its worker has queued its last event. */
	pthread_mutex_lock(&registry->lock);
	while (!sandbox_entry_is_gone(entry) &&
	       pthread_cond_clockwait(&registry->progress, &registry->lock, CLOCK_MONOTONIC,
				      &deadline) == 0)
		continue;
	struct sandbox_snapshot snapshot = snapshot_take_locked(entry);

	pthread_mutex_unlock(&registry->lock);
	state_sync(registry, false);
	struct result result = add_events(registry, describe_state(registry, &snapshot),
					  json_array(), snapshot.state.removed_cause != CAUSE_NONE);

	snapshot_free(&snapshot);
	return result;
}

static struct result
report_living(struct registry *registry, const struct sandbox_snapshot *snapshot)
{
	struct flows_cursor cursor = {.include_closed = true};
	json_t *flows = json_array();

	if (flows_collect(registry, snapshot->state.generation, &cursor, OPEN_FLOWS_MAX, flows))
		return add_events(registry, describe_state(registry, snapshot), flows,
				  cursor.worker == registry->workers);
	json_decref(flows);
	return registry_error_timeout();
}

static struct result
report_stored(struct registry *registry, const char *id)
{
	state_sync(registry, false);
	store_begin(registry->reader);
	json_t *report = store_get_report(registry->reader, id);

	if (!store_commit(registry->reader)) {
		json_decref(report);
		return registry_error_read();
	}
	return report != NULL ? add_events(registry, report, json_array(), true)
			      : registry_error_no_sandbox(id);
}

struct result
registry_report(struct registry *registry, const char *id)
{
	const struct channel_query model = {.parts = STATE_PART_COUNTERS, .flush_alerts = true};
	struct sandbox_snapshot snapshot;
	struct result result = lookup_current(registry, id, model, &snapshot);

	if (result.status == RESULT_NOT_FOUND) {
		json_decref(result.body);
		return report_stored(registry, id);
	}
	if (result_is_ok(result))
		result = report_living(registry, &snapshot);
	snapshot_free(&snapshot);
	return result;
}
