/*
 * One end of the stream socket between the gateway and a helper. Each message is a JSON object
 * after its 32-bit length. No call blocks. One thread at a time for each direction.
 *
 * To the helper:  {"incident", "cause", "document", "finished": [NAME...], "is_stored"} for each
 *                 hook_job, and {"stored": INCIDENT} when one that was not stored is
 * From it:        first {} once it is ready, or {"error"} from the root helper if it cannot start;
 *                 then {"incident", "hook", ...} for each hook_report, and last {"incident"}
 */
#pragma once

#include <jansson.h>

#include "base/util.h"

/* Limits on one helper's jobs that have been submitted and have not had their last report. */
#define HOOK_IPC_JOBS_MAX 65536
#define HOOK_IPC_BYTES_MAX (128 * MIB)

struct hook_ipc_buffer {
	char *data;
	size_t start; /* of the bytes that are still needed */
	size_t end;
	size_t capacity;
};

/* Starts as zeros, except for `socket`. */
struct hook_ipc {
	int socket;
	struct hook_ipc_buffer input;
	struct hook_ipc_buffer output;
};

void hook_ipc_close(struct hook_ipc *ipc);

/* Queues the message for hook_ipc_flush(), and releases it. NULL is ignored. */
void hook_ipc_queue(struct hook_ipc *ipc, json_t *message);
/* Sends what the socket takes. True if nothing is left; output for a closed peer is discarded. */
bool hook_ipc_flush(struct hook_ipc *ipc);
/*
 * Reads once, and calls `handle` for each message that is then complete. False if the peer has
 * closed, a message is malformed, or `handle` returned false.
 */
bool hook_ipc_receive(struct hook_ipc *ipc, bool (*handle)(void *context, json_t *message),
		      void *context);
/* Any bytes as a JSON string, with U+FFFD for NUL and for what is not UTF-8. */
json_t *hook_ipc_string(const char *bytes, size_t length);

static inline size_t
hook_ipc_unsent(const struct hook_ipc *ipc)
{
	return ipc->output.end - ipc->output.start;
}
