/*
 * The certificates that the proxy shows to clients. Each is for one name, is signed by the
 * authority, and is cached until it is due for renewal. Any thread.
 */
#pragma once

#include "base/ref.h"
#include "proxy/authority.h"

#define CERTIFICATE_CACHE_MAX 1024 /* beyond that, the least recently used is dropped */

struct certificate_cache;

/* Immutable. It outlives its cache for as long as it has a reference. */
struct certificate {
	struct ref ref;
	/* Its chain and key, for gnutls_credentials_set(). */
	gnutls_certificate_credentials_t credentials;
};

/* The cache lasts as long as the arena, and so must the authority. NULL with the error set. */
struct certificate_cache *certificate_cache_create(struct arena *arena,
						   const struct authority *authority,
						   struct error *error);

/*
 * The certificate for a host name or an IP address, with a reference that the caller keeps until
 * gnutls_deinit(). `now` is time(NULL). NULL if it cannot be made.
 */
struct certificate *certificate_get(struct certificate_cache *cache, const char *name, time_t now);
