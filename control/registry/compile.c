#include "registry/compile.h"

#include <stdlib.h>

#include "config/json.h"
#include "config/lint/lint.h"
#include "config/sandboxes.h"

#define ERRORS_MAX 100

/* A sandbox of the API. */
struct api_sandbox {
	struct ref ref;
	struct ref *config;
	struct ref *api_policy; /* may be NULL */
	struct sandbox_def def;
	struct rule_list allow;
	struct arena arena;
};

static const char *
join(struct arena *arena, const char *outer, const char *inner)
{
	if (inner == NULL || inner[0] == '\0')
		return outer;
	return arena_format(arena, "%s%s%.200s", outer, outer[0] && inner[0] != '[' ? "." : "",
			    inner);
}

static json_t *
list_findings(struct diagnostics *findings, const char *prefix)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < min_u64(findings->kept, ERRORS_MAX); i++) {
		const struct diagnostic *finding = &findings->items[i];
		const char *field =
			join(&findings->arena, join(&findings->arena, prefix, finding->path),
			     finding->key);

		json_array_append_new(list, result_error(RESULT_INVALID, field[0] ? field : NULL,
							 "%s", finding->message)
						    .body);
	}
	return list;
}

static struct result
finish_compile(struct reader *reader, const char *prefix)
{
	struct result result = {RESULT_OK, NULL};

	if (reader->errors.count > 0) {
		json_t *errors = list_findings(&reader->errors, prefix);

		result = (struct result){RESULT_INVALID, json_copy(json_array_get(errors, 0))};
		json_object_set_new(result.body, "errors", errors);
	}
	reader_free(reader);
	return result;
}

static void
destroy_api_sandbox(struct ref *ref)
{
	struct api_sandbox *api_sandbox = CONTAINER_OF(ref, struct api_sandbox, ref);

	ref_put(api_sandbox->config);
	if (api_sandbox->api_policy != NULL)
		ref_put(api_sandbox->api_policy);
	arena_free(&api_sandbox->arena);
	free(api_sandbox);
}

static struct api_sandbox *
create_api_sandbox(struct config *config, struct api_policy *api_policy)
{
	struct api_sandbox *api_sandbox = arena_require(calloc(1, sizeof(*api_sandbox)));

	api_sandbox->ref.destroy = destroy_api_sandbox;
	ref_get(&api_sandbox->ref);
	api_sandbox->config = &config->ref;
	ref_get(api_sandbox->config);
	if (api_policy != NULL) {
		api_sandbox->api_policy = &api_policy->ref;
		ref_get(api_sandbox->api_policy);
	}
	return api_sandbox;
}

struct result
compile_sandbox(struct compiled_sandbox *compiled, const json_t *body, const char *prefix,
		struct config *config, struct api_policy *api_policy)
{
	struct api_sandbox *api_sandbox = create_api_sandbox(config, api_policy);
	const struct def_context around = {&api_sandbox->ref, &config->global,
					   api_policy ? &api_policy->alone : &config->policies};
	struct reader reader = {.arena = &api_sandbox->arena};
	const struct node *node = config_json_read(&reader, body);

	if (reader.errors.count == 0)
		config_read_sandbox(&reader, node, &around, &api_sandbox->def, &api_sandbox->allow);
	*compiled = (struct compiled_sandbox){&api_sandbox->def, &api_sandbox->allow,
					      config_json_write(&reader, node)};
	struct result result = finish_compile(&reader, prefix);

	if (!result_is_ok(result))
		ref_put(&api_sandbox->ref);
	return result;
}

