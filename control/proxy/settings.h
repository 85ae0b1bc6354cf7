/*
 * What the root helper hands the proxy: the roots for servers, the authority and the credentials.
 * Settings are immutable, and a reload replaces them whole. Any thread of the proxy.
 */
#pragma once

#include <gnutls/gnutls.h>
#include <jansson.h>

#include "base/error.h"
#include "base/ref.h"
#include "util/arena.h"

/* A secret is one line of printable ASCII, without white space at either end. */
#define PROXY_SECRET_MIN 8
#define PROXY_SECRET_MAX 8192

struct proxy_credential {
	const char *name;
	const char *secret;
	const char *header; /* in lower case; "authorization" with `basic` */
	const char *prefix; /* may be "" */
	const char *basic; /* the user name, or NULL */
	const char *value; /* of the header: the prefix and the secret, or "Basic " and base64 */
	const struct secret_forms *forms; /* by which responses are searched for it */
	const char *const *hosts; /* patterns (policy/host_pattern.h) */
	uint32_t host_count;
};

struct proxy_settings {
	struct ref ref;
	/* For the sessions of server legs: the system's roots and `inspection.trust`. */
	gnutls_certificate_credentials_t trust;
	struct certificate_cache *certificates; /* for those of client legs (certificate.h) */
	const struct proxy_credential *credentials;
	uint32_t credential_count;
	struct arena arena;
};

/*
 * Makes settings, with one reference, from the root helper's document. NULL with the error set.
 *
 *   {"roots": PEM, "certificate": PEM, "key": PEM,
 *    "credentials": [{"name", "secret", "header", "prefix", "basic", "hosts": [PATTERN...]}...]}
 *
 * `roots`, `credentials`, `prefix` and `basic` may be left out. During a reload two credentials may
 * have one name.
 */
struct proxy_settings *proxy_settings_create(json_t *document, struct error *error);

/*
 * The settings in force, with a reference for the caller. Take them anew for each handshake and
 * each request, so that a reload reaches open connections, and keep them while a GnuTLS session or
 * a request points into them.
 */
struct proxy_settings *proxy_settings_get(void);
/* Puts `settings` in force, and takes over the caller's reference. NULL drops the last ones. */
void proxy_settings_set(struct proxy_settings *settings);

bool proxy_credential_is_for(const struct proxy_credential *credential, const char *host);
/*
 * The credential of that name, if `host` is one of its hosts. NULL is possible if a reload has just
 * removed it, and the request must then be refused.
 */
const struct proxy_credential *proxy_settings_find_credential(const struct proxy_settings *settings,
							      const char *name, const char *host);
