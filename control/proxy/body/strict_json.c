#include "proxy/body/strict_json.h"

#include <stdlib.h>
#include <unistr.h>

#include "base/hash.h"
#include "proto/http_syntax.h"
#include "util/arena.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REPLACEMENT_CHARACTER 0xfffd
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

struct parser {
	const uint8_t *start;
	const uint8_t *at;
	const uint8_t *end;
	struct error *error;

	struct json_node *nodes;
	uint32_t count;
	uint32_t capacity;

	size_t key_bytes;
	uint64_t *key_hashes; /* an open-addressed set, refilled for each object */
	size_t key_hash_capacity;
	uint8_t key[STRICT_JSON_KEY_MAX];
};

static bool
fail(struct parser *parser, const uint8_t *where, const char *what)
{
	return error_set(parser->error, "the body's JSON has %s at byte %zu", what,
			 (size_t)(where - parser->start));
}

/* The four hexadecimal digits of the \u escape at `at`, or -1 if there is no such escape. */
static int32_t
utf16_escape(const uint8_t *at, const uint8_t *end)
{
	int32_t unit = 0;

	if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
		return -1;
	for (int i = 2; i < 6; i++) {
		int digit = http_syntax_hex(at[i]);

		if (digit < 0)
			return -1;
		unit = unit << 4 | digit;
	}
	return unit;
}

