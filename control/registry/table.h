/*
 * The registry's indexes: sandboxes by id, generation and address, and the API's policies by name.
 * The state thread changes them under the registry's lock, and others read them under that lock.
 * The claims are the state thread's alone.
 */
#pragma once

#include "registry/sandbox_entry.h"

/* A sandbox's claim to a prefix. No two claims in the tree overlap. */
struct claim {
	struct prefix prefix;
	const char *id;
};

/* Those of one sandbox. It is freed with free(), once it is out of the tree. */
struct claims {
	uint32_t count;
	uint32_t inserted; /* the first so many are in the tree */
	struct claim at[];
};

/* `id` stays the caller's. */
struct claims *claims_create(const struct sandbox_def *def, const char *id);
/* Adds as many as it can. Returns what `at[inserted]` overlaps, or NULL once all are in. */
const struct claim *claims_insert(void **tree, struct claims *claims);
/* Here and above, `claims` may be NULL. */
void claims_remove(void **tree, struct claims *claims);
/* One that overlaps the prefix, or NULL. */
const struct claim *claims_find(void *const *tree, const struct prefix *prefix);
bool claims_cover(void *const *tree, const struct addr *addr);

/* What the API's definitions take up. */
struct defs_size {
	int64_t rules;
	int64_t bytes; /* of JSON */
	int64_t inspecting; /* definitions that have an inspected rule */
};

/* All zeros is an empty one. */
struct registry_table {
	void *by_id; /* those that are listed: that have not been removed */
	void *by_generation; /* also those whose last state is yet to be stored */
	void *claims;
	void *api_policies;
	uint32_t listed;
	uint32_t registered; /* listed, and no network's */
	uint32_t owned[WORKERS_MAX]; /* registered, by worker */
	uint32_t api_policy_count;
	struct defs_size size;
};

void registry_table_free(struct registry_table *table);

/* Each may return NULL. */
struct sandbox_entry *registry_table_find(const struct registry_table *table, const char *id);
struct sandbox_entry *registry_table_find_generation(const struct registry_table *table,
						     uint64_t generation);
struct api_policy *registry_table_find_policy(const struct registry_table *table, const char *name);

/* Takes a reference, and unlists whoever had its id. */
void registry_table_add(struct registry_table *table, struct sandbox_entry *entry);
/* With its first definition, a registered one gets its owner: see sandbox/steering.h. */
void registry_table_set_def(struct registry_table *table, struct sandbox_entry *entry,
			    const struct compiled_sandbox *compiled, uint32_t workers);
/* Frees its id and addresses, unless that has been done. */
void registry_table_unlist(struct registry_table *table, struct sandbox_entry *entry);
void registry_table_remove(struct registry_table *table, struct sandbox_entry *entry);
/* Takes a reference. NULL removes the one of that name. */
void registry_table_set_policy(struct registry_table *table, const char *name,
			       struct api_policy *api_policy);

/* The listed entries by id, and the API's policies by name. Each array ends in NULL. */
struct sandbox_entry **registry_table_entries(const struct registry_table *table,
					      struct arena *arena);
struct api_policy **registry_table_policies(const struct registry_table *table,
					    struct arena *arena);

/* `sign` is 1 or -1. Only what is the API's counts, and `api_policy` may be NULL. */
void defs_size_add_sandbox(struct defs_size *size, enum sandbox_source source,
			   const struct compiled_sandbox *compiled, int sign);
void defs_size_add_entry(struct defs_size *size, const struct sandbox_entry *entry, int sign);
void defs_size_add_policy(struct defs_size *size, const struct api_policy *api_policy, int sign);
