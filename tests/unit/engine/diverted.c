#include "engine/diverted.h"

#include "engine/messages.h"

#define CLIENT_MSS 1460
#define PROXY_PORT 50000

static struct fake_proxy proxies[FIXTURE_WORKERS_MAX];
static struct proxy_fds fds[FIXTURE_WORKERS_MAX];
static uint32_t proxy_count;

void
diverted_stop_proxy(void)
{
	fixture_command((struct command){COMMAND_SET_PROXY});
	fixture_wait(0);
	CU_ASSERT(fixture_is_done());
}

void
diverted_start_proxy(void)
{
	diverted_stop_proxy();
	while (proxy_count-- > 0)
		fake_proxy_close(&proxies[proxy_count], &fds[proxy_count]);
	for (proxy_count = 0; proxy_count < fixture.workers; proxy_count++)
		fake_proxy_open(&proxies[proxy_count], &fds[proxy_count]);
	fixture_command((struct command){COMMAND_SET_PROXY, .proxy = fds});
	fixture_wait(0);
}

struct fake_proxy *
diverted_proxy(uint32_t worker)
{
	return &proxies[worker];
}

struct span
diverted_bytes(size_t length)
{
	static uint8_t bytes[TUN_DATA_MAX];

	return (struct span){memset(bytes, 'x', sizeof(bytes)), length};
}

/* With an `mss` they are a SYN's. The result is valid until the next call. */
static struct span
options(uint32_t time, uint32_t echo, uint16_t mss, uint8_t scale)
{
	static uint8_t bytes[TCP_OPTIONS_MAX];
	uint8_t *at = tx_put_timestamps(bytes, time, echo);

	if (mss) {
		at = bytes_put_u16(bytes_put(at, "\2\4", 2), mss);
		at = bytes_put(at, (uint8_t[]){1, 1, 4, 2, 1, 3, 3, scale}, 8);
	}
	return (struct span){bytes, at - bytes};
}

static bool
feed(struct conn_fixture *conn, enum side from, uint8_t flags, struct span data)
{
	bool is_syn = flags & TH_SYN;

	conn->options = from == SIDE_SANDBOX
				? options(DIVERTED_CLIENT_TIME, is_syn ? 0 : DIVERTED_SERVER_TIME,
					  is_syn * CLIENT_MSS, DIVERTED_CLIENT_SCALE)
				: options(DIVERTED_SERVER_TIME, DIVERTED_CLIENT_TIME,
					  is_syn * DIVERTED_MSS, DIVERTED_SERVER_SCALE);
	return fixture_feed(conn_fixture_tcp(conn, from, flags, data));
}

struct diverted
diverted_connect(const char *sandbox, const char *name, const char *server, uint16_t vlan)
{
	struct diverted diverted = {{conn_fixture_create(sandbox, server, 443)}};
	struct conn_fixture *conn = &diverted.wire[PROXY_LEG_CLIENT];

	conn->vlan = vlan;
	CU_ASSERT(!name || fixture_resolve(sandbox, name));
	CU_ASSERT(feed(conn, SIDE_SANDBOX, TH_SYN, NO_DATA) &&
		  feed(conn, SIDE_WORLD, TH_SYN | TH_ACK, NO_DATA) &&
		  feed(conn, SIDE_SANDBOX, TH_ACK, NO_DATA));
	diverted.wire[PROXY_LEG_SERVER] = *conn;
	return diverted;
}

struct span
diverted_hello(const char *name)
{
	static uint8_t room[MESSAGE_BUFFER_SIZE];

	return message_hello(room, name, sizeof(room));
}

struct span
diverted_server_hello(bool is_retry)
{
	static uint8_t room[MESSAGE_BUFFER_SIZE];

	return message_reply(room, is_retry ? REPLY_RETRY : REPLY_HELLO);
}

static enum side
far_side(enum proxy_leg leg)
{
	return leg == PROXY_LEG_SERVER ? SIDE_WORLD : SIDE_SANDBOX;
}

void
diverted_from_wire(struct diverted *diverted, enum proxy_leg leg, uint8_t flags, struct span data)
{
	feed(&diverted->wire[leg], far_side(leg), flags, data);
	fixture_wait(0);
}

bool
diverted_take_open(struct diverted *diverted, const char *name)
{
	struct proxy_message message;

	for (uint32_t worker = 0; worker < proxy_count; worker++) {
		while (fake_proxy_read_message(&proxies[worker], &message)) {
			if (message.type != PROXY_OPEN)
				continue;
			CU_ASSERT_STRING_EQUAL(proxies[worker].text, name);
			CU_ASSERT_EQUAL(message.open.port, 443);
			diverted->proxy = &proxies[worker];
			diverted->id = message.connection;
			for (int leg = 0; leg < 2; leg++)
				diverted->paths[leg] =
					(struct tun_path){proxy_listener(worker),
							  proxy_far_end(worker, diverted->id, leg)};
			diverted->paths[PROXY_LEG_SERVER].proxy.port = PROXY_PORT;
			return true;
		}
	}
	return false;
}

