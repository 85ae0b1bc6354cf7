/*
 * The commands that the control side sends to workers. Every worker gets every command, in the same
 * order, and channel_commands_done() says how far it has got. A command is in force when it is
 * done. The flows that a command ends may be reset then or afterwards, and no later command waits
 * for that. Only COMMAND_STOP and COMMAND_FINISH wait for room in the record queue.
 */
#pragma once

#include "channel/approved_rules.h"
#include "channel/check.h"
#include "channel/model_call.h"
#include "channel/query.h"

/*
 * What joins a worker to its thread of the proxy; see channel/proxy_message.h. The TUN device is
 * non-blocking, and has a struct virtio_net_hdr before each packet.
 */
struct proxy_fds {
	int tun;
	int socket;
};

enum command_type {
	/* Replaces the global settings, and moves networks' sandboxes to their new definitions. */
	COMMAND_SET_GLOBAL,
	/* With a `state`, the sandbox inherits its containment, and may be a network's. */
	COMMAND_REGISTER,
	/*
	 * Resumes from a `state` with all its parts, and logs no event. For a network's sandbox
	 * `def` is the network, and `owner` is not used.
	 */
	COMMAND_RESTORE,
	/* These six do nothing if that generation has been removed meanwhile. */
	COMMAND_UPDATE,
	COMMAND_REMOVE,
	/*
	 * Urgent, and done once the sandbox's flows are reset. With a `state`, it names a network's
	 * sandbox by that state's `network` and `key`, and `generation` may be 0 for any.
	 */
	COMMAND_CONTAIN,
	COMMAND_RELEASE, /* the sender checks that the sandbox's budgets allow a release */
	COMMAND_SET_APPROVED, /* replaces the sandbox's approved rules; NULL removes them */
	COMMAND_CHECK,
	/* Urgent. Cuts off every sandbox, new ones too, and marks none as contained. */
	COMMAND_LOCKDOWN,
	COMMAND_LIFT_LOCKDOWN,
	/*
	 * Resets the connections of the last proxy, and diverts new ones through `proxy`, which is
	 * NULL while there is none. The sender closes the descriptors once the next such command is
	 * done, as closing a TUN device would stall a worker. A worker that finds the proxy at
	 * fault shuts its socket down.
	 */
	COMMAND_SET_PROXY,
	COMMAND_QUERY,
	/* The results of a QUERY_UNSAVED are on disk, so the leases in them may be spent. */
	COMMAND_SAVED,
	/* Decisions on model calls. The reservations of those that may go are on disk. */
	COMMAND_ANSWER_CALLS,
	/*
	 * Stops all forwarding, and marks every sandbox as unsaved, with exactly what it has spent.
	 */
	COMMAND_HALT,
	/*
	 * Resets open connections, queues all pending records and gives up every reference. No
	 * command follows it.
	 */
	COMMAND_STOP,
	/* The same without the resets: the end of replay's input. */
	COMMAND_FINISH,
};

/*
 * The sender gets a reference to `global` or `def` for each worker, and the worker gives it up. A
 * worker gets its own reference to `approved`. Everything else stays the sender's, and must last
 * until the command is done.
 */
struct command {
	enum command_type type;
	uint32_t owner; /* the worker that will own the sandbox */
	uint64_t generation; /* names the sandbox; from shared_next_generation() */
	union {
		const struct global_config *global;
		const struct sandbox_def *def;
		const struct approved_rules *approved;
		struct worker_check *check;
		const struct model_call_answers *answers;
		struct channel_query *queries; /* indexed by worker */
		const struct proxy_fds *proxy; /* the same */
	};
	const struct sandbox_state *state;
	enum sandbox_cause cause; /* for COMMAND_CONTAIN; CAUSE_NONE means the operator */
	enum reason reason; /* of an inherited containment */
	/* If the command contains a sandbox, the notice gets a reference to this. May be NULL. */
	struct ref *details;
};

/* See channel_send_urgent(). */
static inline bool
command_is_urgent(const struct command *command)
{
	return command->type == COMMAND_CONTAIN || command->type == COMMAND_LOCKDOWN;
}
