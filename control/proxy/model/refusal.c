#include "proxy/model/refusal.h"

#include "proxy/model/api.h"
#include "util/json.h"

/* What each API calls an error of a status. Gemini's clients retry RESOURCE_EXHAUSTED. */
static const struct error_names {
	uint16_t status;
	const char *names[3]; /* by enum model_api */
} error_names[] = {
	{400, {"invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"}},
	{402, {"billing_error", "insufficient_quota", "FAILED_PRECONDITION"}},
	{403, {"permission_error", "permission_error", "PERMISSION_DENIED"}},
	{413, {"request_too_large", "invalid_request_error", "INVALID_ARGUMENT"}},
	{429, {"rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED"}},
	{500, {"api_error", "server_error", "UNAVAILABLE"}},
};

static const char *
error_name(enum model_api api, uint16_t status)
{
	for (size_t i = 0; i < COUNT_OF(error_names); i++)
		if (error_names[i].status == min_u64(status, 500))
			return error_names[i].names[api];
	return error_names[0].names[api];
}

/* NULL if it may not be revealed. */
static const char *
reason_of(const struct model_refusal *refusal)
{
	return refusal->reason == REASON_NONE ? NULL : reason_name(refusal->reason);
}

static json_t *
message_of(const struct model_refusal *refusal)
{
	arena_auto_t arena = {0};

	return json_safe_string(
		arena_format(&arena, "%.*s", (int)refusal->message.length, refusal->message.data));
}

static json_t *
error_of(const struct model_refusal *refusal)
{
	enum model_api api = model_api_of(refusal->format);
	const char *name = error_name(api, refusal->status);

	switch (api) {
	case MODEL_API_ANTHROPIC:
		return json_pack("{s:s, s:o}", "type", name, "message", message_of(refusal));
	case MODEL_API_GEMINI:
		return json_pack("{s:i, s:o, s:s}", "code", refusal->status, "message",
				 message_of(refusal), "status", name);
	default:
		return json_pack("{s:o, s:s, s:n, s:s?}", "message", message_of(refusal), "type",
				 name, "param", "code", reason_of(refusal));
	}
}

static void
append_json(struct buffer *out, json_t *json)
{
	arena_auto_t arena = {0};

	buffer_append_text(out, json_to_text(&arena, json_adopt(&arena, arena_require(json))));
}

void
model_refusal_write(const struct model_refusal *refusal, struct http_head *head,
		    struct buffer *body)
{
	bool is_anthropic = model_api_of(refusal->format) == MODEL_API_ANTHROPIC;

	http_head_set(head, "content-type", span_of_text("application/json"));
	/* Anthropic's and OpenAI's SDKs obey this field before they look at the status. */
	if (refusal->status == 402 || refusal->status == 403)
		http_head_set(head, "x-should-retry", span_of_text("false"));
	append_json(body, json_pack("{s:s*, s:o, s:s*}", "type", is_anthropic ? "error" : NULL,
				    "error", error_of(refusal), "reason", reason_of(refusal)));
}

/* OpenAI's SDK reads the error's members from the event itself, and Codex from `error`. */
void
model_refusal_write_event(const struct model_refusal *refusal, struct buffer *message)
{
	bool has_stream = refusal->stream_id != NULL && refusal->stream_id[0] != '\0';

	append_json(message,
		    json_pack("{s:s, s:i, s:o, s:s?, s:o, s:n, s:i, s:o*, s:s*}", "type", "error",
			      "status", refusal->status, "error", error_of(refusal), "code",
			      reason_of(refusal), "message", message_of(refusal), "param",
			      "sequence_number", 0, "stream_id",
			      has_stream ? json_safe_string(refusal->stream_id) : NULL, "reason",
			      reason_of(refusal)));
}
