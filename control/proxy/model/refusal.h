/*
 * Writes a refusal in the error form of a model API, so that the provider's SDK shows its message.
 * Pure.
 */
#pragma once

#include "base/reason.h"
#include "policy/request_body.h"
#include "proxy/buffer.h"
#include "proxy/http/head.h"

struct model_refusal {
	enum body_format format; /* a model call's */
	uint16_t status;
	enum reason reason; /* REASON_NONE if it may not be revealed */
	struct span message; /* all that an SDK shows; of any bytes, and not empty */
	const char *stream_id; /* of the refused WebSocket message; may be NULL or "" */
};

/* Appends the JSON body to `body`. Adds to `head` its type, and whether an SDK may retry. */
void model_refusal_write(const struct model_refusal *refusal, struct http_head *head,
			 struct buffer *body);
/* Appends the text of the WebSocket message that refuses one message of the client's. */
void model_refusal_write_event(const struct model_refusal *refusal, struct buffer *message);
