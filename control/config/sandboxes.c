#include "config/sandboxes.h"

#include <stdlib.h>

#include "config/address.h"
#include "config/digest.h"
#include "config/hook_target_overlap.h"
#include "config/json.h"
#include "config/rule_credential.h"
#include "config/units.h"

#define VLAN_MAX 4094
#define MAC_GROUP_BIT 0x01

static const char *
address_error(const struct global_config *global, const struct prefix *prefix)
{
	const struct addr *addr = &prefix->addr;
	struct addr unwrapped = addr_unwrap(addr);
	bool single = prefix->length == ADDR_BITS;

	if (addr_kind(addr) == ADDR_MULTICAST || (single && addr_is_unspecified(addr)))
		return "cannot be the source of a packet";
	if (prefix->length >= ADDR_V4_OFFSET && !addr_equal(addr, &unwrapped))
		return "is a NAT64 address, which stands for a host in the world";
	if (single && addr_in(addr, global->resolvers, global->resolver_count))
		return "is one of 'resolvers', which belong to no sandbox";
	if (single && addr_in(addr, global->routers, global->router_count))
		return "is one of 'routers', which belong to no sandbox";
	return NULL;
}

static void
read_addresses(struct reader *reader, const struct node *node, struct sandbox_def *def)
{
	struct node_list items = reader_nonempty_list(reader, node, SANDBOX_ADDRESSES_MAX);
	struct prefix *prefixes = arena_array(reader->arena, items.count, sizeof(*prefixes));

	def->addresses = prefixes;
	for (uint32_t i = 0; i < items.count; i++) {
		struct prefix *prefix = &prefixes[def->address_count];

		if (!reader_prefix(reader, items.at[i], prefix))
			continue;
		const char *error = address_error(def->global, prefix);

		if (error != NULL)
			reader_fail(reader, items.at[i], "%s %s", items.at[i]->text, error);
		else
			def->address_count++;
	}
}

static int
compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct sandbox_label *)a)->key,
		      ((const struct sandbox_label *)b)->key);
}

static void
read_labels(struct reader *reader, const struct node *node, struct sandbox_def *def)
{
	struct node_list items = reader_entries(reader, node, CONFIG_LABELS_MAX);
	struct sandbox_label *labels = arena_array(reader->arena, items.count, sizeof(*labels));

	for (uint32_t i = 0; i < items.count; i++) {
		const struct node *entry = items.at[i];
		const char *value = reader_text(reader, entry);

		if (entry->key[0] == '\0' || strlen(entry->key) > READER_NAME_MAX)
			reader_fail(reader, entry, "a label's key has 1 to %d bytes",
				    READER_NAME_MAX);
		labels[i].key = arena_strdup(reader->arena, entry->key);
		labels[i].value = value && value[0]
					  ? reader_string(reader, entry, CONFIG_LABEL_VALUE_MAX, "")
					  : "";
	}
	qsort(labels, items.count, sizeof(*labels), compare_labels);
	def->labels = labels;
	def->label_count = items.count;
}

static void
init_def(struct reader *reader, const struct node *node, const struct def_context *context,
	 struct sandbox_def *def)
{
	const struct config_policy *source =
		policies_find(reader, context->policies, node_get(node, "policy"));

	*def = (struct sandbox_def){
		.ref = context->ref,
		.global = context->global,
		.policy = source ? &source->policy : NULL,
		.vlan = (uint16_t)units_read_count(reader, node_get(node, "vlan"), 1, VLAN_MAX, 0),
		.ttl = NEVER,
		.idle = NEVER,
		.max_sandboxes = UINT32_MAX,
	};
}

static void
set_digest(struct sandbox_def *def, uint64_t allow)
{
	if (def->policy != NULL)
		def->digest = digest_sandbox_def(def, config_policy_of(def->policy)->digest, allow);
}

void
config_read_sandbox(struct reader *reader, const struct node *node,
		    const struct def_context *context, struct sandbox_def *def,
		    struct rule_list *allow)
{
	const struct map_keys keys = {
		.required = WORDS("id", "addresses", "policy"),
		.optional = WORDS("vlan", "mac", "labels", "allow", "ttl"),
	};
	const struct node *mac = node_get(node, "mac");

