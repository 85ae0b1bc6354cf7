#include "proxy/body/graphql_document.h"

#include <ctype.h>

#define BLOCK_QUOTE "\"\"\""

enum token_type {
	TOKEN_INVALID,
	TOKEN_END,
	TOKEN_WORD, /* a name, or a part of a number */
	TOKEN_STRING,
	TOKEN_PUNCTUATOR,
};

static bool
starts_with(struct span text, const char *prefix)
{
	return text.length >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static bool
take(struct span *rest, const char *prefix)
{
	if (!starts_with(*rest, prefix))
		return false;
	*rest = span_after(*rest, strlen(prefix));
	return true;
}

/* Lexers disagree on whether a lone CR, another control character or a Unicode break ends a line.
 */
static bool
starts_with_doubtful_break(struct span text)
{
	return (text.data[0] < ' ' && text.data[0] != '\t') || starts_with(text, "\xc2\x85") ||
	       starts_with(text, "\xe2\x80\xa8") || starts_with(text, "\xe2\x80\xa9");
}

/* Each of these three starts after the opening characters. */
static bool
skip_comment(struct span *rest)
{
	for (; rest->length > 0 && !take(rest, "\n") && !take(rest, "\r\n");
	     *rest = span_after(*rest, 1))
		if (starts_with_doubtful_break(*rest))
			return false;
	return true;
}

static bool
skip_string(struct span *rest)
{
	while (!take(rest, "\"")) {
		take(rest, "\\");
		if (rest->length == 0 || (rest->data[0] < ' ' && rest->data[0] != '\t'))
			return false;
		*rest = span_after(*rest, 1);
	}
	return true;
}

/* Some lexers take \\ for an escape here, and some take the last three of four quotes. */
static bool
skip_block_string(struct span *rest)
{
	while (!take(rest, BLOCK_QUOTE)) {
		if (rest->length == 0 || rest->data[0] == '\0' || starts_with(*rest, "\\\\\""))
			return false;
		if (!take(rest, "\\" BLOCK_QUOTE))
			*rest = span_after(*rest, 1);
		else if (starts_with(*rest, "\""))
			return false;
	}
	return !starts_with(*rest, "\"");
}

static bool
is_word_byte(uint8_t byte)
{
	return (isascii(byte) && isalnum(byte)) || byte == '_';
}

static bool
is_one_of(uint8_t byte, const char *set)
{
	return byte != '\0' && strchr(set, byte);
}

/* Skips white space, commas, comments and byte-order marks. */
static bool
skip_ignored(struct span *rest)
{
	while (rest->length > 0) {
		if (is_one_of(rest->data[0], " \t\r\n,")) {
			*rest = span_after(*rest, 1);
		} else if (take(rest, "#")) {
			if (!skip_comment(rest))
				return false;
		} else if (!take(rest, "\xef\xbb\xbf")) {
			break;
		}
	}
	return true;
}

/* Sets `*token` for a word or a punctuator. */
static enum token_type
next_token(struct span *rest, struct span *token)
{
	size_t length = 0;

	if (!skip_ignored(rest))
		return TOKEN_INVALID;
	if (rest->length == 0)
		return TOKEN_END;
	if (take(rest, BLOCK_QUOTE))
		return skip_block_string(rest) ? TOKEN_STRING : TOKEN_INVALID;
	if (take(rest, "\""))
		return skip_string(rest) ? TOKEN_STRING : TOKEN_INVALID;

	while (length < rest->length && is_word_byte(rest->data[length]))
		length++;
	*token = span_first(*rest, max_u64(length, 1));
	*rest = span_after(*rest, token->length);
	if (length > 0)
		return TOKEN_WORD;
	return is_one_of(token->data[0], "{}()[]!$&.:=@|+-") ? TOKEN_PUNCTUATOR : TOKEN_INVALID;
}

/*
 * Skips to the end of a definition, which is that of its outermost selection set. A string can only
 * stand among arguments, so no JSON that a server might read instead passes for a document.
 */
static bool
skip_definition(struct span *rest)
{
	uint8_t closers[GRAPHQL_DEPTH_MAX];
	size_t depth = 0, open_parentheses = 0;

	for (;;) {
		struct span token;
		enum token_type type = next_token(rest, &token);

		if (type == TOKEN_INVALID || type == TOKEN_END ||
		    (type == TOKEN_STRING && open_parentheses == 0))
			return false;
		if (type != TOKEN_PUNCTUATOR)
			continue;

		uint8_t byte = token.data[0];

		if (is_one_of(byte, "{([")) {
			if (depth == GRAPHQL_DEPTH_MAX)
				return false;
			closers[depth++] = byte == '{' ? '}' : byte == '(' ? ')' : ']';
			open_parentheses += byte == '(';
		} else if (is_one_of(byte, "})]")) {
			if (depth == 0 || closers[--depth] != byte)
				return false;
			open_parentheses -= byte == ')';
			if (depth == 0 && byte == '}')
				return true;
		}
	}
}

static bool
is_token(struct span token, const char *text)
{
	return span_equal(token, span_of_text(text));
}

const char *
graphql_document_read(struct span document, bool *writes)
{
	static const char *const invalid = "The GraphQL document is invalid, is nested too deeply, "
					   "or can be read in two ways.";

	for (;;) {
		struct span rest = document, token;
		enum token_type type = next_token(&rest, &token);

		if (type == TOKEN_END)
			return NULL;
		if (type == TOKEN_STRING) /* a description */
			type = next_token(&rest, &token);
		if (type != TOKEN_WORD && type != TOKEN_PUNCTUATOR)
			return invalid;

		if (is_token(token, "mutation") || is_token(token, "subscription"))
			*writes = true;
		else if (!is_token(token, "query") && !is_token(token, "fragment") &&
			 !is_token(token, "{"))
			return "The GraphQL document has a definition that is no operation or "
			       "fragment.";

		document = (struct span){token.data, token.length + rest.length};
		if (!skip_definition(&document))
			return invalid;
	}
}
