/*
 * The workers: threads that each poll some of the ports' queues and drive one engine. These calls
 * are for the control thread.
 */
#pragma once

#include "engine/engine.h"
#include "io/port.h"

struct crew_options {
	uint32_t workers;
	const uint32_t *cores; /* one for each worker; NULL lets them roam, and sleep when idle */
	struct port *ports; /* indexed by enum side */
	struct rte_mempool *pool; /* for the frames that engines make */
	struct channel *const *channels;
	struct tap *const *taps;
	struct commons *commons;
	struct capacity capacity;
	bool is_transient; /* nothing is stored, so budgets need no leases */
};

struct crew_member {
	bool is_polling; /* false before crew_open(), and while it is stuck */
	uint64_t undelivered; /* frames that another worker's inbox had no room for */
};

struct crew;

/* The most mbufs that so many workers hold at once. */
uint32_t crew_frames_held(uint32_t workers);

/* The workers obey commands at once, but leave the ports' frames alone until crew_open(). */
struct crew *crew_start(const struct crew_options *options, struct fault *fault);
/* Returns once every worker is polling. */
void crew_open(struct crew *crew);
/* Any thread, until crew_stop(). */
struct crew_member crew_member(struct crew *crew, uint32_t index);
/* When its engines may be destroyed: see engine.h. */
void crew_stop(struct crew *crew);
