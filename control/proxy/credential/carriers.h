/*
 * The names under which real services take keys. Each function takes a name as
 * query_simplify_name() gives it, so `x-api-key` and `X_Api_Key` are both "xapikey". Pure.
 *
 * A foreign key contains a sandbox. So a name is listed only if healthy clients use it for nothing
 * else, and the parameters of signed URLs are not.
 */
#pragma once

#include "base/cursor.h"

bool carrier_is_header(const char *name);
/* `value` is decoded. A name such as `token`, which also pages through lists, needs a key's look.
 */
bool carrier_is_parameter(const char *name, struct span value, const char *host);
/* Whether the value of a header or parameter may grant access, though it is no carrier. */
bool carrier_is_confidential(const char *name);

/* Whether a member of Sec-WebSocket-Protocol, such as "openai-insecure-api-key.KEY", has a key. */
bool carrier_is_subprotocol(struct span member, struct span *key);
/* Whether the member after this one is a key, as in "bearer, KEY". */
bool carrier_announces_subprotocol(const char *name);