	reader_map(reader, node, &keys);
	init_def(reader, node, context, def);
	def->id = reader_name(reader, node_get(node, "id"), CONFIG_SANDBOX_ID_MAX);
	def->ttl = units_read_duration(reader, node_get(node, "ttl"), NEVER);
	read_addresses(reader, node_get(node, "addresses"), def);
	def->has_mac = reader_text(reader, mac) != NULL;
	if (def->has_mac && !address_parse_mac(mac->text, def->mac))
		reader_fail(reader, mac, "'%.80s' is not a MAC address, such as 02:00:00:00:00:0a",
			    mac->text);
	else if (def->has_mac && (def->mac[0] & MAC_GROUP_BIT))
		reader_fail(reader, mac, "%s is a multicast address, from which no frame comes",
			    mac->text);
	read_labels(reader, node_get(node, "labels"), def);
	reader->policy_inspects = def->policy != NULL && def->policy->inspect;
	reader->policy_rules = def->policy ? def->policy->allow : NULL;
	*allow = rule_list_read(reader, node, LIST_ALLOW);
	reader->policy_rules = NULL;
	rule_credential_check(reader, node_get(node, "allow"), allow, context->global);
	def->allow = allow->set;
	def->preset_ignore = allow->preset_ignore;
	set_digest(def, allow->digest);
}

static void
read_network(struct reader *reader, const struct node *node, const struct def_context *context,
	     struct sandbox_def *def)
{
	const struct map_keys keys = {
		.required = WORDS("name", "cidr", "policy"),
		.optional = WORDS("idle", "vlan", "max_sandboxes", "key"),
	};

	reader_map(reader, node, &keys);
	init_def(reader, node, context, def);
	def->is_network = true;
	def->id = reader_name(reader, node_get(node, "name"), READER_NAME_MAX);
	def->idle = units_read_duration(reader, node_get(node, "idle"), NEVER);
	def->by_mac =
		reader_choice(reader, node_get(node, "key"), "value", WORDS("address", "mac"), 0);
	def->max_sandboxes = units_read_count(reader, node_get(node, "max_sandboxes"), 1,
					      CONFIG_SANDBOXES_MAX, UINT32_MAX);
	read_addresses(reader, node_get(node, "cidr"), def);
	set_digest(def, 0);
}

bool
config_sandbox_has_address(const struct sandbox_def *def, const struct addr *addr)
{
	for (uint32_t i = 0; i < def->address_count; i++)
		if (prefix_contains(&def->addresses[i], addr))
			return true;
	return false;
}

bool
config_network_generates_id(const struct sandbox_def *network, const char *id)
{
	size_t length = strlen(network->id);
	uint8_t mac[MAC_SIZE];
	struct addr addr;

	if (strncmp(id, network->id, length) != 0 || id[length] != '-')
		return false;
	id += length + 1;
	if (network->by_mac)
		return address_parse_mac(id, mac);
	return address_parse(id, &addr) && config_sandbox_has_address(network, &addr);
}

/* Definitions of one kind, each beside the node that it was read from. */
struct def_list {
	const struct sandbox_def *defs;
	struct node_list nodes;
};

struct range {
	const struct prefix *prefix;
	const struct sandbox_def *def;
	const struct node *node;
};

static const char *
kind_name(const struct sandbox_def *def)
{
	return def->is_network ? "network" : "sandbox";
}

static void
validate_ids(struct reader *reader, const struct def_list *list)
{
	struct strmap *seen = strmap_create(&reader->scratch);

	for (uint32_t i = 0; i < list->nodes.count; i++) {
		const struct sandbox_def *def = &list->defs[i];

		if (def->id == NULL)
			continue;
		const void **slot = strmap_slot(seen, def->id);

		if (*slot == NULL)
			*slot = list->nodes.at[i];
		else
			reader_fail(reader, list->nodes.at[i],
				    "duplicate %s '%s'; it is also on line %u", kind_name(def),
				    def->id, ((const struct node *)*slot)->line);
	}
}

/* A range comes just before those that lie within it. */
static int
compare_ranges(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;
	int order = addr_is_v4(&a->prefix->addr) - addr_is_v4(&b->prefix->addr);

	if (order == 0)
		order = memcmp(a->prefix->addr.bytes, b->prefix->addr.bytes, sizeof(struct addr));
	if (order == 0)
		order = a->prefix->length - b->prefix->length;
	return order != 0 ? order : (int)(a->def - b->def);
}

