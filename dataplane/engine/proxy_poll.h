/*
 * Writes what is queued for the proxy, and takes its messages and packets. Without a diverted
 * connection it makes no system call, and the longer the proxy has been idle, the fewer. Only the
 * worker calls it.
 */
#pragma once

#include "gate/shard.h"

/* Does a bounded part of the work, at the end of a tick. True if there was any. */
bool proxy_poll(struct shard *shard);
/* Passes on the answers that are for this worker's model calls. */
void proxy_poll_answer_calls(struct shard *shard, const struct model_call_answers *answers);
/*
 * Resets the connections of the last proxy, and then uses `fds`, which may be NULL. False if the
 * tick ran out of time first, and it must be called again.
 */
bool proxy_poll_set_fds(struct shard *shard, const struct proxy_fds *fds);