bool
diverted_send_hello(struct diverted *diverted, const char *name)
{
	diverted_from_wire(diverted, PROXY_LEG_CLIENT, TH_ACK, diverted_hello(name));
	return diverted_take_open(diverted, name);
}

void
diverted_from_proxy(struct diverted *diverted, enum proxy_leg leg, uint8_t flags, struct span data)
{
	uint32_t *wire = diverted->wire[leg].next;
	enum side far = far_side(leg);
	struct tx_segment segment = {
		diverted->next[leg],
		flags & TH_ACK ? wire[far] : 0,
		flags,
		DIVERTED_PROXY_WINDOW,
		options(DIVERTED_PROXY_TIME,
			far == SIDE_WORLD ? DIVERTED_SERVER_TIME : DIVERTED_CLIENT_TIME,
			!!(flags & TH_SYN) * CLIENT_MSS, DIVERTED_PROXY_SCALE),
		data,
	};
	uint32_t length = data.length + !!(flags & TH_FIN);

	diverted->next[leg] += length + !!(flags & TH_SYN);
	wire[side_opposite(far)] += length;
	memset(fixture.to, 0, sizeof(fixture.to));
	CU_ASSERT(fake_proxy_send_segment(diverted->proxy, &diverted->paths[leg], &segment));
	for (uint32_t i = 0; i < fixture.workers; i++)
		engine_proxy_ready(fixture.engines[i]);
	fixture_wait(MILLISECOND);
}

void
diverted_read(struct diverted *diverted, struct leg_input input[2])
{
	static uint8_t copies[2][TUN_PACKET_MAX];
	struct packet segment;
	struct tun_path path;

	memset(input, 0, 2 * sizeof(*input));
	while (fake_proxy_read_segment(diverted->proxy, &segment, &path)) {
		for (int leg = 0; leg < 2; leg++) {
			if (!tun_endpoint_equal(path.far, diverted->paths[leg].far) ||
			    !tun_endpoint_equal(path.proxy, diverted->paths[leg].proxy))
				continue;
			input[leg].segments++;
			input[leg].resets += !!(segment.flags & TH_RST);
			input[leg].data += packet_data(&segment).length;
			input[leg].last = segment;
			input[leg].last.frame = memcpy(copies[leg], segment.frame, segment.length);
		}
	}
}

uint32_t
diverted_count_messages(struct diverted *diverted, enum proxy_message_type type)
{
	struct proxy_message message;
	uint32_t count = 0;

	while (fake_proxy_read_message(diverted->proxy, &message))
		count += message.type == type && message.connection == diverted->id;
	return count;
}

void
diverted_accept(struct diverted *diverted)
{
	struct leg_input input[2];

	random_fill(diverted->next, sizeof(diverted->next));
	diverted_from_proxy(diverted, PROXY_LEG_SERVER, TH_SYN, NO_DATA);
	diverted_read(diverted, input);
	CU_ASSERT_EQUAL(input[PROXY_LEG_SERVER].last.flags, TH_SYN | TH_ACK);
	CU_ASSERT_EQUAL(input[PROXY_LEG_CLIENT].last.flags, TH_SYN);
	diverted_from_proxy(diverted, PROXY_LEG_CLIENT, TH_SYN | TH_ACK, NO_DATA);
	diverted_read(diverted, input);
	CU_ASSERT_EQUAL(input[PROXY_LEG_CLIENT].last.seq + (uint32_t)input[PROXY_LEG_CLIENT].data,
			diverted->wire[PROXY_LEG_CLIENT].next[SIDE_SANDBOX]);
	diverted_from_proxy(diverted, PROXY_LEG_CLIENT, TH_ACK, NO_DATA);
}

struct diverted
diverted_open(const char *sandbox)
{
	struct diverted diverted = diverted_connect(sandbox, DIVERTED_NAME, FIXTURE_SERVER, 0);

	CU_ASSERT_FATAL(diverted_send_hello(&diverted, DIVERTED_NAME));
	diverted_accept(&diverted);
	return diverted;
}

void
diverted_shake_hands(struct diverted *diverted)
{
	struct leg_input input[2];

	diverted_from_proxy(diverted, PROXY_LEG_SERVER, TH_ACK, diverted_hello(DIVERTED_NAME));
	CU_ASSERT_EQUAL(fixture.to[SIDE_WORLD].data, diverted_hello(DIVERTED_NAME).length);
	diverted_from_wire(diverted, PROXY_LEG_SERVER, TH_ACK, diverted_server_hello(false));
	diverted_read(diverted, input);
	CU_ASSERT_EQUAL(input[PROXY_LEG_SERVER].data, diverted_server_hello(false).length);
}
