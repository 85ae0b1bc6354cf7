/* Parses host names, host patterns and URLs. Any thread. */
#pragma once

#include <strings.h>

#include "base/hostname.h"
#include "policy/rule.h"
#include "proto/http.h"

/* `scheme` ends in "://". Letter case is ignored. */
static inline bool
url_has_scheme(const char *url, const char *scheme)
{
	return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

/* Writes one name that the pattern matches, and returns it. */
const char *url_sample_name(const char *pattern, char name[NAME_SIZE]);

/* Each function below returns NULL, or else an error message that can follow the quoted text. */

/* Makes a name or a policy/host_pattern.h: lower-case ASCII, with no trailing dot. */
const char *url_parse_host(const char *text, char name[NAME_SIZE]);

struct url {
	enum protocol protocol; /* PROTOCOL_TLS, PROTOCOL_HTTP, or PROTOCOL_NONE for HOST:PORT */
	bool is_address;
	struct addr addr;
	char host[NAME_SIZE]; /* as url_parse_host() makes it; for an address, its text */
	uint16_t port;
	const char *rest; /* the path, query and fragment, within the text that was parsed */
};

/* Reads http://..., https://... or HOST:PORT. */
const char *url_parse(const char *text, struct url *url);
