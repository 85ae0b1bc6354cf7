#include "channel/channel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct urgent_command {
	struct command command;
	uint64_t number;
};

struct channel {
	struct ring records;
	/* These counts of commands never wrap. Each has one writing thread. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t commands_sent;
	_Atomic uint64_t urgent_sent;
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t commands_done;
	_Atomic uint64_t commands_applied;
	_Atomic uint64_t urgent_done; /* those whose in-order copy has been finished */
	uint64_t urgent_seen;
	bool has_progress; /* that is yet to be signalled */
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_bool has_unsaved;
	void (*drain)(void *context);
	void *context;
	/*
	 * Newest first. The list is bounded: a sandbox has at most one notice until its release,
	 * and a release takes all the notices.
	 */
	_Alignas(RTE_CACHE_LINE_SIZE) struct containment_notice *_Atomic notices;
	struct model_call_message *_Atomic model_calls; /* newest first */
	_Atomic uint64_t model_calls_sent;
	_Atomic uint64_t model_calls_taken;
	atomic_int eventfds[CHANNEL_SIGNAL_COUNT]; /* -1 for none */
	struct command commands[CHANNEL_COMMANDS];
	struct urgent_command urgent[CHANNEL_URGENT_COMMANDS];
};

struct channel *
channel_create(size_t record_bytes, void (*drain)(void *context), void *context)
{
	struct channel *channel = pages_reserve(sizeof(*channel));

	if (!channel)
		return NULL;
	for (int i = 0; i < CHANNEL_SIGNAL_COUNT; i++)
		channel->eventfds[i] = -1;
	channel->drain = drain;
	channel->context = context;
	if (!ring_init(&channel->records, record_bytes)) {
		channel_destroy(channel);
		return NULL;
	}
	return channel;
}

void
channel_destroy(struct channel *channel)
{
	if (!channel)
		return;
	for (struct containment_notice *next, *notice = channel->notices; notice; notice = next) {
		next = notice->next;
		channel_free_notice(notice);
	}
	for (struct model_call_message *next, *call = channel->model_calls; call; call = next) {
		next = call->next;
		model_call_message_free(call);
	}
	for (int i = 0; i < CHANNEL_SIGNAL_COUNT; i++)
		if (channel->eventfds[i] >= 0)
			close(channel->eventfds[i]);
	ring_free(&channel->records);
	pages_release(channel, sizeof(*channel));
}

bool
channel_send_command(struct channel *channel, const struct command *command)
{
	uint64_t sent = ring_load(&channel->commands_sent);

	if (sent - channel_commands_done(channel) == CHANNEL_COMMANDS)
		return false;
	channel->commands[sent % CHANNEL_COMMANDS] = *command;
	ring_advance(&channel->commands_sent, 1);
	return true;
}

void
channel_send_urgent(struct channel *channel, const struct command *command, uint64_t number)
{
	uint64_t sent = ring_load(&channel->urgent_sent);

	if (sent - ring_load(&channel->urgent_done) == CHANNEL_URGENT_COMMANDS)
		return;
	channel->urgent[sent % CHANNEL_URGENT_COMMANDS] = (struct urgent_command){*command, number};
	ring_advance(&channel->urgent_sent, 1);
}

const struct command *
channel_next_urgent(struct channel *channel)
{
	if (channel->urgent_seen == ring_load(&channel->urgent_sent))
		return NULL;
	return &channel->urgent[channel->urgent_seen++ % CHANNEL_URGENT_COMMANDS].command;
}

void
channel_repeat_urgent(struct channel *channel)
{
	channel->urgent_seen = ring_load(&channel->urgent_done);
}

const struct command *
channel_peek_command(struct channel *channel)
{
	uint64_t done = channel_commands_done(channel);

	if (done == ring_load(&channel->commands_sent))
		return NULL;
	return &channel->commands[done % CHANNEL_COMMANDS];
}

void
channel_finish_command(struct channel *channel)
{
	uint64_t oldest = ring_load(&channel->urgent_done);

	ring_advance(&channel->commands_done, 1);
	channel->has_progress = true;
	if (oldest == ring_load(&channel->urgent_sent) ||
	    channel->urgent[oldest % CHANNEL_URGENT_COMMANDS].number >
		    channel_commands_done(channel))
		return;
	channel->urgent_seen = max_u64(channel->urgent_seen, oldest + 1);
	ring_advance(&channel->urgent_done, 1);
}