/* Takes the escape at `*at`, and returns its code point, or -1 if it is invalid. */
static ALWAYS_INLINE int32_t
take_escape(const uint8_t **at, const uint8_t *end)
{
	static const uint8_t simple[256] = {
		['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
		['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

	if (end - *at >= 2 && simple[(*at)[1]]) {
		*at += 2;
		return simple[(*at)[-1]];
	}
	int32_t unit = utf16_escape(*at, end);

	if (unit < 0)
		return -1;
	*at += 6;
	if (unit < 0xd800 || unit > 0xdfff)
		return unit;
	int32_t low = unit < 0xdc00 ? utf16_escape(*at, end) : -1;

	if (low < 0xdc00 || low > 0xdfff)
		return REPLACEMENT_CHARACTER;
	*at += 6;
	return 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
}

/* Whether any of eight bytes is a quote, a backslash or a control character. */
static inline bool
has_special_byte(uint64_t word)
{
	uint64_t quotes = word ^ EACH_BYTE('"'), backslashes = word ^ EACH_BYTE('\\');

	return ((quotes - EACH_BYTE(1)) | (backslashes - EACH_BYTE(1)) | (word - EACH_BYTE(' '))) &
	       ~word & EACH_BYTE(0x80);
}

static inline bool
is_special_byte(uint8_t byte)
{
	return byte == '"' || byte == '\\' || byte < ' ';
}

/* Skips a string's bytes up to the next special one, and ORs them into `seen`. */
static ALWAYS_INLINE const uint8_t *
skip_plain_bytes(const uint8_t *at, const uint8_t *end, uint64_t *seen)
{
	for (uint64_t word; end - at >= 8; at += 8) {
		memcpy(&word, at, 8);
		if (has_special_byte(word))
			break;
		*seen |= word;
	}
	for (; at < end && !is_special_byte(*at); at++)
		*seen |= *at;
	return at;
}

static bool
parse_string(struct parser *parser, struct json_node *node)
{
	const uint8_t *first = parser->at + 1, *at = first, *end = parser->end, *invalid;
	uint64_t seen = 0;
	size_t saved = 0; /* by decoding the escapes */

	while ((at = skip_plain_bytes(at, end, &seen)) < end && *at == '\\') {
		const uint8_t *escape = at;
		int32_t code = take_escape(&at, end);

		if (code < 0)
			return fail(parser, escape, "an invalid escape");
		saved += at - escape - (1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000));
	}
	if (at == end)
		return fail(parser, parser->at, "a string that does not end");
	if (*at != '"')
		return fail(parser, at, "a control character in a string");
	if ((seen & EACH_BYTE(0x80)) && (invalid = u8_check(first, at - first)) != NULL)
		return fail(parser, invalid, "invalid UTF-8");
	node->decoded_length = at - first - saved;
	parser->at = at + 1;
	return true;
}

static bool
accept(struct parser *parser, uint8_t byte)
{
	if (parser->at == parser->end || *parser->at != byte)
		return false;
	parser->at++;
	return true;
}

static bool
accept_digits(struct parser *parser)
{
	const uint8_t *at = parser->at;

	while (at < parser->end && http_syntax_is_digit(*at))
		at++;
	bool found = at != parser->at;

	parser->at = at;
	return found;
}

static bool
accept_word(struct parser *parser, const char *word)
{
	size_t length = strlen(word);

	if ((size_t)(parser->end - parser->at) < length || memcmp(parser->at, word, length) != 0)
		return false;
	parser->at += length;
	return true;
}

static bool
accept_number(struct parser *parser)
{
	accept(parser, '-');
	if (!accept(parser, '0') && !accept_digits(parser))
		return false;
	if (accept(parser, '.') && !accept_digits(parser))
		return false;
	if (!accept(parser, 'e') && !accept(parser, 'E'))
		return true;
	if (!accept(parser, '+'))
		accept(parser, '-');
	return accept_digits(parser);
}

static void
skip_space(struct parser *parser)
{
	const uint8_t *at = parser->at;

	while (at < parser->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
		at++;
	parser->at = at;
}

/* Keys are compared by a keyed hash of 64 bits, whose collisions a sandbox cannot choose. */
static bool
check_keys(struct parser *parser, const struct json_node *object, size_t key_count)
{
	size_t slots = round_up_pow2(key_count + key_count / 2 + 1);

	if (slots > parser->key_hash_capacity) {
		free(parser->key_hashes);
		parser->key_hashes = arena_require(malloc(slots * sizeof(uint64_t)));
		parser->key_hash_capacity = slots;
	}
	memset(parser->key_hashes, 0, slots * sizeof(uint64_t));
	JSON_NODE_FOREACH(key, object) {
		if (key->decoded_length > sizeof(parser->key))
			return fail(parser, key->text, "a key of more than 16 KiB");
		struct span name = json_node_decode(key, parser->key, sizeof(parser->key));
		uint64_t hash = hash_bytes(0, name.data, name.length) ?: 1;
		size_t slot = hash & (slots - 1);

		for (; parser->key_hashes[slot] != 0; slot = (slot + 1) & (slots - 1))
			if (parser->key_hashes[slot] == hash)
				return fail(parser, key->text, "a repeated key");
		parser->key_hashes[slot] = hash;
	}
	return true;
}

/* NOLINTBEGIN(misc-no-recursion): STRICT_JSON_DEPTH_MAX bounds the depth. */
static bool parse_value(struct parser *parser, uint32_t depth);

static bool
parse_key(struct parser *parser, uint32_t depth)
{
	skip_space(parser);
	if (parser->at == parser->end || *parser->at != '"')
		return fail(parser, parser->at, "no key in quotes");
	if (!parse_value(parser, depth))
		return false;
	parser->key_bytes += parser->nodes[parser->count - 1].length;
	if (parser->key_bytes > STRICT_JSON_KEYS_MAX)
		return fail(parser, parser->at, "more than 6 MiB of keys");
	skip_space(parser);
	return accept(parser, ':') || fail(parser, parser->at, "no colon after a key");
}

/* Parses what follows the opening bracket of the array or object at `index`. */
static bool
parse_container(struct parser *parser, uint32_t index, uint8_t close, uint32_t depth)
{
	size_t members = 0;

	if (depth > STRICT_JSON_DEPTH_MAX)
		return fail(parser, parser->at - 1, "more than 128 levels");
	skip_space(parser);
	if (accept(parser, close))
		return true;
	do {
		if ((close == '}' && !parse_key(parser, depth)) || !parse_value(parser, depth))
			return false;
		members++;
		skip_space(parser);
	} while (accept(parser, ','));
	if (!accept(parser, close))
		return fail(parser, parser->at, "no comma or closing bracket");
	parser->nodes[index].descendants = parser->count - index - 1;
	return close != '}' || check_keys(parser, &parser->nodes[index], members);
}

static bool
add_node(struct parser *parser)
{
	if (parser->count == STRICT_JSON_NODES_MAX)
		return fail(parser, parser->at, "more than 1,000,000 keys and values");
	if (parser->count == parser->capacity) {
		parser->capacity = min_u64(4 * parser->capacity ?: 256, STRICT_JSON_NODES_MAX);
		parser->nodes = arena_require(
			reallocarray(parser->nodes, parser->capacity, sizeof(*parser->nodes)));
	}
	parser->nodes[parser->count++] = (struct json_node){.text = parser->at};
	return true;
}

/* `depth` is the number of arrays and objects around the value. */
static bool
parse_value(struct parser *parser, uint32_t depth)
{
	uint32_t index = parser->count;
	bool is_valid;

	skip_space(parser);
	if (!add_node(parser))
		return false;
	const uint8_t *first = parser->at;

	if (first < parser->end && *first == '"')
		is_valid = parse_string(parser, &parser->nodes[index]);
	else if (accept(parser, '{'))
		is_valid = parse_container(parser, index, '}', depth + 1);
	else if (accept(parser, '['))
		is_valid = parse_container(parser, index, ']', depth + 1);
	else
		is_valid = accept_word(parser, "true") || accept_word(parser, "false") ||
			   accept_word(parser, "null") || accept_number(parser) ||
			   fail(parser, first, "no valid value");
	parser->nodes[index].length = parser->at - first;
	return is_valid;
}
/* NOLINTEND(misc-no-recursion) */

static bool
parse_text(struct parser *parser)
{
	if (accept_word(parser, BYTE_ORDER_MARK))
		return fail(parser, parser->start, "a byte-order mark");
	if (!parse_value(parser, 0))
		return false;
	skip_space(parser);
	return parser->at == parser->end || fail(parser, parser->at, "more bytes after its end");
}

struct json_node *
strict_json_parse(struct span text, struct error *error)
{
	if (text.length == 0) {
		error_set(error, "the body is empty, and must be JSON");
		return NULL;
	}
	struct parser parser = {.start = text.data,
				.at = text.data,
				.end = text.data + text.length,
				.error = error};
	bool is_valid = parse_text(&parser);

	free(parser.key_hashes);
	if (is_valid)
		return parser.nodes;
	free(parser.nodes);
	return NULL;
}

enum json_node_type
json_node_type(const struct json_node *node)
{
	switch (node ? node->text[0] : 'n') {
	case 'n':
		return JSON_NODE_NULL;
	case 't':
	case 'f':
		return JSON_NODE_BOOLEAN;
	case '"':
		return JSON_NODE_STRING;
	case '[':
		return JSON_NODE_ARRAY;
	case '{':
		return JSON_NODE_OBJECT;
	default:
		return JSON_NODE_NUMBER;
	}
}

static inline uint32_t
descendants(const struct json_node *node)
{
	return node->text[0] == '[' || node->text[0] == '{' ? node->descendants : 0;
}

const struct json_node *
json_node_first(const struct json_node *parent)
{
	return parent && descendants(parent) ? parent + 1 : NULL;
}

const struct json_node *
json_node_next(const struct json_node *parent, const struct json_node *child)
{
	const struct json_node *value = parent->text[0] == '{' ? json_node_value(child) : child;
	const struct json_node *next = value + 1 + descendants(value);

	return next <= parent + parent->descendants ? next : NULL;
}

/*
 * Takes the next character of a string that has been parsed, folded as json_node_fold() says.
 * Returns 0 at the string's end.
 */
static uint8_t
take_folded(const uint8_t **at, const uint8_t *end)
{
	ucs4_t code;

	if (*at == end)
		return 0;
	if (**at == '\\')
		code = take_escape(at, end);
	else
		*at += u8_mbtouc(&code, *at, end - *at);
	switch (code) {
	case 'A' ... 'Z':
		return code - 'A' + 'a';
	case 0x130: /* I with a dot */
	case 0x131: /* i without one */
		return 'i';
	case 0x17f: /* long s */
		return 's';
	case 0x212a: /* the kelvin sign */
		return 'k';
	default:
		return code < 0x80 ? code : '?';
	}
}

static bool
equals_ignoring_case(const struct json_node *key, const char *name)
{
	const uint8_t *at = key->text + 1, *end = key->text + key->length - 1;

	for (;; name++) {
		if (take_folded(&at, end) != (*name >= 'A' && *name <= 'Z' ? *name | 0x20 : *name))
			return false;
		if (*name == '\0')
			return true;
	}
}

const struct json_node *
json_node_member(const struct json_node *object, const char *name, struct error *error)
{
	const struct json_node *value = NULL;
	size_t length = strlen(name);

	if (json_node_type(object) != JSON_NODE_OBJECT)
		return NULL;
	JSON_NODE_FOREACH(key, object) {
		if (key->decoded_length < length || !equals_ignoring_case(key, name))
			continue;
		if (!json_node_is(key, name)) {
			error_set(error, "the body's JSON spells the key `%s` in another way",
				  name);
			return NULL;
		}
		value = json_node_value(key);
	}
	return value;
}

bool
json_node_is_true(const struct json_node *node)
{
	return node && node->text[0] == 't';
}

/* Takes the next character of a string that has been parsed, and returns its length in `utf8`. */
static inline size_t
take_decoded(const uint8_t **at, const uint8_t *end, uint8_t utf8[static 6])
{
	if (**at == '\\')
		return u8_uctomb(utf8, take_escape(at, end), 6);
	utf8[0] = *(*at)++;
	return 1;
}

bool
json_node_is(const struct json_node *node, const char *text)
{
	if (json_node_type(node) != JSON_NODE_STRING || node->decoded_length != strlen(text))
		return false;
	for (const uint8_t *at = node->text + 1, *end = at + node->length - 2; at < end;) {
		uint8_t utf8[6];
		size_t length = take_decoded(&at, end, utf8);

		if (memcmp(text, utf8, length) != 0)
			return false;
		text += length;
	}
	return true;
}

struct span
json_node_decode(const struct json_node *node, uint8_t *out, size_t size)
{
	if (json_node_type(node) != JSON_NODE_STRING)
		return (struct span){out, 0};
	const uint8_t *at = node->text + 1, *end = at + node->length - 2;

	size = min_u64(size, node->decoded_length);
	if (node->decoded_length == node->length - 2)
		return (struct span){memcpy(out, at, size), size};
	for (size_t filled = 0; filled < size;) {
		uint8_t utf8[6];
		size_t length = take_decoded(&at, end, utf8);

		for (size_t i = 0; i < length && filled < size; i++)
			out[filled++] = utf8[i];
	}
	return (struct span){out, size};
}

struct span
json_node_fold(const struct json_node *node, uint8_t *out, size_t size)
{
	size_t length = 0;

	if (json_node_type(node) != JSON_NODE_STRING)
		return (struct span){out, 0};
	const uint8_t *at = node->text + 1, *end = at + node->length - 2;

	while (length < size && (out[length] = take_folded(&at, end)) != 0)
		length++;
	return (struct span){out, length};
}
