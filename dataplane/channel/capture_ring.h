/*
 * The ring that carries one worker's captured packets to the capture thread. It has one producer
 * and one consumer, and neither ever waits. Entries contain no pointers, and their times never
 * decrease.
 */
#pragma once

#include "base/addr.h"
#include "channel/ring.h"

#define CAPTURE_RING_BYTES (64 * MIB)
/*
 * The worker repeats a sandbox's CAPTURE_ENTRY_SANDBOX, so that none of its packets comes more than
 * this long after one.
 */
#define CAPTURE_NAME_LIFETIME SECOND
/*
 * A CAPTURE_ENTRY_LOSS is queued this long after the first lost packet, or once the ring has room.
 */
#define CAPTURE_LOSS_DELAY (10 * MILLISECOND)

enum capture_entry_type {
	CAPTURE_ENTRY_PACKET, /* `bytes` is the frame */
	CAPTURE_ENTRY_SANDBOX, /* `bytes` is the id, or the network's name, without a NUL */
	CAPTURE_ENTRY_LOSS, /* follows a CAPTURE_ENTRY_SANDBOX, as a packet does */
	CAPTURE_ENTRY_END, /* the generation has been removed */
};

enum capture_flag {
	/* The gateway built it: a reject, an ACK or a retransmission. */
	CAPTURE_FLAG_GENERATED = 1 << 0,
	CAPTURE_FLAG_HELD = 1 << 1, /* it waited for its verdict, which came at `time` */
	CAPTURE_FLAG_FIRST = 1 << 2, /* it belongs to one of its sandbox's first violations */
	/* It is on that leg of a diverted connection, whose handshake has neither flag. */
	CAPTURE_FLAG_CLIENT_LEG = 1 << 3,
	CAPTURE_FLAG_SERVER_LEG = 1 << 4,
};

/* A forwarded frame is captured as it was sent, and any other as it was received. */
struct capture_packet_info {
	uint64_t flow_id; /* 0 if there is no flow */
	uint32_t wire_length;
	uint32_t held_for; /* in microseconds */
	uint8_t from; /* enum side; for a generated frame, the side that it appears to come from */
	uint8_t verdict; /* enum verdict */
	/* enum reason. A plain drop, as of a stale retransmission, is a denial without a reason. */
	uint8_t reason;
	uint8_t flags; /* enum capture_flag */
};

struct capture_entry {
	uint32_t size; /* with its bytes and padding */
	uint16_t length; /* of its bytes */
	uint8_t type; /* enum capture_entry_type */
	uint64_t time; /* on the engine's clock */
	uint64_t generation; /* 0 for traffic of no sandbox, which has no CAPTURE_ENTRY_SANDBOX */
	union {
		struct capture_packet_info packet;
		struct {
			struct addr key; /* as in struct sandbox_ident */
			bool is_network;
			bool by_mac;
		} sandbox;
		struct {
			uint64_t packets; /* dropped for lack of room, from `since` to `time` */
			uint64_t since;
		} loss;
	};
	uint8_t bytes[];
};

struct capture_ring {
	struct ring ring; /* of struct capture_entry */
};

/* `bytes` is a power of two, 1 MiB or more. NULL if memory ran out. */
struct capture_ring *capture_ring_create(size_t bytes);
void capture_ring_destroy(struct capture_ring *capture_ring);

/* For the worker. Queues a copy of `entry` and its bytes. Returns its size, or 0 without room. */
size_t capture_ring_publish(struct capture_ring *capture_ring, const struct capture_entry *entry,
			    const void *bytes);

/* For the consumer: the oldest entry, or NULL. It stays in place until capture_ring_consume(). */
static inline const struct capture_entry *
capture_ring_peek(struct capture_ring *capture_ring)
{
	return ring_peek(&capture_ring->ring);
}

static inline void
capture_ring_consume(struct capture_ring *capture_ring)
{
	ring_consume(&capture_ring->ring);
}
