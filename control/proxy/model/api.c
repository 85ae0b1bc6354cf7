#include "proxy/model/api.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>

#include "proto/http_syntax.h"

enum model_api
model_api_of(enum body_format format)
{
	switch (format) {
	case BODY_ANTHROPIC_MESSAGES:
	case BODY_ANTHROPIC_COUNT:
		return MODEL_API_ANTHROPIC;
	case BODY_GEMINI_GENERATE:
	case BODY_GEMINI_EMBED:
	case BODY_GEMINI_COUNT:
		return MODEL_API_GEMINI;
	default:
		return MODEL_API_OPENAI;
	}
}

bool
model_api_is_free(enum body_format format)
{
	return format == BODY_ANTHROPIC_COUNT || format == BODY_OPENAI_COUNT ||
	       format == BODY_GEMINI_COUNT;
}

bool
model_api_is_embedding(enum body_format format)
{
	return format == BODY_OPENAI_EMBEDDINGS || format == BODY_GEMINI_EMBED;
}

static bool
is_graphic(uint8_t byte)
{
	return byte > ' ' && byte < 0x7f;
}

void
model_api_store_response_id(char stored[RESPONSE_ID_SIZE], struct span id)
{
	uint8_t digest[SHA256_DIGEST_SIZE];
	struct sha256_ctx sha256;

	memset(stored, 0, RESPONSE_ID_SIZE);
	if (id.length < RESPONSE_ID_SIZE && http_syntax_all(id, is_graphic)) {
		memcpy(stored, id.data, id.length);
		return;
	}
	sha256_init(&sha256);
	sha256_update(&sha256, id.length, id.data);
	sha256_digest(&sha256, sizeof(digest), digest);
	base16_encode_update(stored, sizeof(digest), digest);
}
