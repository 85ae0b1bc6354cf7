#include "gate/inspect/tcp_hold.h"

#include "flow/tcp_track.h"
#include "gate/cpu_quota.h"
#include "gate/flow_close.h"
#include "gate/forward.h"
#include "gate/inspect/tcp_inject.h"
#include "tx/edit.h"

#define ACK_DELAY (20 * MILLISECOND)
#define ACK_REPEAT SECOND
#define FIRST_RETRANSMIT (200 * MILLISECOND)
/*
 * After four losses in a row, a client's back-off exceeds HOLD_TIMEOUT. So on a lossy path the
 * timeout is TCP's longest RTO.
 */
#define LOSSY_HOLD_TIMEOUT (2 * MINUTE)
#define SILENCE_TIMEOUT (15 * MINUTE) /* about as long as Linux retransmits */
/*
 * The client no longer has the bytes that the gateway retransmits, so its path MTU discovery cannot
 * help them. They go in packets of the least path MTU, which for IPv4 is Linux's.
 */
#define RETRANSMIT_SIZE_IPV4 552
#define RETRANSMIT_SIZE_IPV6 1280

static struct tcp_stream *
client_stream(const struct flow *flow)
{
	return &flow->inspection->streams[SIDE_SANDBOX];
}

/* Whether the gateway has acknowledged bytes that the server has not. */
static bool
has_acked_ahead(const struct flow *flow)
{
	return flow->inspection->hold.gateway_acked > client_stream(flow)->acked;
}

static uint64_t
window_end(const struct flow *flow)
{
	return client_stream(flow)->acked + tcp_track_world_window(flow);
}

/*
 * An end discards a segment that is stamped earlier than the timestamp that it echoes (RFC 7323
 * section 5). The echo counts too, as that timestamp may have crossed before the hold began.
 */
static void
update_timestamps(struct tcp_hold *hold, const struct packet *segment)
{
	const uint8_t *field = packet_tcp_timestamps(segment);

	if (!field)
		return;
	uint32_t *own = &hold->timestamps[segment->side];
	uint32_t *other = &hold->timestamps[side_opposite(segment->side)];
	uint32_t value = bytes_u32(field), echo = bytes_u32(field + sizeof(value));

	if (!hold->has_timestamps || seq_before(*own, value))
		*own = value;
	if (!hold->has_timestamps || (echo && seq_before(*other, echo)))
		*other = echo;
	hold->has_timestamps = true;
}

void
tcp_hold_track(struct shard *shard, struct flow *flow, const struct packet *segment)
{
	struct tcp_hold *hold = &flow->inspection->hold;

	update_timestamps(hold, segment);
	if (segment->side == SIDE_WORLD) {
		hold->silent_since = NEVER;
		return;
	}
	hold->windows[SIDE_SANDBOX] = packet_tcp_window(segment);
	if (flow->has_request && packet_data(segment).length > 1 &&
	    reassembly_position(client_stream(flow), segment->seq) !=
		    reassembly_read_position(client_stream(flow)))
		hold->is_lossy = true;
	/* A probe or a retransmission: the client would ignore the server's answer, as too old. */
	if (has_acked_ahead(flow) &&
	    reassembly_position(client_stream(flow), segment->seq) < hold->gateway_acked)
		tcp_inject_ack(shard, flow, NULL);
}

/*
 * While the gateway has acknowledged more than the server, each end may discard the other's
 * segments: the client those whose ACK is over a window old (RFC 5961 section 5), and the server
 * those beyond its window. A server that cannot write may never read, so that would be a deadlock.
 */
void
tcp_hold_rewrite(const struct flow *flow, struct packet *segment)
{
	const struct tcp_stream *stream = client_stream(flow);
	uint64_t gateway_acked = flow->inspection->hold.gateway_acked;
	bool is_bare = !packet_data(segment).length && !(segment->flags & TH_FIN);

	if (!has_acked_ahead(flow))
		return;
	if (segment->side == SIDE_WORLD) {
		if (!is_bare && reassembly_position(stream, segment->ack) < gateway_acked)
			edit_set_numbers(segment, segment->seq, gateway_acked,
					 packet_tcp_window(segment));
	} else if (is_bare && reassembly_position(stream, segment->seq) > window_end(flow)) {
		edit_set_numbers(segment, window_end(flow), segment->ack,
				 packet_tcp_window(segment));
	}
}

