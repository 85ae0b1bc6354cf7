/* A segment file of capture: one generation's parcels, oldest first. Any thread. */
#pragma once

#include "capture/parcel.h"

#define REEL_NAME_SIZE 64

/* What the index knows of it, as that stores it. */
struct reel {
	uint64_t generation;
	uint32_t number; /* from 0 in its generation */
	uint32_t salt;
	uint64_t size;
	uint32_t packets;
	uint32_t damaged; /* of those, as far as exports have found */
	struct parcel_range range;
	uint64_t has_first;
};

/* A way through one file's parcels. Start with `offset` at 0. */
struct reel_walk {
	struct parcel parcel;
	uint64_t body; /* where that parcel's body is */
	uint64_t offset; /* where the next is looked for */
	bool has_skipped; /* bytes that were no parcel's */
};

/* Returns `name`. */
const char *reel_name(const struct reel *reel, char name[REEL_NAME_SIZE]);
/* Sets what the name says, and the rest to zero. False if it is no reel's. */
bool reel_parse_name(const char *name, struct reel *reel);
/* Never through a link, and never waiting on a pipe. */
int reel_open(int folder, const struct reel *reel, int flags);

/* Moves to the next sound header within `reel->size`. What cannot be read is skipped. */
bool reel_step(int file, const struct reel *reel, struct reel_walk *walk);
/* False if the body of the walk's parcel is damaged. */
bool reel_read_body(int file, const struct reel_walk *walk, uint8_t body[PARCEL_BODY_MAX]);

/* What a file of that size takes of a disk. */
static inline uint64_t
reel_footprint(uint64_t size)
{
	return (size + 4 * KIB - 1) & ~(4 * KIB - 1);
}
