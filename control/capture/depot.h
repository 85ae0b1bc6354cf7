/* The capture folder, and the room in it: what may be written, and what must go. One thread at a
 * time. */
#pragma once

#include <stdatomic.h>

#include "capture/inventory.h"
#include "capture/pledges.h"
#include "config/capture.h"
#include "events/journal.h"

#define DEPOT_FILES_MAX 200000
/* Of free space, or an eighth of a smaller disk: capture leaves it to the journal and the state. */
#define DEPOT_RESERVE (256 * MIB)

/* Any thread may read these. */
struct depot_counters {
	_Atomic uint64_t packets; /* written since the start */
	_Atomic uint64_t bytes;
	_Atomic uint64_t lost[LOSS_CAUSE_COUNT];
	_Atomic uint64_t footprint; /* of the reels there are */
	_Atomic uint64_t files;
};

struct depot {
	int folder;
	struct journal *journal; /* may be NULL */
	struct config_capture bounds;
	uint64_t files_max;
	bool may_remove;
	bool is_marked; /* as being written to */
	struct catalogue catalogue;
	struct inventory inventory;
	struct pledges pledges;
	struct depot_counters counters;

	uint64_t free; /* of the disk: as last measured, with what was done since */
	uint64_t reserve;
	uint64_t peak; /* the greatest footprint */
	bool is_cornered; /* nothing ordinary was left to give, since the last depot_tend() */
	int error; /* of a write since then */
	bool is_failing;
};

/* Makes the folder if it is missing. False with errno set. Close it even then. */
bool depot_open(struct depot *depot, const char *path);
/* Says that all was written, so that the next start suspects no crash. */
void depot_sign_off(struct depot *depot);
void depot_close(struct depot *depot);

/* Makes room for so many more bytes, which may remove any reel. False if the disk has none. */
bool depot_admit(struct depot *depot, const struct shelf *shelf, uint64_t size, bool has_first);
/* Counts the growth of one of a shelf's reels. */
void depot_grow(struct depot *depot, struct shelf *shelf, struct reel *reel, uint64_t size);
/* Of packets that were never written. */
void depot_drop(struct depot *depot, struct shelf *shelf, struct loss loss);
/* Takes an export's copy of a reel, with the damage that it found. */
void depot_note_damage(struct depot *depot, const struct reel *found);

/* Measures the disk, gives way on it, and saves the index. Call it about twice a second. */
void depot_tend(struct depot *depot);
/* Removes what is older than `max_age` at that date, unless it is kept. */
void depot_age(struct depot *depot, uint64_t date);
