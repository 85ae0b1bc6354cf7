/* The generations that an export asks for, merged in order of time. For one thread. */
#pragma once

#include "capture/catalogue.h"
#include "capture/exporter.h"
#include "capture/strand.h"

struct braid_end {
	uint64_t time;
	struct strand *strand;
	const struct parcel_packet *packet; /* NULL until its time has come */
};

struct braid {
	struct loom loom;
	struct exporter_tally *tally;
	struct strand *strands;
	size_t count;
	struct braid_end *heap; /* the earliest first */
	size_t heap_count;
	bool is_taken; /* the first end's packet has been returned */
};

/* Starts a braid of zeros. Close it after this. */
void braid_init(struct braid *braid, const struct exporter_query *query,
		struct exporter_tally *tally);
/* Copies what it needs, without I/O. False if nothing is known of the query's sandbox. */
bool braid_choose(struct braid *braid, const struct exporter_query *query,
		  const struct catalogue *catalogue);
/* Counts the losses, for which it reads ahead. False with `loom.error` set. */
bool braid_start(struct braid *braid);
void braid_close(struct braid *braid);

/* The next of the wanted times and flow, until the next call; or NULL, as from strand_next(). */
const struct parcel_packet *braid_next(struct braid *braid, const struct shelf **shelf);
