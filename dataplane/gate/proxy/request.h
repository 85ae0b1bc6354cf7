/*
 * Judges the requests that the proxy has decrypted, answers it, and logs each request once it has
 * ended. Nothing that the proxy sends is trusted. Only the worker that owns the shard calls it.
 *
 * These functions may abort the connection and contain its sandbox. They free neither.
 */
#pragma once

#include "gate/proxy/connection.h"

/*
 * Takes a HEAD, BODY, DONE or ALERT of a connection that is decrypted, even one that has been
 * aborted. The connection's flows must have been evaluated under the policy in force. `texts` have
 * the message's lengths, and may hold any bytes.
 */
void proxy_request_input(struct shard *shard, struct proxy_connection *connection,
			 const struct proxy_message *message,
			 const struct span texts[PROXY_TEXT_COUNT]);
/* The same for the state thread's decision on one of the connection's model calls. */
void proxy_request_take_answer(struct shard *shard, struct proxy_connection *connection,
			       const struct model_call_answer *answer);
/* Takes the requests that wait as far as they can go. Call it at `requests.waits_until`. */
void proxy_request_resume(struct shard *shard, struct proxy_connection *connection);
/*
 * Judges the open requests again, and aborts the connection if one must not go on. Call it each
 * time that the connection's flows have been evaluated again, even if they are closed or cut off.
 */
void proxy_request_reevaluate(struct shard *shard, struct proxy_connection *connection);
/*
 * Ends and logs the requests that have had no DONE. Call it once no more messages will be taken for
 * the connection, and before its flows are freed.
 */
void proxy_request_end_all(struct shard *shard, struct proxy_connection *connection);
