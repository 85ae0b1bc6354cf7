#include "gate/proxy/divert.h"

#include "flow/tcp_track.h"
#include "gate/cpu_quota.h"
#include "gate/deny.h"
#include "gate/header_allowance.h"
#include "gate/inspect/state.h"
#include "gate/log/capture.h"
#include "gate/meter.h"

#define SYN_OPTIONS_MAX 24

/* What the two ends had agreed and sent when the flow was diverted. */
struct proxy_handshake {
	bool has_timestamps;
	uint32_t timestamps[SIDE_COUNT];
	uint16_t client_window; /* scaled down */
	uint32_t length;
	uint8_t held[]; /* the hello, and what followed it */
};

bool
proxy_divert_is_possible(const struct shard *shard, const struct flow *flow)
{
	return shard_must_hold(shard, flow) && flow->mss && !flow->has_request &&
	       !flow->ignores_server && !flow->fins &&
	       flow->sent[SIDE_SANDBOX] == flow->first_seq + 1 &&
	       flow->sent[SIDE_WORLD] == flow->parse_from[SIDE_WORLD];
}

/* Copies the held bytes that follow each other, unless `to` is NULL, and returns their length. */
static size_t
copy_held(const struct tcp_stream *stream, uint8_t *to)
{
	size_t length = 0;

	for (const struct stream_piece *piece = TAILQ_FIRST(&stream->pieces);
	     piece && piece->at == stream->allowed + length; piece = TAILQ_NEXT(piece, link)) {
		struct span data = packet_data(&piece->packet);
		size_t taken = min_u64(data.length, PROXY_HELLO_MAX - length);

		if (to)
			memcpy(to + length, data.data, taken);
		length += taken;
	}
	return length;
}

static struct proxy_handshake *
copy_handshake(struct shard *shard, const struct flow *flow)
{
	const struct tcp_stream *stream = &flow->inspection->streams[SIDE_SANDBOX];
	const struct tcp_hold *hold = &flow->inspection->hold;
	size_t length = copy_held(stream, NULL);
	struct proxy_handshake *handshake =
		quota_alloc(inspection_memory(shard, flow), sizeof(*handshake) + length);

	if (!handshake)
		return NULL;
	*handshake = (struct proxy_handshake){
		hold->has_timestamps,
		{hold->timestamps[SIDE_SANDBOX], hold->timestamps[SIDE_WORLD]},
		hold->windows[SIDE_SANDBOX],
		length,
	};
	copy_held(stream, handshake->held);
	return handshake;
}

void
proxy_divert_free_handshake(struct shard *shard, struct proxy_connection *connection)
{
	struct proxy_handshake *handshake = connection->handshake;

	if (handshake)
		quota_free(inspection_memory(shard, connection->flow), handshake,
			   sizeof(*handshake) + handshake->length);
	connection->handshake = NULL;
}

/* The client leg goes on from the same handshake, as if the held bytes had been forwarded. */
static void
start_client_leg(struct flow *leg, const struct flow *flow, uint32_t held)
{
	*leg = (struct flow){
		.key = flow->key,
		.sent = {flow->sent[SIDE_SANDBOX] + held, flow->sent[SIDE_WORLD]},
		.acked = {flow->sent[SIDE_SANDBOX], flow->sent[SIDE_WORLD]},
		.sandbox = flow->sandbox,
		.allowance = ALLOWANCE_INITIAL,
		.state = FLOW_OPEN,
		.is_client_leg = true,
		.verdict = VERDICT_ALLOW,
		.id = flow->id,
		.first_seq = flow->first_seq,
		.window_bits = {flow->window_bits[SIDE_SANDBOX], flow->window_bits[SIDE_WORLD]},
	};
	memcpy(leg->addresses, flow->addresses, sizeof(leg->addresses));
	memcpy(leg->macs, flow->macs, sizeof(leg->macs));
}

