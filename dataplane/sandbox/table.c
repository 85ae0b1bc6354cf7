#include "sandbox/table.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/pages.h"

#define EXPECTED_RANGES 1024

struct binding {
	struct prefix_node key;
	LIST_ENTRY(binding) link;
	struct sandbox *sandbox;
};

struct network_range {
	struct prefix_node key;
	const struct sandbox_def *network;
};

static void
clear(struct sandbox *sandbox)
{
	*sandbox =
		(struct sandbox){.in_use = true, .alert_groups_due = NEVER, .deferred.due = NEVER};
	for (int list = 0; list < FLOW_LISTS; list++)
		TAILQ_INIT(&sandbox->flows[list]);
	for (int kind = 0; kind < PIN_KINDS; kind++)
		TAILQ_INIT(&sandbox->pins[kind]);
	TAILQ_INIT(&sandbox->pending_dns);
	TAILQ_INIT(&sandbox->hello_hashes);
	TAILQ_INIT(&sandbox->old_defs);
	STAILQ_INIT(&sandbox->kept_events);
	TAILQ_INIT(&sandbox->alert_groups);
	TAILQ_INIT(&sandbox->deferred.frames);
	sandbox->lookups_detail = (struct budget_detail){.limit = UNLIMITED, .is_count = true};
}

bool
sandbox_table_init(struct sandbox_table *table, uint32_t size)
{
	*table = (struct sandbox_table){.size = size + 1, .high_water = 1};
	table->slots = pages_reserve(table->size * sizeof(struct sandbox));
	if (table->slots)
		clear(&table->slots[0]);
	return table->slots && map_init(&table->addresses.map, size) &&
	       map_init(&table->index, size) && map_init(&table->networks.map, EXPECTED_RANGES);
}

void
sandbox_table_free(struct sandbox_table *table)
{
	free(table->ranges);
	map_free(&table->networks.map);
	map_free(&table->index);
	map_free(&table->addresses.map);
	pages_release(table->slots, table->size * sizeof(struct sandbox));
}

bool
sandbox_table_set_global(struct sandbox_table *table, const struct global_config *global)
{
	uint32_t networks = global ? global->network_count : 0;
	size_t count = 0;

	for (uint32_t i = 0; i < networks; i++)
		count += global->networks[i].address_count;
	struct network_range *range = calloc(count + 1, sizeof(*range));

	if (!range)
		return false;
	for (struct network_range *old = table->ranges; old && old->network; old++)
		map_remove(&old->key.node);
	free(table->ranges);
	table->ranges = range;
	table->global = global;
	for (uint32_t i = 0; i < networks; i++) {
		for (uint32_t j = 0; j < global->networks[i].address_count; j++, range++) {
			range->network = &global->networks[i];
			range->key.prefix = range->network->addresses[j];
			prefix_map_insert(&table->networks, &range->key);
		}
	}
	return true;
}

struct sandbox *
sandbox_table_add(struct sandbox_table *table, uint64_t generation)
{
	struct sandbox *sandbox = table->free;

	if (sandbox)
		table->free = sandbox->next_free;
	else if (table->high_water < table->size)
		sandbox = &table->slots[table->high_water++];
	else
		return NULL;
	clear(sandbox);
	sandbox->generation = generation;
	map_insert(&table->index, &sandbox->by_generation, hash_pair(generation, 0));
	table->count++;
	return sandbox;
}

void
sandbox_table_remove(struct sandbox *sandbox)
{
	sandbox_table_unbind(sandbox);
	map_remove(&sandbox->by_generation);
	if (sandbox->def->by_mac)
		map_remove(&sandbox->by_mac);
}

void
sandbox_table_release(struct sandbox_table *table, struct sandbox *sandbox)
{
	sandbox->in_use = false;
	sandbox->next_free = table->free;
	table->free = sandbox;
	table->count--;
}

bool
sandbox_table_bind(struct sandbox_table *table, struct sandbox *sandbox, struct prefix prefix)
{
	struct binding *binding = malloc(sizeof(*binding));

	if (!binding)
		return false;
	*binding = (struct binding){.key.prefix = prefix, .sandbox = sandbox};
	prefix_map_insert(&table->addresses, &binding->key);
	LIST_INSERT_HEAD(&sandbox->bindings, binding, link);
	sandbox->binding_count++;
	return true;
}

