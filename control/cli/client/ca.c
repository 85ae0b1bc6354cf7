/* `sallyport ca`: prints the certificate of a running gateway's authority. */
#include "cli/client/command.h"
#include "cli/commands.h"
#include "util/escape.h"

static int
run(struct client_cmd *cmd)
{
	char *text = arena_strdup(&cmd->arena, api_client_get_text(cmd->client, cmd->path));

	if (cmd->json != NULL) {
		json_auto_t *object = json_pack("{so}", "certificate", json_safe_string(text));

		client_cmd_print_json(object);
		return EXIT_SUCCESS;
	}
	for (const char *line; (line = strsep(&text, "\n")) != NULL;)
		if (line[0] != '\0')
			puts(escape_text(&cmd->arena, line));
	return EXIT_SUCCESS;
}

const struct client_spec command_ca = {
	.about = "Prints the certificate that sandboxes must trust for inspected rules, as PEM.\n\n"
		 "  sallyport ca --config sallyport.yaml > sallyport.crt",
	.path = "/v1/ca",
	.run = run,
};
