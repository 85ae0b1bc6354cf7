#include "gate/inspect/tcp.h"

#include "gate/cpu_quota.h"
#include "gate/deny.h"
#include "gate/forward.h"
#include "gate/inspect/apps.h"
#include "gate/inspect/dns_other_port.h"
#include "gate/inspect/dns_tcp.h"
#include "gate/inspect/http.h"
#include "gate/inspect/tcp_hold.h"
#include "gate/inspect/tcp_inject.h"
#include "gate/inspect/tls.h"
#include "gate/inspect/verdict.h"
#include "gate/log/capture.h"

#define QUOTA_EXEMPT_BYTES (4 * KIB) /* of memory, in the pieces that may_inspect() exempts */

static struct inspect_step
run_inspector(struct shard *shard, struct flow *flow, enum side side, struct span bytes)
{
	bool is_tls = flow->protocol ? flow->protocol == PROTOCOL_TLS
				     : bytes.data[0] == TLS_RECORD_HANDSHAKE;
	struct inspect_step step;

	if (side == SIDE_SANDBOX && dns_other_port_read(shard, flow, bytes, &step))
		return step;
	if (flow->protocol == PROTOCOL_DNS)
		return dns_tcp_read(shard, flow, side, bytes);
	if (side == SIDE_SANDBOX)
		return is_tls ? inspect_tls_client(shard, flow, bytes)
			      : inspect_http_client(shard, flow, bytes);
	return is_tls ? inspect_tls_server(shard, flow, bytes)
		      : inspect_http_server(shard, flow, bytes);
}

static void
fail_no_room(struct shard *shard, struct flow *flow)
{
	flow->may_be_inspected = false;
	if (shard_must_hold(shard, flow) || flow->needs_label) {
		deny_flow(shard, flow, REASON_NO_ROOM);
		return;
	}
	flow->labelled = true;
	inspect_verdict_bypass(shard, flow);
}

/*
 * Without `may_allow`, the first message that the inspector allows aborts the flow, as `no_room`.
 */
static void
inspect_stream(struct shard *shard, struct flow *flow, enum side side, bool may_allow)
{
	struct tcp_stream *stream = &flow->inspection->streams[side];
	struct span bytes;

	while (flow->state != FLOW_RESET) {
		if (!reassembly_gather(stream, &bytes)) {
			fail_no_room(shard, flow);
			return;
		}
		struct inspect_step step = bytes.length ? run_inspector(shard, flow, side, bytes)
							: (struct inspect_step){STEP_STOP, 0};

		if (step.kind == STEP_STOP)
			return;
		if (step.kind == STEP_WAIT) {
			/* Rewind to the start of the message, which is read again later. */
			reassembly_advance(stream, 0);
			flow->inspection->hold.waits_for_server = true;
			return;
		}
		if (step.kind == STEP_ALLOW && may_allow) {
			reassembly_advance(stream, step.allowed);
		} else if (step.kind == STEP_ALLOW || !reassembly_keep(stream, bytes)) {
			fail_no_room(shard, flow);
			return;
		} else if (side == SIDE_SANDBOX) {
			tcp_hold_schedule_ack(shard, &flow->inspection->hold);
		}
	}
}

/*
 * On a connection that is under way, room comes free as gaps fill and ACKs arrive. So the segment
 * is dropped as if by congestion, and TCP retransmits it. Otherwise the flow is denied.
 */
static void
handle_no_room(struct shard *shard, struct flow *flow, const struct packet *segment)
{
	const struct tcp_stream *stream = &flow->inspection->streams[segment->side];
	bool may_free_up =
		reassembly_position(stream, segment->seq) > reassembly_read_position(stream) ||
		stream->acked < stream->allowed;

	if (segment->side == SIDE_WORLD && !shard_must_hold(shard, flow))
		inspection_ignore_server(flow);
	else if (!flow->has_request || !shard_must_hold(shard, flow) || !may_free_up)
		fail_no_room(shard, flow);
}

/*
 * Some bytes are inspected even over the CPU quota, or a sandbox could use that up to hide a
 * violation: the start of a connection's first hello or request, and of a later one for which
 * handle_no_room() would abort the connection. A later one aborts it anyway, once it has been
 * evaluated, so the sandbox's open connections bound the work.
 */
