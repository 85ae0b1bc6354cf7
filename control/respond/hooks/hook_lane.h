/*
 * Whose turn it is at one hook. Each hook has its own places, so one that hangs takes none from
 * another. Two thirds of them go to whoever has waited longest. The rest are a reserve for new
 * arrivals, whose last half is given out so slowly that the hook's time-out frees it as fast:
 * however many hang, it never runs dry. One thread at a time.
 */
#pragma once

#include <sys/queue.h>

#include "config/hooks.h"

struct hook_ticket {
	TAILQ_ENTRY(hook_ticket) link;
	uint64_t since; /* when it began to wait, or will; in the reserve, when it entered */
	bool is_in_reserve;
};

TAILQ_HEAD(hook_tickets, hook_ticket);

struct hook_lane {
	struct hook_tickets waiting; /* oldest first, as is the next */
	struct hook_tickets resting; /* before a retry */
	uint32_t free_common;
	uint32_t free_reserve;
	uint32_t low_reserve;
	uint64_t spacing; /* between two places of the reserve, once it is low */
	const struct hook_ticket *latest; /* to enter the reserve, until it leaves */
};

void hook_lane_init(struct hook_lane *lane, const struct config_hook *hook);
void hook_lane_join(struct hook_lane *lane, struct hook_ticket *ticket, uint64_t now);
/* For a retry, which never takes from the reserve. */
void hook_lane_rest(struct hook_lane *lane, struct hook_ticket *ticket, uint64_t until);
/* Gives a place to the next in turn, if there is one of each. */
struct hook_ticket *hook_lane_admit(struct hook_lane *lane, uint64_t now);
void hook_lane_leave(struct hook_lane *lane, const struct hook_ticket *ticket);
/* Once nobody more is admitted: when time alone may change that, or NEVER. */
uint64_t hook_lane_next(const struct hook_lane *lane, uint64_t now);