bool
tcp_hold_covers(const struct flow *flow, uint32_t seq)
{
	const struct tcp_stream *stream = flow->inspection ? client_stream(flow) : NULL;

	return stream && stream->unsent &&
	       reassembly_position(stream, seq) <=
		       piece_end(TAILQ_LAST(&stream->pieces, piece_queue)) + 1;
}

/*
 * The server discards a segment that is stamped earlier than one before it (RFC 7323 section 5), or
 * whose ACK is over a window old (RFC 5961 section 5).
 */
static void
refresh_header(const struct flow *flow, struct packet *segment)
{
	const struct tcp_hold *hold = &flow->inspection->hold;

	edit_set_timestamp(segment, hold->timestamps[SIDE_SANDBOX]);
	if (seq_before(segment->ack, flow->acked[SIDE_WORLD]))
		edit_set_numbers(segment, segment->seq, flow->acked[SIDE_WORLD],
				 hold->windows[SIDE_SANDBOX]);
}

void
tcp_hold_schedule_ack(const struct shard *shard, struct tcp_hold *hold)
{
	hold->ack_at = shard->now + ACK_DELAY;
}

/*
 * Bytes that a rate limit drops here count as sent and lost: the client or the gateway retransmits
 * them.
 */
void
tcp_hold_release(struct shard *shard, struct flow *flow, uint64_t limit)
{
	struct tcp_hold *hold = &flow->inspection->hold;
	struct tcp_stream *stream = client_stream(flow);

	for (struct stream_piece *piece;
	     (piece = stream->unsent) && piece->at + piece->sent < limit;
	     reassembly_skip_sent(stream)) {
		size_t until = min_u64(limit, piece_end(piece)) - piece->at;

		if (piece->is_out_of_order ||
		    seq_before(piece->packet.ack, flow->acked[SIDE_WORLD]))
			refresh_header(flow, &piece->packet);
		forward_slice(shard, flow, &piece->packet, piece->sent, until - piece->sent);
		piece->sent = until;
		hold->sent_in_window =
			max_u64(hold->sent_in_window, min_u64(piece->at + until, window_end(flow)));
		hold->since = NEVER;
	}
}

bool
tcp_hold_release_allowed(struct shard *shard, struct flow *flow)
{
	tcp_hold_release(shard, flow, flow->inspection->streams[SIDE_SANDBOX].allowed);
	return flow->state != FLOW_RESET;
}

/*
 * Only the unfinished hello or head is acknowledged, and only once the server has all before it.
 * Each such ACK lets the client send a window more than the server has offered. It is repeated
 * while HOLD_TIMEOUT runs, since a client that missed it may back off for longer than that.
 */
static void
ack_partial_message(struct shard *shard, struct flow *flow)
{
	struct tcp_hold *hold = &flow->inspection->hold;
	const struct tcp_stream *stream = client_stream(flow);
	uint64_t read = reassembly_read_position(stream);

	if (!stream->unsent || !stream->partial_length || stream->acked < stream->allowed)
		return;
	if (hold->gateway_acked >= read && hold->since == NEVER)
		return;
	hold->gateway_acked = max_u64(hold->gateway_acked, read);
	tcp_inject_ack(shard, flow, NULL);
	hold->ack_at = shard->now + ACK_REPEAT;
}

