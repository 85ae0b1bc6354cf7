#include "proxy/credential/carriers.h"

#include "policy/host_pattern.h"
#include "proto/http_syntax.h"

/* The shortest of the keys that `key_prefixes` begin. */
#define PREFIXED_KEY_MIN 20
#define KEY_MIN 12 /* no service issues a shorter one */

static bool
is_any(const char *name, const char *const *names)
{
	for (; *names; names++)
		if (name[0] == (*names)[0] && strcmp(name, *names) == 0)
			return true;
	return false;
}

static bool
ends_with_any(const char *name, const char *const *suffixes)
{
	size_t length = strlen(name);

	for (; *suffixes; suffixes++)
		if (length >= strlen(*suffixes) &&
		    strcmp(name + length - strlen(*suffixes), *suffixes) == 0)
			return true;
	return false;
}

/* Such as x-api-key, x-goog-api-key, proxy-authorization, private-token and access_token. */
static const char *const key_suffixes[] = {
	"authorization", "apikey",       "apitoken",     "apisecret",       "authtoken",
	"accesstoken",   "privatetoken", "clientsecret", "subscriptionkey", NULL,
};

bool
carrier_is_header(const char *name)
{
	/* clang-format off */
	static const char *const names[] = {
		"jobtoken", "deploytoken", /* GitLab */
		"xamzsecuritytoken", "xamzs3sessiontoken",
		"xgoogiamauthorizationtoken",
		"xfunctionskey", /* Azure */
		"xauthkey", "xauthuserservicekey", "cfaccesstoken", /* Cloudflare */
		"xvaulttoken", "xconsultoken", "xnomadtoken",
		"xjfrogartapi", "xregistryauth", "npmotp",
		"circletoken", "ddapplicationkey", "fastlykey", "xpostmarkservertoken",
		"xsubscriptiontoken", "xhoneycombteam", "xfigmatoken", "heliconeauth",
		NULL,
	};
	/* clang-format on */

	return ends_with_any(name, key_suffixes) || is_any(name, names);
}

static bool
looks_like_a_key(struct span value)
{
	static const char *const key_prefixes[] = {
		"sk-",    "sk_live_", "ghp_", "gho_",  "ghu_",  "ghs_",  "github_pat_",
		"glpat-", "hf_",      "npm_", "pypi-", "xoxb-", "xoxp-", "xapp-",
	};

	for (size_t i = 0; i < COUNT_OF(key_prefixes); i++)
		if (value.length >= PREFIXED_KEY_MIN &&
		    http_syntax_starts_with(value, key_prefixes[i]))
			return true;
	return http_syntax_starts_with(value, "bearer ") ||
	       http_syntax_starts_with(value, "basic ");
}

/*
 * Google takes its keys in `key`. GitHub takes none in a query, and filters the caches of Actions
 * by it. Elsewhere it may also name a field, a project or a file. Those are short or are paths, and
 * no alphabet of keys has both '/' and '.'.
 */
static bool
key_parameter_is_carrier(struct span value, const char *host)
{
	if (host_pattern_matches("*.googleapis.com", 0, host))
		return true;
	return strcmp(host, "api.github.com") != 0 && value.length >= KEY_MIN &&
	       !(memchr(value.data, '/', value.length) && memchr(value.data, '.', value.length));
}

bool
carrier_is_parameter(const char *name, struct span value, const char *host)
{
	static const char *const names[] = {"jobtoken", "bearertoken", NULL};
	/* Backblaze signs URLs with the last. */
	static const char *const ambiguous_names[] = {"token",    "auth",          "secret",
						      "password", "authorization", NULL};

	if (is_any(name, ambiguous_names))
		return looks_like_a_key(value);
	if (strcmp(name, "key") == 0)
		return key_parameter_is_carrier(value, host);
	return ends_with_any(name, key_suffixes) || is_any(name, names);
}

bool
carrier_is_confidential(const char *name)
{
	static const char *const suffixes[] = {
		"token",   "secret",     "password", "passwd",  "signature",
		"sig",     "credential", "auth",     "jwt",     "key",
		"session", "sessionid",  "cookie",   "cookie2", NULL,
	};

	return ends_with_any(name, suffixes);
}

bool
carrier_is_subprotocol(struct span member, struct span *key)
{
	static const char *const prefixes[] = {
		"openai-insecure-api-key.",
		"xai-client-secret.",
		"base64url.bearer.authorization.k8s.io.",
		"bearer.",
		"bearer ",
	};

	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		if (http_syntax_starts_with(member, prefixes[i])) {
			*key = span_after(member, strlen(prefixes[i]));
			return true;
		}
	}
	return false;
}

bool
carrier_announces_subprotocol(const char *name)
{
	return strcmp(name, "bearer") == 0 || strcmp(name, "token") == 0 ||
	       ends_with_any(name, key_suffixes);
}
