/* A vault in a folder of its own, with two taps that the test fills. Each frame holds a serial. */
#pragma once

#include "capture/exporter.h"
#include "capture/vault.h"
#include "harness.h"

#define FRAME_SIZE 1000
#define SERIALS_MAX 100000
#define ROOMY (1000 * MIB)
#define WEEK (168 * HOUR)
#define QUERY(...) (&(struct exporter_query){__VA_ARGS__})
#define GENERATION(number) .generations = {number}, .generation_count = 1

struct sender {
	uint64_t generation;
	const char *id; /* NULL for the unknown senders */
	bool is_network; /* its address is then made of its generation */
	uint32_t worker;
	uint64_t flow;
	uint16_t vlan;
	uint8_t flags;
	uint32_t serial; /* of its next packet */
};

struct haul {
	uint32_t count;
	uint32_t serials[SERIALS_MAX];
	bool is_ordered; /* in time */
	bool is_whole; /* libpcap read it to a clean end */
	struct exporter_tally stated; /* before the first byte */
	struct exporter_tally tally;
};

extern char stand_dir[];
extern struct vault *stand_vault; /* NULL while it is stopped */
extern uint64_t stand_time; /* the next packet's; each adds a microsecond */

void stand_begin(uint64_t max_size, uint64_t max_age);
void stand_stop(void);
/* It removes nothing until the test says so. */
void stand_restart(void);
void stand_end(void);

void stand_send(struct sender *sender, uint32_t count);
void stand_publish(uint32_t worker, const struct tap_entry *entry, const void *bytes);
/* Has all that was sent written. */
void stand_settle(void);

/* From the vault, or from the folder while that is stopped. NULL with the status of its refusal. */
struct exporter *stand_open(const struct exporter_query *query, unsigned int *status);
/* Reads it with libpcap, and closes it. Each haul lasts until the next. */
const struct haul *stand_read(struct exporter *exporter);
const struct haul *stand_export(const struct exporter_query *query);

/* The path of a file in the capture folder: the one at `index` of those that match. */
const char *stand_file(const char *pattern, size_t index);
uint64_t stand_footprint(void);
