/*
 * The stored format of capture. Pure.
 *
 * A segment is a sequence of blocks. A block is a header and a body. The body holds packets of one
 * generation, each a struct capture_packet and its frame, with no padding. Numbers are
 * little-endian, times are nanoseconds since 1970, and checksums are CRC-32.
 */
#pragma once

#include "base/util.h"

#define CAPTURE_BLOCK_MAGIC "SPCB"
#define CAPTURE_BLOCK_VERSION 1
#define CAPTURE_ID_MAX 128
/* The packet that takes a block to this size is its last. */
#define CAPTURE_BLOCK_FULL (64 * KIB)
#define CAPTURE_BLOCK_BODY_MAX \
	(CAPTURE_ID_MAX + CAPTURE_BLOCK_FULL + sizeof(struct capture_packet) + UINT16_MAX)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "capture files are little-endian");

/* The least and greatest time and flow id of some packets. The ids are 0 if none has a flow. */
struct capture_range {
	uint64_t since;
	uint64_t until;
	uint64_t first_flow;
	uint64_t last_flow;
};

struct capture_block {
	char magic[4];
	uint8_t version;
	uint8_t has_first_violation; /* holds a packet of one of the sandbox's first violations */
	uint8_t id_length; /* of the sandbox id that starts the body of a segment's first block */
	uint8_t owner_length; /* prefix of that id: all of it, or the network's name */
	uint32_t length; /* of the body */
	uint32_t packets;
	uint64_t generation;
	/* The generation's earlier packets. These counts show a reader that some are missing. */
	uint64_t stored_before;
	uint64_t dropped_before;
	struct capture_range range;
	uint32_t body_checksum;
	uint32_t checksum; /* of the header's other fields */
};

/* The fields are those of a capture ring's entry. */
struct __attribute__((packed)) capture_packet {
	uint64_t time; /* since 1970 */
	uint64_t flow; /* or 0 */
	uint32_t wire_length;
	uint32_t held_for; /* microseconds */
	uint16_t length; /* of `frame` */
	uint8_t from; /* enum side */
	uint8_t verdict; /* enum verdict */
	uint8_t reason; /* enum reason, which is the alert's `signature_id` */
	/* The gateway's own (1), held (2), of a first violation (4), client leg (8), server leg
	 * (16). */
	uint8_t flags;
	uint8_t frame[]; /* Ethernet */
};

_Static_assert(sizeof(struct capture_block) == 80 && sizeof(struct capture_packet) == 30,
	       "the format");

/* A `range` whose `until` is 0 is empty. */
static inline void
capture_range_widen(struct capture_range *range, const struct capture_range *more)
{
	range->since = range->until ? min_u64(range->since, more->since) : more->since;
	range->until = max_u64(range->until, more->until);
	range->first_flow = min_u64(range->first_flow - 1, more->first_flow - 1) + 1;
	range->last_flow = max_u64(range->last_flow, more->last_flow);
}

/* A `wanted` range without flow ids matches every flow. */
static inline bool
capture_range_overlaps(const struct capture_range *range, const struct capture_range *wanted)
{
	return range->since <= wanted->until && range->until >= wanted->since &&
	       (wanted->last_flow == 0 ||
		(range->first_flow <= wanted->last_flow && range->last_flow >= wanted->first_flow));
}

static inline size_t
capture_packet_size(const struct capture_packet *packet)
{
	return sizeof(*packet) + packet->length;
}
