#include "events/journal/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "events/format/eve.h"
#include "events/format/json_writer.h"
#include "events/journal/segment_writer.h"
#include "util/arena.h"
#include "util/log.h"

#define RECORD_BUFFER_MAX MIB
/* Records can wait in their queues, but control events can wait only in this buffer. */
#define AUDIT_BUFFER_MAX (8 * MIB)
#define PROBE_SIZE (4 * KIB)
#define PROBE_TIMEOUT (2 * SECOND)
/* Half of the promised second, which leaves the other half to the caller and the disk. */
#define SYNC_INTERVAL (SECOND / 2)

/* Either of the other locks may be taken under `writer_lock`, and neither is held over any I/O. */
struct journal {
	pthread_mutex_t writer_lock;
	struct segment_writer writer;
	uint64_t sync_at;
	/* Each is the errno of the last attempt, or 0. */
	atomic_int write_error; /* read without the lock too */
	int sync_error;
	int maintain_error;
	bool failing;

	pthread_mutex_t view_lock;
	pthread_cond_t view_changed;
	struct journal_view view;

	pthread_mutex_t buffer_lock;
	struct eve *eve;
	bool losing_audits;
	_Atomic size_t buffered; /* read without the lock too */
	char buffer[AUDIT_BUFFER_MAX + EVENT_LINE_MAX];
};

/* Shows readers what was written, and logs the start and the end of a failure. */
static void
unlock_writer(struct journal *journal)
{
	const struct segment_writer *writer = &journal->writer;
	struct journal_view view = {{writer->current.epoch, writer->next_seq - 1},
				    writer->rotations + writer->retention.changes};
	int error = journal->write_error;

	if (memcmp(&view, &journal->view, sizeof(view)) != 0) {
		pthread_mutex_lock(&journal->view_lock);
		journal->view = view;
		pthread_mutex_unlock(&journal->view_lock);
		pthread_cond_broadcast(&journal->view_changed);
	}
	error = error ?: journal->sync_error ?: journal->maintain_error;
	if (error && !journal->failing)
		log_message("cannot write the journal: %s", strerror(error));
	if (!error && journal->failing)
		log_message("the journal is being written again");
	journal->failing = error != 0;
	pthread_mutex_unlock(&journal->writer_lock);
}

/* Other threads may append during the write, beyond the part that is being written. */
static bool
write_buffer(struct journal *journal)
{
	size_t length = journal->buffered;
	size_t done = segment_writer_write(&journal->writer, journal->buffer, length);

	journal->write_error = done < length ? errno : 0;
	if (done) {
		pthread_mutex_lock(&journal->buffer_lock);
		journal->buffered -= done;
		memmove(journal->buffer, journal->buffer + done, journal->buffered);
		pthread_mutex_unlock(&journal->buffer_lock);
	}
	return done == length;
}

/*
 * Releases `writer_lock` during the sync. If the writer moves to a new segment meanwhile, it syncs
 * the old one itself.
 */
static bool
sync_writer(struct journal *journal)
{
	struct segment_writer *writer = &journal->writer;
	uint64_t seq = writer->next_seq;
	int error = 0;

	journal->sync_at = clock_read(CLOCK_MONOTONIC) + SYNC_INTERVAL;
	if (writer->synced_seq < seq) {
		int file = fcntl(writer->file, F_DUPFD_CLOEXEC, 0);

		error = file < 0 ? errno : 0;
		unlock_writer(journal);
		if (file >= 0) {
			error = fdatasync(file) < 0 ? errno : 0;
			close(file);
		}
		pthread_mutex_lock(&journal->writer_lock);
	}
	if (!error)
		writer->synced_seq = max_u64(writer->synced_seq, seq);
	journal->sync_error = error;
	return !error;
}

void
journal_flush(struct journal *journal)
{
	pthread_mutex_lock(&journal->writer_lock);
	bool due = clock_read(CLOCK_MONOTONIC) >= journal->sync_at;

	write_buffer(journal);
	journal->maintain_error = segment_writer_maintain(&journal->writer, due) ? 0 : errno;
	if (due)
		sync_writer(journal);
	unlock_writer(journal);
}

bool
journal_publish(struct journal *journal)
{
	pthread_mutex_lock(&journal->writer_lock);
	bool written = write_buffer(journal);

	unlock_writer(journal);
	return written;
}

bool
journal_sync(struct journal *journal)
{
	pthread_mutex_lock(&journal->writer_lock);
	bool written = write_buffer(journal);
	bool synced = sync_writer(journal);

	unlock_writer(journal);
	return written && synced;
}

static bool
probe_and_unlock(struct journal *journal)
{
	bool writable = (!journal->write_error || write_buffer(journal)) && !journal->sync_error &&
			segment_writer_reserve(&journal->writer, PROBE_SIZE);

	unlock_writer(journal);
	return writable;
}

