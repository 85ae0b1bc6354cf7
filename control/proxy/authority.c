#include "proxy/authority.h"

#include <stdio.h>
#include <stdlib.h>

#define LIFETIME (20 * 365 * DAY_SECONDS)
#define SERIAL_SIZE 16
#define KEY_ID_SIZE 20
#define RSA_BITS_MIN 2048

int
authority_generate_key(gnutls_x509_privkey_t *key)
{
	const unsigned int bits = GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1);

	return gnutls_x509_privkey_init(key)
		       ?: gnutls_x509_privkey_generate(*key, GNUTLS_PK_ECDSA, bits, 0);
}

int
authority_begin_certificate(gnutls_x509_crt_t certificate, gnutls_x509_privkey_t key, time_t start,
			    time_t end)
{
	uint8_t serial[SERIAL_SIZE], id[KEY_ID_SIZE];
	size_t id_size = sizeof(id);

	/* RFC 5280 wants a positive number, and DER no leading zero. */
	arc4random_buf(serial, sizeof(serial));
	serial[0] = (serial[0] & 0x3f) | 0x40;
	return gnutls_x509_crt_set_version(certificate, 3)
		?: gnutls_x509_crt_set_serial(certificate, serial, sizeof(serial))
		?: gnutls_x509_crt_set_activation_time(certificate, start)
		?: gnutls_x509_crt_set_expiration_time(certificate, end)
		?: gnutls_x509_crt_set_key(certificate, key)
		?: gnutls_x509_crt_get_key_id(certificate, GNUTLS_KEYID_USE_SHA1, id, &id_size)
		?: gnutls_x509_crt_set_subject_key_id(certificate, id, id_size);
}

/* The name is random, because a client that trusts several gateways finds each by its name. */
static int
sign_root(gnutls_x509_crt_t root, gnutls_x509_privkey_t key, time_t now)
{
	char name[64];

	snprintf(name, sizeof(name), "CN=Sallyport authority %08x,O=Sallyport", arc4random());
	return authority_begin_certificate(root, key, now - AUTHORITY_BACKDATE, now + LIFETIME)
		?: gnutls_x509_crt_set_dn(root, name, NULL)
		?: gnutls_x509_crt_set_basic_constraints(root, true, 0)
		?: gnutls_x509_crt_set_key_usage(root, GNUTLS_KEY_KEY_CERT_SIGN | GNUTLS_KEY_CRL_SIGN)
		?: gnutls_x509_crt_sign2(root, root, key, GNUTLS_DIG_SHA256, 0);
}

const char *
authority_generate(struct arena *arena, time_t now, struct error *error)
{
	gnutls_x509_privkey_t key = NULL;
	gnutls_x509_crt_t root = NULL;
	gnutls_datum_t root_text = {0}, key_text = {0};
	const char *text = NULL;
	int result = authority_generate_key(&key)
		?: gnutls_x509_crt_init(&root)
		?: sign_root(root, key, now)
		?: gnutls_x509_crt_export2(root, GNUTLS_X509_FMT_PEM, &root_text)
		?: gnutls_x509_privkey_export2_pkcs8(key, GNUTLS_X509_FMT_PEM, NULL,
						     GNUTLS_PKCS_PLAIN, &key_text);

	if (result == 0)
		text = arena_format(arena, "%s%s", root_text.data, key_text.data);
	else
		error_set(error, "cannot make the authority: %s", gnutls_strerror(result));
	gnutls_free(root_text.data);
	gnutls_free(key_text.data);
	gnutls_x509_crt_deinit(root);
	gnutls_x509_privkey_deinit(key);
	return text;
}

static void
destroy(void *object)
{
	struct authority *authority = object;

	for (unsigned int i = 0; i < authority->chain_length; i++)
		gnutls_x509_crt_deinit(authority->chain[i]);
	gnutls_privkey_deinit(authority->key);
	free(authority);
}

static bool
import_chain(struct authority *authority, const char *text, struct error *error)
{
	const gnutls_datum_t data = {(uint8_t *)text, strlen(text)};
	unsigned int room = AUTHORITY_CHAIN_MAX;
	int count = gnutls_x509_crt_list_import(authority->chain, &room, &data, GNUTLS_X509_FMT_PEM,
						GNUTLS_X509_CRT_LIST_IMPORT_FAIL_IF_EXCEED);

	if (count == GNUTLS_E_SHORT_MEMORY_BUFFER)
		return error_set(error, "its chain has more than %d certificates",
				 AUTHORITY_CHAIN_MAX);
	if (count <= 0)
		return error_set(error, "its certificate is missing, damaged or not in PEM form");
	authority->chain_length = count;
	return true;
}

