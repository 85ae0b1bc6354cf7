#include "config/digest.h"

#include <nettle/sha2.h>

#include "policy/routes.h"

static void
add_number(struct sha256_ctx *hash, uint64_t number)
{
	sha256_update(hash, sizeof(number), (const uint8_t *)&number);
}

/* For items without padding. The count comes first, so that no two fields can run together. */
static void
add_array(struct sha256_ctx *hash, const void *items, size_t count, size_t size)
{
	add_number(hash, count);
	if (count > 0)
		sha256_update(hash, count * size, items);
}

static void
add_text(struct sha256_ctx *hash, const char *text)
{
	add_array(hash, text, text ? strlen(text) + 1 : 0, 1);
}

static void
add_texts(struct sha256_ctx *hash, const char *const *texts, size_t count)
{
	add_number(hash, count);
	for (size_t i = 0; i < count; i++)
		add_text(hash, texts[i]);
}

static uint64_t
finish(struct sha256_ctx *hash)
{
	uint64_t digest;

	sha256_digest(hash, sizeof(digest), (uint8_t *)&digest);
	return digest;
}

uint64_t
digest_rules(const struct rule *rules, uint32_t count)
{
	struct sha256_ctx hash;

	sha256_init(&hash);
	for (const struct rule *rule = rules; rule < rules + count; rule++) {
		const uint8_t small[] = {rule->depth,   rule->protocols,    rule->private,
					 rule->inspect, rule->sandbox_keys, rule->may_write};

		add_text(&hash, rule->text); /* which spells out the host or cidr */
		sha256_update(&hash, sizeof(small), small);
		add_array(&hash, rule->ports, rule->port_count, sizeof(*rule->ports));
		add_array(&hash, rule->addresses, rule->address_count, sizeof(*rule->addresses));
		add_texts(&hash, rule->methods, rule->method_count);
		add_texts(&hash, rule->paths, rule->path_count);
		add_array(&hash, rule->apps, rule->app_count, sizeof(*rule->apps));
		add_array(&hash, rule->dns_types, rule->dns_type_count, sizeof(*rule->dns_types));
		add_text(&hash, rule->credential);
		add_text(&hash, rule->routes ? rule->routes->name : NULL);
		add_texts(&hash, rule->repos, rule->repo_count);
		add_texts(&hash, rule->models, rule->model_count);
		add_number(&hash, rule->server_tools);
		add_number(&hash, rule->max_output);
		add_number(&hash, rule->context_window);
		add_array(&hash, rule->limits, rule->limits != NULL, sizeof(*rule->limits));
	}
	return finish(&hash);
}

static void
add_tool(struct sha256_ctx *hash, const struct tool *tool)
{
	add_text(hash, tool->name);
	add_number(hash, tool->approval);
	add_number(hash, tool->lists_parameters);
	add_number(hash, tool->parameter_count);
	for (uint32_t i = 0; i < tool->parameter_count; i++) {
		const struct tool_parameter *parameter = &tool->parameters[i];

		add_text(hash, parameter->name);
		add_number(hash, parameter->free_text);
		add_texts(hash, parameter->under, parameter->under_count);
		add_texts(hash, parameter->one_of, parameter->one_of_count);
		add_text(hash, parameter->pattern);
	}
}

uint64_t
digest_tool(const struct tool *tool)
{
	struct sha256_ctx hash;

	sha256_init(&hash);
	add_tool(&hash, tool);
	return finish(&hash);
}

uint64_t
digest_policy(const struct policy *policy, const struct tools *tools, const uint64_t *lists,
	      size_t list_count)
{
	const uint64_t optional[] = {policy->tool_violations, policy->capture, tools->count};
	const uint64_t numbers[] = {policy->monitor, policy->reveal, policy->violations,
				    policy->inspect, policy->records};
	struct sha256_ctx hash;

	sha256_init(&hash);
	add_text(&hash, policy->name);
	add_array(&hash, numbers, COUNT_OF(numbers), sizeof(*numbers));
	add_array(&hash, &policy->limits, 1, sizeof(policy->limits));
	add_array(&hash, lists, list_count, sizeof(*lists));
	if (policy->tool_violations > 0 || policy->capture != CAPTURE_UNSET || tools->count > 0)
		add_array(&hash, optional, COUNT_OF(optional), sizeof(*optional));
	for (uint32_t i = 0; i < tools->count; i++)
		add_tool(&hash, &tools->all[i]);
	if (policy->denied_lookups > 0)
		add_number(&hash, policy->denied_lookups);
	return finish(&hash);
}

uint64_t
digest_sandbox_def(const struct sandbox_def *def, uint64_t policy, uint64_t allow)
{
	const uint64_t numbers[] = {
		policy,
		allow,
		def->ttl,
		def->vlan,
		def->is_network,
		def->by_mac,
		def->max_sandboxes,
		def->idle,
		def->address_count,
		def->label_count,
	};
	struct sha256_ctx hash;

	sha256_init(&hash);
	add_text(&hash, def->id);
	add_array(&hash, numbers, COUNT_OF(numbers), sizeof(*numbers));
	add_array(&hash, def->mac, def->has_mac, sizeof(def->mac));
	for (uint32_t i = 0; i < def->address_count; i++) {
		add_array(&hash, &def->addresses[i].addr, 1, sizeof(struct addr));
		add_number(&hash, def->addresses[i].length);
	}
	for (uint32_t i = 0; i < def->label_count; i++) {
		add_text(&hash, def->labels[i].key);
		add_text(&hash, def->labels[i].value);
	}
	return finish(&hash);
}
