/*
 * A process that keeps CAP_NET_ADMIN when the gateway gives it up, and does one thing with it: it
 * takes a data port's interfaces down or up. However the gateway ends, it raises what it has
 * lowered. One thread at a time.
 */
#pragma once

#include <sys/types.h>

#include "base/side.h"
#include "cli/watch/carrier.h"

struct lever {
	pid_t process; /* 0 if there is none */
	int socket;
};

/* Before any thread exists, and before the carriers are used. */
bool lever_start(struct lever *lever, struct carrier carriers[SIDE_COUNT], struct fault *fault);
bool lever_pull(struct lever *lever, enum side side, bool is_up);
/* Returns once the ports are up again. Also if it never started. */
void lever_stop(struct lever *lever);
