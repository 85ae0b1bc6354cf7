/*
 * A client of the management API. A call that fails logs one line and exits with EXIT_BAD_INPUT,
 * unless it says what it returns on failure. Strings last as long as the client. For the main
 * thread.
 */
#pragma once

#include <jansson.h>

#include "cli/atomic_file.h"
#include "cli/client/api_target.h"

struct api_client;

struct api_request {
	const char *method; /* NULL for GET */
	const char *path; /* such as "/v1/status", with its query */
	const json_t *body; /* may be NULL, as may `if_match` */
	const char *if_match;
};

/*
 * Called for each item, which it must not release. Returning false stops the iteration without an
 * error.
 */
typedef bool api_client_item_fn(void *context, json_t *item);

/* The client is freed with `arena`. It sends nothing yet. */
struct api_client *api_client_open(struct arena *arena, const struct api_target_options *options);

/* Percent-encodes `text`. */
const char *api_client_escape(struct api_client *client, const char *text);
/* "/v1/COLLECTION/NAME" and `suffix`, with the name escaped. */
const char *api_client_path(struct api_client *client, const char *collection, const char *name,
			    const char *suffix);
/* `path` with one more parameter, escaped, unless `value` is NULL. */
const char *api_client_add_param(struct api_client *client, const char *path, const char *key,
				 const char *value);

/* The JSON object of a 2xx response, which the caller releases, or NULL on failure. */
json_t *api_client_try(struct api_client *client, const struct api_request *call);
/* The same, but never NULL. */
json_t *api_client_call(struct api_client *client, const struct api_request *call);
/* The same for a GET, but the response is released with the client. */
json_t *api_client_get(struct api_client *client, const char *path);
/* The body of a GET's 200 that is not JSON. Valid until the next request. */
const char *api_client_get_text(struct api_client *client, const char *path);
/* Writes a GET's body to `out`, whose expected size is in `size_header`. False on failure. */
bool api_client_download(struct api_client *client, const char *path, struct atomic_file *out,
			 const char *size_header);
/* A header or trailer of the latest response, or NULL. Valid until the next request. */
const char *api_client_header(struct api_client *client, const char *name);
/* Iterates over the list `key` of every page, following `next_cursor`. */
void api_client_for_each(struct api_client *client, const char *path, const char *key,
			 api_client_item_fn *on_item, void *context);
/*
 * Follows a stream of server-sent events, after `last_id`. It reconnects after a disconnect, so it
 * returns only when `on_item` stops it, and fails only if the gateway refuses.
 */
void api_client_follow(struct api_client *client, const char *path, const char *last_id,
		       api_client_item_fn *on_item, void *context);
