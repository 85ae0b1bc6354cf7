/* Which connections go to the proxy, and how their two legs are carried. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "engine/diverted.h"
#include "tx/checksum.h"

#define ONE "192.0.2.1"
#define TWO "192.0.2.2"
#define TAGGED "2001:db8::3"
#define SERVER_V6 "2001:db8:80::80"
#define NEIGHBOUR "plain.example"
#define CLIENT PROXY_LEG_CLIENT
#define SERVER PROXY_LEG_SERVER
#define PAYLOAD (DIVERTED_MSS - TCPOLEN_TSTAMP_APPA)

#define INSPECTED "{host: " DIVERTED_NAME ", inspect: true}"
#define FILE_WITH(rules, policy)                                           \
	"resolvers: " FIXTURE_RESOLVER "\n"                                \
	"policies: {p: {allow: [" rules ", " NEIGHBOUR "], " policy "}}\n" \
	"sandboxes:\n"                                                     \
	"  - {id: one, addresses: " ONE ", policy: p}\n"                   \
	"  - {id: two, addresses: " TWO ", policy: p}\n"                   \
	"  - {id: tagged, addresses: '" TAGGED "', vlan: 7, policy: p}\n"
#define PLAIN FILE_WITH(INSPECTED, "")
#define MONITORED FILE_WITH(INSPECTED, "mode: monitor")
#define WITH_IPV6 \
	FILE_WITH("{host: " DIVERTED_NAME ", inspect: true, addresses: '" SERVER_V6 "'}", "")

static struct leg_input input[2];
static const struct port_output *const to_client = &fixture.to[SIDE_SANDBOX];
static const struct port_output *const to_server = &fixture.to[SIDE_WORLD];

static void
start(const char *yaml)
{
	fixture_start(1, yaml);
	diverted_start_proxy();
}

static struct diverted
open_tunnel(const char *sandbox)
{
	struct diverted diverted = diverted_open(sandbox);

	diverted_shake_hands(&diverted);
	return diverted;
}

static uint64_t
alerts(enum reason reason)
{
	fixture_read(10 * SECOND);
	return fixture_count((struct event){RECORD_ALERT, .reason = reason});
}

static bool
are_both_ends_reset(void)
{
	return to_client->resets && to_server->resets && !to_client->data && !to_server->data;
}

/* Both ends, and the proxy on both legs, have just been reset. */
static void
check_cut(struct diverted *diverted)
{
	CU_ASSERT(to_client->resets && to_server->resets);
	diverted_read(diverted, input);
	CU_ASSERT(input[CLIENT].resets && input[SERVER].resets);
	CU_ASSERT_EQUAL(diverted_count_messages(diverted, PROXY_CLOSE), 1);
	for (int leg = 0; leg < 2; leg++) {
		diverted_from_proxy(diverted, leg, TH_ACK, diverted_bytes(100));
		CU_ASSERT_EQUAL(to_client->frames + to_server->frames, 0);
		diverted_from_wire(diverted, leg, TH_ACK, diverted_bytes(100));
		diverted_read(diverted, input);
		CU_ASSERT(input[leg].resets == 1 && !input[leg].data);
	}
}

static void
run_command(enum command_type type)
{
	memset(fixture.to, 0, sizeof(fixture.to));
	fixture_command((struct command){type, .generation = 1});
	fixture_wait(0);
}

static void
reload(const char *yaml)
{
	memset(fixture.to, 0, sizeof(fixture.to));
	fixture_reload(yaml);
	fixture_wait(0);
}

static struct channel_query
query(enum channel_query_kind kind)
{
	static const uint64_t generation = 1;
	struct channel_query query = {kind, &generation, 1, .limit = 16};

	fixture_command((struct command){COMMAND_QUERY, .queries = &query});
	fixture_wait(0);
	return query;
}

static uint64_t
spent(enum side side)
{
	struct channel_query result = query(QUERY_SANDBOXES);
	uint64_t bytes = result.states[0].budgets[side].spent;

	channel_query_clear(&result);
	return bytes;
}

static size_t
listed_tcp_flows(void)
{
	struct channel_query result = query(QUERY_FLOWS);
	size_t count = 0;

	for (size_t i = 0; i < result.count; i++)
		count += result.flows[i]->endpoints.ip_proto == IPPROTO_TCP;
	channel_query_clear(&result);
	return count;
}

static void
close_leg(struct diverted *diverted, enum proxy_leg leg)
{
	diverted_from_wire(diverted, leg, TH_FIN | TH_ACK, NO_DATA);
	diverted_from_proxy(diverted, leg, TH_FIN | TH_ACK, NO_DATA);
	diverted_from_wire(diverted, leg, TH_ACK, NO_DATA);
}

static bool
has_option(const struct packet *segment, struct span wanted)
{
	struct cursor options = packet_tcp_options(segment);

	for (struct tcp_option option; packet_next_tcp_option(&options, &option);)
		if (span_equal(option.whole, wanted))
			return true;
	return false;
}

static bool
has_timestamps(const struct packet *segment, uint32_t value, uint32_t echo)
{
	const uint8_t *field = packet_tcp_timestamps(segment);

	return field && bytes_u32(field) == value && bytes_u32(field + 4) == echo;
}

