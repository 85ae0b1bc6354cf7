#include "cli/draft_loader.h"

#include <sys/stat.h>

#include "advice/policy_text.h"
#include "cli/yaml_input.h"
#include "config/json.h"

void
draft_loader_load(struct draft_loader *loader, const char *path, const char *name)
{
	struct reader reader = {0};
	const struct node *root = yaml_input_read(&reader, path);
	struct config *config = NULL;

	loader->path = path;
	if (node_get(root, "policies") != NULL)
		config = config_read(&reader, root, false);
	else if (root != NULL)
		draft_read(&loader->draft, &reader, root, "draft");
	if (config != NULL) {
		const struct policies *policies = &config->policies;
		const struct config_policy *source = policies->count == 1 ? policies->all : NULL;

		loader->config = yaml_input_adopt_config(&loader->draft.arena, config);
		if (name != NULL)
			source = policies_find(&reader, policies,
					       &(struct node){NODE_TEXT, .text = name});
		else if (source == NULL)
			reader_fail(&reader, NULL,
				    "it has %u policies; choose one with --policy NAME",
				    policies->count);
		loader->draft.policy = source ? &source->policy : NULL;
	}
	yaml_input_finish(&reader, path);
}

/* The gateway's credentials and prices, as a file has them. No secret is read from that file. */
static json_t *
fetch_inspection(struct api_client *client)
{
	json_t *credentials = json_object(), *prices = json_object(), *item;
	json_t *list = json_object_get(api_client_get(client, "/v1/credentials"), "credentials");
	size_t i;

	json_array_foreach(list, i, item)
		json_object_set_new(credentials, json_get_text(item, "name"),
				    json_pack("{ss ss sO* sO*}", "file", "/dev/null", "header",
					      "authorization", "hosts",
					      json_object_get(item, "hosts"), "limits",
					      json_object_get(item, "limits")));
	list = json_object_get(api_client_get(client, "/v1/prices"), "prices");
	json_array_foreach(list, i, item) {
		json_t *price = json_copy(item);

		json_object_del(price, "model");
		json_object_set_new(prices, json_get_text(item, "model"), price);
	}
	return json_pack("{so so}", "credentials", credentials, "prices", prices);
}

static struct config *
fetch_site(struct api_client *client)
{
	const json_t *status = client ? api_client_get(client, "/v1/status") : NULL;
	const json_t *global = json_object_get(status, "site");
	struct reader reader = {0};
	json_auto_t *keys =
		json_pack("{s:O*,s:O*,s:O*}", "resolvers", json_object_get(global, "resolvers"),
			  "routers", json_object_get(global, "routers"), "search_domains",
			  json_object_get(global, "search_domains"));

	if (client != NULL)
		json_object_update_new(keys, fetch_inspection(client));
	struct config *config = config_read(&reader, config_json_read(&reader, keys), false);

	yaml_input_finish(&reader, "the gateway's site");
	return config;
}

static const struct policy *
find_saved(struct draft *draft, const char *name)
{
	struct draft_loader *loader = CONTAINER_OF(draft, struct draft_loader, draft);

	if (json_object_del(loader->unfetched, name) == 0) {
		const char *path = api_client_path(loader->client, "policies", name, "");
		json_auto_t *body =
			api_client_call(loader->client, &(struct api_request){.path = path});
		struct reader reader = {0};
		const struct policy *saved = draft_compile(&draft->arena, &reader,
							   config_json_read(&reader, body), name);

		yaml_input_finish(&reader, "the saved policy");
		*strmap_slot(loader->fetched, saved->name) = saved;
		json_array_append_new(loader->fetched_names, json_string(name));
	}
	if (loader->client != NULL)
		return strmap_find(loader->fetched, name);
	const struct config_policy *source =
		loader->has_saved_file ? strmap_find(loader->config->policies.by_name, name) : NULL;

	return source ? &source->policy : NULL;
}

static bool
is_same_file(const char *left, const char *right)
{
	struct stat a, b;

	return left != NULL && stat(left, &a) == 0 && stat(right, &b) == 0 &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void
draft_loader_find_site(struct draft_loader *loader, const struct recorded_events *recorded)
{
	struct draft *draft = &loader->draft;
	struct arena *arena = &draft->arena;

	if (recorded->target.config != NULL)
		loader->config = yaml_input_config(arena, recorded->target.config);
	else if (loader->config == NULL)
		loader->config = yaml_input_adopt_config(arena, fetch_site(recorded->client));
	const struct config *config = loader->config;

	draft->global = &config->global;
	draft->sandboxes = strmap_create(arena);
	for (uint32_t i = 0; i < config->sandbox_count; i++)
		*strmap_slot(draft->sandboxes, config->sandboxes[i].id) = &config->sandboxes[i];
	draft->find_saved = find_saved;
	loader->has_saved_file =
		recorded->target.config && !is_same_file(loader->path, recorded->target.config);

	loader->client = recorded->client;
	if (loader->client != NULL) {
		const json_t *response = api_client_get(loader->client, "/v1/policies");
		json_t *policy;
		size_t i;

		loader->unfetched = json_adopt(arena, json_object());
		loader->fetched_names = json_adopt(arena, json_array());
		loader->fetched = strmap_create(arena);
		json_array_foreach(json_object_get(response, "policies"), i, policy)
			json_object_set_new(loader->unfetched, json_get_text(policy, "name"),
					    json_true());
	}
	if (recorded->policy != NULL)
		find_saved(draft, recorded->policy);
}

void
draft_loader_check_credentials(const struct draft_loader *loader)
{
	struct reader reader = {0};

	if (loader->client != NULL || !draft_lacks_site(&loader->draft))
		policies_check_credentials(&reader, NULL, config_policy_of(loader->draft.policy),
					   loader->draft.global);
	yaml_input_finish(&reader, loader->path);
}

json_t *
draft_loader_fetch_exhausted(struct draft_loader *loader)
{
	json_auto_t *body =
		json_pack("{ss sb sb}", "text", config_policy_of(loader->draft.policy)->definition,
			  "changes", false, "usage", true);
	bool fits = strlen(json_get_text(body, "text")) <= POLICY_TEXT_SIZE_MAX;
	json_t *rows = fits ? json_array() : NULL;

	for (size_t i = 0; i < json_array_size(loader->fetched_names) && rows != NULL; i++) {
		const char *name = json_string_value(json_array_get(loader->fetched_names, i));
		const struct api_request call = {
			"POST", api_client_path(loader->client, "policies", name, "/preview"),
			body};
		json_auto_t *response = api_client_call(loader->client, &call);

		if (json_array_extend(rows, json_object_get(response, "exhausted")) != 0) {
			json_decref(rows);
			rows = NULL;
		}
	}
	return rows;
}
