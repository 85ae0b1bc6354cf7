/*
 * The events and alerts of inspected requests. They have a query, headers or a body only if the
 * policy's `record` lists that. Only the worker that owns the shard calls it.
 */
#pragma once

#include "gate/deny.h"
#include "gate/proxy/request_state.h"

/*
 * Records a denial of the request, as deny_record() does, and so may contain the sandbox. It fills
 * in what the denial is about. `detail` is a sentence, and may be empty.
 */
void request_log_denial(struct shard *shard, const struct proxy_request *request,
			struct denial denial, struct span detail);
/* Logs and counts a request that has ended. `texts` are those of its DONE. */
void request_log_end(struct shard *shard, const struct proxy_request *request,
		     const struct record_request *outcome,
		     const struct span texts[PROXY_TEXT_COUNT]);