bool
journal_is_writable(struct journal *journal)
{
	pthread_mutex_lock(&journal->writer_lock);
	return probe_and_unlock(journal);
}

bool
journal_is_responsive(struct journal *journal)
{
	/* By the date, as ThreadSanitizer does not know pthread_mutex_clocklock(). */
	const struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + PROBE_TIMEOUT);

	return pthread_mutex_timedlock(&journal->writer_lock, &deadline) == 0 &&
	       probe_and_unlock(journal);
}

static void
buffer_line(struct journal *journal, struct span line)
{
	memcpy(journal->buffer + journal->buffered, line.data, line.length);
	journal->buffered += line.length;
}

bool
journal_append(struct journal *journal, const struct record *record, int64_t clock_offset)
{
	if (journal->buffered >= RECORD_BUFFER_MAX && !journal_publish(journal) &&
	    journal->buffered >= RECORD_BUFFER_MAX)
		return false;
	pthread_mutex_lock(&journal->buffer_lock);
	bool has_room = journal->buffered < AUDIT_BUFFER_MAX;

	if (has_room)
		buffer_line(journal, eve_format(journal->eve, record, clock_offset));
	pthread_mutex_unlock(&journal->buffer_lock);
	return has_room;
}

/* Exactly one of `audit` and `event` is NULL. */
static void
buffer_control(struct journal *journal, const struct audit *audit,
	       const struct control_event *event)
{
	pthread_mutex_lock(&journal->buffer_lock);
	bool has_room = journal->buffered < AUDIT_BUFFER_MAX;
	bool is_first_loss = !has_room && !journal->losing_audits;
	uint64_t now = clock_read(CLOCK_REALTIME);

	if (has_room)
		buffer_line(journal, audit ? eve_format_audit(journal->eve, audit, now)
					   : eve_format_control_event(journal->eve, event, now));
	journal->losing_audits = !has_room;
	pthread_mutex_unlock(&journal->buffer_lock);
	if (is_first_loss)
		log_message("audit events are being lost, as too many wait for the disk");
}

static void
append_control(struct journal *journal, const struct audit *audit,
	       const struct control_event *event)
{
	/* A disk that is failing is left to the next flush, and not tried for each event. */
	if (journal->buffered >= RECORD_BUFFER_MAX && !journal->write_error)
		journal_publish(journal);
	buffer_control(journal, audit, event);
}

void
journal_buffer_audit(struct journal *journal, const struct audit *audit)
{
	buffer_control(journal, audit, NULL);
}

void
journal_append_audit(struct journal *journal, const struct audit *audit)
{
	append_control(journal, audit, NULL);
}

void
journal_append_control_event(struct journal *journal, const struct control_event *event)
{
	append_control(journal, NULL, event);
}

void
journal_set_bounds(struct journal *journal, uint64_t max_size, uint64_t max_age)
{
	pthread_mutex_lock(&journal->writer_lock);
	segment_writer_set_bounds(&journal->writer, max_size, max_age);
	pthread_mutex_unlock(&journal->writer_lock);
}

int
journal_folder(const struct journal *journal)
{
	return journal->writer.folder;
}

struct journal_view
journal_watch(struct journal *journal, struct journal_pos pos, uint64_t timeout)
{
	struct timespec until = clock_timespec(time_add(clock_read(CLOCK_MONOTONIC), timeout));

	pthread_mutex_lock(&journal->view_lock);
	while (timeout && !journal_pos_before(pos, journal->view.latest))
		if (pthread_cond_clockwait(&journal->view_changed, &journal->view_lock,
					   CLOCK_MONOTONIC, &until) != 0)
			break;
	struct journal_view view = journal->view;

	pthread_mutex_unlock(&journal->view_lock);
	return view;
}

struct journal *
journal_open(const struct journal_options *options)
{
	struct journal *journal = arena_require(calloc(1, sizeof(*journal)));

	pthread_mutex_init(&journal->writer_lock, NULL);
	pthread_mutex_init(&journal->view_lock, NULL);
	pthread_mutex_init(&journal->buffer_lock, NULL);
	pthread_cond_init(&journal->view_changed, NULL);
	if (!segment_writer_open(&journal->writer, options->folder)) {
		log_message("cannot open the journal in state_dir: %s",
			    errno == EWOULDBLOCK ? "another gateway is using it" : strerror(errno));
		segment_writer_close(&journal->writer, false);
		free(journal);
		return NULL;
	}
	journal->eve =
		eve_create(options->host, journal->writer.current.epoch, journal->writer.next_seq);
	journal_set_bounds(journal, options->max_size, options->max_age);
	journal_flush(journal);
	return journal;
}

bool
journal_close(struct journal *journal)
{
	if (!journal)
		return true;
	journal_flush(journal);
	bool is_written = journal_sync(journal);

	segment_writer_close(&journal->writer, !journal->sync_error);
	eve_destroy(journal->eve);
	free(journal);
	return is_written;
}