/* Sends `length` bytes from position `at`, which for an empty probe may lie before the piece. */
static void
retransmit_slice(struct shard *shard, struct flow *flow, const struct stream_piece *piece,
		 uint64_t at, size_t length)
{
	uint8_t buffer[ETHER_HDR_LEN + PACKET_TAG_SIZE + RETRANSMIT_SIZE_IPV6];
	struct packet slice;

	edit_slice(&slice, buffer, &piece->packet, length ? at - piece->at : 0, length);
	edit_set_numbers(&slice, at, slice.ack, packet_tcp_window(&slice));
	refresh_header(flow, &slice);
	forward_retransmission(shard, flow, &slice);
	cpu_quota_charge(shard, shard_sandbox(shard, flow), CPU_COST_SEGMENT);
}

static size_t
retransmit_size(const struct packet *segment)
{
	return (segment->kind == PACKET_IPV4 ? RETRANSMIT_SIZE_IPV4 : RETRANSMIT_SIZE_IPV6) -
	       (segment->data_at - segment->l3);
}

/* The position before which the gateway has both acknowledged the bytes and released them. */
static uint64_t
retransmit_end(const struct flow *flow)
{
	const struct stream_piece *unsent = client_stream(flow)->unsent;

	return min_u64(flow->inspection->hold.gateway_acked,
		       unsent ? unsent->at + unsent->sent : NEVER);
}

/*
 * Sends the bytes from `sent_in_window` up to retransmit_end(), as far as the server's window has
 * room.
 */
static void
fill_window(struct shard *shard, struct flow *flow)
{
	struct tcp_hold *hold = &flow->inspection->hold;
	struct tcp_stream *stream = client_stream(flow);
	uint64_t limit = min_u64(retransmit_end(flow), window_end(flow));

	hold->sent_in_window = max_u64(hold->sent_in_window, stream->acked);
	for (const struct stream_piece *piece = TAILQ_FIRST(&stream->pieces);
	     piece && hold->sent_in_window < limit;
	     piece = TAILQ_NEXT(piece, link), stream->steps++) {
		for (uint64_t end = min_u64(limit, piece_end(piece)); hold->sent_in_window < end;) {
			size_t length = min_u64(end - hold->sent_in_window,
						retransmit_size(&piece->packet));

			retransmit_slice(shard, flow, piece, hold->sent_in_window, length);
			hold->sent_in_window += length;
		}
	}
}

/* A closed window is probed instead, as the update that opens it may be lost. */
static void
retransmit(struct shard *shard, struct flow *flow)
{
	struct tcp_hold *hold = &flow->inspection->hold;
	struct tcp_stream *stream = client_stream(flow);

	hold->sent_in_window = stream->acked;
	if (flow->world_window)
		fill_window(shard, flow);
	else
		retransmit_slice(shard, flow, TAILQ_FIRST(&stream->pieces), stream->acked - 1, 0);
	hold->retransmit_delay = min_u64(2 * hold->retransmit_delay, HOLD_TIMEOUT);
	hold->retransmit_at = shard->now + hold->retransmit_delay;
}

/* The server has acknowledged more, or has opened or closed its window. set_timers() follows. */
static void
restart_timers(struct tcp_hold *hold)
{
	hold->since = hold->retransmit_at = hold->give_up_at = NEVER;
}

static void
update_acked(const struct shard *shard, struct flow *flow)
{
	struct inspection *inspection = flow->inspection;
	struct tcp_stream *stream = client_stream(flow);
	uint64_t before = stream->acked;

	for (int side = 0; side < SIDE_COUNT; side++)
		inspection->streams[side].acked =
			reassembly_position(&inspection->streams[side], flow->acked[side]);
	if (stream->acked == before)
		return;
	restart_timers(&inspection->hold);
	if (stream->unsent && inspection->hold.ack_at == NEVER)
		tcp_hold_schedule_ack(shard, &inspection->hold);
}

/*
 * The client ignores the window in an ACK that is behind the gateway's, so this passes the window
 * on.
 */
static void
update_server_window(struct shard *shard, struct flow *flow)
{
	struct tcp_hold *hold = &flow->inspection->hold;

	if (hold->windows[SIDE_WORLD] == flow->world_window)
		return;
	if (!hold->windows[SIDE_WORLD] || !flow->world_window)
		restart_timers(hold);
	hold->windows[SIDE_WORLD] = flow->world_window;
	if (has_acked_ahead(flow))
		tcp_inject_ack(shard, flow, NULL);
}

