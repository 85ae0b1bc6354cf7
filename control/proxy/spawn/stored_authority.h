/*
 * The authority's files in state_dir. The gateway's user owns that folder, and so can rename,
 * remove and plant files there, but it cannot read the key or have another one used. For the root
 * helper.
 */
#pragma once

#include "host/privileges.h"
#include "util/arena.h"

#define STORED_AUTHORITY_KEY "ca.key" /* with its certificate, so that one rename stores both */
#define STORED_AUTHORITY_CERTIFICATE "ca.crt"

struct stored_authority {
	const char *state_dir; /* for messages */
	int folder; /* the same, opened before the gateway dropped its privileges */
	struct system_user gateway;
};

/* The PEM text of the gateway's own authority, or NULL. It is "" if there is none yet. */
const char *stored_authority_read(const struct stored_authority *stored, struct arena *arena,
				  struct error *error);
/* Makes a new authority, stores it and returns its text, or NULL. */
const char *stored_authority_create(const struct stored_authority *stored, struct arena *arena,
				    struct error *error);
/* Writes what sandboxes must trust to ca.crt, unless that holds it already. Logs a failure. */
void stored_authority_publish(const struct stored_authority *stored, const char *certificates);
