#include "flow/tcp_track.h"

#define UNSCALED_BITS 16
#define SCALE_MAX 14 /* RFC 7323 section 2.3 */
#define BOTH_FINS 3
#define DEFAULT_MSS_IPV4 536 /* RFC 9293 section 3.7.1 */
#define DEFAULT_MSS_IPV6 1220
#define OLD_SYN_RANGE (UINT32_C(1) << 26) /* 4 s of Linux's clock for initial sequence numbers */

struct syn_options {
	uint16_t mss;
	uint8_t window_bits; /* 0 if no scaling is offered */
	bool sack;
	bool malformed;
};

static struct syn_options
parse_syn_options(const struct packet *syn)
{
	struct cursor options = packet_tcp_options(syn);
	struct syn_options offered = {syn->kind == PACKET_IPV4 ? DEFAULT_MSS_IPV4
							       : DEFAULT_MSS_IPV6};

	for (struct tcp_option option; packet_next_tcp_option(&options, &option);) {
		if (option.kind == TCPOPT_WINDOW && option.whole.length == TCPOLEN_WINDOW)
			offered.window_bits =
				UNSCALED_BITS + min_u64(option.whole.data[2], SCALE_MAX);
		if (option.kind == TCPOPT_MAXSEG && option.whole.length == TCPOLEN_MAXSEG)
			offered.mss = bytes_u16(option.whole.data + 2) ?: offered.mss;
		offered.sack |= option.kind == TCPOPT_SACK_PERMITTED;
	}
	offered.malformed = options.failed;
	return offered;
}

bool
tcp_track_is_sane(const struct packet *packet)
{
	if (packet->flags & TH_SYN)
		return !(packet->flags & (TH_FIN | TH_RST)) && !parse_syn_options(packet).malformed;
	return packet->flags & (TH_ACK | TH_RST);
}

bool
tcp_track_is_first_syn(const struct packet *packet)
{
	return (packet->flags & (TH_SYN | TH_ACK)) == TH_SYN;
}

static void
start_side(struct flow *flow, enum side side, uint32_t next)
{
	flow->sent[side] = flow->acked[side] = flow->parse_from[side] = next;
}

void
tcp_track_start(struct flow *flow, const struct packet *packet)
{
	enum side from = packet->side, to = side_opposite(from);

	start_side(flow, from, packet->seq + !!(packet->flags & TH_SYN));
	flow->first_seq = packet->seq;
	flow->window_bits[from] = flow->window_bits[to] = UNSCALED_BITS + SCALE_MAX;
	flow->state = tcp_track_is_first_syn(packet) ? FLOW_OPENING : FLOW_OPEN;
	if (flow->state == FLOW_OPEN)
		start_side(flow, to, packet->ack);
}

static bool
within(uint32_t seq, uint32_t first, uint32_t last)
{
	return seq - first <= last - first;
}

static bool
answers_syn(const struct flow *flow, const struct packet *packet)
{
	return packet->side != flow_client(flow) && (packet->flags & TH_ACK) &&
	       within(packet->ack, flow->first_seq + 1, flow->sent[flow_client(flow)]);
}

static enum tcp_track_result
check_syn(const struct flow *flow, const struct packet *packet)
{
	if (!tcp_track_is_first_syn(packet)) {
		if (flow->state == FLOW_RESET)
			return TCP_TRACK_LATE;
		return answers_syn(flow, packet) ? TCP_TRACK_VALID : TCP_TRACK_INVALID;
	}
	bool from_client = packet->side == flow_client(flow);

	if (from_client && packet->seq == flow->first_seq && flow->state < FLOW_CLOSED)
		return flow->state >= FLOW_OPEN ? TCP_TRACK_DUPLICATE : TCP_TRACK_VALID;
	if (flow->state >= FLOW_CLOSING)
		return TCP_TRACK_REOPEN;
	/* The sandbox may end its own connection this way; someone in the world may not. */
	if (packet->side == SIDE_WORLD)
		return TCP_TRACK_INVALID;
	return from_client && flow->first_seq - packet->seq <= OLD_SYN_RANGE ? TCP_TRACK_OLD_SYN
									     : TCP_TRACK_REOPEN;
}

/*
 * Checks a segment that comes before the SYN-ACK. A server that still has an older connection
 * answers the SYN with a bare ACK, and the client then resets that connection. Both are valid.
 */
static enum tcp_track_result
check_unanswered(const struct flow *flow, const struct packet *packet)
{
	bool from_client = packet->side == flow_client(flow);

	if (packet_data(packet).length && !(packet->flags & TH_RST))
		return TCP_TRACK_INVALID;
	if (packet->flags & TH_RST)
		return from_client || answers_syn(flow, packet) ? TCP_TRACK_VALID
								: TCP_TRACK_INVALID;
	return from_client || (packet->flags & TH_FIN) ? TCP_TRACK_INVALID : TCP_TRACK_VALID;
}

/* A receiver accepts a reset only at the exact next sequence number (RFC 5961 section 3.2). */
static bool
could_reset(const struct flow *flow, const struct packet *packet)
{
	if (flow->state == FLOW_OPENING && packet->side != flow_client(flow))
		return true;
	return within(packet->seq, flow->acked[packet->side] - (flow->fins >> packet->side & 1),
		      flow->sent[packet->side]);
}

