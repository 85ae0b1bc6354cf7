#include "proxy/certificate.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/hash_map.h"
#include "base/hostname.h"

/* With AUTHORITY_BACKDATE, this stays below the 398 days that Chromium and Apple's clients allow.
 */
#define VALID_AHEAD (30 * DAY_SECONDS)
#define RENEW_AFTER DAY_SECONDS
#define COMMON_NAME_MAX 64 /* RFC 5280's ub-common-name */
#define KEY_ID_MAX 64

struct entry {
	struct certificate certificate; /* the cache holds one of its references */
	struct map_node by_name;
	TAILQ_ENTRY(entry) by_use;
	time_t issued;
	char name[];
};

struct certificate_cache {
	const struct authority *authority;
	gnutls_x509_privkey_t key; /* of all its certificates */

	pthread_mutex_t lock; /* for all below; it is not held while signing */
	struct map by_name;
	TAILQ_HEAD(, entry) by_use; /* the least recently used first */
	uint32_t count;
};

/* Clients read only the alternative name. A name that is too long for the subject is left out. */
static int
set_names(gnutls_x509_crt_t leaf, const char *name)
{
	struct in6_addr address;
	size_t length = strlen(name);
	size_t address_size = inet_pton(AF_INET, name, &address) == 1    ? sizeof(struct in_addr)
			      : inet_pton(AF_INET6, name, &address) == 1 ? sizeof(address)
									 : 0;
	int result = gnutls_x509_crt_set_dn(leaf, "O=Sallyport", NULL);

	if (result == 0 && length <= COMMON_NAME_MAX)
		result = gnutls_x509_crt_set_dn_by_oid(leaf, GNUTLS_OID_X520_COMMON_NAME, 0, name,
						       length);
	if (address_size > 0)
		return result
			       ?: gnutls_x509_crt_set_subject_alt_name(leaf, GNUTLS_SAN_IPADDRESS,
								       &address, address_size,
								       GNUTLS_FSAN_SET);
	if (!name_is_plain(name))
		return GNUTLS_E_INVALID_REQUEST;
	return result
		       ?: gnutls_x509_crt_set_subject_alt_name(leaf, GNUTLS_SAN_DNSNAME, name,
							       length, GNUTLS_FSAN_SET);
}

static int
set_issuer_id(gnutls_x509_crt_t leaf, gnutls_x509_crt_t issuer)
{
	uint8_t id[KEY_ID_MAX];
	size_t size = sizeof(id);

	if (gnutls_x509_crt_get_subject_key_id(issuer, id, &size, NULL) != 0)
		return 0;
	return gnutls_x509_crt_set_authority_key_id(leaf, id, size);
}

static int
sign_leaf(gnutls_x509_crt_t leaf, const struct certificate_cache *cache, const char *name,
	  time_t now)
{
	const struct authority *authority = cache->authority;

	return authority_begin_certificate(leaf, cache->key, now - AUTHORITY_BACKDATE,
					   now + VALID_AHEAD)
		?: set_names(leaf, name)
		?: set_issuer_id(leaf, authority->chain[0])
		?: gnutls_x509_crt_set_basic_constraints(leaf, false, -1)
		?: gnutls_x509_crt_set_key_usage(leaf, GNUTLS_KEY_DIGITAL_SIGNATURE)
		?: gnutls_x509_crt_set_key_purpose_oid(leaf, GNUTLS_KP_TLS_WWW_SERVER, false)
		?: gnutls_x509_crt_privkey_sign(leaf, authority->chain[0], authority->key,
						GNUTLS_DIG_UNKNOWN, 0);
}

/* GnuTLS can find the issuer only of a certificate that it has parsed, and else sends no chain. */
static int
parse_again(gnutls_x509_crt_t leaf)
{
	gnutls_datum_t der = {0};
	int result = gnutls_x509_crt_export2(leaf, GNUTLS_X509_FMT_DER, &der)
			     ?: gnutls_x509_crt_import(leaf, &der, GNUTLS_X509_FMT_DER);

	gnutls_free(der.data);
	return result;
}

/* A client gets the intermediates, but no root: it has that already or would not trust it. */
static int
set_chain(gnutls_certificate_credentials_t credentials, const struct certificate_cache *cache,
	  gnutls_x509_crt_t leaf)
{
	const struct authority *authority = cache->authority;
	gnutls_x509_crt_t chain[1 + AUTHORITY_CHAIN_MAX] = {leaf};
	int length = 1;

	for (unsigned int i = 0; i < authority->chain_length; i++) {
		if (!gnutls_x509_crt_check_issuer(authority->chain[i], authority->chain[i]))
			chain[length++] = authority->chain[i];
	}
	gnutls_certificate_set_flags(credentials, GNUTLS_CERTIFICATE_SKIP_KEY_CERT_MATCH);
	return gnutls_certificate_set_x509_key(credentials, chain, length, cache->key);
}

