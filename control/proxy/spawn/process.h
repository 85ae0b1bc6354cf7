/*
 * The proxy's main thread. It makes the network namespace, confines the process and starts the
 * other threads. Then it takes new settings, sends heartbeats, and exits when the gateway has gone.
 */
#pragma once

#include <unistd.h>

#include "host/spawner.h"

/* The root helper executes this program under that name, with the arguments WORKERS UID GID. */
#define PROXY_PROCESS_NAME "sallyport-proxy"
#define PROXY_GATEWAY_FD SPAWNER_CHILD_FD /* for the messages of message.h */
/* Each message on it carries a file with the settings' document, and perhaps a socket to close. */
#define PROXY_SETTINGS_FD (SPAWNER_CHILD_FD + 1)

/* Returns the exit status. */
int proxy_process_main(int argc, char **argv);
