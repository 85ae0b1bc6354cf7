/*
 * Keeps copies of chosen generations' events beyond the journal's bounds, in `state_dir`/incidents.
 * A thread of its own finds their earlier events, and then follows the journal. Any thread.
 */
#pragma once

#include "events/history.h"

#define RESERVE_FOLDER "incidents"
/* For one generation. Up to three quarters of it go to the latest events from before the call. */
#define RESERVE_EACH_MAX (32 * MIB)

/* The two functions are called from its thread, without its lock. */
struct reserve_options {
	const char *state_dir;
	struct journal *journal;
	struct history *history;
	void *context;
	uint64_t (*max_size)(void *context); /* for all generations together */
	void (*note_cut)(void *context, uint64_t generation); /* some of its events are not kept */
};

struct reserve;

/* NULL after saying why on standard error. */
struct reserve *reserve_open(const struct reserve_options *options);
/* Removes the files of generations that it has not been told to keep. False with errno set. */
bool reserve_start(struct reserve *reserve);
void reserve_stop(struct reserve *reserve);
/* It stops it, if that is still to do. `reserve` may be NULL. */
void reserve_close(struct reserve *reserve);

/* Calls are counted, and never wait for a disk. Half of the room is for the urgent alone. */
void reserve_keep(struct reserve *reserve, uint64_t generation, bool is_urgent);
void reserve_let_go(struct reserve *reserve, uint64_t generation);
uint64_t reserve_size(struct reserve *reserve);

/* As history_search(), oldest first, for all of a generation's events that are kept anywhere. */
bool reserve_search(struct reserve *reserve, uint64_t generation,
		    const struct history_search *search, struct place *next);
