/*
 * The proxy's network namespace, which has nothing but a TUN device for each worker. For the
 * proxy's main thread, while it is root and the only thread.
 */
#pragma once

#include "base/error.h"

/* Moves the process into a new namespace, and tunes its TCP. */
bool network_create(struct error *error);
/* These two return a non-blocking descriptor, or -1. */
int network_open_tun(uint32_t worker, struct error *error);
int network_listen(uint32_t worker, struct error *error);