void
compile_lint(struct compile_linter *lint, const struct compiled_sandbox *compiled,
	     const char *prefix)
{
	if (rule_list_size(compiled->allow) == 0 || json_array_size(lint->warnings) >= ERRORS_MAX)
		return;
	if (lint->warnings == NULL) {
		lint->warnings = arena_require(json_array());
		lint->reader.arena = &lint->arena;
		lint->linter = lint_init(&lint->reader, compiled->def->global);
	}
	json_auto_t *body = arena_require(json_loads(compiled->definition, 0, NULL));
	struct reader nodes = {.arena = &lint->arena};

	lint_sandbox(&lint->linter, config_json_read(&nodes, body), compiled->def, compiled->allow);
	json_auto_t *found = list_findings(&lint->reader.warnings, prefix);

	json_array_extend(lint->warnings, found);
	diagnostics_free(&lint->reader.warnings);
	lint->linter.entry = NULL; /* one of the nodes */
	reader_free(&nodes);
}

void
compile_lint_finish(struct compile_linter *lint, struct result result)
{
	if (result_is_ok(result) && json_array_size(lint->warnings) > 0) {
		if (json_object_get(result.body, "warnings") == NULL)
			json_object_set_new(result.body, "warnings", json_array());
		json_array_extend(json_object_get(result.body, "warnings"), lint->warnings);
	}
	json_decref(lint->warnings);
	reader_free(&lint->reader);
	arena_free(&lint->arena);
}

static void
destroy_api_policy(struct ref *ref)
{
	struct api_policy *api_policy = CONTAINER_OF(ref, struct api_policy, ref);

	arena_free(&api_policy->arena);
	free(api_policy);
}

static void
read_api_policy(struct reader *reader, const struct node *node, const char *name,
		struct api_policy *api_policy)
{
	policies_read_one(reader, node, name, &api_policy->source);
	api_policy->rule_count = reader->rule_count;
	api_policy->alone = (struct policies){&api_policy->source, 1, strmap_create(reader->arena)};
	*strmap_slot(api_policy->alone.by_name, api_policy->source.policy.name) =
		&api_policy->source;
}

struct result
compile_policy(struct api_policy **result, const char *name, const json_t *body,
	       const struct global_config *global)
{
	struct api_policy *api_policy = arena_require(calloc(1, sizeof(*api_policy)));
	struct reader reader = {.arena = &api_policy->arena};
	const struct node *node = config_json_read(&reader, body);
	json_t *warnings = NULL;

	api_policy->ref.destroy = destroy_api_policy;
	ref_get(&api_policy->ref);
	if (reader.errors.count == 0)
		read_api_policy(&reader, node, name, api_policy);
	if (reader.errors.count == 0 && global != NULL)
		policies_check_credentials(&reader, node, &api_policy->source, global);
	if (reader.errors.count > 0) {
		struct result refusal = finish_compile(&reader, "");

		ref_put(&api_policy->ref);
		return refusal;
	}
	if (global != NULL) {
		lint_policy(&reader, node, global, &api_policy->source);
		warnings = list_findings(&reader.warnings, "");
	}
	reader_free(&reader);
	*result = api_policy;
	return (struct result){RESULT_OK, warnings};
}

struct result
compile_check_credentials(const struct api_policy *api_policy, const struct global_config *global)
{
	struct reader reader = {0};
	struct result result = {RESULT_OK, NULL};

	policies_check_credentials(&reader, NULL, &api_policy->source, global);
	if (reader.errors.count > 0)
		result = result_error(
			RESULT_CONFLICT, NULL, "the API's policy '%s' does not fit the file: %s",
			api_policy->source.policy.name, reader.errors.items[0].message);
	reader_free(&reader);
	return result;
}

json_t *
compile_strip(const json_t *body, const char *const *read_only, const char *const *nullable)
{
	json_t *copy = json_copy((json_t *)body);

	for (; *read_only != NULL; read_only++)
		json_object_del(copy, *read_only);
	for (; *nullable != NULL; nullable++) {
		if (json_is_null(json_object_get(copy, *nullable)))
			json_object_del(copy, *nullable);
	}
	return copy;
}

struct result
compile_error_field(struct result refusal, const char *prefix, const char *key)
{
	json_object_set_new(refusal.body, "field",
			    json_sprintf("%s%s%s", prefix, prefix[0] ? "." : "", key));
	return refusal;
}
