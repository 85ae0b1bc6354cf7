/*
 * One or two engines as `run` has them, with small pools and queues, on one thread. All that leaves
 * them is shown to the model, and so is every command once it is in force.
 */
#pragma once

#include "base/side.h"
#include "engine/cast.h"

enum order {
	ORDER_RELOAD, /* the other file */
	ORDER_CONTAIN,
	ORDER_RELEASE,
	ORDER_REMOVE, /* or register anew, if it has been removed */
	ORDER_LOCKDOWN, /* or lift it */
	ORDER_CLOG, /* leaves no room for a record */
	ORDER_SURVEY,
	ORDER_ENTRY, /* frames come to the other worker */
	ORDER_COUNT,
};

void bench_start(uint32_t workers, bool is_cramped);
/* Requires that every frame, lease and byte of every pool has come back. */
void bench_stop(void);

/* It joins the next burst, which bench_flush() and all below run first. */
void bench_feed(enum side from, struct span frame);
void bench_flush(void);
void bench_wait(uint64_t duration, bool reads_records);
void bench_order(enum order order, enum actor actor);
