/*
 * The packets that one worker keeps for capture, on their way to the control side. One producer and
 * one consumer, and neither ever waits. Entries point to nothing, and their times never go back.
 */
#pragma once

#include "base/addr.h"
#include "base/util.h"

#define TAP_BYTES (64 * MIB)
/* A sandbox's TAP_PACKET is never later than this after a TAP_SANDBOX for its generation. */
#define TAP_NAME_LIFE SECOND
/* A TAP_LOSS comes so long after its first packet, or once the tap has room again. */
#define TAP_LOSS_DELAY (10 * MILLISECOND)

enum tap_type {
	TAP_PACKET, /* `bytes` is the frame */
	TAP_SANDBOX, /* `bytes` is its id, or its network's name, without a NUL */
	TAP_LOSS, /* it follows a TAP_SANDBOX as a packet does */
	TAP_END, /* the generation has been removed */
};

enum tap_flag {
	TAP_OWN = 1 << 0, /* the gateway made it: a refusal, an acknowledgement or a resend */
	TAP_HELD = 1 << 1, /* it waited for its verdict, which came at `time` */
	TAP_FIRST = 1 << 2, /* it belongs to one of its sandbox's first violations */
};

/* A frame that crossed is as it left, and any other as it came. */
struct tap_packet {
	uint64_t flow_id; /* 0 if there is no flow */
	uint32_t wire_length;
	uint32_t held_for; /* in microseconds */
	uint8_t from; /* enum side; for the gateway's own, the side that it speaks for */
	uint8_t verdict; /* enum verdict */
	/* enum reason. A denial has none if it is a mere drop, as of a stale retransmission. */
	uint8_t reason;
	uint8_t flags; /* enum tap_flag */
};

struct tap_entry {
	uint32_t size; /* with its bytes and padding */
	uint16_t length; /* of its bytes */
	uint8_t type; /* enum tap_type */
	uint64_t time; /* on the engine's clock */
	uint64_t generation; /* 0 for what is no sandbox's, which has no TAP_SANDBOX */
	union {
		struct tap_packet packet;
		struct {
			struct addr key; /* as in struct subject */
			bool is_network;
			bool by_mac;
		} sandbox;
		struct {
			uint64_t packets; /* that found no room, from `since` to `time` */
			uint64_t since;
		} loss;
	};
	uint8_t bytes[];
};

struct tap;

/* `bytes` is a power of two, 1 MiB or more. NULL if memory ran out. */
struct tap *tap_create(size_t bytes);
void tap_destroy(struct tap *tap);
/* Touches its pages. */
void tap_warm(struct tap *tap);

/* For the consumer: the oldest entry, or NULL. It stays in place until tap_consume(). */
const struct tap_entry *tap_peek(struct tap *tap);
void tap_consume(struct tap *tap);

/* For the worker. Queues a copy of `entry` and its bytes. Returns its size, or 0 without room. */
size_t tap_publish(struct tap *tap, const struct tap_entry *entry, const void *bytes);
size_t tap_size(const struct tap *tap);
size_t tap_backlog(struct tap *tap);
/* Bytes ever queued, and ever consumed. Any thread. */
uint64_t tap_position(const struct tap *tap);
uint64_t tap_consumed(const struct tap *tap);