static bool
may_inspect(struct shard *shard, struct flow *flow, const struct packet *segment)
{
	const struct tcp_stream *stream = &flow->inspection->streams[segment->side];

	if (cpu_quota_has_room(shard, shard_sandbox(shard, flow)))
		return true;
	if (flow->has_request && (segment->side == SIDE_WORLD || stream->acked < stream->allowed))
		return false;
	return shard_must_hold(shard, flow) && stream->bytes < QUOTA_EXEMPT_BYTES &&
	       reassembly_position(stream, segment->seq) == reassembly_read_position(stream);
}

static bool
store(struct shard *shard, struct flow *flow, const struct packet *segment, uint64_t from,
      bool is_sent)
{
	struct sandbox *sandbox = shard_sandbox(shard, flow);

	if (may_inspect(shard, flow, segment) &&
	    reassembly_store(&flow->inspection->streams[segment->side], segment, from, is_sent)) {
		cpu_quota_charge(shard, sandbox, CPU_COST_SEGMENT);
		return true;
	}
	handle_no_room(shard, flow, segment);
	return false;
}

static bool
is_in_window(const struct tcp_stream *stream, uint64_t at)
{
	return at + REASSEMBLY_WINDOW_MAX >= stream->acked &&
	       at <= stream->acked + REASSEMBLY_WINDOW_MAX;
}

/*
 * Inspects a segment that is not held, and is forwarded unless its content aborts the flow. False
 * if it must be dropped.
 */
static bool
inspect_passively(struct shard *shard, struct flow *flow, const struct packet *segment)
{
	struct tcp_stream *stream = &flow->inspection->streams[segment->side];
	uint64_t at = reassembly_position(stream, segment->seq);
	uint64_t read = reassembly_read_position(stream);

	if (at + packet_data(segment).length <= read || !is_in_window(stream, at))
		return true;
	if (!store(shard, flow, segment, max_u64(at, read), true))
		return segment->side == SIDE_WORLD ? flow->ignores_server : !flow->parsing_client;
	inspect_stream(shard, flow, segment->side, true);
	if (segment->side == SIDE_WORLD)
		reassembly_drop(stream, flow->ignores_server ? UINT64_MAX : stream->allowed);
	return true;
}

/*
 * Forwards the part of a retransmitted segment that lies between the positions `freed` and
 * `allowed`.
 */
static void
forward_allowed_part(struct shard *shard, struct flow *flow, struct packet *segment, uint64_t at)
{
	const struct tcp_stream *stream = &flow->inspection->streams[SIDE_SANDBOX];
	size_t length = packet_data(segment).length;
	uint64_t from = max_u64(at, stream->freed), to = min_u64(at + length, stream->allowed);

	if (from == at && to == at + length)
		forward_packet(shard, flow, segment);
	else if (from < to)
		forward_slice(shard, flow, segment, from - at, to - from);
	else if (at + length <= stream->freed)
		forward_without_data(shard, flow, segment);
}

/* A keep-alive repeats the last byte, with any value (RFC 9293 section 3.8.4). */
static bool
may_be_keep_alive(const struct tcp_stream *stream, size_t length, uint64_t end)
{
	return length == 1 && end >= piece_end(TAILQ_LAST(&stream->pieces, piece_queue));
}

static void
hold_segment(struct shard *shard, struct flow *flow, struct packet *segment)
{
	struct tcp_stream *stream = &flow->inspection->streams[SIDE_SANDBOX];
	size_t length = packet_data(segment).length;
	uint64_t at = reassembly_position(stream, segment->seq), end = at + length;

	if (!is_in_window(stream, at))
		return;
	/* The server has that byte, so this can only be a keep-alive. */
	if (length == 1 && end == stream->acked) {
		forward_packet(shard, flow, segment);
		return;
	}
	if (!TAILQ_EMPTY(&stream->pieces) && !may_inspect(shard, flow, segment)) {
		handle_no_room(shard, flow, segment);
		return;
	}
	enum reassembly_overlap overlap = reassembly_compare(stream, segment);

	if (overlap == OVERLAP_CONFLICT && !may_be_keep_alive(stream, length, end)) {
		deny_flow(shard, flow, REASON_MALFORMED);
		return;
	}
	if (overlap == OVERLAP_CONFLICT)
		return;
	bool is_new = overlap == OVERLAP_NONE && at >= stream->freed && end > stream->allowed;

	if (!is_new)
		forward_allowed_part(shard, flow, segment, at);
	if (end <= stream->allowed)
		return;
	bool may_allow =
		!flow->has_request || cpu_quota_has_room(shard, shard_sandbox(shard, flow));

	segment->held_since = shard->now;
	bool is_held =
		store(shard, flow, segment, is_new ? at : max_u64(at, stream->allowed), false);

	segment->held_since = 0;
	if (!is_held)
		return;
	/*
	 * Of a segment that overlaps others only the missing bytes are held, so it is captured
	 * itself.
	 */
	if (is_new)
		log_capture_mark_held(shard);
	/*
	 * The server cannot report a gap that it never sees, so the gateway sends the duplicate
	 * ACK.
	 */
	if (at > reassembly_read_position(stream))
		tcp_inject_ack(shard, flow, segment);
	if (!flow->inspection->hold.waits_for_server)
		inspect_stream(shard, flow, SIDE_SANDBOX, may_allow);
	tcp_hold_release_allowed(shard, flow);
}