TEST(the_proxy_gets_the_handshake_that_the_ends_agreed_and_then_the_hello)
{
	start(PLAIN);
	struct diverted one = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);
	const uint32_t *first = one.wire[SERVER].next;

	CU_ASSERT_FATAL(diverted_send_hello(&one, DIVERTED_NAME));
	CU_ASSERT_EQUAL(to_server->frames, 0);
	diverted_from_proxy(&one, SERVER, TH_SYN, NO_DATA);
	CU_ASSERT_EQUAL(to_server->frames, 0);
	diverted_read(&one, input);
	for (int leg = 0; leg < 2; leg++) {
		const struct packet *syn = &input[leg].last;

		CU_ASSERT_EQUAL(syn->seq + 1, first[leg == SERVER ? SIDE_WORLD : SIDE_SANDBOX]);
		CU_ASSERT(has_option(syn, BYTES("\2\4\x05\x78")) && has_option(syn, BYTES("\4\2")));
		CU_ASSERT(has_option(syn, leg == SERVER ? BYTES("\3\3\x09") : BYTES("\3\3\5")));
	}
	CU_ASSERT_EQUAL(input[SERVER].last.ack, one.next[SERVER]);
	CU_ASSERT(has_timestamps(&input[SERVER].last, DIVERTED_SERVER_TIME, DIVERTED_PROXY_TIME));
	diverted_from_proxy(&one, CLIENT, TH_SYN | TH_ACK, NO_DATA);
	CU_ASSERT_EQUAL(to_client->frames, 0);
	diverted_read(&one, input);
	CU_ASSERT(span_equal(packet_data(&input[CLIENT].last), diverted_hello(DIVERTED_NAME)));
	CU_ASSERT_EQUAL(input[CLIENT].last.ack, one.next[CLIENT]);
	fixture_stop();
}

static void
check_both_directions(struct diverted *one)
{
	static const uint32_t times[SIDE_COUNT] = {DIVERTED_CLIENT_TIME, DIVERTED_SERVER_TIME};
	static const uint8_t scales[SIDE_COUNT] = {DIVERTED_CLIENT_SCALE, DIVERTED_SERVER_SCALE};

	for (int leg = 0; leg < 2; leg++) {
		enum side far = leg == SERVER ? SIDE_WORLD : SIDE_SANDBOX,
			  near = side_opposite(far);
		const struct conn_fixture *wire = &one->wire[leg];
		const struct packet *sent = &fixture.to[far].last;

		diverted_from_proxy(one, leg, TH_ACK, diverted_bytes(100));
		CU_ASSERT_FATAL(fixture.to[far].frames == 1 && !fixture.to[near].frames);
		struct addr src = packet_src(sent), dst = packet_dst(sent);

		CU_ASSERT(addr_equal(&src, &wire->addrs[near]) &&
			  addr_equal(&dst, &wire->addrs[far]));
		CU_ASSERT(sent->src_port == wire->ports[near] &&
			  sent->dst_port == wire->ports[far]);
		CU_ASSERT(!memcmp(sent->frame, wire->macs[far], MAC_SIZE) &&
			  !memcmp(packet_src_mac(sent), wire->macs[near], MAC_SIZE));
		CU_ASSERT_EQUAL(sent->vlan, wire->vlan);
		CU_ASSERT(sent->seq + 100 == wire->next[near] && sent->ack == wire->next[far]);
		CU_ASSERT(has_timestamps(sent, times[near], times[far]));
		CU_ASSERT_EQUAL(packet_tcp_window(sent) << scales[near],
				DIVERTED_PROXY_WINDOW << DIVERTED_PROXY_SCALE);

		diverted_from_wire(one, leg, TH_ACK, diverted_bytes(200));
		CU_ASSERT_EQUAL(to_client->frames + to_server->frames, 0);
		diverted_read(one, input);
		CU_ASSERT(input[leg].data == 200 && input[leg].last.seq + 200 == wire->next[far]);
		CU_ASSERT_EQUAL(input[leg].last.ack, one->next[leg]);
		CU_ASSERT(has_timestamps(&input[leg].last, times[far], DIVERTED_PROXY_TIME));
	}
}

TEST(each_leg_goes_on_with_the_addresses_and_numbers_of_the_real_handshake)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE);

	check_both_directions(&one);
	CU_ASSERT_EQUAL(alerts(REASON_NONE), 0);
	fixture_stop();
}

TEST(ipv6_on_a_vlan_is_carried_by_the_sandboxs_own_worker)
{
	fixture_start(2, WITH_IPV6);
	diverted_start_proxy();
	fixture.entry = 1;
	struct diverted one = diverted_connect(TAGGED, NULL, SERVER_V6, 7);

	CU_ASSERT_FATAL(diverted_send_hello(&one, DIVERTED_NAME));
	CU_ASSERT_PTR_EQUAL(one.proxy, diverted_proxy(0));
	diverted_accept(&one);
	diverted_shake_hands(&one);
	check_both_directions(&one);
	fixture.entry = 0;
	struct diverted two = open_tunnel(TWO);

	CU_ASSERT_PTR_EQUAL(two.proxy, diverted_proxy(1));
	check_both_directions(&two);
	fixture_stop();
}

