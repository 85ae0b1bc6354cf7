/* The model APIs, each of which has its own forms of usage and errors. Pure. */
#pragma once

#include "base/cursor.h"
#include "policy/request_body.h"

/* The longest id of a response that a later call can be seen to continue. */
#define RESPONSE_ID_LENGTH_MAX 511

enum model_api {
	MODEL_API_ANTHROPIC,
	MODEL_API_OPENAI,
	MODEL_API_GEMINI,
};

enum model_api model_api_of(enum body_format format);
/* Whether the format's calls only count tokens. */
bool model_api_is_free(enum body_format format);
bool model_api_is_embedding(enum body_format format);

/*
 * Stores the id by which a call continues a response. An id that is too long, as some routers' are,
 * or is not plain ASCII, is replaced with its digest.
 */
void model_api_store_response_id(char stored[RESPONSE_ID_SIZE], struct span id);
