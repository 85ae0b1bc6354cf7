/*
 * Remembers the servers that were verified lately, so that the next connection can resume the TLS
 * session, or at least skip the signatures of a chain that has not changed. For one proxy thread.
 *
 * An entry is for one sandbox, name and port, so a ticket never links two sandboxes. It lasts for
 * ten minutes from a full verification, however often it is resumed, and no longer than any
 * certificate of the chain. A reload of the trusted roots ends it.
 */
#pragma once

#include "proxy/connection.h"

struct server_cache;

struct server_cache *server_cache_create(void);
/* `cache` may be NULL. */
void server_cache_free(struct server_cache *cache);

/* Each of these takes a connection that has its settings, and the session of its server leg. */

void server_cache_offer_session(struct server_cache *cache, const struct connection *connection);
/* Whether the chain that the server has just sent is the one that was verified. */
bool server_cache_has_chain(struct server_cache *cache, const struct connection *connection);
void server_cache_add_chain(struct server_cache *cache, const struct connection *connection);
void server_cache_add_session(struct server_cache *cache, const struct connection *connection);
void server_cache_forget(struct server_cache *cache, const struct connection *connection);