static void
validate_ranges(struct reader *reader, const struct def_list *list)
{
	size_t count = 0;

	for (uint32_t i = 0; i < list->nodes.count; i++)
		count += list->defs[i].address_count;
	struct range *ranges = arena_array(&reader->scratch, count, sizeof(*ranges));
	struct range *range = ranges;

	for (uint32_t i = 0; i < list->nodes.count; i++) {
		const struct sandbox_def *def = &list->defs[i];
		const struct node *node =
			node_get(list->nodes.at[i], def->is_network ? "cidr" : "addresses");

		for (uint32_t j = 0; j < def->address_count; j++)
			*range++ = (struct range){&def->addresses[j], def, node};
	}
	qsort(ranges, count, sizeof(*ranges), compare_ranges);
	for (size_t outer = 0, i = 1; i < count; i++) {
		if (!prefix_contains(ranges[outer].prefix, &ranges[i].prefix->addr)) {
			outer = i;
			continue;
		}
		bool in_order = ranges[outer].def <= ranges[i].def;
		const struct range *earlier = &ranges[in_order ? outer : i];
		const struct range *later = &ranges[in_order ? i : outer];
		char texts[2][ADDRESS_TEXT_SIZE];

		reader_fail(reader, later->node, "%s overlaps %s of %s '%s' on line %u",
			    address_format_prefix(later->prefix, texts[0]),
			    address_format_prefix(earlier->prefix, texts[1]),
			    kind_name(earlier->def), earlier->def->id ?: "", earlier->node->line);
	}
}

static void
validate_hook_targets(struct reader *reader, const struct def_list *sandboxes,
		      struct config_hooks hooks)
{
	struct hook_target_set *taken = hook_targets_create_set(&reader->scratch);

	for (uint32_t i = 0; i < sandboxes->nodes.count; i++) {
		struct hook_targets targets;

		hook_targets_list(&reader->scratch, hooks, &sandboxes->defs[i], &targets);
		for (const struct hook_target *at = targets.at; at < targets.at + targets.count;
		     at++) {
			const struct hook_target *other = hook_targets_add(taken, at);

			if (other != NULL)
				reader_fail(
					reader, sandboxes->nodes.at[i],
					"%s; if that is meant, give the hook 'target: none'",
					hook_targets_format_overlap(&reader->scratch, at, other));
		}
	}
}

static struct def_list
read_sandboxes(struct reader *reader, const struct node *node, const struct def_context *context,
	       struct config *config)
{
	struct node_list items = reader_list(reader, node, CONFIG_SANDBOXES_MAX);
	struct sandbox_def *defs = arena_array(reader->arena, items.count, sizeof(*defs));
	struct rule_list *rules = arena_array(reader->arena, items.count, sizeof(*rules));
	const char **definitions = arena_array(reader->arena, items.count, sizeof(*definitions));

	if (items.count > config->capacity.sandboxes)
		reader_fail(reader, node,
			    "has %u entries, but capacity.sandboxes is %u; raise that", items.count,
			    config->capacity.sandboxes);
	for (uint32_t i = 0; i < items.count; i++) {
		config_read_sandbox(reader, items.at[i], context, &defs[i], &rules[i]);
		definitions[i] = config_json_write(reader, items.at[i]);
	}
	config->sandboxes = defs;
	config->sandbox_rules = rules;
	config->sandbox_definitions = definitions;
	config->sandbox_count = items.count;
	return (struct def_list){defs, items};
}

void
config_read_sandboxes(struct reader *reader, const struct node *root, struct config *config)
{
	const struct def_context context = {&config->ref, &config->global, &config->policies};
	const struct def_list sandboxes =
		read_sandboxes(reader, node_get(root, "sandboxes"), &context, config);
	struct node_list items =
		reader_list(reader, node_get(root, "networks"), GLOBAL_NETWORKS_MAX);
	struct sandbox_def *defs = arena_array(reader->arena, items.count, sizeof(*defs));
	const struct def_list networks = {defs, items};

	for (uint32_t i = 0; i < items.count; i++)
		read_network(reader, items.at[i], &context, &defs[i]);
	config->global.networks = defs;
	config->global.network_count = items.count;

	validate_ids(reader, &sandboxes);
	validate_ids(reader, &networks);
	validate_ranges(reader, &sandboxes);
	validate_ranges(reader, &networks);
	for (const struct sandbox_def *network = defs; network < defs + items.count; network++) {
		for (uint32_t i = 0; network->id != NULL && i < sandboxes.nodes.count; i++) {
			const char *id = sandboxes.defs[i].id;

			if (id != NULL && config_network_generates_id(network, id))
				reader_fail(reader, node_get(sandboxes.nodes.at[i], "id"),
					    "network '%s' could give the id '%s' to a sandbox of "
					    "its own; choose another",
					    network->id, id);
		}
	}
	if (reader->errors.count == 0)
		validate_hook_targets(reader, &sandboxes, config->hooks);
}