TEST(sack_blocks_reach_the_proxy_in_its_own_numbers)
{
	uint8_t block[12] = {TCPOPT_NOP, TCPOPT_NOP, TCPOPT_SACK, 10};

	start(PLAIN);
	struct diverted one = open_tunnel(ONE);
	struct conn_fixture *wire = &one.wire[CLIENT];

	diverted_from_proxy(&one, CLIENT, TH_ACK, diverted_bytes(3000));
	bytes_put_u32(bytes_put_u32(block + 4, wire->next[SIDE_WORLD] - 100),
		      wire->next[SIDE_WORLD]);
	wire->next[SIDE_WORLD] -= 3000;
	wire->options = (struct span){block, sizeof(block)};
	fixture_feed(conn_fixture_tcp(wire, SIDE_SANDBOX, TH_ACK, NO_DATA));
	fixture_wait(0);
	diverted_read(&one, input);
	bytes_put_u32(bytes_put_u32(block + 4, one.next[CLIENT] - 100), one.next[CLIENT]);
	CU_ASSERT(has_option(&input[CLIENT].last, (struct span){block + 2, 10}));
	fixture_stop();
}

TEST(a_large_segment_is_split_to_the_lesser_mss_and_only_its_end_has_the_fin)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE);

	for (int leg = 0; leg < 2; leg++) {
		const struct port_output *port = leg == SERVER ? to_server : to_client;

		diverted_from_proxy(&one, leg, TH_ACK | TH_FIN, diverted_bytes(40 * PAYLOAD + 1));
		CU_ASSERT(port->frames == 41 && port->data == 40 * PAYLOAD + 1);
		CU_ASSERT(port->fins == 1 && (port->last.flags & TH_FIN));
	}
	fixture_stop();
}

TEST(the_segments_of_a_tick_are_joined_but_duplicate_acks_are_not)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE);

	for (int i = 0; i < 200; i++)
		fixture_send(&one.wire[SERVER], SIDE_WORLD, 500);
	fixture_wait(0);
	diverted_read(&one, input);
	CU_ASSERT(input[SERVER].segments == 2 && input[SERVER].data == 200 * 500);

	diverted_from_proxy(&one, CLIENT, TH_ACK, diverted_bytes(10000));
	one.wire[CLIENT].next[SIDE_WORLD] -= 10000;
	for (int i = 0; i < 8; i++) {
		one.wire[CLIENT].next[SIDE_WORLD] += i < 5 ? 1000 : 0;
		fixture_send(&one.wire[CLIENT], SIDE_SANDBOX, 0);
	}
	fixture_wait(0);
	diverted_read(&one, input);
	CU_ASSERT(input[CLIENT].segments == 4 && input[CLIENT].last.ack == one.next[CLIENT] - 5000);
	fixture_stop();
}

TEST(a_mark_of_congestion_becomes_a_loss)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE);

	for (uint8_t ecn = 0; ecn <= IPTOS_ECN_CE; ecn++) {
		struct packet segment = conn_fixture_tcp(&one.wire[SERVER], SIDE_WORLD, TH_ACK,
							 diverted_bytes(100));

		segment.frame[segment.l3 + offsetof(struct ip, ip_tos)] = ecn;
		checksum_fill(&segment);
		fixture_feed(segment);
		fixture_wait(0);
		diverted_read(&one, input);
		CU_ASSERT_EQUAL(input[SERVER].data, ecn == IPTOS_ECN_CE ? 0 : 100);
	}
	fixture_stop();
}

TEST(the_server_leg_follows_the_sandbox_to_another_router)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE);
	uint8_t *router = one.wire[CLIENT].macs[SIDE_WORLD];

	router[1]++;
	diverted_from_wire(&one, CLIENT, TH_ACK, diverted_bytes(100));
	diverted_from_proxy(&one, SERVER, TH_ACK, diverted_bytes(100));
	CU_ASSERT(to_server->frames == 1 && !memcmp(to_server->last.frame, router, MAC_SIZE));
	fixture_stop();
}

TEST(a_hello_that_the_gateway_has_acknowledged_reaches_the_proxy_whole)
{
	struct proxy_message open;

	start(PLAIN);
	struct diverted one = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);
	struct span hello = diverted_hello(DIVERTED_NAME);

	diverted_from_wire(&one, CLIENT, TH_ACK, span_first(hello, 20));
	fixture_wait(50 * MILLISECOND);
	CU_ASSERT(to_client->frames == 1 && !to_server->frames);
	CU_ASSERT_FALSE(fake_proxy_read_message(diverted_proxy(0), &open));
	diverted_from_wire(&one, CLIENT, TH_ACK, span_after(hello, 20));
	CU_ASSERT_FATAL(diverted_take_open(&one, DIVERTED_NAME));
	diverted_accept(&one);
	diverted_shake_hands(&one);
	check_both_directions(&one);
	fixture_stop();
}

TEST(a_lost_syn_or_hello_on_the_device_is_sent_again)
{
	start(PLAIN);
	struct diverted one = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);
	struct span hello = diverted_hello(DIVERTED_NAME);

	CU_ASSERT_FATAL(diverted_send_hello(&one, DIVERTED_NAME));
	diverted_from_proxy(&one, SERVER, TH_SYN, NO_DATA);
	diverted_read(&one, input);
	one.wire[CLIENT].next[SIDE_SANDBOX] -= hello.length;
	diverted_from_wire(&one, CLIENT, TH_ACK, hello);
	diverted_read(&one, input);
	CU_ASSERT(input[CLIENT].segments == 1 && input[CLIENT].last.flags == TH_SYN);
	for (int i = 0; i < 2; i++) {
		one.next[CLIENT] = 5;
		diverted_from_proxy(&one, CLIENT, TH_SYN | TH_ACK, NO_DATA);
		diverted_read(&one, input);
		CU_ASSERT_EQUAL(input[CLIENT].data, hello.length);
	}
	fixture_stop();
}

