#include "gate/reject.h"

#include "gate/deferred_for_lease.h"
#include "gate/log/capture.h"
#include "gate/proxy/connection.h"
#include "tx/deny_payload.h"

#define REJECT_RATE ((struct token_rate){100, 200})
#define LATE_RESETS_MAX 15

void
reject_send_frame(struct shard *shard, const struct flow *flow, enum side to, struct span frame)
{
	if (proxy_is_at(flow, to)) {
		proxy_connection_transmit(shard, flow, frame);
		return;
	}
	log_capture_generated(shard, flow, to, frame);
	if (to == SIDE_WORLD || !deferred_add_reject(shard, frame))
		tx_buffer_send_copy(&shard->tx_buffer, to, frame, shard->now);
}

/* RFC 1122 section 3.2.2, and RFC 9293 section 3.5.2. */
static bool
may_reject(const struct packet *packet)
{
	if (packet->parse_error == REASON_MALFORMED || packet_is_multicast(packet))
		return false;
	if (packet_is_tcp(packet))
		return !(packet->flags & TH_RST);
	if (packet_is_icmp(packet))
		return packet_is_echo_request(packet);
	return packet->has_transport || !packet_is_later_fragment(packet);
}

bool
reject_take_token(const struct shard *shard, struct sandbox *sandbox)
{
	return token_bucket_take(&sandbox->rejects, REJECT_RATE, shard->now, 1);
}

static void
send_reject(struct shard *shard, struct sandbox *sandbox, const struct flow *flow,
	    const struct packet *packet)
{
	struct tx_frame buffer;

	if (!may_reject(packet) || !reject_take_token(shard, sandbox))
		return;
	reject_send_frame(shard, flow, packet->side,
			  packet_is_tcp(packet) ? tx_build_reset(&buffer, packet)
						: tx_build_unreachable(&buffer, packet));
}

void
reject_packet(struct shard *shard, struct sandbox *sandbox, const struct packet *packet)
{
	send_reject(shard, sandbox, NULL, packet);
}

void
reject_dns_query(struct shard *shard, const struct sandbox *sandbox, const struct packet *packet,
		 const struct dns_query *query, enum dns_rcode rcode, enum reason reason)
{
	struct tx_path path = tx_path_reverse(packet);
	uint8_t message[TX_DATA_MAX];
	struct tx_frame buffer;

	if (packet_is_multicast(packet))
		return;
	if (!sandbox_policy(sandbox)->reveal)
		reason = REASON_NONE;
	reject_send_frame(
		shard, NULL, packet->side,
		tx_build_udp(&buffer, &path,
			     deny_payload_dns(message, packet_data(packet), query, rcode, reason)));
}

struct tx_path
reject_path_to(const struct flow *flow, enum side to)
{
	enum side from = side_opposite(to);

	return (struct tx_path){
		.macs = {flow->macs[from], flow->macs[to]},
		.addresses = {flow->addresses[from], flow->addresses[to]},
		.ports = {flow_key_port(&flow->key, from), flow_key_port(&flow->key, to)},
		.vlan = flow_key_vlan(&flow->key),
		.ipv6 = flow_key_is_ipv6(&flow->key),
	};
}

/*
 * A receiver accepts a reset only at the very next sequence number (RFC 5961). That is `sent` if
 * all that was forwarded has arrived, and `acked` if the next segment has not. Anywhere between,
 * the receiver answers with an ACK, which gives reject_late_segment() the exact number.
 */
void
reject_tcp_flow(struct shard *shard, const struct flow *flow, enum side to)
{
	enum side from = side_opposite(to);
	struct tx_path path = reject_path_to(flow, to);
	struct tx_segment reset = {
		.seq = flow->sent[from], .ack = flow->sent[to], .flags = TH_RST | TH_ACK};
	struct tx_frame buffer;

	if (flow->state == FLOW_OPENING && to != flow_client(flow))
		reset.flags = TH_RST;
	reject_send_frame(shard, flow, to, tx_build_tcp(&buffer, &path, &reset));
	if (flow->acked[from] == flow->sent[from])
		return;
	reset.seq = flow->acked[from];
	reject_send_frame(shard, flow, to, tx_build_tcp(&buffer, &path, &reset));
}

void
reject_udp_flow(struct shard *shard, const struct flow *flow)
{
	struct tx_path path = reject_path_to(flow, SIDE_WORLD);
	struct tx_frame buffer;
	struct span frame = tx_build_udp(&buffer, &path, span_of_text(""));
	struct packet datagram;

	/* The error must quote a datagram of the flow, so an empty one is built for it. */
	packet_parse(&datagram, buffer.bytes, frame.length, SIDE_SANDBOX);
	send_reject(shard, shard_sandbox(shard, flow), flow, &datagram);
}

void
reject_late_segment(struct shard *shard, struct flow *flow, const struct packet *packet)
{
	struct tx_frame buffer;

	if (packet->side == SIDE_WORLD && flow->late_resets == LATE_RESETS_MAX)
		return;
	if (packet->side == SIDE_SANDBOX) {
		reject_packet(shard, shard_sandbox(shard, flow), packet);
	} else if (may_reject(packet)) {
		flow->late_resets++;
		reject_send_frame(shard, NULL, packet->side, tx_build_reset(&buffer, packet));
	}
}
