/*
 * Reads the files that `inspection` and `credentials` name, into the document of the proxy's
 * settings (proxy/settings.h). No error quotes a file's content. For the root helper, and for the
 * commands that check a configuration; the process must have one thread.
 */
#pragma once

#include <jansson.h>

#include "config/inspection.h"
#include "host/privileges.h"

#define PROXY_SYSTEM_ROOTS "/etc/ssl/certs/ca-certificates.crt"

/* These keep the values that they had at the gateway's start. */
struct proxy_load_options {
	const char *config_path;
	struct system_user user; /* the gateway's, from whom the files must be protected */
};

/* Whether the configuration names any file for the proxy. */
bool proxy_has_files(const struct config_inspection *inspection);

/* These two return NULL with the error set. Without `inspection.ca` the document has no authority.
 */
json_t *proxy_load(const struct proxy_load_options *options,
		   const struct config_inspection *inspection, struct error *error);
/* Reads the configuration file itself again, and not through the gateway. */
json_t *proxy_reload(const struct proxy_load_options *options, struct error *error);
/* Checks an authority and adds it to the document, with `expires` in seconds since 1970. */
bool proxy_load_authority(json_t *document, const char *certificates, const char *key,
			  struct error *error);

/*
 * Calls `report` with each fault that proxy_load() would find. `cause` is the errno of a file that
 * could not be opened, and otherwise 0.
 */
void proxy_check_files(const struct proxy_load_options *options,
		       const struct config_inspection *inspection,
		       void (*report)(void *context, const char *text, int cause), void *context);
