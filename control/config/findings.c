#include "config/findings.h"

#include <stdlib.h>

void
findings_vadd(struct findings *findings, const struct node *node, const char *format,
	      va_list arguments)
{
	if (findings->count++ >= FINDINGS_MAX)
		return;
	if (findings->items == NULL)
		findings->items =
			arena_array(&findings->arena, FINDINGS_MAX, sizeof(*findings->items));
	findings->items[findings->kept++] = (struct finding){
		.line = node ? node->line : 0,
		.column = node ? node->column : 0,
		.order = findings->count,
		.path = node_path(&findings->arena, node),
		.message = arena_vformat(&findings->arena, format, arguments),
	};
}

void
findings_add(struct findings *findings, const struct node *node, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	findings_vadd(findings, node, format, arguments);
	va_end(arguments);
}

void
findings_name_key(struct findings *findings, const char *key)
{
	if (findings->count == findings->kept)
		findings->items[findings->kept - 1].key = arena_text(&findings->arena, key);
}

static int
compare(const void *left, const void *right)
{
	const struct finding *a = left;
	const struct finding *b = right;

	return a->line != b->line ? (int)a->line - (int)b->line : (int)a->order - (int)b->order;
}

void
findings_sort(struct findings *findings)
{
	if (findings->kept > 0)
		qsort(findings->items, findings->kept, sizeof(*findings->items), compare);
}

void
findings_free(struct findings *findings)
{
	arena_free(&findings->arena);
	*findings = (struct findings){0};
}

void
findings_print_text(FILE *stream, const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c != '\0'; c++) {
		/* U+0080 to U+009F steer terminals too, and U+00A0 passes for a space. */
		if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0xa0)
			fprintf(stream, "\\u%04x", *++c);
		else if (*c < ' ' || *c == 0x7f)
			fprintf(stream, "\\x%02x", *c);
		else
			fputc(*c, stream);
	}
}

void
findings_print(FILE *stream, const char *file, const char *label, const struct finding *finding)
{
	findings_print_text(stream, file);
	if (finding->line != 0)
		fprintf(stream, ":%u", finding->line);
	fprintf(stream, ": %s", label);
	findings_print_text(stream, finding->path);
	fputs(finding->path[0] ? ": " : "", stream);
	findings_print_text(stream, finding->message);
}
