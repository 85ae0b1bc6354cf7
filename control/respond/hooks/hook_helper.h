/*
 * The helper process. It keeps the privileges that the gateway drops, so it takes from the gateway
 * only incidents, and the word to read the file again.
 */
#pragma once

#include "config/config.h"

/* In the child of a fork. It ends the process when the other end of `socket` closes. */
void hook_helper_run(int socket, const char *config_path, const struct config *config)
	__attribute__((noreturn));
