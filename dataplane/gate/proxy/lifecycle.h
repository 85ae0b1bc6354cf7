/*
 * Follows a diverted connection through changes of policy to its end. gate/flow_lifecycle.c calls
 * it, on the worker that owns the shard.
 */
#pragma once

#include "gate/proxy/connection.h"

/* Judges the open requests again if the policy has changed, and tells the proxy of the end. */
void proxy_lifecycle_update(struct shard *shard, struct proxy_connection *connection);
uint64_t proxy_lifecycle_deadline(const struct proxy_connection *connection);
/* Does what is due, if anything is. */
void proxy_lifecycle_handle_timer(struct shard *shard, struct proxy_connection *connection);
/* Resets the legs that are still open, and frees the connection. Its flow stays. */
void proxy_lifecycle_free(struct shard *shard, struct proxy_connection *connection);
