/* Incidents: each containment and detection, its hooks, and its review. Any thread. */
#pragma once

#include "capture/vault.h"
#include "registry/estate.h"
#include "respond/hooks/hooks.h"

struct incidents_options {
	const char *gateway; /* its name */
	struct channel *const *channels; /* one for each worker */
	uint32_t workers;
	struct store *store;
	struct journal *journal;
	struct history *history;
	struct estate *estate;
	struct hooks *hooks;
	struct vault *vault;
};

struct incidents;

/* NULL after saying why on standard error. */
struct incidents *incidents_open(const struct incidents_options *options);
/* Before the estate is closed. */
void incidents_close(struct incidents *incidents);
