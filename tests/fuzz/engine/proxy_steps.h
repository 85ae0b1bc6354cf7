/*
 * The steps in which the input plays the proxy. Each acts on one of the latest connections that the
 * workers have diverted. For one thread.
 */
#pragma once

#include "base/cursor.h"

#define PROXY_STEP_CONNECTIONS 4

enum proxy_step {
	PROXY_STEP_ACCEPT,
	PROXY_STEP_WRITE,
	PROXY_STEP_SEGMENT,
	PROXY_STEP_MESSAGE,
	PROXY_STEP_BYTES,
	PROXY_STEP_RESTART,
	PROXY_STEP_COUNT,
};

/* These two go between driver_start() and driver_stop(). */
void proxy_steps_start(uint32_t workers);
void proxy_steps_stop(void);

/* `age` is 0 for the latest connection. Some steps take a text from `input`. */
void proxy_steps_run(enum proxy_step step, uint8_t age, uint8_t kind, uint8_t number,
		     struct cursor *input);
