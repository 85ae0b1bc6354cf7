/*
 * Keeps secrets out of the response to one request. It edits the request so that the response can
 * be read, and then overwrites each secret with as many '*' in heads, the body and trailers. One
 * thread at a time.
 *
 * A function that returns text returns NULL, or a sentence on why the response must not go on. The
 * sentence is a constant. Nothing more of that response may then reach the client.
 */
#pragma once

#include "proxy/buffer.h"
#include "proxy/http/head.h"
#include "proxy/settings.h"

struct blanker;

/*
 * For the credential of that name, or for all of the host's if `name` is empty. NULL if that
 * credential is unknown or not for `host`. The settings must outlive the blanker.
 */
struct blanker *blanker_create(const struct proxy_settings *settings, const char *host,
			       struct span name);
/* `blanker` may be NULL. */
void blanker_free(struct blanker *blanker);

/* Whether the server would answer this method with the request's own head, as for TRACE. */
bool blanker_refuses_method(struct span method);

/* Asks for a response that is not compressed, and widens a range (range.h). */
void blanker_prepare_request(struct blanker *blanker, struct http_head *request);

/*
 * Checks and blanks a response's head, interim or final. For a range it changes the status,
 * Content-Range and Content-Length to those of what blanker_feed() will give. In every other case
 * the body keeps its length.
 */
const char *blanker_read_head(struct blanker *blanker, struct http_head *response);

/* Takes the next bytes of the body, or of a WebSocket message, and appends those that may go. */
const char *blanker_feed(struct blanker *blanker, struct span bytes, struct buffer *out);
/* How many of the bytes that were fed are held back. */
size_t blanker_held(const struct blanker *blanker);
/*
 * Appends the bytes that were held back, at the proper end of the body or of each message. After a
 * response that was cut short they may be part of a secret, so do not call it then.
 */
const char *blanker_finish(struct blanker *blanker, struct buffer *out);

void blanker_read_trailers(struct blanker *blanker, struct http_head *trailers);
/* Appends a blanked copy of bytes that stand alone, such as a WebSocket control frame's. */
void blanker_copy(const struct blanker *blanker, struct span bytes, struct buffer *out);
