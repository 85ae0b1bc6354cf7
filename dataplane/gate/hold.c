#include "gate/hold.h"

#include "gate/capture.h"
#include "gate/refuse.h"
#include "gate/relay.h"
#include "gate/settle.h"
#include "gate/work.h"
#include "reply/edit.h"
#include "reply/notice.h"

#define STALL (20 * MILLISECOND)
#define FIRST_RESEND (200 * MILLISECOND)
#define SACK_SIZE 10

static struct stream *
stream_of(const struct flow *flow)
{
	return &flow->inspection->streams[SIDE_SANDBOX];
}

void
hold_listen(struct hold *hold, const struct packet *segment)
{
	const uint8_t *timestamps = packet_tcp_timestamps(segment);

	if (!timestamps)
		return;
	hold->has_timestamps = true;
	hold->timestamps[SIDE_SANDBOX] = bytes_u32(timestamps);
	hold->timestamps[SIDE_WORLD] = bytes_u32(timestamps + sizeof(uint32_t));
}

/* The server discards a segment that is stamped earlier than one before it (RFC 7323 section 5). */
static void
freshen(const struct flow *flow, struct piece *piece)
{
	edit_set_timestamp(&piece->packet, flow->inspection->hold.timestamps[SIDE_SANDBOX]);
}

void
hold_expect_more(const struct shard *shard, struct hold *hold)
{
	hold->stall_at = shard->now + STALL;
}

/* What a rate limit drops here counts as sent and lost: the client, or a resend, brings it again.
 */
void
hold_release(struct shard *shard, struct flow *flow, uint64_t limit)
{
	struct stream *stream = stream_of(flow);

	for (struct piece *piece; (piece = stream->unsent) && piece->at + piece->sent < limit;
	     stream_note_sent(stream)) {
		size_t until = least(limit, piece_end(piece)) - piece->at;

		if (piece->came_early)
			freshen(flow, piece);
		relay_slice(shard, flow, &piece->packet, piece->sent, until - piece->sent);
		piece->sent = until;
		flow->inspection->hold.since = NEVER;
	}
}

void
hold_forfeit(struct shard *shard, struct flow *flow)
{
	for (struct piece *piece = stream_of(flow)->unsent; piece;
	     piece = TAILQ_NEXT(piece, link)) {
		size_t left = packet_data(&piece->packet).length - piece->sent;
		struct packet rest;

		if (piece->is_forfeited || !left)
			continue;
		piece->is_forfeited = true;
		edit_slice(&rest, shard->scratch.forfeited, &piece->packet, piece->sent, left);
		capture_forfeited(shard, flow, &rest);
	}
}

static uint8_t *
put_option(uint8_t *at, uint8_t kind, uint8_t length, uint32_t first, uint32_t second)
{
	at = bytes_put(at, (uint8_t[]){TCPOPT_NOP, TCPOPT_NOP, kind, length}, 4);
	return bytes_put_u32(bytes_put_u32(at, first), second);
}

static void
speak(struct shard *shard, const struct flow *flow, const struct packet *arrived, struct span data)
{
	const struct hold *hold = &flow->inspection->hold;
	struct route route = refuse_route_to(flow, SIDE_SANDBOX);
	uint8_t options[2 * TCPOLEN_TSTAMP_APPA], *at = options;
	struct forgery room;

	if (hold->has_timestamps)
		at = put_option(at, TCPOPT_TIMESTAMP, TCPOLEN_TIMESTAMP,
				hold->timestamps[SIDE_WORLD], hold->timestamps[SIDE_SANDBOX]);
	if (arrived)
		at = put_option(at, TCPOPT_SACK, SACK_SIZE, arrived->seq,
				arrived->seq + packet_data(arrived).length);
	struct forged_segment segment = {
		.seq = flow->sent[SIDE_WORLD],
		.ack = most(hold->promised, stream_of(flow)->anchor),
		.flags = TH_ACK | (data.length ? TH_PUSH : 0),
		.window = flow->world_window,
		.options = {options, at - options},
		.data = data,
	};

	refuse_send(shard, flow, SIDE_SANDBOX, forge_segment(&room, &route, &segment));
}

void
hold_acknowledge(struct shard *shard, const struct flow *flow, const struct packet *segment)
{
	if (!segment || flow->has_sack)
		speak(shard, flow, segment, (struct span){0});
}

