/* Warns of opaque rules that make named ones pointless. */
#include "config/lint/lint.h"

#include "policy/host_pattern.h"

struct search {
	const struct rule *rule;
	const struct rule *found;
	uint64_t *steps;
};

bool
lint_share_port(const struct rule *a, const struct rule *b)
{
	for (uint32_t i = 0, j = 0; i < a->port_count && j < b->port_count;) {
		if (a->ports[i].last < b->ports[j].first)
			i++;
		else if (b->ports[j].last < a->ports[i].first)
			j++;
		else
			return true;
	}
	return a->port_count == 0 || b->port_count == 0;
}

static bool
covers_target(const struct rule *wide, const struct rule *narrow)
{
	char name[NAME_SIZE];

	if (wide->host != NULL)
		return narrow->host != NULL &&
		       host_pattern_matches(wide->host, wide->depth,
					    url_sample_name(narrow->host, name));
	for (uint32_t i = 0; i < narrow->address_count; i++)
		if (prefix_contains(&wide->cidr, &narrow->addresses[i]))
			return true;
	return false;
}

static bool
shadows(const struct rule *opaque, const struct rule *named)
{
	unsigned int hidden =
		(opaque->protocols & PROTOCOL_TCP ? PROTOCOL_TLS | PROTOCOL_HTTP : 0) |
		(opaque->protocols & PROTOCOL_UDP ? PROTOCOL_QUIC : 0);

	/* Inspection wins over an opaque rule, as inspected_rules.c warns. */
	return !named->inspect && (named->protocols & hidden) && lint_share_port(opaque, named) &&
	       (covers_target(opaque, named) || covers_target(named, opaque));
}

static void
compare_rule(const struct rule *other, void *context)
{
	struct search *search = context;

	*search->steps -= *search->steps > 0;
	if ((search->found == NULL || other < search->found) &&
	    (shadows(search->rule, other) || shadows(other, search->rule)))
		search->found = other;
}

void
lint_shadowing(const struct rule_context *ctx, const struct rule_list *list)
{
	const struct rule *rule = ctx->rule;
	struct search search = {.rule = rule, .steps = &ctx->linter->steps};

	if (!((rule->protocols | list->protocols) & (PROTOCOL_TCP | PROTOCOL_UDP)) ||
	    *search.steps == 0)
		return;
	if (rule->host != NULL && strchr(rule->host, '*') == NULL && rule->address_count == 0)
		rule_set_visit_name(list->set, rule->host, compare_rule, &search);
	else
		for (uint32_t i = 0; i<list->count && * search.steps> 0 && !search.found; i++)
			compare_rule(&list->rules[i], &search);
	if (search.found == NULL)
		return;
	uint32_t line = list->origins[search.found - list->rules].line;

	if (search.found == rule)
		lint_warn(ctx,
			  "'%s' lists an opaque protocol, which overrides the name check of its "
			  "others; remove one or the other",
			  rule->text);
	else if (lint_is_opaque(rule))
		lint_warn(ctx,
			  "'%s' is opaque and overrides '%s' on line %u, whose checks then do not "
			  "hold; give the two different ports",
			  rule->text, search.found->text, line);
	else
		lint_warn(ctx,
			  "'%s' is overridden by the opaque '%s' on line %u, so its checks do not "
			  "hold; give the two different ports",
			  rule->text, search.found->text, line);
}
