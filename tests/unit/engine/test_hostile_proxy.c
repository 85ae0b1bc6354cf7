/* The gate binds a proxy that has been subverted, has stalled or has died. */
#include <sys/socket.h>

#include "engine/diverted.h"
#include "proto/fixture.h"

#define ONE "192.0.2.1"
#define CLIENT PROXY_LEG_CLIENT
#define SERVER PROXY_LEG_SERVER

#define FILE_WITH(policy)                                                                          \
	"resolvers: " FIXTURE_RESOLVER "\n"                                                        \
	"policies: {p: {allow: [{host: " DIVERTED_NAME ", inspect: true}, plain.example], " policy \
	"}}\n"                                                                                     \
	"sandboxes: [{id: one, addresses: " ONE ", policy: p}]\n"
#define STRICT FILE_WITH("contain: {violations: 1}")

static struct leg_input input[2];
static const struct port_output *const to_client = &fixture.to[SIDE_SANDBOX];
static const struct port_output *const to_server = &fixture.to[SIDE_WORLD];

static struct diverted
start(const char *yaml)
{
	fixture_start(1, yaml);
	diverted_start_proxy();
	CU_ASSERT(fixture_resolve(ONE, "plain.example"));
	return diverted_open(ONE);
}

static bool
is_cut(void)
{
	return to_client->resets && to_server->resets && !to_server->data;
}

/* The proxy's faults never count against the sandbox. */
static void
stop_with(enum reason reason, uint64_t count)
{
	fixture_read(10 * SECOND);
	CU_ASSERT_EQUAL(fixture_count((struct event){RECORD_ALERT, .reason = reason}), count);
	CU_ASSERT_EQUAL(fixture_count((struct event){RECORD_SANDBOX, .action = ACTION_CONTAINED}),
			0);
	fixture_stop();
}

TEST(the_server_leg_must_start_with_a_hello_for_the_clients_name)
{
	const char *const files[] = {STRICT, FILE_WITH("mode: monitor")};

	for (size_t i = 0; i < 2 * 5; i++) {
		struct diverted one = start(files[i % 2]);
		const struct span starts[] = {
			heap_copy(diverted_hello("plain.example")),
			heap_copy(diverted_hello("evil.example")),
			BYTES("GET / HTTP/1.1\r\nHost: " DIVERTED_NAME "\r\n\r\n"),
			BYTES("\x17\3\3\0\4data"),
			BYTES("\x16\3\3\0\4\2\0\0\0"),
		};

		diverted_from_proxy(&one, SERVER, TH_ACK, starts[i / 2]);
		CU_ASSERT(is_cut());
		stop_with(REASON_MALFORMED, 1);
	}
}

TEST(no_part_of_the_proxys_hello_crosses_before_it_is_whole)
{
	struct diverted one = start(FILE_WITH("mode: monitor"));
	struct span hello = diverted_hello(DIVERTED_NAME);

	diverted_from_proxy(&one, SERVER, TH_ACK, span_first(hello, 30));
	fixture_wait(50 * MILLISECOND);
	diverted_read(&one, input);
	CU_ASSERT(!to_server->frames && !to_client->frames);
	CU_ASSERT_EQUAL(input[SERVER].last.ack, one.next[SERVER]);
	diverted_from_proxy(&one, SERVER, TH_ACK, span_after(hello, 30));
	CU_ASSERT_EQUAL(to_server->data, hello.length);
	stop_with(REASON_NONE, 0);
}

TEST(the_proxys_second_hello_cannot_change_the_name)
{
	struct diverted one = start(STRICT);

	for (int i = 0; i < 2; i++) {
		diverted_from_proxy(&one, SERVER, TH_ACK, diverted_hello(DIVERTED_NAME));
		CU_ASSERT_EQUAL(to_server->data, diverted_hello(DIVERTED_NAME).length);
		diverted_from_wire(&one, SERVER, TH_ACK, diverted_server_hello(true));
	}
	diverted_from_proxy(&one, SERVER, TH_ACK, diverted_hello("plain.example"));
	CU_ASSERT(is_cut());
	stop_with(REASON_MALFORMED, 1);
}

TEST(a_server_hello_that_comes_first_does_not_end_the_check)
{
	struct diverted one = start(STRICT);

	diverted_from_wire(&one, SERVER, TH_ACK, diverted_server_hello(false));
	diverted_from_proxy(&one, SERVER, TH_ACK, diverted_hello("evil.example"));
	CU_ASSERT(is_cut());
	stop_with(REASON_MALFORMED, 1);
}

