/*
 * Tracks a TCP connection's sequence numbers, so that a segment counts as part of it only if the
 * receiver could accept it. Only forwarded segments update the state. For the worker that owns the
 * flow.
 */
#pragma once

#include "flow/flow.h"

enum tcp_track_result {
	TCP_TRACK_INVALID, /* not part of this connection */
	TCP_TRACK_VALID,
	TCP_TRACK_DUPLICATE, /* a duplicate that is of no use to anyone */
	TCP_TRACK_LATE, /* the connection has been reset */
	TCP_TRACK_ABORT, /* the sandbox's reset, beyond what has been forwarded */
	TCP_TRACK_OLD_SYN, /* perhaps a delayed SYN, from just before this connection */
	TCP_TRACK_REOPEN, /* a SYN that starts another connection between the same ports */
};

static inline bool
seq_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

/* The largest window that the receiver of side `from`'s bytes could offer. */
static inline uint32_t
tcp_track_window(const struct flow *flow, enum side from)
{
	return UINT32_C(1) << flow->window_bits[from];
}

static inline bool
tcp_track_in_window(const struct flow *flow, enum side from, uint32_t seq)
{
	uint32_t window = tcp_track_window(flow, from);

	return seq - flow->sent[from] + window <= 2 * window;
}

/*
 * Whether side `of` could have been sent this acknowledgement on this connection. A delayed segment
 * of an earlier connection between the same ports may lie in the window, but seldom passes this
 * test too.
 */
static inline bool
tcp_track_ack_is_valid(const struct flow *flow, enum side of, uint32_t ack)
{
	uint32_t history = min_u64(flow_bytes(flow, of), UINT32_C(1) << 29);

	return ack - (flow->acked[of] - history) <=
	       history + (flow->sent[of] - flow->acked[of]) + tcp_track_window(flow, of);
}

/* Advances `sent` past a segment that takes `length` sequence numbers from `seq`. */
static inline void
tcp_track_advance(struct flow *flow, enum side from, uint32_t seq, uint32_t length)
{
	if (length && seq_before(flow->sent[from], seq + length))
		flow->sent[from] = seq + length;
}

/* How far the bytes of side `of` are acknowledged, once `ack` has been forwarded. */
static inline uint32_t
tcp_track_acknowledged(const struct flow *flow, enum side of, uint32_t ack)
{
	uint32_t sent = flow->sent[of], acked = flow->acked[of];

	ack = seq_before(sent, ack) ? sent : ack;
	return seq_before(acked, ack) ? ack : acked;
}

/* Whether some TCP could send these flags together, and a SYN's options can be parsed. */
bool tcp_track_is_sane(const struct packet *packet);
bool tcp_track_is_first_syn(const struct packet *packet);

/* Starts from the flow's first packet: a SYN or, in monitor mode, any segment of a connection. */
void tcp_track_start(struct flow *flow, const struct packet *packet);
enum tcp_track_result tcp_track_check(const struct flow *flow, const struct packet *packet);
/* Call for a valid segment, when it is forwarded. */
void tcp_track_update(struct flow *flow, const struct packet *packet);
/* The world's window in bytes, as of its latest segment outside the fast path. */
uint32_t tcp_track_world_window(const struct flow *flow);
/* The shift of the windows that `side` advertises, and the shift that a SYN offers. */
uint8_t tcp_track_scale(const struct flow *flow, enum side side);
uint8_t tcp_track_offered_scale(const struct packet *syn);
