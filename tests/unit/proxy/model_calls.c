#include "model_calls.h"

#include <stdio.h>

#include "harness.h"
#include "heads.h"

struct span
json_of(struct arena *arena, const char *text)
{
	char *json = arena_strdup(arena, text);

	for (char *quote = json; (quote = strchr(quote, '\'')) != NULL;)
		*quote = '"';
	return span_of_text(json);
}

struct read_call
read_call(struct call call)
{
	static const char *const targets[BODY_FORMAT_COUNT] = {
		[BODY_ANTHROPIC_MESSAGES] = "/v1/messages?beta=true",
		[BODY_ANTHROPIC_COUNT] = "/v1/messages/count_tokens",
		[BODY_OPENAI_CHAT] = "/v1/chat/completions",
		[BODY_OPENAI_COMPLETIONS] = "/v1/completions",
		[BODY_OPENAI_EMBEDDINGS] = "/v1/embeddings",
		[BODY_OPENAI_RESPONSES] = "/v1/responses",
		[BODY_OPENAI_COUNT] = "/v1/responses/input_tokens",
		[BODY_GEMINI_GENERATE] = "/v1beta/models/gemini-x:streamGenerateContent?alt=sse",
		[BODY_GEMINI_EMBED] = "/v1beta/models/embed-x:batchEmbedContents",
		[BODY_GEMINI_COUNT] = "/v1beta/models/gemini-x:countTokens",
	};
	arena_auto_t arena = {0};
	struct http_head head = request_of("POST", call.target ?: targets[call.format],
					   call.fields ?: "content-type: application/json\n");
	struct read_call read = {0};

	head.authority = span_of_text(call.host ?: "llm.example.com");
	read.is_valid = (call.is_message ? model_request_read_message : model_request_read)(
		&read.request, call.format, &head, json_of(&arena, call.json), &read.error);
	http_head_free(&head);
	return read;
}

bool
is_malformed(struct call call, const char *cause)
{
	struct read_call read = read_call(call);

	if (!read.is_valid && strstr(read.error.text, cause))
		return true;
	printf("%.300s\nexpected: %s\nactual:   %s\n", call.json, cause, read.error.text);
	return false;
}

struct request_body
body_of(struct call call)
{
	struct read_call read = read_call(call);

	if (!read.is_valid)
		printf("%.300s\n%s\n", call.json, read.error.text);
	CU_ASSERT(read.is_valid);
	return read.request.body;
}
