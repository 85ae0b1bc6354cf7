/*
 * The burst path. Each stage runs over the whole burst and prefetches what the next will need:
 * frame, bucket, flow, sandbox. Only the last changes anything, and it checks the earlier stages'
 * guess.
 */
#include <rte_prefetch.h>

#include "engine/dispatch.h"
#include "engine/state.h"
#include "flow/track.h"
#include "gate/capture.h"
#include "gate/meter.h"
#include "proto/quic.h"
#include "reply/checksum.h"

struct slot {
	struct packet packet;
	struct key_search search;
	struct flow *guess;
};

static inline bool
has_ports(const struct packet *packet)
{
	return !packet->defect &&
	       (packet->ip_proto == IPPROTO_TCP || packet->ip_proto == IPPROTO_UDP);
}

static inline void
read_frame(const struct table *table, struct slot *slot, struct rte_mbuf *frame, enum side side)
{
	packet_read(&slot->packet, rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, side);
	if (unlikely(frame->pkt_len != frame->data_len))
		slot->packet.defect = REASON_MALFORMED;
	if (likely(has_ports(&slot->packet))) {
		key_of_ports(&slot->search, &slot->packet);
		rte_prefetch0(table_bucket(table, slot->search.hash));
	}
}

static inline void
guess_flow(const struct table *table, struct slot *slot)
{
	slot->guess = has_ports(&slot->packet) ? table_guess(table, slot->search.hash) : NULL;
	if (likely(slot->guess != NULL)) {
		rte_prefetch0(slot->guess);
		if (slot->packet.kind == PACKET_IPV6)
			rte_prefetch0(slot->guess->addresses);
	}
}

/* A plain segment that is no retransmission, or a datagram that can hold no QUIC Initial. */
static inline bool
is_routine(const struct flow *flow, const struct packet *packet, uint32_t length)
{
	enum side from = packet->side;

	if (packet->ip_proto == IPPROTO_UDP)
		return !(flow->lane & LANE_QUIC) || from == SIDE_WORLD || !length ||
		       !(packet->frame[packet->data_at] & QUIC_LONG_HEADER);
	return (packet->flags & (TH_SYN | TH_FIN | TH_RST | TH_ACK)) == TH_ACK &&
	       track_in_window(flow, from, packet->seq) &&
	       !(length && seq_before(packet->seq, flow->sent[from]));
}

/* Forwards a packet of an established flow. If anything is unusual it changes nothing. */
static inline bool
forward(struct engine *engine, struct slot *slot)
{
	struct shard *shard = &engine->shard;
	struct packet *packet = &slot->packet;
	struct flow *flow = slot->guess;
	uint32_t length = packet->end - packet->data_at;
	enum side from = packet->side;

	if (unlikely(!flow || !table_matches(flow, &slot->search) || !flow->lane))
		return false;
	struct sandbox *sandbox = shard_sandbox(shard, flow);

	if (unlikely(sandbox->unsettled || !is_routine(flow, packet, length) ||
		     !flow_can_count(flow, from)))
		return false;
	if (sandbox->has_mac && from == SIDE_SANDBOX &&
	    memcmp(packet_src_mac(packet), sandbox->mac, MAC_SIZE) != 0)
		return false;
	if (unlikely(engine->verifies_every_checksum && !checksum_is_good(packet)))
		return false;
	if (unlikely(!meter_take_quickly(sandbox, flow, from, length, shard->now)))
		return false;
	if (packet->ip_proto == IPPROTO_TCP) {
		track_advance(flow, from, packet->seq, length);
		track_acknowledge(flow, side_opposite(from), packet->ack);
	}
	if (packet->end != packet->length && from == SIDE_SANDBOX)
		packet_trim(packet);
	if (unlikely(flow->lane & LANE_CAPTURE))
		capture_routine(shard, flow, from, (struct span){packet->frame, packet->length});
	flow_count(flow, packet, shard->now);
	sandbox->last_seen = shard->now;
	return true;
}

static inline void
send_on(struct shard *shard, const struct packet *packet, struct rte_mbuf *frame)
{
	if (unlikely(packet->length != frame->data_len))
		frame->pkt_len = frame->data_len = packet->length;
	shard_count_forwarded(shard, packet);
	outbox_send(&shard->outbox, side_opposite(packet->side), frame, shard->now);
}

static __rte_noinline void
take_slowly(struct engine *engine, struct packet *packet, struct rte_mbuf *frame)
{
	struct shard *shard = &engine->shard;
	struct wire *wire = &shard->outbox.wire;
	uint32_t worker = dispatch_packet(shard, packet);

	if (worker != shard->worker) {
		shard->gauges.received[packet->side]--;
		shard->gauges.handed_over++;
		wire->hand_over(wire->context, worker, packet->side, frame);
	} else if (packet->crosses && frame->pkt_len == frame->data_len) {
		send_on(shard, packet, frame);
	} else {
		outbox_discard(&shard->outbox, frame);
	}
	if (engine->patient)
		engine_catch_up(engine, shard->now);
}

void
engine_burst(struct engine *engine, struct burst *burst)
{
	struct shard *shard = &engine->shard;
	struct slot slots[BURST_SIZE];
	uint32_t count = burst->count;

	for (uint32_t i = 0; i < count; i++)
		rte_prefetch0(rte_pktmbuf_mtod(burst->frames[i], void *));
	for (uint32_t i = 0; i < count; i++)
		read_frame(&shard->table, &slots[i], burst->frames[i], burst->sides[i]);
	for (uint32_t i = 0; i < count; i++)
		guess_flow(&shard->table, &slots[i]);
	for (uint32_t i = 0; i < count; i++)
		if (slots[i].guess)
			rte_prefetch0(shard_sandbox(shard, slots[i].guess));
	for (uint32_t i = 0; i < count; i++) {
		if (unlikely(burst->times[i] >= engine->quiet_until))
			engine_catch_up(engine, burst->times[i]);
		shard->now = most(shard->now, burst->times[i]);
		shard->gauges.received[burst->sides[i]]++;
		if (likely(shard->phase == SHARD_RUNNING && forward(engine, &slots[i])))
			send_on(shard, &slots[i].packet, burst->frames[i]);
		else
			take_slowly(engine, &slots[i].packet, burst->frames[i]);
	}
	outbox_flush(&shard->outbox);
}
