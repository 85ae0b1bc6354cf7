#include "proxy/settings.h"

#include <nettle/base64.h>
#include <pthread.h>
#include <stdlib.h>

#include "policy/host_pattern.h"
#include "proxy/certificate.h"
#include "proxy/credential/secret_forms.h"
#include "util/json.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct proxy_settings *in_force;

/* RFC 7617 section 2. */
static const char *
basic_value(struct arena *arena, const char *user, const char *secret)
{
	const char *pair = arena_format(arena, "%s:%s", user, secret);
	char *encoded = arena_array(arena, BASE64_ENCODE_RAW_LENGTH(strlen(pair)) + 1, 1);

	base64_encode_raw(encoded, strlen(pair), (const uint8_t *)pair);
	return arena_format(arena, "Basic %s", encoded);
}

static struct proxy_credential
read_credential(struct arena *arena, const json_t *object)
{
	const json_t *list = json_object_get(object, "hosts");
	const char **hosts = arena_array(arena, json_array_size(list), sizeof(*hosts));
	const char *basic = json_get_string(object, "basic");
	struct proxy_credential credential = {
		.name = arena_strdup(arena, json_get_text(object, "name")),
		.secret = arena_strdup(arena, json_get_text(object, "secret")),
		.header = arena_strdup(arena, json_get_text(object, "header")),
		.prefix = arena_strdup(arena, json_get_text(object, "prefix")),
		.basic = basic != NULL ? arena_strdup(arena, basic) : NULL,
		.hosts = hosts,
		.host_count = json_array_size(list),
	};

	for (uint32_t i = 0; i < credential.host_count; i++)
		hosts[i] = arena_strdup(arena, json_string_value(json_array_get(list, i)) ?: "");
	credential.value =
		basic != NULL ? basic_value(arena, basic, credential.secret)
			      : arena_format(arena, "%s%s", credential.prefix, credential.secret);
	credential.forms = secret_forms_create(arena, credential.secret, credential.basic);
	return credential;
}

static void
read_credentials(struct proxy_settings *settings, const json_t *list)
{
	struct proxy_credential *credentials =
		arena_array(&settings->arena, json_array_size(list), sizeof(*credentials));

	settings->credentials = credentials;
	settings->credential_count = json_array_size(list);
	for (uint32_t i = 0; i < settings->credential_count; i++)
		credentials[i] = read_credential(&settings->arena, json_array_get(list, i));
}

static bool
read_roots(struct proxy_settings *settings, const char *text, struct error *error)
{
	const gnutls_datum_t data = {(uint8_t *)text, strlen(text)};
	int result = gnutls_certificate_allocate_credentials(&settings->trust);

	if (result == 0 && data.size > 0)
		result = gnutls_certificate_set_x509_trust_mem(settings->trust, &data,
							       GNUTLS_X509_FMT_PEM);
	return result >= 0 ||
	       error_set(error, "cannot read the roots for servers: %s", gnutls_strerror(result));
}

static void
destroy(struct ref *ref)
{
	struct proxy_settings *settings = CONTAINER_OF(ref, struct proxy_settings, ref);

	if (settings->trust != NULL)
		gnutls_certificate_free_credentials(settings->trust);
	arena_free(&settings->arena);
	free(settings);
}

struct proxy_settings *
proxy_settings_create(json_t *document, struct error *error)
{
	struct proxy_settings *settings = arena_require(malloc(sizeof(*settings)));

	*settings = (struct proxy_settings){.ref = {1, destroy}};
	read_credentials(settings, json_object_get(document, "credentials"));
	const struct authority *authority =
		authority_parse(&settings->arena, json_get_text(document, "certificate"),
				json_get_text(document, "key"), error);

	if (authority != NULL && read_roots(settings, json_get_text(document, "roots"), error))
		settings->certificates =
			certificate_cache_create(&settings->arena, authority, error);
	if (settings->certificates != NULL)
		return settings;
	ref_put(&settings->ref);
	return NULL;
}

struct proxy_settings *
proxy_settings_get(void)
{
	pthread_mutex_lock(&lock);
	struct proxy_settings *settings = in_force;

	ref_get(&settings->ref);
	pthread_mutex_unlock(&lock);
	return settings;
}

void
proxy_settings_set(struct proxy_settings *settings)
{
	pthread_mutex_lock(&lock);
	struct proxy_settings *old = in_force;

	in_force = settings;
	pthread_mutex_unlock(&lock);
	if (old != NULL)
		ref_put(&old->ref);
}

bool
proxy_credential_is_for(const struct proxy_credential *credential, const char *host)
{
	for (uint32_t i = 0; i < credential->host_count; i++)
		if (host_pattern_matches(credential->hosts[i], 0, host))
			return true;
	return false;
}

const struct proxy_credential *
proxy_settings_find_credential(const struct proxy_settings *settings, const char *name,
			       const char *host)
{
	for (uint32_t i = 0; i < settings->credential_count; i++) {
		const struct proxy_credential *credential = &settings->credentials[i];

		if (strcmp(credential->name, name) == 0 &&
		    proxy_credential_is_for(credential, host))
			return credential;
	}
	return NULL;
}
