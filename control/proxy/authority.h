/* The certificate authority that signs the proxy's certificates. Immutable; any thread. */
#pragma once

#include <gnutls/abstract.h>
#include <gnutls/x509.h>

#include "base/error.h"
#include "util/arena.h"

#define AUTHORITY_CHAIN_MAX 8
#define DAY_SECONDS (24L * 60 * 60)
/* How far a sandbox's clock may be behind, as it is in a machine that is restored from an image. */
#define AUTHORITY_BACKDATE (365 * DAY_SECONDS)

struct authority {
	gnutls_privkey_t key;
	/* The key's own certificate, and then any others that came with it. */
	gnutls_x509_crt_t chain[AUTHORITY_CHAIN_MAX];
	unsigned int chain_length;
};

/* The certificate and key of a new authority, as one PEM text. NULL with the error set. */
const char *authority_generate(struct arena *arena, time_t now, struct error *error);

/*
 * Reads an authority from PEM texts, which may be one and the same, and checks that it can sign.
 * It lasts as long as the arena. NULL with an error that quotes nothing of either text.
 */
const struct authority *authority_parse(struct arena *arena, const char *certificates,
					const char *key, struct error *error);
/* Fails unless all its certificates are valid at that time. */
bool authority_check_dates(const struct authority *authority, time_t now, struct error *error);
/* When the first of its certificates expires. */
time_t authority_expiry(const struct authority *authority);
/* Its certificates as PEM, without the key or anything else that their file held. */
const char *authority_export(struct arena *arena, const struct authority *authority);

/* These two return a GnuTLS error code. The first makes a P-256 key, which the caller frees. */
int authority_generate_key(gnutls_x509_privkey_t *key);
/* Sets a new certificate's version, random serial number, dates, key and key identifier. */
int authority_begin_certificate(gnutls_x509_crt_t certificate, gnutls_x509_privkey_t key,
				time_t start, time_t end);