TEST(a_refusal_of_the_server_reaches_the_client_and_never_the_proxy)
{
	struct conn_fixture conn = conn_fixture_create(ONE, FIXTURE_SERVER, 443);
	struct proxy_message message;

	start(PLAIN);
	CU_ASSERT(fixture_resolve(ONE, DIVERTED_NAME));
	for (int i = 0; i < 3; i++, conn.next[SIDE_SANDBOX] -= i < 3)
		CU_ASSERT(fixture_feed(conn_fixture_tcp(&conn, SIDE_SANDBOX, TH_SYN, NO_DATA)));
	CU_ASSERT(fixture_feed(conn_fixture_tcp(&conn, SIDE_WORLD, TH_RST | TH_ACK, NO_DATA)));
	CU_ASSERT_EQUAL(alerts(REASON_NONE), 0);
	CU_ASSERT_FALSE(fake_proxy_read_message(diverted_proxy(0), &message));
	fixture_stop();
}

/* Its hello, the answer and later bytes all cross unchanged. */
static bool
crosses(struct diverted *one, const char *name)
{
	struct conn_fixture *conn = &one->wire[CLIENT];

	if (diverted_send_hello(one, name) || to_server->data != diverted_hello(name).length)
		return false;
	return fixture_feed(
		       conn_fixture_tcp(conn, SIDE_WORLD, TH_ACK, diverted_server_hello(false))) &&
	       fixture_send(conn, SIDE_SANDBOX, 100);
}

TEST(an_undecrypted_name_at_the_same_address_crosses_and_outlives_the_proxy)
{
	const char *const files[] = {PLAIN, MONITORED};

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		start(files[i]);
		struct diverted one = open_tunnel(ONE);
		struct diverted neighbour = diverted_connect(ONE, NEIGHBOUR, FIXTURE_SERVER, 0);

		CU_ASSERT(crosses(&neighbour, NEIGHBOUR));
		memset(fixture.to, 0, sizeof(fixture.to));
		diverted_stop_proxy();
		CU_ASSERT(are_both_ends_reset());
		CU_ASSERT(to_client->last.dst_port == one.wire[CLIENT].ports[SIDE_SANDBOX]);
		CU_ASSERT(fixture_send(&neighbour.wire[CLIENT], SIDE_SANDBOX, 100));
		CU_ASSERT_EQUAL(alerts(REASON_NONE), 0);
		fixture_stop();
	}
}

#define WITH_OPAQUE FILE_WITH(INSPECTED ", {cidr: " FIXTURE_SERVER "}", "")

TEST(an_inspected_name_is_diverted_in_monitor_mode_and_beside_an_opaque_rule)
{
	const char *const files[] = {MONITORED, WITH_OPAQUE};

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		start(files[i]);
		struct diverted one = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);
		struct span hello = diverted_hello(DIVERTED_NAME);

		diverted_from_wire(&one, CLIENT, TH_ACK, span_first(hello, 1));
		CU_ASSERT_EQUAL(to_server->frames, 0);
		diverted_from_wire(&one, CLIENT, TH_ACK, span_after(hello, 1));
		CU_ASSERT_FATAL(diverted_take_open(&one, DIVERTED_NAME));
		diverted_accept(&one);
		diverted_shake_hands(&one);
		reload(files[i]);
		check_both_directions(&one);
		CU_ASSERT_EQUAL(alerts(REASON_NONE), 0);
		fixture_stop();
	}
}

TEST(other_protocols_at_an_inspected_address_are_not_held)
{
	start(WITH_OPAQUE);
	for (enum side first = 0; first < SIDE_COUNT; first++) {
		struct diverted one = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

		CU_ASSERT(fixture_feed(
			conn_fixture_tcp(&one.wire[CLIENT], first, TH_ACK, BYTES("GET"))));
		CU_ASSERT(fixture_send(&one.wire[CLIENT], side_opposite(first), 10));
	}
	struct diverted other = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

	CU_ASSERT(crosses(&other, "unlisted.example"));
	CU_ASSERT_EQUAL(alerts(REASON_NONE), 0);
	fixture_stop();
}

TEST(without_a_proxy_an_inspected_name_is_noise_and_its_neighbour_connects)
{
	fixture_start(1, PLAIN);
	struct diverted one = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);
	struct diverted neighbour = diverted_connect(ONE, NEIGHBOUR, FIXTURE_SERVER, 0);

	diverted_from_wire(&one, CLIENT, TH_ACK, diverted_hello(DIVERTED_NAME));
	CU_ASSERT(are_both_ends_reset());
	CU_ASSERT(crosses(&neighbour, NEIGHBOUR));
	CU_ASSERT(alerts(REASON_NOISE) == 1 && alerts(REASON_NONE) == 1);
	fixture_stop();
}

TEST(without_a_proxy_monitor_mode_lets_an_inspected_name_cross)
{
	fixture_start(1, MONITORED);
	struct diverted one = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

	CU_ASSERT(crosses(&one, DIVERTED_NAME));
	CU_ASSERT_EQUAL(alerts(REASON_NOISE), 1);
	CU_ASSERT_EQUAL(fixture_count((struct event){RECORD_TLS, .reason = REASON_NOISE}), 1);
	reload(PLAIN);
	CU_ASSERT(are_both_ends_reset());
	fixture_stop();
}

