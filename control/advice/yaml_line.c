#include "advice/yaml_line.h"

#include <stdlib.h>
#include <unictype.h>
#include <unistr.h>

#include "config/reader.h"

/* Whether every YAML parser reads the text as itself without quotes, also within braces. */
static bool
is_plain(const char *text)
{
	size_t digits = strspn(text, "0123456789");
	const char *rest = text + digits;

	if (digits > 0)
		return reader_is_one_of(rest, WORDS("kB", "MB", "GB", "s", "m", "h", "d"));
	return strspn(text, "abcdefghijklmnopqrstuvwxyz_") == strlen(text) &&
	       !reader_is_one_of(text, WORDS("", "null", "true", "false", "yes", "no", "on", "off",
					     "y", "n"));
}

static void
print_text(FILE *stream, const char *text)
{
	const uint8_t *next = (const uint8_t *)text;
	ucs4_t c;

	if (is_plain(text)) {
		fputs(text, stream);
		return;
	}
	fputc('"', stream);
	for (const uint8_t *at = next; (next = u8_next(&c, at)) != NULL; at = next) {
		if (c == '"' || c == '\\')
			fprintf(stream, "\\%c", (int)c);
		else if (c != ' ' && uc_is_general_category_withtable(
					     c, UC_CATEGORY_MASK_C | UC_CATEGORY_MASK_Z))
			fprintf(stream, "\\U%08x", c);
		else
			fwrite(at, 1, next - at, stream);
	}
	fputc('"', stream);
}

/* NOLINTBEGIN(misc-no-recursion): NODE_DEPTH_MAX bounds a definition. */
void
yaml_line_print(FILE *stream, json_t *value)
{
	const char *key, *before = "";
	json_t *item;
	size_t i;

	if (json_is_string(value)) {
		print_text(stream, json_string_value(value));
	} else if (json_is_array(value)) {
		fputc('[', stream);
		json_array_foreach(value, i, item) {
			fputs(i > 0 ? ", " : "", stream);
			yaml_line_print(stream, item);
		}
		fputc(']', stream);
	} else if (json_is_object(value)) {
		fputc('{', stream);
		json_object_foreach(value, key, item) {
			fputs(before, stream);
			print_text(stream, key);
			fputs(": ", stream);
			yaml_line_print(stream, item);
			before = ", ";
		}
		fputc('}', stream);
	} else {
		json_dumpf(value, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	}
}
/* NOLINTEND(misc-no-recursion) */

const char *
yaml_line_format(struct arena *arena, json_t *value)
{
	char *text = NULL;
	size_t length;
	FILE *stream = arena_require(open_memstream(&text, &length));

	yaml_line_print(stream, value);
	fclose(stream);
	arena_adopt(arena, text, free);
	return text;
}