TEST(the_proxy_reaches_nothing_but_the_legs_that_it_was_given)
{
	struct diverted one = start(STRICT);

	diverted_shake_hands(&one);
	for (int i = 0; i < 7; i++) {
		struct diverted other = one;
		struct tun_path *path = &other.paths[i == 6 ? CLIENT : SERVER];

		path->far.addr =
			i == 0 ? 0xcb007101 : path->far.addr ^ (i == 1) << 9 ^ (i == 2) << 7;
		path->far.port += i == 3;
		path->proxy.addr += i == 4;
		path->proxy.port += i >= 5;
		diverted_from_proxy(&other, i == 6 ? CLIENT : SERVER, TH_ACK, diverted_bytes(100));
		CU_ASSERT_EQUAL(to_server->frames + to_client->frames, 0);
		diverted_read(&other, input);
		CU_ASSERT_EQUAL(input[CLIENT].resets + input[SERVER].resets, 1);
	}
	for (int leg = 0; leg < 2; leg++) {
		struct diverted other = one;

		diverted_from_proxy(&other, leg, TH_SYN, diverted_bytes(100));
		CU_ASSERT_EQUAL(to_server->frames + to_client->frames, 0);
		other.next[leg] += 1U << 31;
		diverted_from_proxy(&other, leg, TH_ACK, diverted_bytes(100));
		CU_ASSERT_EQUAL(to_server->frames + to_client->frames, 0);
	}
	diverted_from_proxy(&one, SERVER, TH_ACK | TH_URG, diverted_bytes(100));
	CU_ASSERT(to_server->data == 100 && to_server->last.flags == TH_ACK);
	stop_with(REASON_MALFORMED, 0);
}

TEST(the_proxys_empty_segments_are_charged_like_a_sandboxs)
{
	struct diverted one = start(FILE_WITH("limits: {flow_upload: 2000}"));
	int sent = 0;

	diverted_shake_hands(&one);
	for (; !to_server->resets && sent < 1000; sent++)
		diverted_from_proxy(&one, SERVER, TH_ACK, NO_DATA);
	CU_ASSERT(sent < 60 && is_cut());
	stop_with(REASON_LIMIT_FLOW_UPLOAD, 1);
}

TEST(a_server_leg_ends_soon_after_its_client_leg_whatever_the_proxy_does)
{
	struct diverted one = start(STRICT);
	int seconds = 0;

	diverted_shake_hands(&one);
	diverted_from_wire(&one, CLIENT, TH_RST | TH_ACK, NO_DATA);
	for (; !to_server->resets && seconds < 100; seconds++) {
		diverted_from_proxy(&one, SERVER, TH_ACK, diverted_bytes(100));
		fixture_wait(SECOND);
	}
	CU_ASSERT_EQUAL(seconds, 30);
	stop_with(REASON_NONE, 0);
}

TEST(garbage_on_the_device_is_ignored)
{
	struct diverted one = start(STRICT);
	uint8_t bytes[200];

	diverted_shake_hands(&one);
	memset(fixture.to, 0, sizeof(fixture.to));
	for (int i = 0; i < 2000; i++) {
		random_fill(bytes, sizeof(bytes));
		if (i % 2)
			bytes_put(bytes + TUN_VNET_SIZE, "\x45\0\0\x50\0\0\0\0\x40\6", 10);
		fake_proxy_send_bytes(one.proxy->own.tun,
				      (struct span){bytes, random_below(sizeof(bytes))});
		fixture_wait(10 * MILLISECOND);
	}
	CU_ASSERT_EQUAL(to_server->frames + to_client->frames, 0);
	diverted_from_proxy(&one, SERVER, TH_ACK, diverted_bytes(100));
	CU_ASSERT_EQUAL(to_server->data, 100);
	stop_with(REASON_NONE, 0);
}

TEST(a_flood_takes_a_bounded_part_of_each_tick)
{
	struct diverted one = start(STRICT);
	struct pollfd fds[ENGINE_POLLFDS_MAX];
	static struct proxy_message unknown[300];

	for (size_t i = 0; i < COUNT_OF(unknown); i++)
		unknown[i] = (struct proxy_message){sizeof(unknown[i]), PROXY_DONE, one.id + 1};
	while (fake_proxy_send_bytes(one.proxy->own.tun, NO_DATA))
		continue;
	send(one.proxy->own.socket, unknown, sizeof(unknown), 0);
	CU_ASSERT(engine_tick(fixture.engines[0], fixture.now += MILLISECOND));
	CU_ASSERT_EQUAL(poll(fds, engine_proxy_pollfds(fixture.engines[0], fds), 0) > 0, true);
	fixture_wait(0);
	CU_ASSERT_EQUAL(poll(fds, 2, 0), 0);
	CU_ASSERT_FALSE(fake_proxy_is_dismissed(one.proxy));
	stop_with(REASON_NONE, 0);
}

