/* Writes the rule that would admit one destination. One thread for each arena. */
#pragma once

#include "config/arena.h"

#define WISH_SSH_PORT 22 /* where a client is taken not to name its host */

/* The host, method and address must be valid ones, as they are written without escapes. */
struct wish {
	const char *host;
	bool is_address;
	uint16_t port; /* 0 leaves it out; and each of the following may be NULL */
	const char *protocols;
	const char *method;
	const char *path; /* left out if `paths` cannot hold it */
	const char *address; /* to pin */
	bool private;
};

/* One line of YAML, for `allow`. */
const char *wish_write(struct arena *arena, const struct wish *wish);
