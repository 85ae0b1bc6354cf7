#include "policy/match_search.h"

#include "policy/host_pattern.h"

static void
visit(const struct rule *rule, void *context)
{
	struct matcher *matcher = context;

	matcher->on_rule(matcher, rule);
}

void
match_by_name(struct matcher *matcher, const char *name)
{
	if (!name_is_plain(name))
		return;
	matcher->name = name;
	matcher->rank = RANK_OWN;
	rule_set_visit_name(matcher->def->allow, name, visit, matcher);
	matcher->rank = RANK_POLICY;
	rule_set_visit_name(matcher->def->policy->allow, name, visit, matcher);
	matcher->rank = RANK_APPROVED;
	rule_set_visit_name(matcher->def->approved, name, visit, matcher);
}

void
match_set_by_addr(struct matcher *matcher, const struct rule_set *set, const struct addr *addr)
{
	matcher->name = NULL;
	matcher->rank = set == matcher->def->allow ? RANK_OWN : RANK_POLICY;
	if (set == matcher->def->approved)
		matcher->rank = RANK_APPROVED;
	if (addr)
		rule_set_visit_addr(set, addr, visit, matcher);
}

void
match_by_addr(struct matcher *matcher, const struct addr *addr)
{
	match_set_by_addr(matcher, matcher->def->allow, addr);
	match_set_by_addr(matcher, matcher->def->policy->allow, addr);
	match_set_by_addr(matcher, matcher->def->approved, addr);
}

bool
match_allows_name(const struct sandbox_def *def, const char *name)
{
	return (rule_set_find_name(def->allow, name) ||
		rule_set_find_name(def->policy->allow, name) ||
		rule_set_find_name(def->approved, name)) &&
	       name_is_plain(name);
}

bool
match_has_zone(const struct sandbox_def *def, const char *zone)
{
	return rule_set_has_zone(def->allow, zone) || rule_set_has_zone(def->policy->allow, zone) ||
	       rule_set_has_zone(def->approved, zone);
}

struct domain_match {
	struct matcher matcher;
	size_t suffix_min; /* the length that a rule's host_pattern_suffix() must have */
	bool is_found;
};

static void
on_domain_rule(struct matcher *matcher, const struct rule *rule)
{
	struct domain_match *domain_match = CONTAINER_OF(matcher, struct domain_match, matcher);

	domain_match->is_found |=
		strlen(host_pattern_suffix(rule->host)) >= domain_match->suffix_min;
}

bool
match_with_domain(const struct sandbox_def *def, const char *name, const char *domain,
		  char full[NAME_SIZE])
{
	struct domain_match domain_match = {{def, on_domain_rule},
					    strchr(name, '.') ? strlen(domain) + 1 : 0};

	if (strchr(domain, '*') || (domain_match.suffix_min && !match_has_zone(def, domain)) ||
	    !name_join(full, name, domain))
		return false;
	match_by_name(&domain_match.matcher, full);
	return domain_match.is_found && !rule_set_find_name(def->policy->deny, full);
}

bool
match_with_search_domains(const struct sandbox_def *def, const char *name, char full[NAME_SIZE])
{
	const struct global_config *global = def->global;

	for (uint32_t i = 0; i < global->search_domain_count; i++)
		if (match_with_domain(def, name, global->search_domains[i], full))
			return true;
	return false;
}

const struct rule *
match_ignored(const struct sandbox_def *def, const char *name)
{
	const struct policy *policy = def->policy;
	const struct rule *entry = rule_set_find_name(policy->ignore, name);

	if (entry)
		return entry;
	entry = rule_set_find_name(def->preset_ignore, name)
			?: rule_set_find_name(policy->preset_ignore, name);
	return entry && !match_allows_name(def, name) ? entry : NULL;
}

void
match_keep_first(const struct matcher *matcher, struct match_choice *choice,
		 const struct rule *rule)
{
	bool same_set = choice->rank == matcher->rank;

	if (!choice->rule || (same_set ? rule < choice->rule : matcher->rank < choice->rank))
		*choice = (struct match_choice){rule, matcher->name, matcher->rank};
}

bool
match_add(const struct matcher *matcher, struct matches *matches, const struct rule *rule,
	  const struct app_label *label)
{
	if (label && !rule_allows_app(rule, label))
		return false;
	match_keep_first(matcher, &matches->first, rule);
	if (rule->limits && limits_bound_flows(rule->limits))
		match_keep_first(matcher, &matches->charged, rule);
	matches->certain |= label || rule->app_count == 0;
	return true;
}

struct policy_verdict
match_allow_verdict(const struct matches *matches)
{
	return (struct policy_verdict){
		.allowed = true,
		.rule = matches->first.rule,
		.name = matches->first.name,
		.charged = matches->charged.rule,
		.needs_label = !matches->certain,
	};
}

bool
match_inspects(const struct matcher *matcher, const struct rule *rule)
{
	return (rule->protocols & PROTOCOL_TLS) &&
	       (rule->inspect || (matcher->rank == RANK_APPROVED && matcher->def->policy->inspect));
}

void
match_add_inspection(const struct matcher *matcher, struct inspection_matches *matches,
		     const struct rule *rule)
{
	if (!match_inspects(matcher, rule))
		matches->has_undecrypted |= (rule->protocols & (PROTOCOL_TLS | PROTOCOL_TCP)) != 0;
	else if (matcher->rank == RANK_APPROVED)
		matches->by_approval = true;
	else
		matches->by_policy = true;
}

struct inspection_search {
	struct matcher matcher;
	uint16_t port;
	struct inspection_matches matches;
};

static void
on_inspection_rule(struct matcher *matcher, const struct rule *rule)
{
	struct inspection_search *search = CONTAINER_OF(matcher, struct inspection_search, matcher);

	if (search->port ? rule_allows_port(rule, search->port) : match_inspects(matcher, rule))
		match_add_inspection(matcher, &search->matches, rule);
}

bool
match_is_inspected(const struct sandbox_def *def, const char *name, uint16_t port)
{
	struct inspection_search search = {{def, on_inspection_rule}, port};

	match_by_name(&search.matcher, name);
	return inspection_matches_decrypt(&search.matches);
}

bool
match_may_pin(const struct rule *rule, enum addr_kind kind)
{
	return kind == ADDR_PUBLIC || (kind == ADDR_PRIVATE && rule->private);
}

enum addr_kind
match_addr_kind(const struct destination *to)
{
	return to->addr ? addr_kind(to->addr) : ADDR_PUBLIC;
}

const struct rule *
match_cidr(const struct rule_set *set, const struct destination *to)
{
	return to->addr ? rule_set_find_cidr(set, to->addr) : NULL;
}
