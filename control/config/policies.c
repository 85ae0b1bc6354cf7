#include "config/policies.h"

#include "config/capture.h"
#include "config/digest.h"
#include "config/json.h"
#include "config/rule_credential.h"
#include "config/units.h"

/* A "did you mean" compares with every policy, so this bounds how many errors get one. */
#define COMPARISONS_MAX 200000

static uint8_t
read_record(struct reader *reader, const struct node *node)
{
	/* In the order of their bits in enum request_part. */
	const char *const *names = WORDS("queries", "headers", "bodies");
	struct node_list items = reader_list(reader, node, RULE_VALUES_MAX);
	uint8_t parts = 0;

	for (uint32_t i = 0; i < items.count; i++) {
		int bit = reader_choice(reader, items.at[i], "part of a request", names, -1);

		parts |= bit < 0 ? 0 : 1 << bit;
	}
	return parts;
}

void
policies_read_one(struct reader *reader, const struct node *node, const char *name,
		  struct config_policy *parsed)
{
	const struct map_keys keys = {
		.optional =
			WORDS("mode", "reveal", "allow", "deny", "ignore", "inbound", "limits",
			      "contain", "capture", "private_data", "tools", "inspect", "record"),
	};
	const struct node *contain = node_get(node, "contain");
	struct policy *policy = &parsed->policy;
	uint64_t digests[LIST_KIND_COUNT];

	reader_validate_name(reader, node, name, READER_NAME_MAX);
	reader_map(reader, node, &keys);
	reader->policy_inspects = reader_bool(reader, node_get(node, "inspect"), false);
	for (enum list_kind kind = 0; kind < LIST_KIND_COUNT; kind++) {
		parsed->lists[kind] = rule_list_read(reader, node, kind);
		digests[kind] = parsed->lists[kind].digest;
	}
	*policy = (struct policy){
		.name = arena_strdup(reader->arena, name),
		.monitor = reader_choice(reader, node_get(node, "mode"), "mode",
					 WORDS("enforce", "monitor"), 0),
		.reveal = reader_bool(reader, node_get(node, "reveal"), true),
		.inspect = reader->policy_inspects,
		.records = read_record(reader, node_get(node, "record")),
		.capture = config_read_policy_capture(reader, node_get(node, "capture")),
		.limits = config_read_policy_limits(reader, node_get(node, "limits")),
		.allow = parsed->lists[LIST_ALLOW].set,
		.deny = parsed->lists[LIST_DENY].set,
		.ignore = parsed->lists[LIST_IGNORE].set,
		.preset_ignore = parsed->lists[LIST_ALLOW].preset_ignore,
		.inbound = parsed->lists[LIST_INBOUND].set,
	};
	reader_map(reader, contain,
		   &(struct map_keys){
			   .optional = WORDS("violations", "denied_lookups", "tool_violations")});
	policy->violations = units_read_count(reader, node_get(contain, "violations"), 1,
					      POLICY_VIOLATIONS_MAX, 0);
	policy->denied_lookups = units_read_count(reader, node_get(contain, "denied_lookups"), 1,
						  POLICY_VIOLATIONS_MAX, 0);
	policy->tool_violations = units_read_count(reader, node_get(contain, "tool_violations"), 1,
						   POLICY_VIOLATIONS_MAX, 0);
	parsed->tools = tools_read(reader, node_get(node, "tools"));
	parsed->private_data = reader_bool(reader, node_get(node, "private_data"), false);
	parsed->digest = digest_policy(policy, &parsed->tools, digests, LIST_KIND_COUNT);
	parsed->definition = config_json_write(reader, node);
}

void
policies_check_credentials(struct reader *reader, const struct node *node,
			   const struct config_policy *parsed, const struct global_config *global)
{
	rule_credential_check(reader, node_get(node, "allow"), &parsed->lists[LIST_ALLOW], global);
}

struct policies
policies_read(struct reader *reader, const struct node *node, const struct global_config *global)
{
	struct node_list items = reader_entries(reader, node, POLICIES_MAX);
	struct config_policy *all = arena_array(reader->arena, items.count, sizeof(*all));
	struct strmap *by_name = strmap_create(reader->arena);

	for (uint32_t i = 0; i < items.count; i++) {
		policies_read_one(reader, items.at[i], items.at[i]->key, &all[i]);
		policies_check_credentials(reader, items.at[i], &all[i], global);
		*strmap_slot(by_name, all[i].policy.name) = &all[i];
	}
	return (struct policies){all, items.count, by_name};
}

const struct config_policy *
policies_find(struct reader *reader, const struct policies *policies, const struct node *node)
{
	struct spellcheck spelling = {.word = reader_text(reader, node)};

	if (spelling.word == NULL)
		return NULL;
	const struct config_policy *parsed = strmap_find(policies->by_name, spelling.word);

	if (parsed != NULL)
		return parsed;
	if ((uint64_t)reader->errors.count * policies->count < COMPARISONS_MAX)
		for (uint32_t i = 0; i < policies->count; i++)
			spellcheck_add(&spelling, policies->all[i].policy.name);
	reader_fail_unknown(reader, node, "policy", &spelling);
	return NULL;
}

const struct rule_origin *
config_policy_origin(const struct policy *policy, const struct rule *rule)
{
	const struct rule_origin *origin = NULL;

	for (enum list_kind kind = 0; kind < LIST_KIND_COUNT && origin == NULL; kind++)
		origin = rule_list_origin(&config_policy_of(policy)->lists[kind], rule);
	return origin;
}