void
channel_mark_applied(struct channel *channel)
{
	uint64_t newly_done = channel_commands_done(channel) - channel_commands_applied(channel);

	if (!newly_done)
		return;
	ring_advance(&channel->commands_applied, newly_done);
	channel->has_progress = true;
}

uint64_t
channel_commands_applied(const struct channel *channel)
{
	return ring_load(&channel->commands_applied);
}

uint64_t
channel_commands_done(const struct channel *channel)
{
	return ring_load(&channel->commands_done);
}

void
channel_set_unsaved(struct channel *channel, bool unsaved)
{
	if (channel_has_unsaved(channel) == unsaved)
		return;
	atomic_store_explicit(&channel->has_unsaved, unsaved, memory_order_release);
	channel->has_progress |= unsaved;
}

bool
channel_has_unsaved(const struct channel *channel)
{
	return atomic_load_explicit(&channel->has_unsaved, memory_order_acquire);
}

const struct record *
channel_peek(struct channel *channel)
{
	return ring_peek(&channel->records);
}

void
channel_consume(struct channel *channel)
{
	ring_consume(&channel->records);
}

void
channel_drain(struct channel *channel)
{
	if (channel->drain && ring_backlog(&channel->records) > channel->records.size / 8)
		channel->drain(channel->context);
}

size_t
channel_publish(struct channel *channel, const struct record *record,
		const struct span texts[TEXT_COUNT])
{
	size_t size = record_size(texts);

	channel_drain(channel);
	struct record *copy = ring_reserve(&channel->records, size);

	if (!copy)
		return 0;
	record_copy(copy, record, texts);
	ring_commit(&channel->records, size);
	return size;
}

const struct ring *
channel_records(const struct channel *channel)
{
	return &channel->records;
}

bool
channel_set_eventfd(struct channel *channel, enum channel_signal signal, int fd)
{
	channel->eventfds[signal] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return channel->eventfds[signal] >= 0;
}

void
channel_signal_progress(struct channel *channel)
{
	if (channel->has_progress && channel->eventfds[CHANNEL_PROGRESS] >= 0)
		eventfd_write(channel->eventfds[CHANNEL_PROGRESS], 1);
	channel->has_progress = false;
}

bool
channel_wants_notices(const struct channel *channel)
{
	return channel->eventfds[CHANNEL_NOTICE] >= 0;
}

void
channel_send_notice(struct channel *channel, struct containment_notice *notice)
{
	while (!atomic_compare_exchange_weak(&channel->notices, &notice->next, notice))
		continue;
	eventfd_write(channel->eventfds[CHANNEL_NOTICE], 1);
}

struct containment_notice *
channel_take_notices(struct channel *channel)
{
	struct containment_notice *newest = atomic_exchange(&channel->notices, NULL);
	struct containment_notice *oldest = NULL;

	for (struct containment_notice *next; newest; newest = next) {
		next = newest->next;
		newest->next = oldest;
		oldest = newest;
	}
	return oldest;
}

void
channel_free_notice(struct containment_notice *notice)
{
	ref_put(notice->def->ref);
	if (notice->details)
		ref_put(notice->details);
	sandbox_state_clear(&notice->state);
	free(notice);
}

void
channel_send_model_call(struct channel *channel, struct model_call_message *message)
{
	channel->model_calls_sent++;
	while (!atomic_compare_exchange_weak(&channel->model_calls, &message->next, message))
		continue;
	channel->has_progress = true;
}

uint64_t
channel_model_calls_sent(const struct channel *channel)
{
	return channel->model_calls_sent;
}

uint64_t
channel_model_calls_waiting(const struct channel *channel)
{
	uint64_t taken = channel->model_calls_taken;

	return channel->model_calls_sent - taken;
}

struct model_call_message *
channel_take_model_calls(struct channel *channel)
{
	struct model_call_message *newest = atomic_exchange(&channel->model_calls, NULL);
	struct model_call_message *oldest = NULL;

	for (struct model_call_message *next; newest; newest = next) {
		next = newest->next;
		newest->next = oldest;
		oldest = newest;
		channel->model_calls_taken++;
	}
	return oldest;
}