TEST(a_second_hello_cannot_reach_an_inspected_name_undecrypted)
{
	start(PLAIN);
	CU_ASSERT(fixture_resolve(ONE, DIVERTED_NAME));
	struct diverted one = diverted_connect(ONE, NEIGHBOUR, FIXTURE_SERVER, 0);

	CU_ASSERT_FALSE(diverted_send_hello(&one, NEIGHBOUR));
	CU_ASSERT(fixture_feed(conn_fixture_tcp(&one.wire[CLIENT], SIDE_WORLD, TH_ACK,
						diverted_server_hello(true))));
	CU_ASSERT_FALSE(diverted_send_hello(&one, DIVERTED_NAME));
	CU_ASSERT(are_both_ends_reset());
	CU_ASSERT_EQUAL(alerts(REASON_NOISE), 1);
	fixture_stop();
}

TEST(a_server_that_speaks_first_cannot_keep_an_inspected_name_from_the_proxy)
{
	start(PLAIN);
	struct diverted one = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

	CU_ASSERT(fixture_send(&one.wire[CLIENT], SIDE_WORLD, 10));
	CU_ASSERT_FALSE(diverted_send_hello(&one, DIVERTED_NAME));
	CU_ASSERT(are_both_ends_reset());
	fixture_stop();
}

TEST(a_connection_cannot_go_on_once_its_name_has_become_inspected)
{
	const char *const files[] = {PLAIN, WITH_OPAQUE};

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		start(FILE_WITH(DIVERTED_NAME ", {cidr: " FIXTURE_SERVER ", ports: 1}", ""));
		struct diverted open = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);
		struct diverted early = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

		CU_ASSERT(crosses(&open, DIVERTED_NAME));
		reload(files[i]);
		CU_ASSERT(are_both_ends_reset());
		CU_ASSERT(diverted_send_hello(&early, DIVERTED_NAME));
		diverted_accept(&early);
		CU_ASSERT(alerts(REASON_NOISE) == 1 && alerts(REASON_NONE) == 1);
		fixture_stop();
	}
}

TEST(a_policy_that_stops_inspecting_or_allowing_the_name_cuts_both_legs)
{
	const char *const files[] = {FILE_WITH(DIVERTED_NAME, ""), FILE_WITH("other.example", ""),
				     FILE_WITH("{cidr: " FIXTURE_SERVER "}", "")};

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		start(PLAIN);
		struct diverted one = open_tunnel(ONE);

		reload(FILE_WITH(INSPECTED ", more.example", ""));
		check_both_directions(&one);
		reload(files[i]);
		check_cut(&one);
		CU_ASSERT(alerts(REASON_NOISE) == 1 && alerts(REASON_NONE) == 1);
		fixture_stop();
	}
}

TEST(containment_and_lockdown_cut_both_legs)
{
	const enum command_type commands[] = {COMMAND_CONTAIN, COMMAND_LOCKDOWN};

	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		start(i ? MONITORED : PLAIN);
		struct diverted one = open_tunnel(ONE);

		run_command(commands[i]);
		check_cut(&one);
		fixture_stop();
	}
}

TEST(removal_and_shutdown_cut_both_legs)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE), two = open_tunnel(TWO);

	run_command(COMMAND_REMOVE);
	CU_ASSERT(are_both_ends_reset());
	diverted_read(&one, input);
	CU_ASSERT(input[CLIENT].resets && input[SERVER].resets);
	diverted_from_proxy(&one, SERVER, TH_ACK, diverted_bytes(100));
	CU_ASSERT_EQUAL(to_server->frames, 0);
	fixture_stop();
	CU_ASSERT(are_both_ends_reset());
	diverted_read(&two, input);
	CU_ASSERT(input[CLIENT].resets && input[SERVER].resets);
}

TEST(containment_cuts_a_client_leg_that_outlives_the_server_leg)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE);

	close_leg(&one, SERVER);
	fixture_read(10 * MINUTE);
	reload(FILE_WITH(INSPECTED ", more.example", ""));
	diverted_from_proxy(&one, CLIENT, TH_ACK, diverted_bytes(100));
	CU_ASSERT(to_client->data == 100 && listed_tcp_flows() == 1);
	run_command(COMMAND_CONTAIN);
	CU_ASSERT(to_client->resets && !to_server->frames && listed_tcp_flows() == 0);
	fixture_stop();
}

TEST(a_reset_of_one_leg_is_left_to_the_proxy_to_pass_on)
{
	for (int leg = 0; leg < 2; leg++) {
		start(PLAIN);
		struct diverted one = open_tunnel(ONE);
		const struct port_output *other = leg == SERVER ? to_client : to_server;

		diverted_from_wire(&one, leg, TH_RST | TH_ACK, NO_DATA);
		diverted_read(&one, input);
		CU_ASSERT(input[leg].resets == 1 && !other->frames);
		diverted_from_proxy(&one, !leg, TH_ACK, diverted_bytes(100));
		CU_ASSERT_EQUAL(other->data, 100);
		CU_ASSERT_EQUAL(diverted_count_messages(&one, PROXY_CLOSE), 0);
		diverted_from_proxy(&one, !leg, TH_RST | TH_ACK, NO_DATA);
		CU_ASSERT_EQUAL(other->resets, 1);
		CU_ASSERT_EQUAL(diverted_count_messages(&one, PROXY_CLOSE), 1);
		fixture_stop();
	}
}