static bool
awaits_server(const struct shard *shard, const struct flow *flow)
{
	return flow->protocol == PROTOCOL_DNS ? dns_tcp_awaits_server(shard, flow)
					      : inspect_http_awaits_server(shard, flow);
}

void
inspect_tcp_resume(struct shard *shard, struct flow *flow)
{
	struct tcp_hold *hold = &flow->inspection->hold;

	if (!hold->waits_for_server || (flow->parsing_client && awaits_server(shard, flow)))
		return;
	hold->waits_for_server = false;
	if (!flow->parsing_client)
		return;
	inspect_stream(shard, flow, SIDE_SANDBOX, true);
	tcp_hold_release_allowed(shard, flow);
}

/* In every protocol that is inspected the client sends first, so this is some other protocol. */
static void
handle_server_first(struct shard *shard, struct flow *flow, struct packet *segment)
{
	flow->ignores_server = true;
	if (!flow->named || flow->opaque) {
		inspect_verdict_bypass(shard, flow);
		if (!apps_probe(shard, flow, SIDE_WORLD, packet_data(segment)))
			return;
	}
	forward_packet(shard, flow, segment);
}

/*
 * A SYN has data under TCP Fast Open, which only monitor mode lets a client use. The data is
 * inspected before the SYN is forwarded, as the first bytes of its stream.
 */
void
inspect_tcp_syn(struct shard *shard, struct flow *flow, struct packet *syn)
{
	struct packet data = *syn;

	data.seq++;
	/* The server's stream was set up before its first sequence number was known. */
	if (flow->inspection && syn->side == SIDE_WORLD && flow->state == FLOW_OPENING) {
		struct tcp_stream *stream = &flow->inspection->streams[SIDE_WORLD];

		reassembly_clear(stream);
		reassembly_init(stream, stream->memory, data.seq);
	}
	if (packet_data(syn).length && (syn->side == SIDE_SANDBOX || flow->has_request)) {
		if (!inspection_get(shard, flow))
			fail_no_room(shard, flow);
		else if (syn->side == SIDE_SANDBOX || !flow->ignores_server)
			inspect_passively(shard, flow, &data);
	}
	forward_packet(shard, flow, syn);
}

void
inspect_tcp_segment(struct shard *shard, struct flow *flow, struct packet *segment)
{
	bool from_client = segment->side == SIDE_SANDBOX;

	/*
	 * TCP takes an urgent byte out of the stream, so the server would not read what was
	 * inspected.
	 */
	if (from_client && (segment->flags & TH_URG) && !flow->opaque &&
	    deny_flow(shard, flow, REASON_MALFORMED))
		return;
	if (!packet_data(segment).length || (!from_client && flow->ignores_server)) {
		forward_packet(shard, flow, segment);
		return;
	}
	if (!from_client && !flow->protocol) {
		handle_server_first(shard, flow, segment);
		return;
	}
	if (from_client && segment->seq == flow->first_seq + 1 &&
	    packet_data(segment).data[0] != TLS_RECORD_HANDSHAKE)
		flow->may_be_inspected = false;
	if (!flow->inspection) {
		if (!inspection_get(shard, flow)) {
			fail_no_room(shard, flow);
			forward_packet(shard, flow, segment);
			return;
		}
		tcp_hold_track(shard, flow, segment);
	}
	if (from_client && shard_must_hold(shard, flow))
		hold_segment(shard, flow, segment);
	else if (inspect_passively(shard, flow, segment) &&
		 (!from_client || apps_count_incomplete(shard, flow)))
		forward_packet(shard, flow, segment);
}