static bool
import_key(struct authority *authority, const char *text, struct error *error)
{
	const gnutls_datum_t data = {(uint8_t *)text, strlen(text)};
	unsigned int bits = 0;

	if (gnutls_privkey_init(&authority->key) != 0)
		return error_no_memory(error);
	if (gnutls_privkey_import_x509_raw(authority->key, &data, GNUTLS_X509_FMT_PEM, NULL, 0) !=
	    0)
		return error_set(error, "its key %s",
				 strstr(text, "ENCRYPTED") != NULL
					 ? "has a passphrase, which 'openssl pkey' removes"
					 : "is missing, damaged or not in PEM form");
	int algorithm = gnutls_privkey_get_pk_algorithm(authority->key, &bits);

	if (algorithm == GNUTLS_PK_ECDSA || (algorithm == GNUTLS_PK_RSA && bits >= RSA_BITS_MIN))
		return true;
	return error_set(error,
			 "many clients refuse its kind of key; use EC, or RSA of %d bits or more",
			 RSA_BITS_MIN);
}

/* Moves the key's certificate to the chain's start, since files come in either order. */
static bool
find_own_certificate(struct authority *authority, struct error *error)
{
	gnutls_pubkey_t public = NULL;
	uint8_t wanted[KEY_ID_SIZE], id[KEY_ID_SIZE];
	size_t size = KEY_ID_SIZE;
	int result = gnutls_pubkey_init(&public)
			     ?: gnutls_pubkey_import_privkey(public, authority->key, 0, 0)
			     ?: gnutls_pubkey_get_key_id(public, GNUTLS_KEYID_USE_SHA1, wanted, &size);

	gnutls_pubkey_deinit(public);
	for (unsigned int i = 0; result == 0 && i < authority->chain_length; i++) {
		gnutls_x509_crt_t found = authority->chain[i];

		if (gnutls_x509_crt_get_key_id(found, GNUTLS_KEYID_USE_SHA1, id, &size) != 0 ||
		    memcmp(id, wanted, KEY_ID_SIZE) != 0)
			continue;
		for (; i > 0; i--)
			authority->chain[i] = authority->chain[i - 1];
		authority->chain[0] = found;
		return true;
	}
	return error_set(error, "its key does not belong to its certificate");
}

static bool
check_may_sign(gnutls_x509_crt_t certificate, struct error *error)
{
	unsigned int usage = 0;

	if (gnutls_x509_crt_get_ca_status(certificate, NULL) <= 0)
		return error_set(error, "its certificate is not an authority's: it lacks CA:TRUE");
	if (gnutls_x509_crt_get_key_usage(certificate, &usage, NULL) == 0 &&
	    !(usage & GNUTLS_KEY_KEY_CERT_SIGN))
		return error_set(error, "its certificate's key usage lacks keyCertSign");
	return true;
}

const struct authority *
authority_parse(struct arena *arena, const char *certificates, const char *key, struct error *error)
{
	struct authority *authority = arena_require(calloc(1, sizeof(*authority)));

	arena_adopt(arena, authority, destroy);
	bool is_usable = import_chain(authority, certificates, error) &&
			 import_key(authority, key, error) &&
			 find_own_certificate(authority, error) &&
			 check_may_sign(authority->chain[0], error);

	return is_usable ? authority : NULL;
}

bool
authority_check_dates(const struct authority *authority, time_t now, struct error *error)
{
	for (unsigned int i = 0; i < authority->chain_length; i++) {
		time_t start = gnutls_x509_crt_get_activation_time(authority->chain[i]);
		time_t end = gnutls_x509_crt_get_expiration_time(authority->chain[i]);
		char date[32];
		struct tm fields;

		if (start <= now && now < end)
			continue;
		strftime(date, sizeof(date), "%F %R UTC",
			 gmtime_r(now < start ? &start : &end, &fields));
		return error_set(error, "%s %s %s",
				 i == 0 ? "its certificate" : "a certificate of its chain",
				 now < start ? "is not valid until" : "expired on", date);
	}
	return true;
}

time_t
authority_expiry(const struct authority *authority)
{
	uint64_t first = INT64_MAX;

	for (unsigned int i = 0; i < authority->chain_length; i++)
		first = min_u64(first, gnutls_x509_crt_get_expiration_time(authority->chain[i]));
	return (time_t)first;
}

const char *
authority_export(struct arena *arena, const struct authority *authority)
{
	const char *text = "";

	for (unsigned int i = 0; i < authority->chain_length; i++) {
		gnutls_datum_t pem = {0};

		gnutls_x509_crt_export2(authority->chain[i], GNUTLS_X509_FMT_PEM, &pem);
		text = arena_format(arena, "%s%s", text, (char *)arena_require(pem.data));
		gnutls_free(pem.data);
	}
	return text;
}
