#include "registry/table.h"

#include <search.h>
#include <stdlib.h>

#include "base/clock.h"
#include "sandbox/steering.h"
#include "util/arena.h"

/* Prefixes that overlap compare as equal. That is an order, as the tree holds no such pair. */
static int
compare(const void *left, const void *right)
{
	const struct prefix *a = left;
	const struct prefix *b = right;

	if (addr_is_v4(&a->addr) != addr_is_v4(&b->addr))
		return addr_is_v4(&a->addr) ? -1 : 1;
	if (prefix_overlaps(a, b))
		return 0;
	return memcmp(a->addr.bytes, b->addr.bytes, sizeof(a->addr.bytes));
}

struct claims *
claims_create(const struct sandbox_def *def, const char *id)
{
	struct claims *claims = arena_require(
		calloc(1, sizeof(*claims) + def->address_count * sizeof(struct claim)));

	claims->count = def->address_count;
	for (uint32_t i = 0; i < claims->count; i++)
		claims->at[i] = (struct claim){def->addresses[i], id};
	return claims;
}

const struct claim *
claims_insert(void **tree, struct claims *claims)
{
	for (; claims != NULL && claims->inserted < claims->count; claims->inserted++) {
		const struct claim *claim = &claims->at[claims->inserted];
		const struct claim *const *kept = arena_require(tsearch(claim, tree, compare));

		if (*kept != claim)
			return *kept;
	}
	return NULL;
}

void
claims_remove(void **tree, struct claims *claims)
{
	while (claims != NULL && claims->inserted > 0)
		tdelete(&claims->at[--claims->inserted], tree, compare);
}

const struct claim *
claims_find(void *const *tree, const struct prefix *prefix)
{
	const struct claim *const *node = tfind(prefix, tree, compare);

	return node != NULL ? *node : NULL;
}

bool
claims_cover(void *const *tree, const struct addr *addr)
{
	const struct prefix prefix = prefix_of(addr, ADDR_BITS);

	return claims_find(tree, &prefix) != NULL;
}

static int
compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct sandbox_entry *)a)->id, ((const struct sandbox_entry *)b)->id);
}

static int
compare_generations(const void *left, const void *right)
{
	uint64_t a = ((const struct sandbox_entry *)left)->state.generation;
	uint64_t b = ((const struct sandbox_entry *)right)->state.generation;

	return (a > b) - (a < b);
}

static int
compare_names(const void *a, const void *b)
{
	return strcmp(((const struct policy *)a)->name, ((const struct policy *)b)->name);
}

static void *
object_at(const void *node)
{
	return node == NULL ? NULL : *(void *const *)node;
}

struct sandbox_entry *
registry_table_find(const struct registry_table *table, const char *id)
{
	return object_at(
		tfind(&(struct sandbox_entry){.id = (char *)id}, &table->by_id, compare_ids));
}

struct sandbox_entry *
registry_table_find_generation(const struct registry_table *table, uint64_t generation)
{
	const struct sandbox_entry key = {.state.generation = generation};

	return object_at(tfind(&key, &table->by_generation, compare_generations));
}

struct api_policy *
registry_table_find_policy(const struct registry_table *table, const char *name)
{
	if (name == NULL)
		return NULL;
	return object_at(
		tfind(&(struct policy){.name = name}, &table->api_policies, compare_names));
}

void
defs_size_add_sandbox(struct defs_size *size, enum sandbox_source source,
		      const struct compiled_sandbox *compiled, int sign)
{
	if (source != SOURCE_API || compiled->def == NULL)
		return;
	size->rules += sign * (int64_t)rule_list_size(compiled->allow);
	size->bytes += sign * (int64_t)strlen(compiled->definition);
	size->inspecting += compiled->allow->inspects ? sign : 0;
}

void
defs_size_add_entry(struct defs_size *size, const struct sandbox_entry *entry, int sign)
{
	const struct compiled_sandbox compiled = {entry->def, entry->allow, entry->definition};

	defs_size_add_sandbox(size, entry->source, &compiled, sign);
}

