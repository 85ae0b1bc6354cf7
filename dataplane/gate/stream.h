/*
 * One direction of a TCP connection, put back in order. It keeps segments, which never overlap,
 * until they have been read, sent and acknowledged. Positions are sequence numbers that do not
 * wrap.
 *
 *        floor         anchor                 edge         edge + unit_length
 *   -------|-------------|----------------------|------------------|---------------
 *   dropped  kept, or body; may cross, unchanged | read, not cleared | out of order
 */
#pragma once

#include <sys/queue.h>

#include "proto/packet.h"
#include "sandbox/pool.h"

#define STREAM_BYTES_MAX (4 * MIB)
/* No TCP window is larger. Refusing all beyond it keeps positions from aliasing. */
#define STREAM_REACH (UINT64_C(1) << 30)

struct piece {
	TAILQ_ENTRY(piece) link;
	uint64_t at;
	uint16_t sent; /* bytes of its data */
	bool came_early; /* ahead of bytes before it */
	bool is_forfeited;
	struct packet packet;
	uint8_t frame[];
};

TAILQ_HEAD(piece_queue, piece);

struct stream {
	struct piece_queue pieces;
	struct piece *unread; /* the first that may have bytes still to be read */
	struct piece *unsent; /* the first that has bytes still to be sent */
	struct share *memory;
	uint64_t floor;
	uint64_t anchor; /* what the receiver has acknowledged */
	uint64_t edge;
	uint8_t *unit; /* the start of a hello, head or message that needs more bytes */
	uint32_t unit_length;
	uint32_t unit_size;
	uint32_t bytes; /* that the pieces take */
	uint32_t steps; /* walked along the pieces, for the owner to charge */
};

enum stream_overlap {
	OVERLAP_CONFLICT,
	OVERLAP_NONE,
	OVERLAP_SAME,
};

static inline uint64_t
piece_end(const struct piece *piece)
{
	return piece->at + packet_data(&piece->packet).length;
}

static inline uint64_t
stream_position(const struct stream *stream, uint32_t seq)
{
	return stream->anchor + (int32_t)(seq - (uint32_t)stream->anchor);
}

static inline uint64_t
stream_read_position(const struct stream *stream)
{
	return stream->edge + stream->unit_length;
}

void stream_init(struct stream *stream, struct share *memory, uint32_t seq);
/* Frees all that it keeps. */
void stream_clear(struct stream *stream);

enum stream_overlap stream_compare(struct stream *stream, const struct packet *segment);
/* Keeps those of the segment's bytes from position `from` on that it lacks. False if there is no
 * room. */
bool stream_store(struct stream *stream, const struct packet *segment, uint64_t from, bool is_sent);
/* Drops the pieces that end at or before `limit`, and returns where the last ended, or 0. */
uint64_t stream_drop(struct stream *stream, uint64_t limit);
/* Moves `unsent` past the pieces that have been sent whole. */
void stream_note_sent(struct stream *stream);

/*
 * The bytes from the edge on, with one more piece's than last time. Empty if no more have come, and
 * false if there is no room to join them. The caller then either keeps them, or clears some.
 */
bool stream_gather(struct stream *stream, struct span *bytes);
bool stream_keep(struct stream *stream, struct span bytes);
void stream_advance(struct stream *stream, uint64_t count);