/* The sandbox's own hello reaches no server, but it is evidence. */
static void
capture_held(struct shard *shard, const struct flow *flow, struct flow *leg)
{
	struct stream_piece *piece;

	TAILQ_FOREACH(piece, &flow->inspection->streams[SIDE_SANDBOX].pieces, link) {
		leg->packets[SIDE_SANDBOX]++;
		leg->bytes[SIDE_SANDBOX] += piece->packet.length;
		log_capture_client_leg(shard, leg, &piece->packet);
		piece->is_captured = true;
	}
}

bool
proxy_divert(struct shard *shard, struct flow *flow, size_t size)
{
	struct sandbox *sandbox = shard_sandbox(shard, flow);

	if (size > PROXY_HELLO_MAX || !proxy_socket_has_room(&shard->proxy->socket))
		return false;
	struct proxy_connection *connection = proxy_connection_create(shard, flow);

	if (!connection)
		return false;
	connection->handshake = copy_handshake(shard, flow);
	if (!connection->handshake) {
		proxy_connection_destroy(shard, connection);
		return false;
	}
	start_client_leg(&connection->client_leg, flow, connection->handshake->length);
	capture_held(shard, flow, &connection->client_leg);
	for (int leg = 0; leg < PROXY_LEGS; leg++)
		connection->legs[leg] = (struct tun_leg){
			{proxy_listener(shard->worker),
			 proxy_far_end(shard->worker, connection->id, leg)},
			.wire_scale = tcp_track_scale(flow, side_opposite(proxy_leg_far_side(leg))),
			.mss = max_u64(flow->mss, PROXY_MSS_MIN),
		};
	flow->is_server_leg = true;
	connection->deadline = shard->now + HOLD_TIMEOUT;
	cpu_quota_charge(shard, sandbox, CPU_COST_DIVERSION);
	proxy_connection_send(
		shard, connection,
		&(struct proxy_message){
			.type = PROXY_OPEN,
			.open = {sandbox->generation, flow_key_port(&flow->key, SIDE_WORLD)}},
		(struct span[PROXY_TEXT_COUNT]){[PROXY_TEXT_NAME] =
							span_of_text(flow->name->name)});
	return true;
}

void
proxy_divert_restart_inspection(struct flow *flow)
{
	struct tcp_stream *stream = &flow->inspection->streams[SIDE_SANDBOX];

	reassembly_clear(stream);
	reassembly_init(stream, stream->memory, flow->sent[SIDE_SANDBOX]);
	flow->inspection->hold = TCP_HOLD_IDLE;
	flow->has_request = false;
}

/* The fault is the proxy's, so it is no violation, and monitor mode does not excuse it. */
void
proxy_divert_deny_hello(struct shard *shard, struct flow *flow)
{
	deny_flow_with(shard, &(struct denial){REASON_MALFORMED, .flow = flow, .always = true});
}

bool
proxy_divert_check_hello(struct shard *shard, struct flow *flow, const char *name, size_t size)
{
	if (strcmp(name, flow->name->name) != 0) {
		proxy_divert_deny_hello(shard, flow);
		return false;
	}
	flow->has_request = true;
	return meter_allows(shard, shard_sandbox(shard, flow), flow, SIDE_SANDBOX, size);
}

/* Writes the timestamps of the leg's far end, in answer to `syn`, which may be NULL. */
static uint8_t *
put_timestamps(uint8_t *at, const struct proxy_handshake *handshake, enum side side,
	       const struct packet *syn)
{
	const uint8_t *field = syn ? packet_tcp_timestamps(syn) : NULL;

	if (!handshake->has_timestamps)
		return at;
	return tx_put_timestamps(at, handshake->timestamps[side], field ? bytes_u32(field) : 0);
}

