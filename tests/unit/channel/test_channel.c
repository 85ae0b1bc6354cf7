#include <pthread.h>
#include <sched.h>

#include "channel/channel.h"
#include "harness.h"

#define QUEUE_BYTES (256 * KIB)
#define EXCHANGES 5000

static uint8_t random_bytes[2 * RECORD_TEXT_MAX];
static struct channel *channel;
static uint64_t published, consumed;

static void
setup(void (*drain)(void *context))
{
	random_fill(random_bytes, sizeof(random_bytes));
	published = consumed = 0;
	channel = channel_create(QUEUE_BYTES, drain, NULL);
	CU_ASSERT_PTR_NOT_NULL_FATAL(channel);
}

/* A record's texts follow from its number. A few are too long. */
static struct span
text_of(uint64_t number, int which)
{
	uint64_t mixed = (number * TEXT_COUNT + which) * UINT64_C(0x9e3779b97f4a7c15) >> 32;

	return (struct span){random_bytes + mixed % 1000, mixed % (number % 50 ? 100 : 5000)};
}

static size_t
publish(void)
{
	struct span texts[TEXT_COUNT];

	for (int i = 0; i < TEXT_COUNT; i++)
		texts[i] = text_of(published, i);
	size_t size = channel_publish(channel, &(struct record){.flow_id = published}, texts);

	published += size > 0;
	return size;
}

static bool
consume(void)
{
	const struct record *record = channel_peek(channel);

	if (!record)
		return false;
	CU_ASSERT(record->flow_id == consumed && channel_peek(channel) == record);
	for (int i = 0; i < TEXT_COUNT; i++) {
		struct span text = text_of(consumed, i);

		text.length = min_u64(text.length, RECORD_TEXT_MAX);
		CU_ASSERT(span_equal(record_text(record, i), text));
	}
	channel_consume(channel);
	consumed++;
	return true;
}

static void
consume_all(void *context)
{
	(void)context;
	while (consume())
		continue;
}

static void
teardown(void)
{
	consume_all(NULL);
	CU_ASSERT(consumed == published && ring_backlog(channel_records(channel)) == 0);
	CU_ASSERT(ring_produced(channel_records(channel)) > 10 * QUEUE_BYTES);
	channel_destroy(channel);
}

TEST(records_come_whole_and_in_order_through_a_queue_that_fills_and_wraps)
{
	setup(NULL);
	for (int round = 0; round < 100; round++) {
		while (publish())
			continue;
		uint64_t position = ring_produced(channel_records(channel));

		CU_ASSERT(!publish() && ring_produced(channel_records(channel)) == position);
		CU_ASSERT(ring_backlog(channel_records(channel)) <= QUEUE_BYTES);
		CU_ASSERT(ring_backlog(channel_records(channel)) > QUEUE_BYTES / 5);
		for (size_t count = random_below(150); count > 0; count--)
			consume();
	}
	teardown();
}

TEST(a_channel_that_drains_itself_accepts_every_record)
{
	setup(consume_all);
	for (int round = 0; round < EXCHANGES; round++)
		CU_ASSERT_FATAL(publish() > 0);
	teardown();
}

TEST(commands_keep_their_order_and_have_a_limit)
{
	uint64_t sent = 0, taken = 0;

	setup(NULL);
	CU_ASSERT_PTR_NULL(channel_peek_command(channel));
	for (int round = 0; round < 10; round++) {
		while (channel_send_command(channel, &(struct command){.generation = sent}))
			sent++;
		CU_ASSERT_EQUAL(sent - taken, CHANNEL_COMMANDS);
		for (size_t count = random_below(CHANNEL_COMMANDS); count > 0; count--) {
			CU_ASSERT_EQUAL(channel_peek_command(channel)->generation, taken++);
			channel_finish_command(channel);
		}
		CU_ASSERT_EQUAL(channel_commands_done(channel), taken);
	}
	channel_destroy(channel);
}

/* Answers each command with a record, and counts those that came out of order. */
static void *
worker_main(void *out_of_order)
{
	const struct command *command;

	while (published < EXCHANGES) {
		while (!(command = channel_peek_command(channel)))
			sched_yield();
		*(int *)out_of_order += command->generation != published;
		channel_finish_command(channel);
		while (!publish())
			sched_yield();
	}
	return NULL;
}

TEST(two_threads_lose_and_reorder_nothing)
{
	pthread_t worker;
	int out_of_order = 0;

	setup(NULL);
	CU_ASSERT_EQUAL_FATAL(pthread_create(&worker, NULL, worker_main, &out_of_order), 0);
	for (uint64_t sent = 0; consumed < EXCHANGES;) {
		while (sent < EXCHANGES &&
		       channel_send_command(channel, &(struct command){.generation = sent}))
			sent++;
		if (!consume())
			sched_yield();
	}
	pthread_join(worker, NULL);
	CU_ASSERT_EQUAL(out_of_order, 0);
	teardown();
}
