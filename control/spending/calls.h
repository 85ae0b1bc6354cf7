/*
 * The model calls that are open, and the decision whether each may go; see channel/model_call.h.
 * One thread decides for all workers, so parallel calls cannot overdraw. For the state thread.
 *
 * A call goes if every budget covers its estimate. If one would cover it but for the reservations
 * of open calls, which usually cost far less than they reserve, the call waits for those to end.
 */
#pragma once

#include "spending/budget.h"

/* A call that would wait longer, or beside more, is told to try again. */
#define SPENDING_WAIT_MAX (4 * MINUTE)
#define SPENDING_WAITING_MAX 1024
#define SPENDING_WAITING_PER_SANDBOX 128
/*
 * A client can read a response's id just before the call ends. So a call that continues an unknown
 * response waits this long, if its sandbox has others open.
 */
#define SPENDING_RESPONSE_WAIT (2 * SECOND)

struct spending_calls;

struct spending_calls *spending_calls_create(void);
void spending_calls_destroy(struct spending_calls *calls);

/* Takes over a worker's message. */
void spending_calls_input(struct spending_calls *calls, struct model_call_message *message,
			  uint64_t now);
/* No more calls are decided, so that a gateway that stops charges none that it will not send. */
void spending_calls_stop(struct spending_calls *calls);

/* Whether there is something to store or to decide, or a wait has run out. */
bool spending_calls_have_work(const struct spending_calls *calls, uint64_t now);
/*
 * Settles the calls that have ended, and decides on those that wait, in one transaction. False if
 * the disk refuses it: then all that waited are refused, and the rest is stored by a later call.
 */
bool spending_calls_store(struct spending_calls *calls, struct store *store, uint64_t now);
/* The decisions since the last call, with a reference for the caller, or NULL if there are none. */
struct model_call_answers *spending_calls_take_answers(struct spending_calls *calls);
