/*
 * The queues between one worker and the control side: commands to the worker, and records,
 * containment notices and model calls from it. Each queue has one producer and one consumer, and
 * neither ever waits.
 */
#pragma once

#include "channel/command.h"
#include "channel/model_call.h"
#include "channel/record.h"
#include "channel/ring.h"

#define CHANNEL_COMMANDS 4096
#define CHANNEL_URGENT_COMMANDS 1024
#define CHANNEL_RECORD_BYTES (32 * MIB)

struct channel;

enum channel_signal {
	/* Commands are done or applied, channel_has_unsaved() is true, or a model call waits. */
	CHANNEL_PROGRESS,
	/* A containment notice waits. Notices are sent only once this has an eventfd. */
	CHANNEL_NOTICE,
	CHANNEL_SIGNAL_COUNT,
};

/*
 * Tells the control side that a sandbox was contained. The notice and its lists are from malloc,
 * and it holds a reference to `def`.
 */
struct containment_notice {
	struct containment_notice *next;
	const struct sandbox_def *def;
	struct ref *details; /* of the command that the worker obeyed, or NULL */
	struct sandbox_state state; /* only the containment, violations, key and addresses */
};

/*
 * `record_bytes` is a power of two; the largest record needs 256 KiB. Where the worker and the
 * control thread are one thread, `drain` is called to consume every record before the queue runs
 * short; else it is NULL.
 */
struct channel *channel_create(size_t record_bytes, void (*drain)(void *context), void *context);
void channel_destroy(struct channel *channel);

/* For one control thread at a time. */
bool channel_send_command(struct channel *channel, const struct command *command);
/*
 * Lets a containment or lockdown overtake the commands before it. The sender also sends it in
 * order, afterwards, as command `number` (counted from 1). So when the urgent queue is full, the
 * command is late but not lost.
 */
void channel_send_urgent(struct channel *channel, const struct command *command, uint64_t number);
/* How many commands the worker has finished. Any thread may call this and the next three. */
uint64_t channel_commands_done(const struct channel *channel);
/* How many it had finished when it last had no flow left to re-evaluate or reset. */
uint64_t channel_commands_applied(const struct channel *channel);
/* Whether a QUERY_UNSAVED would find something that should not wait. */
bool channel_has_unsaved(const struct channel *channel);
/* The record queue, for its size and positions. */
const struct ring *channel_records(const struct channel *channel);

/*
 * For the thread that consumes records. Returns the oldest record, or NULL. It stays in place until
 * channel_consume().
 */
const struct record *channel_peek(struct channel *channel);
void channel_consume(struct channel *channel);

/*
 * From now on the worker writes to that eventfd for `signal`. The channel keeps a duplicate, so the
 * caller may close its own at any time. Call it once for each signal. False with errno set.
 */
bool channel_set_eventfd(struct channel *channel, enum channel_signal signal, int fd);
/* Removes and returns all the waiting notices, oldest first. Any thread. */
struct containment_notice *channel_take_notices(struct channel *channel);
void channel_free_notice(struct containment_notice *notice);

/* Removes and returns all the waiting messages about model calls, oldest first. */
struct model_call_message *channel_take_model_calls(struct channel *channel);
/* How many wait. Any thread. */
uint64_t channel_model_calls_waiting(const struct channel *channel);

/* The rest is for the worker. */
bool channel_wants_notices(const struct channel *channel);
/* Takes over the notice. */
void channel_send_notice(struct channel *channel, struct containment_notice *notice);
/* Takes over the message. */
void channel_send_model_call(struct channel *channel, struct model_call_message *message);
/* How many such messages it has sent so far. */
uint64_t channel_model_calls_sent(const struct channel *channel);
/* The oldest command that is not finished, or NULL. */
const struct command *channel_peek_command(struct channel *channel);
void channel_finish_command(struct channel *channel);
/* The next urgent command that the worker has not seen, and whose in-order copy is not finished. */
const struct command *channel_next_urgent(struct channel *channel);
/* Makes channel_next_urgent() return again the commands that the worker has already seen. */
void channel_repeat_urgent(struct channel *channel);
void channel_mark_applied(struct channel *channel);
void channel_set_unsaved(struct channel *channel, bool unsaved);
/* For the end of a tick. It makes a system call only if there has been progress to signal. */
void channel_signal_progress(struct channel *channel);
/*
 * Queues a copy of `record` with `texts`, which may be NULL. Returns its size, or 0 if it does not
 * fit.
 */
size_t channel_publish(struct channel *channel, const struct record *record,
		       const struct span texts[TEXT_COUNT]);
/* Calls `drain`, if there is one and the record queue is more than an eighth full. */
void channel_drain(struct channel *channel);
