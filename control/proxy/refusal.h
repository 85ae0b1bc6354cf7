/* Writes the response with which the proxy refuses a request, in a form that its client shows.
 * Pure. */
#pragma once

#include "base/reason.h"
#include "policy/request_body.h"
#include "proxy/buffer.h"
#include "proxy/http/head.h"

struct refusal {
	uint16_t status;
	enum reason reason; /* REASON_NONE if it is no denial, as for a 421 */
	enum body_format body_format; /* a model call's refusal has its provider's form */
	bool reveals; /* if not, the response tells only its status and `retry_after` */
	uint32_t retry_after; /* in seconds, or 0 */
	struct span detail; /* a sentence on the cause; may be empty */
};

/*
 * Fills the empty head `response`, with its Content-Length, and appends the body. `request` may be
 * an empty head, if it could not be read. For HEAD and for gRPC there is no body, and HTTP/2 must
 * then end the stream with the head.
 */
void refusal_write(const struct refusal *refusal, const struct http_head *request,
		   struct http_head *response, struct buffer *body);
/* Appends the text with which a model API's WebSocket refuses one message. `stream_id` may be NULL.
 */
void refusal_write_event(const struct refusal *refusal, const char *stream_id, struct buffer *text);
