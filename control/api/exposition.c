#include "api/exposition.h"

#include <inttypes.h>
#include <stdarg.h>

void
exposition_begin(struct exposition *sheet, const char *family, const char *help)
{
	sheet->family = family;
	fprintf(sheet->file, "# HELP sallyport_%s %s\n# TYPE sallyport_%s %s\n", family, help,
		family, strstr(family, "_total") != NULL ? "counter" : "gauge");
}

void
exposition_sample(struct exposition *sheet, uint64_t value, const char *labels, ...)
{
	va_list arguments;

	fprintf(sheet->file, "sallyport_%s{", sheet->family);
	va_start(arguments, labels);
	vfprintf(sheet->file, labels, arguments);
	va_end(arguments);
	fprintf(sheet->file, "} %" PRIu64 "\n", value);
}

void
exposition_single(struct exposition *sheet, const char *family, uint64_t value, const char *help)
{
	exposition_begin(sheet, family, help);
	fprintf(sheet->file, "sallyport_%s %" PRIu64 "\n", family, value);
}
