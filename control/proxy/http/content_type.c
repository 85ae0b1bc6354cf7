#include "proxy/http/content_type.h"

#include "proto/http_syntax.h"
#include "proxy/http/query.h"

/* How the names of charsets begin, in the form of query_simplify_name(). */
static const char *const ascii_supersets[] = {
	"utf8",       "usascii", "ascii", "iso8859", "latin",  "windows125",
	"windows874", "cp125",   "koi8",  "euc",     "binary", NULL,
};
static const char *const multibyte_charsets[] = {
	"shiftjis", "sjis", "windows31j", "gb", "big5", "unknown8bit", NULL,
};

bool
content_type_is_json(struct span value)
{
	struct span type;

	http_syntax_split(&value, ';', &type);
	type = http_syntax_trim(type);
	/* Some servers take the first member of a list. */
	if (type.length < strlen("+json") || memchr(type.data, ',', type.length))
		return false;
	return http_syntax_is(type, "application/json") ||
	       http_syntax_is(span_after(type, type.length - strlen("+json")), "+json");
}

static bool
starts_with_any(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
			return true;
	return false;
}

static bool
has_only_known_charsets(struct span value, bool allows_multibyte)
{
	for (struct query_parameter parameter; query_next(&value, &parameter);) {
		char charset[QUERY_NAME_SIZE];

		if (strcmp(parameter.name, "charset") != 0)
			continue;
		query_simplify_name(parameter.value, charset);
		if (charset[0] != '\0' && !starts_with_any(charset, ascii_supersets) &&
		    !(allows_multibyte && starts_with_any(charset, multibyte_charsets)))
			return false;
	}
	return true;
}

bool
content_type_is_ascii_superset(struct span value)
{
	return has_only_known_charsets(value, false);
}

bool
content_type_keeps_ascii(struct span value)
{
	return has_only_known_charsets(value, true);
}
