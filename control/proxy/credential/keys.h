/*
 * Finds the keys that a request carries, removes them, and attaches a credential. A carrier is a
 * header, a query parameter or a WebSocket subprotocol that holds a key. Each function also takes
 * trailers. `host` is the verified name, whose credentials' own headers are carriers too. Pure.
 */
#pragma once

#include "policy/eval.h"
#include "proxy/buffer.h"
#include "proxy/http/head.h"
#include "proxy/settings.h"

#define KEYS_PLACEHOLDER "sallyport-placeholder"

/* Returns a set of enum request_keys. Cookies are not keys. */
uint8_t keys_find(const struct http_head *head, const struct proxy_settings *settings,
		  const char *host);

/* Removes every carrier, and the cookies. */
void keys_remove_all(struct http_head *head, const struct proxy_settings *settings,
		     const char *host);
/* Removes the carriers that hold a placeholder, for a request whose other keys may leave. */
void keys_remove_placeholders(struct http_head *head, const struct proxy_settings *settings,
			      const char *host);

/* Sets the credential's header, which points into `credential`. */
void keys_attach(struct http_head *head, const struct proxy_credential *credential);
/* Removes a response's cookies: a session that a credential opened would outlast containment. */
void keys_remove_new_cookies(struct http_head *response);

/*
 * The target as it may be judged and recorded: without carriers, and with "*" for the value of a
 * signature, a password or a token. It lasts as long as the head, whose own target stays.
 */
struct span keys_recordable_target(struct http_head *head);
/*
 * Appends the fields as they may be recorded, as lines of "name: value\n". The value of a carrier,
 * a cookie or the like is "*".
 */
void keys_recordable_fields(struct http_head *head, const struct proxy_settings *settings,
			    const char *host, struct buffer *out);
