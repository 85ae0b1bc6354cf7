/* Gathers each generation's packets into parcels, and writes those to its reels. One thread at a
 * time. */
#pragma once

#include "capture/depot.h"
#include "channel/tap.h"

/* Starts with `depot` set, `syncing` at -1, and the rest zero. */
struct packer {
	struct depot *depot;
	LIST_HEAD(, shelf) drafts;
	size_t draft_room;
	int syncing; /* the last large reel, which is on its way to the disk */
};

/* `clock_offset` turns the engine's clock into the date. */
void packer_take(struct packer *packer, const struct tap_entry *entry, int64_t clock_offset);
/* Writes every packet that it has taken. */
void packer_flush(struct packer *packer);
void packer_close(struct packer *packer);
