/*
 * The event journal: segments of JSON lines in one folder, bounded by size and age. Any thread.
 * Readers see an event only once it is in its file, so a killed process cannot lose an event that
 * was seen.
 */
#pragma once

#include "channel/record.h"

struct journal_options {
	const char *folder; /* made if it is missing */
	const char *host;
	uint64_t max_size;
	uint64_t max_age;
};

/*
 * An event's position. Positions compare by epoch and then by seq; zeros precede every event. The
 * seq starts at 1 and rises by one, across restarts too. The epoch is the time in microseconds when
 * the numbering began: in an empty folder, or after the host went down with the journal open.
 */
struct journal_pos {
	uint64_t epoch;
	uint64_t seq;
};

/* What readers can see. */
struct journal_view {
	struct journal_pos latest; /* its seq is 0 before the first event */
	uint64_t changes; /* rises when a segment is begun, replaced or removed */
};

struct audit;
struct control_event;
struct journal;

static inline bool
journal_pos_before(struct journal_pos a, struct journal_pos b)
{
	return a.epoch != b.epoch ? a.epoch < b.epoch : a.seq < b.seq;
}

/* Resumes after the last whole event in the folder. Returns NULL after logging why. */
struct journal *journal_open(const struct journal_options *options);
/* False if events were left unwritten. */
bool journal_close(struct journal *journal);
void journal_set_bounds(struct journal *journal, uint64_t max_size, uint64_t max_age);

/*
 * Returns false while the disk is failing and the buffer is full: leave the record in its queue,
 * and try again later. The failure and the recovery are each logged once.
 */
bool journal_append(struct journal *journal, const struct record *record, int64_t clock_offset);

/* Writes what is buffered, syncs it every second, and applies the bounds. Call it often. */
void journal_flush(struct journal *journal);
/* Only writes what is buffered, so that readers see it. False if the disk does not take it. */
bool journal_publish(struct journal *journal);

/*
 * These append the events of events/control_event.h. Those that the disk does not accept are kept
 * in memory, up to a limit, until it does.
 */
void journal_append_audit(struct journal *journal, const struct audit *audit);
void journal_append_control_event(struct journal *journal, const struct control_event *event);
/* Like journal_append_audit(), but it never waits for the disk. For events that are rare. */
void journal_buffer_audit(struct journal *journal, const struct audit *audit);
/* Makes every event so far durable and visible to readers. False if the disk fails. */
bool journal_sync(struct journal *journal);
/* False while the disk accepts no more. A change that can wait is then refused. */
bool journal_is_writable(struct journal *journal);
/* The same for a status report: also false if a write in progress does not end within 2 s. */
bool journal_is_responsive(struct journal *journal);

/* The folder's descriptor, for readers. The journal owns it. */
int journal_folder(const struct journal *journal);
/* Returns the view once it has an event after `pos`, or after `timeout`. */
struct journal_view journal_watch(struct journal *journal, struct journal_pos pos,
				  uint64_t timeout);
