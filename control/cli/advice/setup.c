#include "cli/advice/setup.h"

#include "cli/client/definition.h"
#include "config/transcript.h"

static void
read_whole(struct setup *setup, struct reader *reader, const struct node *root, const char *name)
{
	setup->whole = config_read(reader, root, false);
	if (setup->whole == NULL)
		return;
	const struct policies *policies = &setup->whole->policies;
	const struct policy_source *source = policies->count == 1 ? policies->all : NULL;

	if (name != NULL)
		source = policies_find(reader, policies,
				       &(struct node){.kind = NODE_TEXT, .text = name});
	else if (source == NULL)
		reader_fail(reader, NULL, "it has %u policies; choose one with --policy NAME",
			    policies->count);
	setup->draft.policy = source ? &source->policy : NULL;
}

bool
setup_load(struct setup *setup, const char *path, const char *name)
{
	struct reader reader = {0};
	const struct node *root = definition_read(&reader, path);

	if (node_get(root, "policies") != NULL)
		read_whole(setup, &reader, root, name);
	else if (root != NULL)
		draft_read(&setup->draft, &reader, root, "draft");
	return definition_finish(&reader, path);
}

static struct config *
ask_for_site(struct connection *connection)
{
	json_t *status = connection
				 ? connection_call(connection, &(struct call){.path = "/v1/status"})
				 : json_object();
	const json_t *site = json_object_get(status, "site");
	struct reader reader = {0};

	if (status == NULL)
		return NULL;
	json_t *keys = json_pack("{s:O*,s:O*}", "resolvers", json_object_get(site, "resolvers"),
				 "search_domains", json_object_get(site, "search_domains"));
	struct config *config = config_read(&reader, transcript_read(&reader, keys), false);

	definition_finish(&reader, "the gateway's site");
	json_decref(keys);
	json_decref(status);
	return config;
}

bool
setup_find_site(struct setup *setup, const struct archive *archive)
{
	struct config *config = setup->whole;

	if (archive->target.config != NULL)
		config = config_load(archive->target.config, CONFIG_FIRST_ERROR);
	else if (config == NULL)
		config = ask_for_site(archive->connection);
	setup->surroundings = config;
	setup->draft.site = config ? &config->site : NULL;
	setup->draft.sandboxes = dictionary_create(&setup->draft.arena);
	for (uint32_t i = 0; config != NULL && i < config->sandbox_count; i++)
		*dictionary_slot(setup->draft.sandboxes, config->sandboxes[i].id) =
			&config->sandboxes[i];
	return config != NULL;
}

void
setup_free(struct setup *setup)
{
	if (setup->surroundings != NULL && setup->surroundings != setup->whole)
		lease_drop(&setup->surroundings->lease);
	if (setup->whole != NULL)
		lease_drop(&setup->whole->lease);
	arena_free(&setup->draft.arena);
}
