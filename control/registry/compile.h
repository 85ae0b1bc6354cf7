/*
 * Compiled definitions. The API's go through the file's schema, and each has a reference of its
 * own, which holds those of what it refers to. Immutable, so any thread.
 */
#pragma once

#include "config/config.h"
#include "config/lint/lint.h"
#include "util/result.h"

/* A policy of the API. */
struct api_policy {
	struct config_policy source; /* first, so that a tree of them is searched by name */
	struct ref ref;
	struct policies alone; /* a set with only this policy */
	uint32_t rule_count;
	struct arena arena;
};

/* A sandbox's definition in its three forms. It lasts as long as the definition's reference. */
struct compiled_sandbox {
	const struct sandbox_def *def;
	const struct rule_list *allow; /* NULL for a network, as is `definition` */
	const char *definition; /* JSON */
};

/* Collects the warnings about any number of sandboxes. Start with zeros. */
struct compile_linter {
	struct arena arena;
	struct reader reader;
	struct linter linter;
	json_t *warnings;
};

/*
 * A good result has no body, and the object's reference count is 1. A refusal names fields after
 * `prefix`. `api_policy` is the policy that the body names, or NULL to look among the file's.
 */
struct result compile_sandbox(struct compiled_sandbox *compiled, const json_t *body,
			      const char *prefix, struct config *config,
			      struct api_policy *api_policy);
/* Adds the warnings about the sandbox's own `allow`, unless there are 100 already. */
void compile_lint(struct compile_linter *lint, const struct compiled_sandbox *compiled,
		  const char *prefix);
/* Appends them to the `warnings` of a good result's body, and frees the linter's memory. */
void compile_lint_finish(struct compile_linter *lint, struct result result);
/* With `global`, the body of a good result is the list of warnings. */
struct result compile_policy(struct api_policy **result, const char *name, const json_t *body,
			     const struct global_config *global);
/* Whether the policy can use the credentials that it names, as a file's `global` has them. */
struct result compile_check_credentials(const struct api_policy *api_policy,
					const struct global_config *global);

/*
 * A copy of an object without the keys that only an answer has, and without those of `nullable`
 * that are null. Anything but an object stays as it is.
 */
json_t *compile_strip(const json_t *body, const char *const *read_only,
		      const char *const *nullable);
/* Returns `refusal`, with `key` of the body at `prefix` as its field. */
struct result compile_error_field(struct result refusal, const char *prefix, const char *key);