/* A hello is kept until the ServerHello, so that a retransmission with other bytes is detected. */
static void
drop_delivered(const struct shard *shard, struct flow *flow)
{
	struct tcp_stream *stream = client_stream(flow);

	if (!shard_must_hold(shard, flow) && !has_acked_ahead(flow))
		reassembly_drop(stream, stream->allowed);
	else if (flow->protocol != PROTOCOL_TLS)
		stream->freed =
			max_u64(stream->freed,
				reassembly_drop(stream, min_u64(stream->acked, stream->allowed)));
}

static void
start_or_stop_timer(const struct shard *shard, uint64_t *since, bool runs)
{
	*since = runs ? min_u64(*since, shard->now) : NEVER;
}

/*
 * HOLD_TIMEOUT is for a client that could finish its hello or head and does not, and for a server
 * that ignores retransmissions. It does not run while the server accepts no more, nor for bytes
 * that only queue behind others in a connection under way. There TCP may be backing off, and
 * SILENCE_TIMEOUT applies.
 */
static void
set_timers(const struct shard *shard, struct flow *flow)
{
	struct tcp_hold *hold = &flow->inspection->hold;
	const struct tcp_stream *stream = client_stream(flow);
	bool is_open = flow->world_window;
	bool server_has_room =
		stream->acked >= stream->allowed && tcp_track_world_window(flow) >= KIB;

	if (hold->partial_kib != stream->partial_length / KIB)
		hold->since = NEVER;
	hold->partial_kib = stream->partial_length / KIB;
	start_or_stop_timer(shard, &hold->since,
			    server_has_room && stream->unsent &&
				    (stream->partial_length || !flow->has_request));
	start_or_stop_timer(shard, &hold->silent_since, stream->unsent || has_acked_ahead(flow));
	if (!stream->unsent)
		hold->ack_at = NEVER;
	if (hold->retransmit_at == NEVER &&
	    (is_open ? retransmit_end(flow) > stream->acked : has_acked_ahead(flow))) {
		hold->retransmit_delay = FIRST_RETRANSMIT;
		hold->retransmit_at = shard->now + FIRST_RETRANSMIT;
		hold->give_up_at = is_open ? shard->now + HOLD_TIMEOUT : NEVER;
	}
}

bool
tcp_hold_update(struct shard *shard, struct flow *flow)
{
	if (!shard_must_hold(shard, flow))
		tcp_hold_release(shard, flow, UINT64_MAX);
	update_acked(shard, flow);
	update_server_window(shard, flow);
	drop_delivered(shard, flow);
	fill_window(shard, flow);
	set_timers(shard, flow);
	return has_acked_ahead(flow);
}

static uint64_t
abort_deadline(const struct tcp_hold *hold)
{
	uint64_t limit = hold->is_lossy ? LOSSY_HOLD_TIMEOUT : HOLD_TIMEOUT;

	return min_u64(min_u64(time_add(hold->since, limit), hold->give_up_at),
		       time_add(hold->silent_since, SILENCE_TIMEOUT));
}

uint64_t
tcp_hold_deadline(const struct tcp_hold *hold)
{
	return min_u64(abort_deadline(hold), min_u64(hold->ack_at, hold->retransmit_at));
}

void
tcp_hold_handle_timer(struct shard *shard, struct flow *flow)
{
	struct tcp_hold *hold = &flow->inspection->hold;

	if (abort_deadline(hold) <= shard->now) {
		flow->end = FLOW_END_TIMEOUT;
		flow_close_abort(shard, flow);
		return;
	}
	if (hold->ack_at <= shard->now) {
		hold->ack_at = NEVER;
		ack_partial_message(shard, flow);
	}
	if (hold->retransmit_at <= shard->now)
		retransmit(shard, flow);
}