void
hold_answer_request(struct shard *shard, struct flow *flow, enum reason reason)
{
	uint8_t room[FORGE_DATA_MAX];

	if (!flow->inspection || flow->state >= FLOW_CLOSED)
		return;
	struct span notice = notice_http(room, reason);

	speak(shard, flow, NULL, notice);
	flow->sent[SIDE_WORLD] += notice.length;
}

/* It acknowledges only what it could resend, so every byte that the server lacks must be in hand.
 */
static void
end_stall(struct shard *shard, struct flow *flow)
{
	struct stream *stream = stream_of(flow);
	uint64_t read = stream_read_position(stream), in_hand = stream->anchor;
	const struct piece *piece;

	TAILQ_FOREACH(piece, &stream->pieces, link) {
		if (piece->at > in_hand)
			break;
		in_hand = most(in_hand, piece_end(piece));
		stream->steps++;
	}
	if (!stream->unsent || in_hand < read || flow->inspection->hold.promised >= read)
		return;
	flow->inspection->hold.promised = read;
	hold_acknowledge(shard, flow, NULL);
}

static void
resend(struct shard *shard, struct flow *flow)
{
	struct hold *hold = &flow->inspection->hold;
	struct stream *stream = stream_of(flow);
	struct piece *piece;

	TAILQ_FOREACH(piece, &stream->pieces, link) {
		if (piece->at >= hold->promised || !piece->sent)
			break;
		freshen(flow, piece);
		if (piece->at + piece->sent > stream->anchor)
			relay_again(shard, flow, &piece->packet, piece->sent);
		work_charge(shard, shard_sandbox(shard, flow), WORK_SEGMENT);
	}
	hold->resend_delay *= 2;
	hold->resend_at = shard->now + hold->resend_delay;
}

static void
follow_acknowledgements(const struct shard *shard, struct flow *flow)
{
	struct inspection *inspection = flow->inspection;
	struct stream *stream = stream_of(flow);
	uint64_t before = stream->anchor;

	for (int side = 0; side < SIDE_COUNT; side++)
		inspection->streams[side].anchor =
			stream_position(&inspection->streams[side], flow->acked[side]);
	if (stream->anchor == before)
		return;
	inspection->hold.resend_at = inspection->hold.give_up_at = NEVER;
	if (stream->unsent && inspection->hold.stall_at == NEVER)
		hold_expect_more(shard, &inspection->hold);
}

/* A hello stays until the ServerHello, so that a swap shows for what it is. */
static void
drop_delivered(const struct shard *shard, struct flow *flow)
{
	struct stream *stream = stream_of(flow);

	if (!shard_holds(shard, flow) && flow->inspection->hold.promised <= stream->anchor)
		stream_drop(stream, stream->edge);
	else if (flow->protocol != PROTOCOL_TLS)
		stream->floor = most(stream->floor,
				     stream_drop(stream, least(stream->anchor, stream->edge)));
}

bool
hold_tidy(struct shard *shard, struct flow *flow)
{
	struct hold *hold = &flow->inspection->hold;
	struct stream *stream = stream_of(flow);

	if (!shard_holds(shard, flow))
		hold_release(shard, flow, UINT64_MAX);
	follow_acknowledgements(shard, flow);
	drop_delivered(shard, flow);
	uint64_t sent = stream->unsent ? stream->unsent->at + stream->unsent->sent : UINT64_MAX;

	if (!stream->unsent)
		hold->since = hold->stall_at = NEVER;
	else if (hold->since == NEVER)
		hold->since = shard->now;
	if (least(hold->promised, sent) > stream->anchor && hold->resend_at == NEVER) {
		hold->resend_delay = FIRST_RESEND;
		hold->resend_at = shard->now + FIRST_RESEND;
		hold->give_up_at = shard->now + HOLD_LIMIT;
	}
	return hold->promised > stream->anchor;
}

static uint64_t
deadline(const struct hold *hold)
{
	return least(after(hold->since, HOLD_LIMIT), hold->give_up_at);
}

uint64_t
hold_due(const struct hold *hold)
{
	return least(deadline(hold), least(hold->stall_at, hold->resend_at));
}

void
hold_wake(struct shard *shard, struct flow *flow)
{
	struct hold *hold = &flow->inspection->hold;

	if (deadline(hold) <= shard->now) {
		flow->end = FLOW_END_TIMEOUT;
		settle_cut(shard, flow);
		return;
	}
	if (hold->stall_at <= shard->now) {
		hold->stall_at = NEVER;
		end_stall(shard, flow);
	}
	if (hold->resend_at <= shard->now)
		resend(shard, flow);
}
