/*
 * Decides on an inspected request, step by step, and sends the proxy each VERDICT. Only the worker
 * that owns the shard calls it. No function frees the request.
 */
#pragma once

#include "gate/proxy/request_state.h"

/* Takes the request as far as it can go, after its HEAD, its BODY or a wait. */
void request_verdict_advance(struct shard *shard, struct proxy_request *request);
/* For a request in STAGE_RESERVING. */
void request_verdict_take_answer(struct shard *shard, struct proxy_request *request,
				 const struct model_call_answer *answer);
/* Records what the proxy has refused, or in monitor mode would have, after a verdict. */
void request_verdict_take_refusal(struct shard *shard, struct proxy_request *request,
				  const struct proxy_done *done, struct span detail);
/* Judges the connection's requests under the definition in force, and aborts it if need be. */
void request_verdict_reevaluate(struct shard *shard, struct proxy_connection *connection);
