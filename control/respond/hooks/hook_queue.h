/*
 * Takes each incident through its hooks in order, and reports to the gateway. Every attempt has a
 * thread of its own. For the helper's main thread.
 */
#pragma once

#include "respond/hooks/hook_attempt.h"

struct hook_queue;

struct hook_queue *hook_queue_start(int socket, struct hook_plan *plan, struct fault *fault);
/* Takes the plan, for later jobs. Those under way keep the one that they began with. */
void hook_queue_adopt(struct hook_queue *queue, struct hook_plan *plan);
/* Takes the message. False if it is no job, or one more than the gateway may send. */
bool hook_queue_add(struct hook_queue *queue, json_t *message);
/* Starts nothing more, gives what is running a moment, and then kills it. */
void hook_queue_finish(struct hook_queue *queue);
