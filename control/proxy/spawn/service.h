/*
 * The root helper's service that loads the proxy's settings and starts the proxy. message.h has its
 * requests. The settings go to the proxy on a socket that the gateway does not have.
 */
#pragma once

#include "host/spawner.h"

extern const struct spawner_service proxy_spawn_service;