void
sandbox_table_unbind(struct sandbox *sandbox)
{
	for (struct binding *next, *binding = LIST_FIRST(&sandbox->bindings); binding;
	     binding = next) {
		next = LIST_NEXT(binding, link);
		map_remove(&binding->key.node);
		free(binding);
	}
	LIST_INIT(&sandbox->bindings);
	sandbox->binding_count = 0;
}

static uint64_t
hash_of_mac(const struct sandbox_def *network, const uint8_t mac[MAC_SIZE])
{
	return hash_bytes(hash_text(0, network->id), mac, MAC_SIZE);
}

void
sandbox_table_bind_mac(struct sandbox_table *table, struct sandbox *sandbox)
{
	map_insert(&table->index, &sandbox->by_mac, hash_of_mac(sandbox->def, sandbox->mac));
}

uint32_t
sandbox_table_list_addresses(const struct sandbox *sandbox, struct addr *addresses)
{
	const struct binding *binding;
	uint32_t count = 0;

	LIST_FOREACH(binding, &sandbox->bindings, link)
		addresses[count++] = binding->key.prefix.addr;
	return count;
}

bool
sandbox_table_copy_addresses(const struct sandbox *sandbox, struct sandbox_state *state)
{
	state->addresses = calloc(sandbox->binding_count + 1, sizeof(*state->addresses));
	if (state->addresses)
		state->address_count = sandbox_table_list_addresses(sandbox, state->addresses);
	return state->addresses != NULL;
}

uint32_t
sandbox_table_list_prefixes(const struct sandbox *sandbox, struct prefix *prefixes)
{
	const struct binding *binding;
	uint32_t count = 0;

	LIST_FOREACH(binding, &sandbox->bindings, link)
		prefixes[count++] = binding->key.prefix;
	return count;
}

bool
sandbox_table_binds_within(const struct sandbox *sandbox, const struct prefix *prefix)
{
	const struct binding *binding;

	LIST_FOREACH(binding, &sandbox->bindings, link)
		if (prefix_contains(prefix, &binding->key.prefix.addr))
			return true;
	return false;
}

bool
sandbox_table_overlaps_network(const struct sandbox_table *table, const struct prefix *prefix)
{
	for (const struct network_range *range = table->ranges; range->network; range++)
		if (prefix_overlaps(prefix, &range->key.prefix))
			return true;
	return false;
}

const struct sandbox_def *
sandbox_table_network_of(const struct sandbox_table *table, const struct sandbox *sandbox)
{
	const struct sandbox_def *network = NULL;
	const struct binding *binding;

	LIST_FOREACH(binding, &sandbox->bindings, link) {
		const struct sandbox_def *containing =
			sandbox_table_network_by_addr(table, &binding->key.prefix.addr);

		if (!containing || (network && containing != network))
			return NULL;
		network = containing;
	}
	return network;
}

bool
sandbox_table_is_reserved(const struct sandbox_table *table, const struct addr *addr)
{
	const struct global_config *global = table->global;

	return addr_in(addr, global->resolvers, global->resolver_count) ||
	       addr_in(addr, global->routers, global->router_count);
}

static struct prefix_node *
find(const struct sandbox_table *table, const struct prefix_map *map, const struct addr *addr)
{
	struct prefix_node *node = prefix_map_next(map, &(struct prefix_search){.addr = addr});

	return node && !sandbox_table_is_reserved(table, addr) ? node : NULL;
}

struct sandbox *
sandbox_table_by_addr(const struct sandbox_table *table, const struct addr *addr)
{
	struct prefix_node *node = find(table, &table->addresses, addr);

	return node ? CONTAINER_OF(node, struct binding, key)->sandbox : NULL;
}

const struct sandbox_def *
sandbox_table_network_by_addr(const struct sandbox_table *table, const struct addr *addr)
{
	struct prefix_node *node = find(table, &table->networks, addr);

	return node ? CONTAINER_OF(node, struct network_range, key)->network : NULL;
}

struct sandbox *
sandbox_table_by_generation(const struct sandbox_table *table, uint64_t generation)
{
	struct map_node *node = map_first(&table->index, hash_pair(generation, 0));

	return node ? CONTAINER_OF(node, struct sandbox, by_generation) : NULL;
}

struct sandbox *
sandbox_table_by_mac(const struct sandbox_table *table, const struct sandbox_def *network,
		     const uint8_t mac[MAC_SIZE])
{
	struct map_node *node = map_first(&table->index, hash_of_mac(network, mac));

	return node ? CONTAINER_OF(node, struct sandbox, by_mac) : NULL;
}