TEST(a_client_that_resets_before_the_proxy_has_answered_resets_the_server)
{
	start(PLAIN);
	struct diverted one = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

	CU_ASSERT_FATAL(diverted_send_hello(&one, DIVERTED_NAME));
	diverted_from_wire(&one, CLIENT, TH_RST | TH_ACK, NO_DATA);
	CU_ASSERT(to_server->resets && to_server->last.seq == one.wire[SERVER].next[SIDE_SANDBOX]);
	diverted_from_proxy(&one, SERVER, TH_SYN, NO_DATA);
	diverted_read(&one, input);
	CU_ASSERT(input[SERVER].resets == 1 && input[SERVER].last.ack == one.next[SERVER]);
	CU_ASSERT_EQUAL(input[CLIENT].segments, 0);
	fixture_stop();
}

TEST(a_new_connection_between_the_same_ports_ends_the_old_one)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE);
	struct conn_fixture again = one.wire[CLIENT];

	again.next[SIDE_SANDBOX] += 1 << 30;
	fixture_feed(conn_fixture_tcp(&again, SIDE_SANDBOX, TH_SYN, NO_DATA));
	fixture_wait(0);
	CU_ASSERT(to_server->resets && to_server->last.flags == TH_SYN);
	CU_ASSERT_EQUAL(diverted_count_messages(&one, PROXY_CLOSE), 1);
	CU_ASSERT(fixture_feed(conn_fixture_tcp(&again, SIDE_WORLD, TH_SYN | TH_ACK, NO_DATA)));
	diverted_from_proxy(&one, SERVER, TH_ACK, diverted_bytes(100));
	CU_ASSERT_EQUAL(to_server->frames, 0);
	struct diverted two = {{again, again}};

	CU_ASSERT(diverted_send_hello(&two, DIVERTED_NAME) && two.id != one.id);
	fixture_stop();
}

TEST(a_connection_has_one_hello_event_and_one_flow_and_counts_once)
{
	start(FILE_WITH(INSPECTED, "limits: {open_connections: 2, connections_per_host: 3}"));
	struct diverted one = open_tunnel(ONE), two = open_tunnel(ONE);

	CU_ASSERT_EQUAL(listed_tcp_flows(), 2);
	close_leg(&one, CLIENT);
	struct diverted three = open_tunnel(ONE);

	close_leg(&one, SERVER);
	for (int leg = 0; leg < 2; leg++) {
		close_leg(&two, leg);
		close_leg(&three, leg);
	}
	CU_ASSERT_EQUAL(alerts(REASON_NONE), 0);
	CU_ASSERT_EQUAL(fixture_count((struct event){RECORD_TLS}), 3);
	CU_ASSERT_EQUAL(fixture_count((struct event){RECORD_FLOW, .end = FLOW_END_CLOSED}), 3);
	struct diverted four = diverted_connect(ONE, DIVERTED_NAME, FIXTURE_SERVER, 0);

	CU_ASSERT_FALSE(diverted_send_hello(&four, DIVERTED_NAME));
	CU_ASSERT_EQUAL(alerts(REASON_LIMIT_CONNECTIONS_PER_HOST), 1);
	fixture_stop();
}

TEST(a_silent_stream_lasts_and_an_idle_connection_is_reset_in_the_end)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE);

	fixture_read(2 * HOUR);
	check_both_directions(&one);
	fixture_read(4 * HOUR);
	CU_ASSERT(are_both_ends_reset());
	CU_ASSERT_EQUAL(diverted_count_messages(&one, PROXY_CLOSE), 1);
	fixture_stop();
}

TEST(budgets_count_the_server_leg_alone)
{
	start(PLAIN);
	struct diverted one = open_tunnel(ONE);
	uint64_t before[SIDE_COUNT] = {spent(SIDE_SANDBOX), spent(SIDE_WORLD)};

	diverted_from_wire(&one, CLIENT, TH_ACK, diverted_bytes(500));
	diverted_from_proxy(&one, CLIENT, TH_ACK, diverted_bytes(50000));
	diverted_from_proxy(&one, SERVER, TH_ACK, diverted_bytes(7000));
	diverted_from_wire(&one, SERVER, TH_ACK, diverted_bytes(300));
	CU_ASSERT_EQUAL(spent(SIDE_SANDBOX) - before[SIDE_SANDBOX], 7000);
	CU_ASSERT_EQUAL(spent(SIDE_WORLD) - before[SIDE_WORLD], 300);
	fixture_stop();
}

TEST(a_limit_stops_a_large_segment_part_way_and_cuts_both_legs)
{
	static const struct {
		const char *yaml;
		enum reason reason;
	} cases[] = {
		{FILE_WITH(INSPECTED, "limits: {total_upload: 10000}"), REASON_LIMIT_TOTAL_UPLOAD},
		{FILE_WITH(INSPECTED, "limits: {flow_upload: 10000}"), REASON_LIMIT_FLOW_UPLOAD},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		start(cases[i].yaml);
		struct diverted one = open_tunnel(ONE);

		diverted_from_proxy(&one, SERVER, TH_ACK, diverted_bytes(60000));
		CU_ASSERT_EQUAL(to_server->data, 7 * PAYLOAD);
		check_cut(&one);
		CU_ASSERT_EQUAL(alerts(cases[i].reason), 1);
		fixture_stop();
	}
}

TEST(the_upload_rate_binds_the_server_leg)
{
	start(FILE_WITH(INSPECTED, "limits: {upload_rate: 10000}"));
	struct diverted one = open_tunnel(ONE);

	diverted_from_proxy(&one, SERVER, TH_ACK, diverted_bytes(20 * PAYLOAD));
	CU_ASSERT(to_server->data == 7 * PAYLOAD && !to_server->resets);
	fixture_stop();
}

