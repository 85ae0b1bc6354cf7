#include "respond/hooks/hook_lane.h"

#define RESERVE_SHARE 3
#define BRISK_SPACING (50 * MILLISECOND)

void
hook_lane_init(struct hook_lane *lane, const struct config_hook *hook)
{
	uint32_t reserve = hook->concurrency / RESERVE_SHARE;
	uint32_t low = (reserve + 1) / 2;

	*lane = (struct hook_lane){
		.waiting = TAILQ_HEAD_INITIALIZER(lane->waiting),
		.resting = TAILQ_HEAD_INITIALIZER(lane->resting),
		.free_common = hook->concurrency - reserve,
		.free_reserve = reserve,
		.low_reserve = low,
		.spacing = hook->timeout / most(low, 1),
	};
}

static void
insert_in_order(struct hook_tickets *tickets, struct hook_ticket *ticket)
{
	struct hook_ticket *before = TAILQ_LAST(tickets, hook_tickets);

	while (before != NULL && before->since > ticket->since)
		before = TAILQ_PREV(before, hook_tickets, link);
	if (before != NULL)
		TAILQ_INSERT_AFTER(tickets, before, ticket, link);
	else
		TAILQ_INSERT_HEAD(tickets, ticket, link);
}

void
hook_lane_join(struct hook_lane *lane, struct hook_ticket *ticket, uint64_t now)
{
	ticket->since = now;
	insert_in_order(&lane->waiting, ticket);
}

void
hook_lane_rest(struct hook_lane *lane, struct hook_ticket *ticket, uint64_t until)
{
	ticket->since = until;
	insert_in_order(&lane->resting, ticket);
}

static struct hook_ticket *
admit_oldest(struct hook_lane *lane, uint64_t now)
{
	struct hook_ticket *fresh = TAILQ_FIRST(&lane->waiting);
	struct hook_ticket *retry = TAILQ_FIRST(&lane->resting);
	bool is_retry = retry != NULL && retry->since <= (fresh ? fresh->since : now);
	struct hook_ticket *ticket = is_retry ? retry : fresh;

	if (ticket == NULL)
		return NULL;
	TAILQ_REMOVE(is_retry ? &lane->resting : &lane->waiting, ticket, link);
	ticket->is_in_reserve = false;
	lane->free_common--;
	return ticket;
}

static uint64_t
pace(const struct hook_lane *lane)
{
	return lane->free_reserve > lane->low_reserve ? least(lane->spacing, BRISK_SPACING)
						      : lane->spacing;
}

/* At once, if the last to be let in did not hang. */
static uint64_t
reserve_opens(const struct hook_lane *lane)
{
	return lane->latest ? lane->latest->since + pace(lane) : 0;
}

/* A backlog soon stops counting as new, and so leaves the reserve open. */
static struct hook_ticket *
newcomer(const struct hook_lane *lane, uint64_t now)
{
	struct hook_ticket *newest = TAILQ_LAST(&lane->waiting, hook_tickets);

	return lane->free_reserve > 0 && newest != NULL && newest->since + 2 * pace(lane) > now
		       ? newest
		       : NULL;
}

struct hook_ticket *
hook_lane_admit(struct hook_lane *lane, uint64_t now)
{
	if (lane->free_common > 0)
		return admit_oldest(lane, now);
	struct hook_ticket *ticket = now >= reserve_opens(lane) ? newcomer(lane, now) : NULL;

	if (ticket == NULL)
		return NULL;
	TAILQ_REMOVE(&lane->waiting, ticket, link);
	ticket->is_in_reserve = true;
	ticket->since = now;
	lane->free_reserve--;
	lane->latest = ticket;
	return ticket;
}

void
hook_lane_leave(struct hook_lane *lane, const struct hook_ticket *ticket)
{
	if (!ticket->is_in_reserve) {
		lane->free_common++;
		return;
	}
	lane->free_reserve++;
	if (ticket == lane->latest)
		lane->latest = NULL;
}

uint64_t
hook_lane_next(const struct hook_lane *lane, uint64_t now)
{
	const struct hook_ticket *retry = TAILQ_FIRST(&lane->resting);

	if (lane->free_common > 0)
		return retry ? retry->since : NEVER;
	return newcomer(lane, now) ? reserve_opens(lane) : NEVER;
}
