/*
 * A client of the management API. Whatever fails has said why in one line on standard error, and
 * the command then returns EXIT_BAD_INPUT. For the main thread.
 */
#pragma once

#include <jansson.h>

#include "cli/client/target.h"

struct connection;
struct transfer;

struct call {
	const char *method; /* NULL for GET */
	const char *path; /* such as "/v1/status", with its query */
	const json_t *body; /* may be NULL, as may `if_match` */
	const char *if_match;
};

/* Takes an item, which is only lent. False stops the walk, and is no failure. */
typedef bool connection_take(void *context, json_t *item);

/* NULL on failure. It sends nothing yet. */
struct connection *connection_open(const struct target_options *options);
void connection_close(struct connection *connection);

/* "/v1/COLLECTION/NAME" and `suffix`, with the name escaped. It lasts until the close. */
const char *connection_path(struct connection *connection, const char *collection, const char *name,
			    const char *suffix);
/* `path` with one more parameter, escaped, unless `value` is NULL. It lasts until the close. */
const char *connection_query(struct connection *connection, const char *path, const char *key,
			     const char *value);

/* The object that a 2xx answer holds, which the caller releases, or NULL on failure. */
json_t *connection_call(struct connection *connection, const struct call *call);
/* Performs a transfer that has `take_bytes`, which says why if it stops. False on failure. */
bool connection_download(struct connection *connection, struct transfer *transfer);
/* Walks the list `key` of every page, following `next_cursor`. False on failure. */
bool connection_pages(struct connection *connection, const char *path, const char *key,
		      connection_take *take, void *context);
/*
 * Walks a stream of server-sent events, from after `last_id` or, if that is NULL, from now on. It
 * resumes after a disconnect, and so returns only if `take` stops it or the gateway refuses.
 */
bool connection_follow(struct connection *connection, const char *path, const char *last_id,
		       connection_take *take, void *context);
