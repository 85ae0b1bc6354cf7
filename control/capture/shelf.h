/* All that capture knows of one generation: its files, and what it has lost. One thread at a time.
 */
#pragma once

#include "base/map.h"
#include "capture/loss.h"
#include "capture/reel.h"

/* Beyond so many, the nearest two of one cause become one. */
#define SHELF_LOSSES_MAX 16

/* As the index stores it. */
struct shelf_facts {
	uint64_t generation;
	uint64_t stored; /* packets that were ever written */
	uint64_t dropped; /* and those that never were */
	uint32_t next_number; /* of a reel */
	uint32_t reel_count;
	uint16_t loss_count;
	uint16_t has_ended; /* its sandbox was removed, and all its packets are dealt with */
	uint16_t id_length;
	uint16_t owner_length; /* of the id: all of it, or its network's name */
};

/* Packets that have yet to be written. */
struct shelf_draft {
	LIST_ENTRY(shelf) link;
	struct parcel parcel;
	uint8_t *bytes; /* NULL if there are none */
	size_t room;
};

struct shelf {
	struct map_node node;
	struct shelf_facts facts;
	char id[PARCEL_ID_MAX + 1];
	struct reel *reels; /* by number */
	struct loss *losses;
	struct shelf_draft draft;
	uint64_t footprint;
	uint64_t missed; /* packets that the start found gone, with no record of why */
	uint64_t clock; /* its last packet's time, on the engine's clock */
	bool is_open; /* its last reel may be added to */
	bool is_changed; /* in a way that its files do not show, since the index was written */
};

/* With arrays of its own, and no draft. */
struct shelf shelf_copy(const struct shelf *shelf);
/* Frees what it points to. */
void shelf_clear(struct shelf *shelf);

/* Ignores what could be no sandbox's id. */
void shelf_name(struct shelf *shelf, const char *id, size_t length, size_t owner_length);
/* NULL if it has none of that number. */
struct reel *shelf_find_reel(const struct shelf *shelf, uint32_t number);
struct reel *shelf_add_reel(struct shelf *shelf, const struct reel *reel);
void shelf_remove_reel(struct shelf *shelf, struct reel *reel, enum loss_cause cause);
void shelf_lose(struct shelf *shelf, struct loss loss);