static void
check_proxy_is_down(struct diverted *one)
{
	memset(fixture.to, 0, sizeof(fixture.to));
	fixture_wait(MILLISECOND);
	CU_ASSERT(is_cut() && fake_proxy_is_dismissed(one->proxy));
	struct diverted refused = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

	CU_ASSERT(!diverted_send_hello(&refused, DIVERTED_NAME) && is_cut());
	diverted_start_proxy();
	struct diverted next = diverted_open(ONE);

	diverted_shake_hands(&next);
	stop_with(REASON_NOISE, 1);
}

TEST(a_bad_message_dismisses_the_proxy_and_resets_its_connections)
{
	const uint32_t size = sizeof(struct proxy_message);
	const struct proxy_message messages[] = {
		{0, PROXY_HEAD},
		{size + 1, PROXY_HEAD},
		{size, PROXY_HEAD, .lengths = {UINT32_MAX, 1}},
		{size + PROXY_MESSAGE_MAX, PROXY_HEAD, .lengths = {PROXY_MESSAGE_MAX}},
		{size, 0},
		{size, PROXY_VERDICT},
		{size, UINT32_MAX},
	};

	for (size_t i = 0; i < COUNT_OF(messages); i++) {
		struct diverted one = start(STRICT);

		fake_proxy_send_bytes(one.proxy->own.socket,
				      (struct span){(const uint8_t *)&messages[i], size});
		check_proxy_is_down(&one);
	}
}

TEST(a_proxy_that_has_died_is_noticed_without_a_command)
{
	struct diverted one = start(STRICT);

	shutdown(one.proxy->own.socket, SHUT_RDWR);
	check_proxy_is_down(&one);
}

TEST(a_message_may_arrive_a_byte_at_a_time)
{
	struct diverted one = start(STRICT);
	const struct proxy_message close = {sizeof(close), PROXY_CLOSE, one.id};

	for (size_t i = 0; i < sizeof(close); i++) {
		CU_ASSERT_FALSE(is_cut());
		fake_proxy_send_bytes(one.proxy->own.socket,
				      (struct span){(const uint8_t *)&close + i, 1});
		fixture_wait(10 * MILLISECOND);
	}
	CU_ASSERT(to_client->resets && to_server->resets && !fake_proxy_is_dismissed(one.proxy));
	stop_with(REASON_NONE, 0);
}

TEST(a_connection_that_the_proxy_never_takes_is_reset)
{
	start(STRICT);
	struct diverted late = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

	CU_ASSERT(diverted_send_hello(&late, DIVERTED_NAME));
	fixture_wait(9 * SECOND);
	CU_ASSERT_FALSE(is_cut());
	fixture_wait(SECOND);
	CU_ASSERT(is_cut());
	stop_with(REASON_NO_ROOM, 1);
}

TEST(a_proxy_that_reads_nothing_is_not_read_either_and_gets_no_new_connections)
{
	const struct span texts[PROXY_TEXT_COUNT] = {[PROXY_TEXT_NAME] = BYTES(DIVERTED_NAME),
						     [PROXY_TEXT_METHOD] = BYTES("GET"),
						     [PROXY_TEXT_TARGET] = BYTES("/")};
	struct diverted one = start(STRICT);
	struct proxy_message head = {.type = PROXY_HEAD, .connection = one.id, .head.version = 11};
	struct proxy_message done = {.type = PROXY_DONE, .connection = one.id};

	while (head.request < 100000 && fake_proxy_send_message(one.proxy, head, texts) &&
	       fake_proxy_send_message(one.proxy, done, NULL)) {
		done.request = ++head.request;
		fixture_read(MILLISECOND);
	}
	CU_ASSERT(head.request < 100000);
	struct diverted refused = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

	diverted_from_wire(&refused, CLIENT, TH_ACK, diverted_hello(DIVERTED_NAME));
	CU_ASSERT(is_cut());
	uint32_t verdicts = 0;

	for (int i = 0; i < 100; i++, fixture_read(10 * MILLISECOND))
		verdicts += diverted_count_messages(&one, PROXY_VERDICT);
	CU_ASSERT(verdicts >= head.request && !fake_proxy_is_dismissed(one.proxy));
	fixture_stop();
}
