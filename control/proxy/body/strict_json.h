/*
 * Reads a request's JSON (RFC 8259) in place, and refuses any that two readers could take
 * differently: a repeated key, however it is escaped, invalid UTF-8, or anything before or after
 * the value. Lone surrogates and \u0000 are accepted in values, as real clients send them.
 *
 * One pass makes an index of 16 bytes for each key and value, and copies no text. Pure.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define STRICT_JSON_DEPTH_MAX 128
#define STRICT_JSON_NODES_MAX 1000000 /* keys and values */
#define STRICT_JSON_KEY_MAX 16384 /* bytes */
#define STRICT_JSON_KEYS_MAX (6 * MIB) /* bytes in all, as keys take the most time to read */

enum json_node_type {
	JSON_NODE_NULL,
	JSON_NODE_BOOLEAN,
	JSON_NODE_NUMBER,
	JSON_NODE_STRING,
	JSON_NODE_ARRAY,
	JSON_NODE_OBJECT,
};

/* A key or a value. The nodes inside it follow it, and a member's value follows its key. */
struct json_node {
	const uint8_t *text; /* as it is written, with any quotes or brackets */
	uint32_t length;
	union {
		uint32_t descendants; /* of an array or object */
		uint32_t decoded_length; /* of a string, in bytes of UTF-8 */
	};
};

/*
 * Returns the outermost value, which the caller passes to free(), or else NULL with the cause in
 * `error`. The nodes point into `text`, which is shorter than 4 GiB.
 */
struct json_node *strict_json_parse(struct span text, struct error *error);

/* Every function below takes NULL for a node, and treats it as JSON's null. */

enum json_node_type json_node_type(const struct json_node *node);

/* The first element of an array or key of an object. NULL if it has none, or is neither. */
const struct json_node *json_node_first(const struct json_node *parent);
/* The element or key after `child`, or NULL. */
const struct json_node *json_node_next(const struct json_node *parent,
				       const struct json_node *child);

#define JSON_NODE_FOREACH(child, parent)                                                 \
	for (const struct json_node *(child) = json_node_first(parent); (child) != NULL; \
	     (child) = json_node_next(parent, child))

static inline const struct json_node *
json_node_value(const struct json_node *key)
{
	return key + 1;
}

/*
 * The value of an object's member, or NULL if it has none. A key that differs from `name` only in
 * letter case sets `error`, since some servers take it for that member and others do not.
 */
const struct json_node *json_node_member(const struct json_node *object, const char *name,
					 struct error *error);

bool json_node_is_true(const struct json_node *node);
/* Whether the node is a string, and is this one once it is decoded. */
bool json_node_is(const struct json_node *node, const char *text);
/*
 * Decodes at most `size` bytes from the start of a string into `out`, and returns them. A lone
 * surrogate becomes U+FFFD. Any other value gives no bytes.
 */
struct span json_node_decode(const struct json_node *node, uint8_t *out, size_t size);
/*
 * Likewise, but as a reader that ignores letter case compares it: in lower case, up to any NUL, and
 * with '?' for each character that is like no ASCII one.
 */
struct span json_node_fold(const struct json_node *node, uint8_t *out, size_t size);
