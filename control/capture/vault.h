/* A running gateway's capture: takes packets from the taps to files. Any thread, once open. */
#pragma once

#include "capture/depot.h"
#include "channel/tap.h"
#include "config/config.h"
#include "events/journal.h"

#define VAULT_FOLDER "capture"
#define VAULT_EXPORTS_MAX 4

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

/* Keeps a generation's packets for an open incident. Calls are counted, and wait for no disk. */
void vault_keep(struct vault *vault, uint64_t generation);
void vault_let_go(struct vault *vault, uint64_t generation);
/* Once the incidents that were open at the start have been told to it. */
void vault_begin_ageing(struct vault *vault);
/* The greatest generation that its files named at the start. No sandbox may get that one again. */
uint64_t vault_last_generation(const struct vault *vault);
const struct depot_counters *vault_counters(const struct vault *vault);

/* For exporters. False if VAULT_EXPORTS_MAX have entered and not left. */
bool vault_enter(struct vault *vault);
void vault_leave(struct vault *vault);
/*
 * Writes all that the workers have queued, and stops capture until vault_resume(), which must come
 * soon. NULL if the disk holds capture up for too long.
 */
struct depot *vault_pause(struct vault *vault);
void vault_resume(struct vault *vault);