/* Sends the SYN of the leg's far end, which acknowledges the proxy's `syn` if there is one. */
static void
send_syn(struct shard *shard, const struct proxy_connection *connection, enum proxy_leg leg,
	 const struct packet *syn)
{
	const struct proxy_handshake *handshake = connection->handshake;
	const struct flow *flow = connection->flow;
	enum side side = proxy_leg_far_side(leg);
	uint8_t scale = tcp_track_scale(flow, side);
	uint32_t window = side == SIDE_WORLD ? flow->world_window : handshake->client_window;
	uint8_t options[SYN_OPTIONS_MAX];
	uint8_t *at = bytes_put(options, (uint8_t[]){TCPOPT_MAXSEG, TCPOLEN_MAXSEG}, 2);

	at = bytes_put_u16(at, connection->legs[leg].mss);
	at = bytes_put(at, (uint8_t[]){TCPOPT_NOP, TCPOPT_WINDOW, TCPOLEN_WINDOW, scale}, 4);
	if (flow->has_sack)
		at = bytes_put(at,
			       (uint8_t[]){TCPOPT_NOP, TCPOPT_NOP, TCPOPT_SACK_PERMITTED,
					   TCPOLEN_SACK_PERMITTED},
			       4);
	at = put_timestamps(at, handshake, side, syn);
	proxy_tun_send(&shard->proxy->tun, &connection->legs[leg].path,
		       &(struct tx_segment){connection->client_leg.acked[side] - 1,
					    syn ? syn->seq + 1 : 0,
					    TH_SYN | (syn ? TH_ACK : 0),
					    min_u64(window << scale, UINT16_MAX),
					    {options, at - options}});
}

void
proxy_divert_send_syn(struct shard *shard, struct proxy_connection *connection)
{
	if (connection->legs[PROXY_LEG_SERVER].is_connected)
		send_syn(shard, connection, PROXY_LEG_CLIENT, NULL);
}

static void
send_hello(struct shard *shard, const struct proxy_connection *connection,
	   const struct packet *syn_ack)
{
	const struct proxy_handshake *handshake = connection->handshake;
	uint8_t options[TCPOLEN_TSTAMP_APPA];
	uint8_t *end = put_timestamps(options, handshake, SIDE_SANDBOX, syn_ack);

	proxy_tun_send(&shard->proxy->tun, &connection->legs[PROXY_LEG_CLIENT].path,
		       &(struct tx_segment){connection->client_leg.first_seq + 1,
					    syn_ack->seq + 1,
					    TH_ACK | TH_PUSH,
					    handshake->client_window,
					    {options, end - options},
					    {handshake->held, handshake->length}});
}

/* Makes the proxy's numbers go on from those of the end whose place it takes. */
static void
connect_leg(struct proxy_connection *connection, enum proxy_leg which, const struct tun_path *path,
	    const struct packet *syn)
{
	enum side replaced = side_opposite(proxy_leg_far_side(which));
	const uint8_t *timestamps = packet_tcp_timestamps(syn);
	struct tun_leg *leg = &connection->legs[which];

	leg->path = *path;
	leg->seq_offset = connection->client_leg.acked[replaced] - (syn->seq + 1);
	if (timestamps)
		leg->timestamp_offset =
			connection->handshake->timestamps[replaced] - bytes_u32(timestamps);
	leg->proxy_scale = tcp_track_offered_scale(syn);
	leg->is_connected = true;
}

void
proxy_divert_handle_syn(struct shard *shard, struct proxy_connection *connection,
			enum proxy_leg leg, const struct tun_path *path, const struct packet *syn)
{
	if (!connection->handshake || tcp_track_is_first_syn(syn) != (leg == PROXY_LEG_SERVER))
		return;
	if (!connection->legs[leg].is_connected)
		connect_leg(connection, leg, path, syn);
	if (leg == PROXY_LEG_CLIENT) {
		send_hello(shard, connection, syn);
		return;
	}
	send_syn(shard, connection, PROXY_LEG_SERVER, syn);
	if (!connection->legs[PROXY_LEG_CLIENT].is_connected)
		send_syn(shard, connection, PROXY_LEG_CLIENT, NULL);
}
