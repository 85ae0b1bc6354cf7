/* A running gateway's capture: takes packets from the taps to files. Any thread, once it is open.
 */
#pragma once

#include "channel/tap.h"
#include "config/config.h"
#include "events/journal.h"

#define VAULT_FOLDER "capture"

struct vault_options {
	const char *state_dir;
	struct config_capture bounds;
	struct tap *const *taps; /* one for each worker */
	uint32_t workers;
	struct journal *journal; /* which it gives way to on a full disk */
};

struct vault;

/* It removes nothing until vault_begin_ageing(). NULL after saying why on standard error. */
struct vault *vault_open(const struct vault_options *options);
/* Once the workers have stopped. */
void vault_close(struct vault *vault);
void vault_set_bounds(struct vault *vault, struct config_capture bounds);

/* Keeps a generation's packets for an open incident. Calls are counted, and never wait for a disk.
 */
void vault_keep(struct vault *vault, uint64_t generation);
void vault_let_go(struct vault *vault, uint64_t generation);
/* Once the incidents that were open at the start have been told to it. */
void vault_begin_ageing(struct vault *vault);
