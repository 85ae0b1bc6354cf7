#include "proxy/server_cache.h"

#include <gnutls/x509.h>
#include <nettle/sha2.h>
#include <stdlib.h>

#include "base/hash.h"
#include "proxy/settings.h"

#define ENTRIES 2048 /* a new entry takes the place of the one that has its hash */
#define LIFETIME_SECONDS 600
#define SESSION_SIZE_MAX (16 * KIB)

struct entry {
	uint64_t generation;
	uint16_t port;
	char name[NAME_SIZE];
	time_t verified_at;
	time_t expires;
	uint8_t chain[SHA256_DIGEST_SIZE];
	gnutls_datum_t session;
};

struct server_cache {
	struct proxy_settings *settings; /* under which every entry was verified */
	struct entry *entries[ENTRIES];
};

static void
clear_entry(struct entry **slot)
{
	if (*slot)
		gnutls_free((*slot)->session.data);
	free(*slot);
	*slot = NULL;
}

static void
clear(struct server_cache *cache)
{
	for (size_t i = 0; i < ENTRIES; i++)
		clear_entry(&cache->entries[i]);
	if (cache->settings)
		ref_put(&cache->settings->ref);
}

struct server_cache *
server_cache_create(void)
{
	return arena_require(calloc(1, sizeof(struct server_cache)));
}

void
server_cache_free(struct server_cache *cache)
{
	if (cache)
		clear(cache);
	free(cache);
}

static struct entry **
slot_of(struct server_cache *cache, const struct connection *connection)
{
	uint64_t seed = hash_pair(connection->quota->generation, connection->port);

	return &cache->entries[hash_text(seed, connection->name) % ENTRIES];
}

static struct entry *
find(struct server_cache *cache, const struct connection *connection)
{
	struct entry *entry = *slot_of(cache, connection);
	time_t now = time(NULL);

	if (entry && cache->settings == connection->settings &&
	    entry->generation == connection->quota->generation && entry->port == connection->port &&
	    strcmp(entry->name, connection->name) == 0 && now >= entry->verified_at &&
	    now < entry->expires)
		return entry;
	return NULL;
}

/* The connection has just taken the settings that are in force. */
void
server_cache_offer_session(struct server_cache *cache, const struct connection *connection)
{
	if (cache->settings != connection->settings) {
		clear(cache);
		cache->settings = connection->settings;
		ref_get(&cache->settings->ref);
	}
	const struct entry *entry = find(cache, connection);

	if (entry && entry->session.data)
		gnutls_session_set_data(connection->server.tls, entry->session.data,
					entry->session.size);
}

/* A stapled OCSP response is part of what was verified, so it is part of the digest. */
static void
digest_chain(gnutls_session_t session, uint8_t digest[SHA256_DIGEST_SIZE])
{
	unsigned int count = 0;
	const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &count);
	struct sha256_ctx hash;

	sha256_init(&hash);
	for (unsigned int i = 0; i < count; i++) {
		gnutls_datum_t parts[] = {chain[i], {0}};

		gnutls_ocsp_status_request_get2(session, i, &parts[1]);
		for (size_t j = 0; j < COUNT_OF(parts); j++) {
			sha256_update(&hash, sizeof(parts[j].size), (uint8_t *)&parts[j].size);
			if (parts[j].size > 0)
				sha256_update(&hash, parts[j].size, parts[j].data);
		}
	}
	sha256_digest(&hash, SHA256_DIGEST_SIZE, digest);
}

bool
server_cache_has_chain(struct server_cache *cache, const struct connection *connection)
{
	const struct entry *entry = find(cache, connection);
	uint8_t digest[SHA256_DIGEST_SIZE];

	if (!entry)
		return false;
	digest_chain(connection->server.tls, digest);
	return memcmp(digest, entry->chain, sizeof(digest)) == 0;
}

/* The earliest end of a certificate that is valid at `now`. A chain may hold some that go unused.
 */
static time_t
chain_expiry(gnutls_session_t session, time_t now)
{
	unsigned int count = 0;
	const gnutls_datum_t *chain = gnutls_certificate_get_peers(session, &count);
	time_t earliest = now + LIFETIME_SECONDS;

	for (unsigned int i = 0; i < count; i++) {
		gnutls_x509_crt_t certificate;

		if (gnutls_x509_crt_init(&certificate) < 0)
			return now;
		if (gnutls_x509_crt_import(certificate, &chain[i], GNUTLS_X509_FMT_DER) == 0) {
			time_t end = gnutls_x509_crt_get_expiration_time(certificate);

			if (end < earliest && (i == 0 || end >= now))
				earliest = end;
		}
		gnutls_x509_crt_deinit(certificate);
	}
	return earliest;
}

void
server_cache_add_chain(struct server_cache *cache, const struct connection *connection)
{
	if (cache->settings != connection->settings)
		return;
	struct entry **slot = slot_of(cache, connection);
	struct entry *entry = arena_require(calloc(1, sizeof(*entry)));

	entry->generation = connection->quota->generation;
	entry->port = connection->port;
	memcpy(entry->name, connection->name, NAME_SIZE);
	entry->verified_at = time(NULL);
	entry->expires = chain_expiry(connection->server.tls, entry->verified_at);
	digest_chain(connection->server.tls, entry->chain);
	clear_entry(slot);
	*slot = entry;
}

void
server_cache_add_session(struct server_cache *cache, const struct connection *connection)
{
	struct entry *entry = find(cache, connection);
	gnutls_datum_t session;

	if (!entry || gnutls_session_get_data2(connection->server.tls, &session) < 0)
		return;
	if (session.size > SESSION_SIZE_MAX) {
		gnutls_free(session.data);
		return;
	}
	gnutls_free(entry->session.data);
	entry->session = session;
}

void
server_cache_forget(struct server_cache *cache, const struct connection *connection)
{
	if (find(cache, connection))
		clear_entry(slot_of(cache, connection));
}
