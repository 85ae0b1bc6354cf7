/* What the API needs privileges for: its socket, and its TLS files. For the main thread. */
#pragma once

#include "config/config.h"
#include "io/fault.h"

struct listener {
	int socket; /* -1 once the server has taken it */
	char *certificate; /* PEM; both are NULL without TLS */
	char *key;
};

/* The TLS files alone, with no socket. */
struct listener *listener_load(const struct config_api *api, struct fault *fault);
/* Clients that connect before the server starts wait in the socket's queue. Sets errno. */
struct listener *listener_open(const struct config_api *api, struct fault *fault);
void listener_close(struct listener *listener);
