#include "sandbox/dns_pin_summary.h"

#include <stdlib.h>

/* Summary entries that stand for no rule. */
enum {
	CONDITIONS_ANY, /* ties the summary's lifetime to a pin's */
	CONDITIONS_IGNORED,
};

struct candidate {
	struct matcher matcher;
	struct pin_summary *summary;
	struct pin *pin;
};

static uint64_t
hash_of(uint64_t target)
{
	return hash_pair(target, 0);
}

static struct pin_summary *
find(const struct pins *pins, uint64_t target)
{
	struct map_node *node = map_first(&pins->map, hash_of(target));

	return node ? CONTAINER_OF(node, struct pin_summary, node) : NULL;
}

static void
destroy(struct pin_summary *summary)
{
	map_remove(&summary->node);
	free(summary->entries);
	free(summary);
}

/* Hashes all that eval_conn() and eval_dns() read of a `host` rule, except its position. */
static uint64_t
hash_conditions(const struct matcher *matcher, const struct rule *rule)
{
	/* An opaque rule does not hold for a name that another rule inspects. */
	bool inspected = match_inspects(matcher, rule) ||
			 ((rule->protocols & (PROTOCOL_TCP | PROTOCOL_UDP)) &&
			  match_is_inspected(matcher->def, matcher->name, 0));
	uint64_t hash = hash_pair((uintptr_t)matcher->def,
				  rule->protocols << 3 | inspected << 2 | rule->private << 1 |
					  (rule->limits && limits_bound_flows(rule->limits)));

	if (rule->port_count)
		hash = hash_bytes(hash + 1, rule->ports, rule->port_count * sizeof(*rule->ports));
	if (rule->app_count)
		hash = hash_bytes(hash + 2, rule->apps, rule->app_count * sizeof(*rule->apps));
	if (rule->dns_type_count)
		hash = hash_bytes(hash + 3, rule->dns_types,
				  rule->dns_type_count * sizeof(*rule->dns_types));
	return hash;
}

/* The entry for these conditions. A new entry gets `pin`. NULL if memory ran out. */
static struct pin_summary_entry *
entry_for(struct pin_summary *summary, uint64_t conditions, struct pin *pin)
{
	for (uint32_t i = 0; i < summary->count; i++)
		if (summary->entries[i].conditions == conditions)
			return &summary->entries[i];
	struct pin_summary_entry *entries =
		reallocarray(summary->entries, summary->count + 1, sizeof(*entries));

	summary->is_complete &= entries != NULL;
	if (!entries)
		return NULL;
	summary->entries = entries;
	entries[summary->count] = (struct pin_summary_entry){conditions, .pin = pin};
	return &entries[summary->count++];
}

static void
on_rule(struct matcher *matcher, const struct rule *rule)
{
	struct candidate *candidate = CONTAINER_OF(matcher, struct candidate, matcher);
	struct pin_summary_entry *entry =
		entry_for(candidate->summary, hash_conditions(matcher, rule), candidate->pin);

	if (!entry)
		return;
	match_keep_first(matcher, &entry->earliest, rule);
	if (entry->earliest.name == matcher->name)
		entry->pin = candidate->pin;
}

static void
match_pin(struct pin_summary *summary, const struct sandbox_def *def, struct pin *pin)
{
	struct candidate candidate = {{def, on_rule}, summary, pin};

	if (!rule_set_find_name(def->policy->deny, pin->name->name))
		match_by_name(&candidate.matcher, pin->name->name);
}

static void
add_pin(struct pin_summary *summary, const struct sandbox *sandbox, struct pin *pin)
{
	const struct old_def *old_def;

	entry_for(summary, CONDITIONS_ANY, pin);
	if (match_ignored(sandbox->def, pin->name->name))
		entry_for(summary, CONDITIONS_IGNORED, pin);
	match_pin(summary, sandbox->def, pin);
	TAILQ_FOREACH(old_def, &sandbox->old_defs, link)
		if (old_def->until)
			match_pin(summary, old_def->def, pin);
}

/* Destroys a summary that is out of date or incomplete, and returns NULL for it. */
static struct pin_summary *
find_current(struct pins *pins, const struct sandbox *sandbox, uint64_t target)
{
	struct pin_summary *summary = find(pins, target);

	if (!summary || (summary->is_complete && summary->def == sandbox->def &&
			 summary->epoch == sandbox->epoch))
		return summary;
	destroy(summary);
	return NULL;
}

const struct pin_summary *
pin_summary_get(struct pins *pins, const struct sandbox *sandbox, uint64_t target,
		size_t *evaluated)
{
	struct pin_summary *summary = find_current(pins, sandbox, target);

	if (summary || !(summary = malloc(sizeof(*summary))))
		return summary;
	*summary = (struct pin_summary){
		.def = sandbox->def, .epoch = sandbox->epoch, .is_complete = true};
	for (struct pin *pin = pins_first(pins, target); pin; pin = pins_next(pin), ++*evaluated)
		add_pin(summary, sandbox, pin);
	map_insert(&pins->map, &summary->node, hash_of(target));
	return find_current(pins, sandbox, target);
}

void
pin_summary_add(struct pins *pins, const struct sandbox *sandbox, struct pin *pin)
{
	struct pin_summary *summary = find_current(pins, sandbox, pin->by_target.hash);

	if (summary)
		add_pin(summary, sandbox, pin);
}

void
pin_summary_remove(struct pins *pins, const struct pin *pin)
{
	struct pin_summary *summary = find(pins, pin->by_target.hash);

	for (uint32_t i = 0; summary && i < summary->count; i++) {
		if (summary->entries[i].pin == pin) {
			destroy(summary);
			return;
		}
	}
}
