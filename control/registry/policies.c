/* Creates, replaces and removes the API's policies, and shows those of the file too. */
#include "config/sandboxes.h"
#include "registry/change.h"
#include "registry/lookup.h"
#include "util/json.h"

static json_t *
show(const struct config_policy *source, bool is_from_file, uint32_t users)
{
	json_t *json = json_pack("{ss ss si}", "name", source->policy.name, "source",
				 is_from_file ? "file" : "api", "sandboxes", users);

	json_object_update_new(json, json_loads(source->definition, 0, NULL));
	return json;
}

static struct result
refuse_unknown(const char *name)
{
	return result_error(RESULT_NOT_FOUND, NULL, "there is no policy '%.200s'", name);
}

static struct result
check_not_in_file(const struct config *config, const char *name)
{
	if (strmap_find(config->policies.by_name, name) == NULL)
		return REGISTRY_OK;
	return result_error(RESULT_CONFLICT, NULL,
			    "policy '%s' is defined by the file, so the API cannot change it",
			    name);
}

/* Adds a step for each sandbox under the policy, all of which are the API's. */
static struct result
rebuild_users(struct change *change)
{
	struct result result = REGISTRY_OK;
	arena_auto_t arena = {0};

	for (struct sandbox_entry **at = registry_table_entries(&change->registry->table, &arena);
	     *at && result_is_ok(result); at++) {
		if (strcmp((*at)->def->policy->name, change->policy) == 0)
			result = change_add_rebuild(change, *at);
	}
	return result;
}

/* A job. */
static struct result
put_policy(void *context)
{
	struct change *change = context;
	const struct registry_table *table = &change->registry->table;
	const struct api_policy *old = registry_table_find_policy(table, change->policy);
	struct result result = check_not_in_file(change->registry->config, change->policy);

	/* The file may have been reloaded since the policy was compiled. */
	if (result_is_ok(result))
		result = compile_check_credentials(change->api_policy,
						   &change->registry->config->global);
	if (!result_is_ok(result))
		return result;
	if (old == NULL && table->api_policy_count >= CHANGE_POLICIES_MAX)
		return result_error(RESULT_CONFLICT, NULL, "the API may define %d policies",
				    CHANGE_POLICIES_MAX);
	change->action = old != NULL ? "policy.update" : "policy.create";
	defs_size_add_policy(&change->growth, old, -1);
	defs_size_add_policy(&change->growth, change->api_policy, 1);
	if (old != NULL)
		result = rebuild_users(change);
	if (result_is_ok(result))
		result = change_apply(change);
	return result_is_ok(result) && old == NULL ? (struct result){RESULT_CREATED, NULL} : result;
}

/* A sandbox's own rules can let private data out only together with those of its policy. */
static void
lint_users(const struct change *change, struct result result)
{
	struct compile_linter lint = {0};
	char prefix[sizeof("sandboxes.") + CONFIG_SANDBOX_ID_MAX];

	for (size_t i = 0; i < change->count; i++) {
		snprintf(prefix, sizeof(prefix), "sandboxes.%s", change->steps[i].entry->id);
		compile_lint(&lint, &change->steps[i].compiled, prefix);
	}
	compile_lint_finish(&lint, result);
}

/* A good result's body is the list of warnings. */
static struct result
compile_body(struct change *change, const json_t *body)
{
	struct config *config = registry_config(change->registry);
	json_auto_t *bare = compile_strip(body, WORDS("name", "source", "sandboxes", "warnings"),
					  WORDS("allow"));
	struct result result = check_not_in_file(config, change->policy);

	if (result_is_ok(result))
		result = compile_policy(&change->api_policy, change->policy, bare, &config->global);
	ref_put(&config->ref);
	return result;
}

struct result
registry_put_policy(struct registry *registry, const struct actor *actor, const char *name,
		    const json_t *body)
{
	struct change change = {registry, actor, .policy = name};
	struct result compiled = compile_body(&change, body);

	if (!result_is_ok(compiled))
		return compiled;
	struct result result = state_run(registry, put_policy, &change);

	if (result_is_ok(result)) {
		result.body = show(&change.api_policy->source, false, change.count);
		json_object_set(result.body, "warnings", compiled.body);
		if (change.api_policy->source.private_data)
			lint_users(&change, result);
	}
	json_decref(compiled.body);
	return change_end(&change, result);
}

static struct result
get_policy(struct registry *registry, const char *name, uint32_t *users)
{
	arena_auto_t arena = {0};
	const struct policy_view view = lookup_policy_alone(registry, name, &arena);

	*users = lookup_count_users(lookup_all(registry, &arena), name);

	return view.source == NULL
		       ? refuse_unknown(name)
		       : (struct result){RESULT_OK, show(view.source, view.is_from_file, *users)};
}

struct result
registry_get_policy(struct registry *registry, const char *name)
{
	return get_policy(registry, name, &(uint32_t){0});
}

/* A job. */
static struct result
remove_policy(void *context)
{
	struct change *change = context;
	struct result result = check_not_in_file(change->registry->config, change->policy);
	uint32_t users;

	if (!result_is_ok(result))
		return result;
	struct result shown = get_policy(change->registry, change->policy, &users);

	if (!result_is_ok(shown))
		return shown;
	result = users == 0 ? change_apply(change)
			    : result_error(RESULT_CONFLICT, NULL,
					   "policy '%s' is in use by %u sandbox%s", change->policy,
					   users, users == 1 ? "" : "es");
	if (result_is_ok(result))
		return shown;
	json_decref(shown.body);
	return result;
}

struct result
registry_remove_policy(struct registry *registry, const struct actor *actor, const char *name)
{
	struct change change = {registry, actor, .policy = name, .action = "policy.remove"};

	return change_end(&change, state_run(registry, remove_policy, &change));
}

static json_t *
list_item(const struct policy *policy, const char *source, const json_t *users)
{
	return json_pack("{ss ss ss sI}", "name", policy->name, "source", source, "mode",
			 policy->monitor ? "monitor" : "enforce", "sandboxes",
			 (json_int_t)json_get_uint(users, policy->name));
}

struct result
registry_list_policies(struct registry *registry)
{
	json_auto_t *users = json_object();
	json_t *list = json_array();
	arena_auto_t arena = {0};

	for (const struct sandbox_summary *at = lookup_all(registry, &arena); at->entry; at++)
		json_add_uint(users, at->def->policy->name, 1);
	pthread_mutex_lock(&registry->lock);
	struct config *config = registry->config;
	struct api_policy **api_policies = registry_table_policies(&registry->table, &arena);

	lookup_hold(&arena, &config->ref);
	for (struct api_policy **at = api_policies; *at; at++)
		lookup_hold(&arena, &(*at)->ref);
	pthread_mutex_unlock(&registry->lock);
	for (uint32_t i = 0; i < config->policies.count; i++)
		json_array_append_new(list,
				      list_item(&config->policies.all[i].policy, "file", users));
	for (struct api_policy **at = api_policies; *at; at++)
		json_array_append_new(list, list_item(&(*at)->source.policy, "api", users));
	return (struct result){RESULT_OK, json_pack("{so}", "policies", list)};
}
