/* `sallyport credentials`: lists a running gateway's credentials, and what they have spent. */
#include "cli/client/command.h"
#include "cli/commands.h"

static const struct column columns[] = {
	{"NAME", "name"},
	{"CALLS", "spending.requests"},
	{"INPUT", "spending.input_tokens"},
	{"OUTPUT", "spending.output_tokens"},
	{"SPEND", "spending.spend", display_amount},
	{"MAX TOKENS", "limits.tokens"},
	{"MAX SPEND", "limits.spend", display_amount},
	{"PER", "limits.per"},
	{"HOSTS", "hosts"},
	{0},
};

static void
print(const json_t *response)
{
	text_table_print(columns, json_object_get(response, "credentials"));
}

const struct client_spec command_credentials = {
	.about = "Lists the credentials that rules can name, and what model calls have used of\n"
		 "each. It never shows a secret.\n\n"
		 "  sallyport credentials --config sallyport.yaml",
	.path = "/v1/credentials",
	.print = print,
};
