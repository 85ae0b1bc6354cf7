#include "proxy/refusal.h"

#include <stdio.h>

#include "proto/http_syntax.h"
#include "proxy/model/refusal.h"
#include "util/json.h"

#define DETAIL_MAX 1000 /* bytes; gRPC's clients take heads of 8 KiB */

/* The codes are gRPC's. */
static const struct status {
	uint16_t number;
	const char *phrase;
	const char *grpc_code;
} statuses[] = {
	{400, "Bad Request", "3"}, /* INVALID_ARGUMENT */
	{402, "Payment Required", "8"}, /* RESOURCE_EXHAUSTED */
	{403, "Forbidden", "7"}, /* PERMISSION_DENIED */
	{408, "Request Timeout", "4"}, /* DEADLINE_EXCEEDED */
	{413, "Content Too Large", "8"},
	{415, "Unsupported Media Type", "12"}, /* UNIMPLEMENTED */
	{421, "Misdirected Request", "14"}, /* UNAVAILABLE */
	{429, "Too Many Requests", "8"},
	{431, "Request Header Fields Too Large", "8"},
	{502, "Bad Gateway", "14"},
	{503, "Service Unavailable", "14"},
	{504, "Gateway Timeout", "14"},
	{0, "Refused", "2"}, /* any other: UNKNOWN */
};

static const struct status *
find_status(uint16_t number)
{
	const struct status *status = statuses;

	while (status->number != number && status->number != 0)
		status++;
	return status;
}

/* It begins as the gate's refusal of plain HTTP does (tx/deny_payload.c). */
static const char *
write_message(struct arena *arena, const struct refusal *refusal)
{
	const char *detail =
		arena_format(arena, "%.*s", (int)min_u64(refusal->detail.length, DETAIL_MAX),
			     (const char *)refusal->detail.data ?: "");
	const char *phrase = find_status(refusal->status)->phrase;

	if (!refusal->reveals)
		return phrase;
	if (refusal->reason == REASON_NONE)
		return arena_format(arena, "Sallyport cannot forward this request. %s",
				    *detail ? detail : phrase);
	if (*detail)
		return arena_format(arena, "Sallyport denied this request: %s. %s",
				    reason_name(refusal->reason), detail);
	return arena_format(arena, "Sallyport denied this request: %s (%s).",
			    reason_name(refusal->reason), reason_text(refusal->reason));
}

/* A gRPC client shows only the status and message in a head that ends its stream. */
static void
write_grpc(struct arena *arena, const char *message, struct http_head *response)
{
	char *encoded = arena_array(arena, 3 * strlen(message) + 1, 1), *at = encoded;

	for (const uint8_t *byte = (const uint8_t *)message; *byte; byte++)
		if (*byte >= ' ' && *byte <= '~' && *byte != '%')
			*at++ = (char)*byte;
		else
			at += sprintf(at, "%%%02X", *byte);
	http_head_add(response, "content-type", span_of_text("application/grpc"));
	http_head_add(response, "grpc-status",
		      span_of_text(find_status(response->status)->grpc_code));
	http_head_add(response, "grpc-message", http_syntax_trim(span_of_text(encoded)));
}

/* Whether the client is git or the go command, which show a body only if it is plain text. */
static bool
shows_only_text(const struct http_head *request)
{
	struct span agent = http_head_value(request, "user-agent");

	return http_syntax_starts_with(agent, "git/") ||
	       (http_syntax_starts_with(agent, "go-http-client/") &&
		!http_head_find(request, "accept"));
}

/* npm shows `error`, and gh and Git LFS show `message`. */
static void
write_json(struct arena *arena, enum reason reason, const char *message,
	   const struct http_head *request, struct http_head *response, struct buffer *body)
{
	bool is_text = shows_only_text(request);
	json_t *object = json_adopt(arena, json_object());

	if (reason != REASON_NONE)
		json_object_set_new(object, "reason", json_string(reason_name(reason)));
	json_object_set_new(object, "message", json_safe_string(message));
	if (!is_text)
		json_object_set_new(object, "error", json_safe_string(message));
	http_head_add(response, "content-type",
		      span_of_text(is_text ? "text/plain; charset=utf-8" : "application/json"));
	buffer_append_text(body, json_to_text(arena, object));
	buffer_append_text(body, "\n");
}

void
refusal_write(const struct refusal *refusal, const struct http_head *request,
	      struct http_head *response, struct buffer *body)
{
	arena_auto_t arena = {0};
	const char *message = write_message(&arena, refusal);
	enum reason reason = refusal->reveals ? refusal->reason : REASON_NONE;
	struct buffer content = {0};

	response->status = refusal->status;
	response->phrase = span_of_text(find_status(refusal->status)->phrase);
	if (reason != REASON_NONE)
		http_head_add(response, "sallyport-reason", span_of_text(reason_name(reason)));
	if (refusal->retry_after > 0)
		http_head_add(response, "retry-after",
			      span_of_text(arena_format(&arena, "%u", refusal->retry_after)));

	if (http_syntax_starts_with(http_head_value(request, "content-type"), "application/grpc"))
		write_grpc(&arena, message, response);
	else if (body_is_model_call(refusal->body_format))
		model_refusal_write(&(struct model_refusal){refusal->body_format, refusal->status,
							    reason, span_of_text(message)},
				    response, &content);
	else
		write_json(&arena, reason, message, request, response, &content);

	http_head_add(response, "content-length",
		      span_of_text(arena_format(&arena, "%zu", content.length)));
	if (!span_equal(request->method, span_of_text("HEAD")))
		buffer_append(body, buffer_bytes(&content));
	buffer_free(&content);
}

void
refusal_write_event(const struct refusal *refusal, const char *stream_id, struct buffer *text)
{
	arena_auto_t arena = {0};
	const struct model_refusal event = {
		.format = refusal->body_format,
		.status = refusal->status,
		.reason = refusal->reveals ? refusal->reason : REASON_NONE,
		.message = span_of_text(write_message(&arena, refusal)),
		.stream_id = stream_id,
	};

	model_refusal_write_event(&event, text);
}