/* Whether the segment has data beyond a FIN, or is a FIN before data that was already sent. */
static bool
contradicts_end(const struct flow *flow, const struct packet *packet)
{
	uint32_t length = packet_data(packet).length, end = packet->seq + length;
	bool has_ended = flow->fins >> packet->side & 1;
	uint32_t data_end = flow->sent[packet->side] - has_ended;

	if (has_ended && (length || (packet->flags & TH_FIN)) && seq_before(data_end, end))
		return true;
	return (packet->flags & TH_FIN) && seq_before(end, data_end);
}

enum tcp_track_result
tcp_track_check(const struct flow *flow, const struct packet *packet)
{
	enum side from = packet->side;
	uint32_t length = packet_data(packet).length;

	if (packet->flags & TH_SYN)
		return check_syn(flow, packet);
	if (flow->state == FLOW_RESET)
		return TCP_TRACK_LATE;
	if (flow->state == FLOW_OPENING)
		return check_unanswered(flow, packet);
	if (!tcp_track_in_window(flow, from, packet->seq))
		return TCP_TRACK_INVALID;
	if (packet->flags & TH_RST) {
		if (from == SIDE_WORLD || could_reset(flow, packet))
			return TCP_TRACK_VALID;
		return seq_before(packet->seq, flow->acked[from]) ? TCP_TRACK_DUPLICATE
								  : TCP_TRACK_ABORT;
	}
	if (contradicts_end(flow, packet) ||
	    !tcp_track_ack_is_valid(flow, side_opposite(from), packet->ack))
		return TCP_TRACK_INVALID;
	return flow->state == FLOW_CLOSED && length && from == SIDE_SANDBOX ? TCP_TRACK_DUPLICATE
									    : TCP_TRACK_VALID;
}

static void
update_for_syn(struct flow *flow, const struct packet *packet)
{
	enum side from = packet->side, to = side_opposite(from);
	struct syn_options offered = parse_syn_options(packet);

	if (flow->state == FLOW_OPENING && from == flow_client(flow)) {
		flow->window_bits[to] = offered.window_bits;
		flow->mss = min_u64(offered.mss, FLOW_MSS_MAX);
	} else if (flow->state <= FLOW_ANSWERED && from != flow_client(flow)) {
		/* Under SYN cookies a second answer may bring another sequence number. */
		start_side(flow, from, packet->seq + 1);
		flow->window_bits[from] = max_u64(flow->window_bits[from], UNSCALED_BITS);
		flow->window_bits[to] = max_u64(offered.window_bits, UNSCALED_BITS);
		flow->has_sack = offered.sack;
		flow->has_window_scale = offered.window_bits;
		flow->mss = min_u64(flow->mss, offered.mss);
		flow->state = FLOW_ANSWERED;
	}
	tcp_track_advance(flow, from, packet->seq + 1, packet_data(packet).length);
}

/* A segment that arrives out of order has an old window, which is ignored. */
static void
update_window(struct flow *flow, const struct packet *packet)
{
	uint16_t window = packet_tcp_window(packet);

	if (packet->flags & TH_SYN)
		window = max_u64(window >> (flow->window_bits[SIDE_SANDBOX] - UNSCALED_BITS),
				 !!window);
	if (!seq_before(packet->ack, flow->acked[SIDE_SANDBOX]))
		flow->world_window = window;
}

uint32_t
tcp_track_world_window(const struct flow *flow)
{
	return (uint32_t)flow->world_window << (flow->window_bits[SIDE_SANDBOX] - UNSCALED_BITS);
}

uint8_t
tcp_track_scale(const struct flow *flow, enum side side)
{
	return flow->has_window_scale ? flow->window_bits[side_opposite(side)] - UNSCALED_BITS : 0;
}

uint8_t
tcp_track_offered_scale(const struct packet *syn)
{
	return max_u64(parse_syn_options(syn).window_bits, UNSCALED_BITS) - UNSCALED_BITS;
}

void
tcp_track_update(struct flow *flow, const struct packet *packet)
{
	enum side from = packet->side, to = side_opposite(from);
	bool fin = packet->flags & TH_FIN;

	if (packet->flags & TH_RST) {
		if (could_reset(flow, packet))
			flow->state = FLOW_RESET;
		return;
	}
	if (packet->flags & TH_SYN)
		update_for_syn(flow, packet);
	if (flow->state == FLOW_OPENING || tcp_track_is_first_syn(packet))
		return;
	if (from == SIDE_WORLD)
		update_window(flow, packet);
	tcp_track_advance(flow, from, packet->seq, packet_data(packet).length + fin);
	flow->acked[to] = tcp_track_acknowledged(flow, to, packet->ack);
	if (fin)
		flow->fins |= from == SIDE_SANDBOX ? 1 << SIDE_SANDBOX : 1 << SIDE_WORLD;
	if (flow->state == FLOW_ANSWERED && from == flow_client(flow))
		flow->state = FLOW_OPEN;
	if (flow->fins == BOTH_FINS)
		flow->state =
			flow->acked[from] == flow->sent[from] && flow->acked[to] == flow->sent[to]
				? FLOW_CLOSED
				: FLOW_CLOSING;
}
