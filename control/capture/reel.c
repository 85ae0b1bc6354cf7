#include "capture/reel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SEARCH_STEP (4 * KIB)

const char *
reel_name(const struct reel *reel, char name[REEL_NAME_SIZE])
{
	snprintf(name, REEL_NAME_SIZE, "%012" PRIu64 "-%08" PRIu32 "-%08" PRIx32 ".seg",
		 reel->generation, reel->number, reel->salt);
	return name;
}

bool
reel_parse_name(const char *name, struct reel *reel)
{
	char expected[REEL_NAME_SIZE];
	char *rest;

	*reel = (struct reel){.generation = strtoull(name, &rest, 10)};
	if (*rest == '-')
		reel->number = strtoul(rest + 1, &rest, 10);
	if (*rest == '-')
		reel->salt = strtoul(rest + 1, NULL, 16);
	return strcmp(name, reel_name(reel, expected)) == 0;
}

int
reel_open(int folder, const struct reel *reel, int flags)
{
	char name[REEL_NAME_SIZE];

	return openat(folder, reel_name(reel, name), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
		      0600);
}

/* The next place after `offset` where a header could begin, or some way towards it. */
static uint64_t
search(int file, uint64_t offset)
{
	const size_t length = strlen(PARCEL_MAGIC);
	uint8_t bytes[SEARCH_STEP];
	ssize_t got = pread(file, bytes, sizeof(bytes), (off_t)++offset);
	const uint8_t *found = got > 0 ? memmem(bytes, got, PARCEL_MAGIC, length) : NULL;

	return offset + (found != NULL ? (size_t)(found - bytes) : sizeof(bytes) - length);
}

bool
reel_step(int file, const struct reel *reel, struct reel_walk *walk)
{
	struct parcel *parcel = &walk->parcel;

	for (; walk->offset < reel->size; walk->offset = search(file, walk->offset)) {
		if (pread(file, parcel, sizeof(*parcel), (off_t)walk->offset) == sizeof(*parcel) &&
		    parcel_is_sound(parcel, reel->salt) && parcel->generation == reel->generation) {
			walk->body = walk->offset + sizeof(*parcel);
			walk->offset = walk->body + parcel->length;
			return true;
		}
		walk->has_skipped = true;
	}
	return false;
}

bool
reel_read_body(int file, const struct reel_walk *walk, uint8_t body[PARCEL_BODY_MAX])
{
	return pread(file, body, walk->parcel.length, (off_t)walk->body) == walk->parcel.length &&
	       parcel_has_body(&walk->parcel, body);
}
