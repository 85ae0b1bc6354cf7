#include "cli/client/bundle.h"

#include <stdlib.h>

#include "cli/client/errand.h"
#include "cli/client/transfer.h"
#include "cli/commands.h"
#include "cli/delivery.h"

#define LENGTH_HEADER "Content-Length:"

static bool
take_bytes(void *context, struct span bytes)
{
	return delivery_write(context, bytes);
}

static void
take_header(void *context, struct span line)
{
	struct delivery *delivery = context;
	const char *text = arena_format(&delivery->arena, "%.*s", (int)line.length, line.data);

	if (strncasecmp(text, LENGTH_HEADER, strlen(LENGTH_HEADER)) == 0)
		delivery->expected = strtoull(text + strlen(LENGTH_HEADER), NULL, 10);
}

static bool
download(struct connection *connection, const char *id, const char *output)
{
	struct delivery delivery = {0};
	struct transfer transfer = {
		.path = connection_path(connection, "incidents", id, "/bundle"),
		.take_bytes = take_bytes,
		.take_header = take_header,
		.context = &delivery,
	};

	return delivery_finish(&delivery, delivery_open(&delivery, output) &&
						  connection_download(connection, &transfer));
}

int
bundle_command(int argc, char **argv)
{
	const char *id = NULL, *output = NULL;
	struct target_options target = {0};
	const struct usage usage = {
		.synopsis = "ID [--output FILE] [OPTION...]",
		.about = "Downloads an incident's report, events, packets and definitions, as a\n"
			 "signed tar file that `sallyport verify` checks.\n\n"
			 "  sallyport incidents bundle 20260101-3fa9c1d2e4 -o evidence.tar",
		.options = {{"output", "FILE", "where to write it (standard output)", &output,
			     .letter = 'o'},
			    TARGET_OPTIONS(target)},
		.operand = {.argument = "ID", .value = &id, .required = true},
	};
	int status;

	if (!usage_parse(&usage, argc, argv, &status))
		return status;
	struct connection *connection = connection_open(&target);

	if (connection == NULL)
		return EXIT_BAD_INPUT;
	status = download(connection, id, output) ? EXIT_SUCCESS : EXIT_BAD_INPUT;
	connection_close(connection);
	return status;
}
