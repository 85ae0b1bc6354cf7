/*
 * Reads a call to a model API for the rules to judge, and rewrites it for a budget. Pure.
 */
#pragma once

#include "base/error.h"
#include "policy/request_body.h"
#include "proxy/buffer.h"
#include "proxy/http/head.h"

#define MODEL_EDITS_MAX 8
#define MODEL_STREAM_ID_SIZE 257

/* Replaces `removed` bytes at `offset` in the body with `before`, perhaps a number, and `after`. */
struct model_edit {
	uint32_t offset;
	uint32_t removed;
	bool needs_comma; /* it adds a member after another */
	bool has_max_output;
	const char *before;
	const char *after;
};

/* It owns no memory, and points to neither the head nor the body. */
struct model_request {
	struct request_body body;
	/*
	 * False for a WebSocket message that starts no response. No end of a call follows it, so it
	 * needs no usage_reader.
	 */
	bool is_call;
	char stream_id[MODEL_STREAM_ID_SIZE]; /* of a WebSocket message, for its refusal; or "" */

	uint32_t edit_count;
	struct model_edit edits[MODEL_EDITS_MAX]; /* that a budget needs, by rising offset */
};

/*
 * `format` is a model call's, and `body` is whole and has no content coding. Returns false if the
 * request is `malformed`, with the cause in `error`, which is printable ASCII.
 */
bool model_request_read(struct model_request *request, enum body_format format,
			const struct http_head *head, struct span body, struct error *error);
/* Likewise for a whole message from the client of the WebSocket that `head` opened. */
bool model_request_read_message(struct model_request *request, enum body_format format,
				const struct http_head *head, struct span message,
				struct error *error);

/*
 * Makes the head of a call that was read say that its body is JSON. A body can be valid JSON and
 * also a form, as curl's -d calls it, or another text in another charset.
 */
void model_request_set_content_type(struct http_head *head);

/*
 * Appends to `out` the body that was read, changed so that it states a maximum of output and of
 * searches, and asks a stream for its usage. Returns false, and appends nothing, if the body needs
 * no change.
 */
bool model_request_rewrite(const struct model_request *request, struct span body,
			   uint64_t max_output, struct buffer *out);