void
defs_size_add_policy(struct defs_size *size, const struct api_policy *api_policy, int sign)
{
	if (api_policy == NULL)
		return;
	size->rules += sign * (int64_t)api_policy->rule_count;
	size->bytes += sign * (int64_t)strlen(api_policy->source.definition);
	size->inspecting += api_policy->source.lists[LIST_ALLOW].inspects ? sign : 0;
}

static void
count(struct registry_table *table, const struct sandbox_entry *entry, int sign)
{
	table->listed += sign;
	if (entry->source == SOURCE_NETWORK)
		return;
	table->registered += sign;
	table->owned[entry->owner] += entry->def != NULL ? sign : 0;
	defs_size_add_entry(&table->size, entry, sign);
}

void
registry_table_add(struct registry_table *table, struct sandbox_entry *entry)
{
	struct sandbox_entry *current = registry_table_find(table, entry->id);

	ref_get(&entry->ref);
	arena_require(tsearch(entry, &table->by_generation, compare_generations));
	if (entry->removed_at != NEVER)
		return;
	if (current != NULL)
		registry_table_unlist(table, current);
	arena_require(tsearch(entry, &table->by_id, compare_ids));
	count(table, entry, 1);
}

void
registry_table_set_def(struct registry_table *table, struct sandbox_entry *entry,
		       const struct compiled_sandbox *compiled, uint32_t workers)
{
	count(table, entry, -1);
	if (entry->def == NULL && entry->source != SOURCE_NETWORK)
		entry->owner = steering_choose_worker(compiled->def, table->owned, workers);
	sandbox_entry_set_def(entry, compiled);
	count(table, entry, 1);
}

void
registry_table_unlist(struct registry_table *table, struct sandbox_entry *entry)
{
	if (entry->removed_at != NEVER)
		return;
	entry->removed_at = clock_now();
	tdelete(entry, &table->by_id, compare_ids);
	claims_remove(&table->claims, entry->claims);
	count(table, entry, -1);
}

void
registry_table_remove(struct registry_table *table, struct sandbox_entry *entry)
{
	registry_table_unlist(table, entry);
	tdelete(entry, &table->by_generation, compare_generations);
	ref_put(&entry->ref);
}

void
registry_table_set_policy(struct registry_table *table, const char *name,
			  struct api_policy *api_policy)
{
	struct api_policy *old = registry_table_find_policy(table, name);

	defs_size_add_policy(&table->size, old, -1);
	defs_size_add_policy(&table->size, api_policy, 1);
	table->api_policy_count += (api_policy != NULL) - (old != NULL);
	if (old != NULL) {
		tdelete(old, &table->api_policies, compare_names);
		ref_put(&old->ref);
	}
	if (api_policy != NULL) {
		ref_get(&api_policy->ref);
		arena_require(tsearch(api_policy, &table->api_policies, compare_names));
	}
}

static void
append_node(const void *node, VISIT which, void *context)
{
	void ***end = context;

	if (which == postorder || which == leaf)
		*(*end)++ = object_at(node);
}

static void *
list_tree(const void *root, size_t count, struct arena *arena)
{
	void **list = arena_array(arena, count + 1, sizeof(*list)), **end = list;

	twalk_r(root, append_node, &end);
	*end = NULL;
	return list;
}

struct sandbox_entry **
registry_table_entries(const struct registry_table *table, struct arena *arena)
{
	return list_tree(table->by_id, table->listed, arena);
}

struct api_policy **
registry_table_policies(const struct registry_table *table, struct arena *arena)
{
	return list_tree(table->api_policies, table->api_policy_count, arena);
}

void
registry_table_free(struct registry_table *table)
{
	while (table->by_generation != NULL)
		registry_table_remove(table, object_at(table->by_generation));
	while (table->api_policies != NULL)
		registry_table_set_policy(
			table, ((struct policy *)object_at(table->api_policies))->name, NULL);
}
