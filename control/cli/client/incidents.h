/* What `sallyport incidents` shares with the drill. For the main thread. */
#pragma once

#include <jansson.h>

/* A table of its hooks' results, if it has any. */
void incidents_print_hooks(const json_t *incident);