static void
save(void)
{
	struct channel_query unsaved = query(QUERY_UNSAVED);

	fixture_command((struct command){COMMAND_SAVED, .queries = &unsaved});
	fixture_wait(0);
	channel_query_clear(&unsaved);
}

TEST(the_server_leg_waits_for_its_lease_in_both_directions)
{
	fixture_start_from(FILE_WITH("{host: " DIVERTED_NAME ", inspect: true, limits: "
				     "{total_upload: 10MB, total_download: 10MB}}",
				     ""),
			   &(struct channel_query){0});
	diverted_start_proxy();
	struct diverted one = diverted_open(ONE);
	size_t received = 0, sent = 0;

	diverted_from_proxy(&one, SERVER, TH_ACK, diverted_hello(DIVERTED_NAME));
	CU_ASSERT_EQUAL(to_server->frames, 0);
	save();
	CU_ASSERT_EQUAL(to_server->data, diverted_hello(DIVERTED_NAME).length);
	diverted_from_wire(&one, SERVER, TH_ACK, diverted_server_hello(false));
	diverted_read(&one, input);
	for (; received == sent && sent < 5 * MIB; sent += 500, received += input[SERVER].data) {
		diverted_from_wire(&one, SERVER, TH_ACK, diverted_bytes(500));
		diverted_read(&one, input);
	}
	CU_ASSERT_EQUAL(received + 500, sent);
	save();
	diverted_read(&one, input);
	CU_ASSERT(input[SERVER].data == 500 && !to_client->frames);
	fixture_stop();
}

/* A router on the leg's side says that the last frame sent there needs a smaller `mtu`. */
static void
send_too_big(enum proxy_leg leg, uint32_t mtu, uint32_t seq_shift)
{
	enum side from = leg == SERVER ? SIDE_WORLD : SIDE_SANDBOX;
	struct packet sent = fixture.to[from].last;
	struct tx_frame buf;

	bytes_put_u32(sent.frame + sent.l4 + offsetof(struct tcphdr, th_seq), sent.seq + seq_shift);
	struct packet error = conn_fixture_parse(tx_build_unreachable(&buf, &sent), from);
	uint8_t *icmp = error.frame + error.l4;

	icmp[0] = error.kind == PACKET_IPV4 ? ICMP_DEST_UNREACH : ICMP6_PACKET_TOO_BIG;
	icmp[1] = error.kind == PACKET_IPV4 ? ICMP_FRAG_NEEDED : 0;
	bytes_put_u32(icmp + 4, mtu);
	checksum_fill(&error);
	fixture_feed(error);
	CU_ASSERT_EQUAL(to_client->frames + to_server->frames, 0);
}

/* The size of the IP packets that a leg's large segment becomes. */
static size_t
path_mtu(struct diverted *one, enum proxy_leg leg)
{
	diverted_from_proxy(one, leg, TH_ACK, diverted_bytes(3000));
	return (leg == SERVER ? to_server : to_client)->largest;
}

TEST(a_path_mtu_error_shrinks_only_its_own_leg_and_never_below_the_minimum)
{
	start(WITH_IPV6);
	struct diverted v4 = open_tunnel(ONE), v6 = diverted_connect(TAGGED, NULL, SERVER_V6, 7);

	CU_ASSERT_FATAL(diverted_send_hello(&v6, DIVERTED_NAME));
	diverted_accept(&v6);
	diverted_shake_hands(&v6);
	for (int leg = 0; leg < 2; leg++) {
		CU_ASSERT_EQUAL(path_mtu(&v4, leg), DIVERTED_MSS + 40);
		send_too_big(leg, 1000, 1 << 20);
		CU_ASSERT_EQUAL(path_mtu(&v4, leg), DIVERTED_MSS + 40);
		send_too_big(leg, 1000, 0);
		CU_ASSERT_EQUAL(path_mtu(&v4, leg), 1000);
		send_too_big(leg, 68, 0);
		CU_ASSERT_EQUAL(path_mtu(&v4, leg), 552);
		CU_ASSERT_EQUAL(path_mtu(&v6, leg), DIVERTED_MSS + 60);
		send_too_big(leg, 1, 0);
		CU_ASSERT_EQUAL(path_mtu(&v6, leg), 1280);
	}
	CU_ASSERT_EQUAL(alerts(REASON_NONE), 0);
	fixture_stop();
}

/* What capture has of one leg. */
struct captured_leg {
	size_t data[SIDE_COUNT]; /* that was allowed, by the side that it came from */
	size_t denied_data;
	size_t resets;
	size_t first_violations;
};

static void
read_capture(struct captured_leg legs[2])
{
	struct capture_ring *ring = fixture.capture_rings[0];

	memset(legs, 0, 2 * sizeof(*legs));
	for (const struct capture_entry *entry; (entry = capture_ring_peek(ring));
	     capture_ring_consume(ring)) {
		const struct capture_packet_info *info = &entry->packet;
		struct packet packet;

		packet_parse(&packet, (uint8_t *)entry->bytes, entry->length, info->from);
		if (entry->type != CAPTURE_ENTRY_PACKET || !packet_is_tcp(&packet))
			continue;
		struct captured_leg *leg =
			&legs[info->flags & CAPTURE_FLAG_CLIENT_LEG ? CLIENT : SERVER];
		size_t length = packet_data(&packet).length;

		if (!(info->flags & (CAPTURE_FLAG_CLIENT_LEG | CAPTURE_FLAG_SERVER_LEG)))
			CU_ASSERT(!length && !(packet.flags & TH_RST));
		*(info->verdict == VERDICT_ALLOW ? &leg->data[packet.side] : &leg->denied_data) +=
			length;
		leg->resets += !!(packet.flags & TH_RST);
		leg->first_violations += !!(info->flags & CAPTURE_FLAG_FIRST);
	}
}