static void
destroy_entry(struct ref *ref)
{
	struct entry *entry = CONTAINER_OF(ref, struct entry, certificate.ref);

	if (entry->certificate.credentials != NULL)
		gnutls_certificate_free_credentials(entry->certificate.credentials);
	free(entry);
}

/* The new entry has one reference. */
static struct entry *
issue(const struct certificate_cache *cache, const char *name, time_t now)
{
	size_t name_size = strlen(name) + 1;
	struct entry *entry = malloc(sizeof(*entry) + name_size);
	gnutls_x509_crt_t leaf = NULL;

	if (entry == NULL)
		return NULL;
	*entry = (struct entry){.certificate.ref = {1, destroy_entry}, .issued = now};
	memcpy(entry->name, name, name_size);
	int result = gnutls_x509_crt_init(&leaf)
		?: sign_leaf(leaf, cache, name, now)
		?: parse_again(leaf)
		?: gnutls_certificate_allocate_credentials(&entry->certificate.credentials)
		?: set_chain(entry->certificate.credentials, cache, leaf);

	gnutls_x509_crt_deinit(leaf);
	if (result == 0)
		return entry;
	ref_put(&entry->certificate.ref);
	return NULL;
}

static struct entry *
find(const struct certificate_cache *cache, const char *name, uint64_t hash)
{
	for (struct map_node *node = map_first(&cache->by_name, hash); node != NULL;
	     node = map_next(node)) {
		struct entry *entry = CONTAINER_OF(node, struct entry, by_name);

		if (strcmp(entry->name, name) == 0)
			return entry;
	}
	return NULL;
}

static void
drop(struct certificate_cache *cache, struct entry *entry)
{
	map_remove(&entry->by_name);
	TAILQ_REMOVE(&cache->by_use, entry, by_use);
	cache->count--;
	ref_put(&entry->certificate.ref);
}

/* The clock may have been set back as well as forward since a certificate was issued. */
static struct entry *
take_cached(struct certificate_cache *cache, const char *name, uint64_t hash, time_t now)
{
	pthread_mutex_lock(&cache->lock);
	struct entry *entry = find(cache, name, hash);

	if (entry != NULL && labs(now - entry->issued) < RENEW_AFTER) {
		TAILQ_REMOVE(&cache->by_use, entry, by_use);
		TAILQ_INSERT_TAIL(&cache->by_use, entry, by_use);
		ref_get(&entry->certificate.ref);
	} else {
		entry = NULL;
	}
	pthread_mutex_unlock(&cache->lock);
	return entry;
}

static void
insert(struct certificate_cache *cache, struct entry *entry, uint64_t hash)
{
	ref_get(&entry->certificate.ref);
	pthread_mutex_lock(&cache->lock);
	struct entry *old = find(cache, entry->name, hash);

	if (old != NULL || cache->count == CERTIFICATE_CACHE_MAX)
		drop(cache, old ?: TAILQ_FIRST(&cache->by_use));
	map_insert(&cache->by_name, &entry->by_name, hash);
	TAILQ_INSERT_TAIL(&cache->by_use, entry, by_use);
	cache->count++;
	pthread_mutex_unlock(&cache->lock);
}

struct certificate *
certificate_get(struct certificate_cache *cache, const char *name, time_t now)
{
	uint64_t hash = hash_text(0, name);
	struct entry *entry = take_cached(cache, name, hash, now);

	if (entry == NULL && (entry = issue(cache, name, now)) != NULL)
		insert(cache, entry, hash);
	return entry != NULL ? &entry->certificate : NULL;
}

static void
destroy_cache(void *object)
{
	struct certificate_cache *cache = object;

	for (struct entry *next = TAILQ_FIRST(&cache->by_use), *entry; (entry = next) != NULL;) {
		next = TAILQ_NEXT(entry, by_use);
		ref_put(&entry->certificate.ref);
	}
	map_free(&cache->by_name);
	gnutls_x509_privkey_deinit(cache->key);
	free(cache);
}

struct certificate_cache *
certificate_cache_create(struct arena *arena, const struct authority *authority,
			 struct error *error)
{
	struct certificate_cache *cache = arena_require(malloc(sizeof(*cache)));

	*cache = (struct certificate_cache){authority, .lock = PTHREAD_MUTEX_INITIALIZER};
	TAILQ_INIT(&cache->by_use);
	arena_adopt(arena, cache, destroy_cache);
	int result = map_init(&cache->by_name, CERTIFICATE_CACHE_MAX)
			     ? authority_generate_key(&cache->key)
			     : GNUTLS_E_MEMORY_ERROR;

	if (result == 0)
		return cache;
	error_set(error, "cannot make a key for certificates: %s", gnutls_strerror(result));
	return NULL;
}