TEST(capture_has_each_leg_under_its_own_flag)
{
	size_t hello = diverted_hello(DIVERTED_NAME).length;
	struct captured_leg legs[2];

	start(PLAIN);
	struct diverted one = open_tunnel(ONE);

	check_both_directions(&one);
	run_command(COMMAND_CONTAIN);
	diverted_from_wire(&one, CLIENT, TH_ACK, diverted_bytes(500));
	read_capture(legs);
	CU_ASSERT_EQUAL(legs[CLIENT].data[SIDE_SANDBOX], hello + 200);
	CU_ASSERT_EQUAL(legs[CLIENT].data[SIDE_WORLD], 100);
	CU_ASSERT_EQUAL(legs[SERVER].data[SIDE_SANDBOX], hello + 100);
	CU_ASSERT_EQUAL(legs[SERVER].data[SIDE_WORLD], diverted_server_hello(false).length + 200);
	CU_ASSERT(legs[CLIENT].denied_data == 500 && !legs[SERVER].denied_data);
	CU_ASSERT(legs[CLIENT].resets && legs[SERVER].resets);
	fixture_stop();
}

TEST(capture_keeps_the_start_of_a_client_leg_and_not_its_bulk)
{
	struct captured_leg legs[2];

	start(PLAIN);
	struct diverted one = open_tunnel(ONE);

	for (int i = 0; i < 100; i++) {
		diverted_from_proxy(&one, CLIENT, TH_ACK, diverted_bytes(1000));
		diverted_from_wire(&one, CLIENT, TH_ACK, NO_DATA);
		diverted_read(&one, input);
	}
	read_capture(legs);
	CU_ASSERT(legs[CLIENT].data[SIDE_WORLD] >= 15000 && legs[CLIENT].data[SIDE_WORLD] < 25000);
	fixture_stop();
}

TEST(capture_marks_the_refusal_of_a_first_violation)
{
	const struct span texts[PROXY_TEXT_COUNT] = {
		[PROXY_TEXT_NAME] = span_of_text("fronted.example"),
		[PROXY_TEXT_METHOD] = span_of_text("GET"),
		[PROXY_TEXT_TARGET] = span_of_text("/"),
	};
	struct captured_leg legs[2];

	start(PLAIN);
	struct diverted one = open_tunnel(ONE);
	struct proxy_message head = {.type = PROXY_HEAD, .connection = one.id};

	for (head.request = 1; head.request <= 2; head.request++) {
		CU_ASSERT(fake_proxy_send_message(one.proxy, head, texts));
		diverted_from_proxy(&one, CLIENT, TH_ACK, diverted_bytes(100));
		read_capture(legs);
		CU_ASSERT_EQUAL(legs[CLIENT].first_violations, head.request == 1);
	}
	fixture_stop();
}

TEST(a_flood_on_the_client_leg_spends_the_cpu_quota_and_a_download_does_not)
{
	uint32_t written = 0;

	start(PLAIN);
	struct diverted one = open_tunnel(ONE), two = open_tunnel(TWO);

	for (int round = 0; round < 4000; round++) {
		diverted_from_proxy(&two, CLIENT, TH_ACK, diverted_bytes(40 * PAYLOAD));
		fixture.now -= MILLISECOND;
		for (int i = 0; i < 80; i++) {
			fixture_send(&one.wire[CLIENT], SIDE_SANDBOX, 0);
			fixture_send(&two.wire[CLIENT], SIDE_SANDBOX, 0);
		}
		fixture_wait(0);
		diverted_read(&one, input);
		written = input[CLIENT].segments;
	}
	CU_ASSERT_EQUAL(written, 0);
	CU_ASSERT(fixture_resolve(TWO, DIVERTED_NAME));
	fixture_stop();
}

TEST(a_worker_waits_for_the_proxy_only_while_it_has_a_connection)
{
	struct pollfd fds[ENGINE_POLLFDS_MAX];

	start(PLAIN);
	CU_ASSERT_EQUAL(engine_proxy_pollfds(fixture.engines[0], fds), 0);
	struct diverted one = open_tunnel(ONE);

	CU_ASSERT_EQUAL(engine_proxy_pollfds(fixture.engines[0], fds), 2);
	fixture_read(SECOND);
	CU_ASSERT(fake_proxy_send_message(
		one.proxy, (struct proxy_message){.type = PROXY_CLOSE, .connection = one.id},
		NULL));
	fixture_wait(MILLISECOND / 2);
	CU_ASSERT(!to_client->resets && poll(fds, 2, 0) == 1);
	engine_proxy_ready(fixture.engines[0]);
	fixture_wait(0);
	check_cut(&one);
	fixture_read(3 * SECOND);
	CU_ASSERT_EQUAL(engine_proxy_pollfds(fixture.engines[0], fds), 0);
	CU_ASSERT(fake_proxy_send_bytes(one.proxy->own.socket, diverted_bytes(2000)));
	fixture_wait(SECOND);
	CU_ASSERT_FALSE(fake_proxy_is_dismissed(one.proxy));
	fixture_stop();
}
