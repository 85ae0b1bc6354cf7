#include "respond/advice/proposal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "config/landmarks.h"
#include "config/terms.h"
#include "policy/pattern.h"
#include "respond/advice/wildcard.h"

#define SIBLINGS_MIN 8
#define HTTP_PORT 80
#define TLS_PORT 443

static json_t *
list_of(json_t *set)
{
	const char **keys = memory_sorted_keys(set);
	json_t *list = json_array();

	for (const char **key = keys; *key != NULL; key++)
		json_array_append_new(list, json_string(*key));
	free(keys);
	return list;
}

/* The members of a set, between commas; the first TERMS_LIST_MAX at most. */
static const char *
join(struct arena *arena, json_t *set)
{
	const char **keys = memory_sorted_keys(set);
	const char *text = "";

	for (size_t i = 0; keys[i] != NULL && i < TERMS_LIST_MAX; i++)
		text = arena_format(arena, "%s%s%s", text, i ? ", " : "", keys[i]);
	free(keys);
	return text;
}

/* A group is the uses that one rule covers. */
static void
absorb(struct memory *memory, json_t *group, json_t *use)
{
	memory_add(group, "count", memory_number(use, "count"));
	memory_mark(memory, memory_object(memory, group, "targets"), memory_text(use, "target"));
	for (const char *const *set = WORDS("sandboxes", "methods"); *set != NULL; set++)
		json_object_update(memory_object(memory, group, *set), json_object_get(use, *set));
}

static const char *
what_was_seen(struct proposal *proposal, json_t *group)
{
	struct arena *arena = proposal->reader.arena;
	const char *methods = join(arena, json_object_get(group, "methods"));
	size_t sandboxes = json_object_size(json_object_get(group, "sandboxes"));
	uint64_t count = memory_number(group, "count");

	return arena_format(arena, "%" PRIu64 " %s%s%s%s%s by %zu sandbox%s", count,
			    methods[0] ? "request" : "connection", count == 1 ? "" : "s",
			    methods[0] ? " (" : "", methods, methods[0] ? ")" : "", sandboxes,
			    sandboxes == 1 ? "" : "es");
}

static void
add_rule(struct proposal *proposal, json_t *rule, json_t *group, const char *remark)
{
	json_array_append_new(proposal->allow, json_pack("{s:o,s:s+}", "rule", rule, "note",
							 what_was_seen(proposal, group), remark));
}

/* An opaque rule would override a named one, and a connection without data shows neither. */
static enum protocol
protocols_of(const json_t *use)
{
	enum protocol seen = memory_number(use, "protocols");
	enum protocol transport = memory_number(use, "transport");
	uint64_t port = memory_number(use, "port");

	if ((seen & transport) || memory_number(use, "is_address"))
		return transport;
	if (seen != PROTOCOL_NONE)
		return seen;
	return port == TLS_PORT ? PROTOCOL_TLS : port == HTTP_PORT ? PROTOCOL_HTTP : transport;
}

static bool
covers(const struct rule *rule, json_t *use)
{
	json_t *methods = json_object_get(use, "methods");

	if (rule->host == NULL || rule->path_count > 0 || (protocols_of(use) & ~rule->protocols) ||
	    !pattern_matches(rule->host, rule->depth, memory_text(use, "target")) ||
	    !rule_admits_port(rule, (uint16_t)memory_number(use, "port")) ||
	    memory_number(use, "private") || json_object_get(use, "addresses"))
		return false;
	for (void *at = json_object_iter(methods); at; at = json_object_iter_next(methods, at))
		if (!rule_admits_method(rule, span_of_text(json_object_iter_key(at))))
			return false;
	return true;
}

static const struct rule *
first_covering(const struct preset *preset, json_t *use)
{
	for (uint32_t i = 0; i < preset->rule_count; i++)
		if (covers(&preset->rules[i], use))
			return &preset->rules[i];
	return NULL;
}

static void
use_preset(struct proposal *proposal, const struct preset *preset, json_t *unseen)
{
	struct arena *arena = proposal->reader.arena;
	json_t *uses = proposal->needs->uses, *group = json_object(), *use;
	const char *key;
	void *next;

	json_object_foreach_safe(uses, next, key, use) {
		if (first_covering(preset, use) == NULL)
			continue;
		absorb(&proposal->needs->memory, group, use);
		json_object_del(json_object_get(proposal->needs->left_out, NEEDS_UNANSWERED), key);
		json_object_del(uses, key);
	}
	add_rule(proposal, json_pack("{s:s}", "preset", preset->name), group,
		 arena_format(arena, " to %s%s%s; %s",
			      join(arena, json_object_get(group, "targets")),
			      json_object_size(unseen) ? "; also opens " : "", join(arena, unseen),
			      preset->uploads ? "accepts uploads" : "accepts no uploads"));
	json_decref(group);
}

/* It fits if half of its hosts were reached. */
static void
try_preset(struct proposal *proposal, const struct preset *preset)
{
	json_t *unseen = json_object(), *use;
	size_t seen = 0;
	const char *key;

	for (uint32_t i = 0; i < preset->rule_count; i++)
		json_object_set_new(unseen, preset->rules[i].host, json_true());
	json_object_foreach(proposal->needs->uses, key, use) {
		const struct rule *rule = first_covering(preset, use);

		seen += rule != NULL && json_object_del(unseen, rule->host) == 0;
	}
	if (seen >= json_object_size(unseen))
		use_preset(proposal, preset, unseen);
	json_decref(unseen);
}

static void
drop_background(struct proposal *proposal, const struct preset *preset)
{
	struct needs *needs = proposal->needs;
	const char *key;
	json_t *use;
	void *next;

	json_object_foreach_safe(needs->uses, next, key, use) {
		if (!proposal_lists(preset, memory_text(use, "target")))
			continue;
		needs_leave_out(needs, "background traffic", key, memory_number(use, "count"));
		json_object_del(needs->uses, key);
	}
}

/* Gives each host the query types that were answered for it, for an alias or for a service. */
static json_t *
gather_dns_types(struct needs *needs)
{
	json_t *by_host = json_object(), *lookup;
	const char *name;

	json_object_foreach(needs->lookups, name, lookup) {
		json_t *types = json_object_get(lookup, "types");
		json_t *originals = json_object_get(lookup, "originals");

		if (types == NULL)
			continue;
		json_object_update(
			memory_object(&needs->memory, by_host, name_without_service(name)), types);
		for (void *at = json_object_iter(originals); at;
		     at = json_object_iter_next(originals, at))
			json_object_update(
				memory_object(&needs->memory, by_host, json_object_iter_key(at)),
				types);
	}
	return by_host;
}

static void
set_list(json_t *terms, const char *key, json_t *set)
{
	if (json_object_size(set) > 0 && json_object_size(set) <= TERMS_LIST_MAX)
		json_object_set_new(terms, key, list_of(set));
}

/* All of a use's rule but its target and ports. */
static json_t *
terms_of(json_t *use, json_t *dns_types)
{
	enum protocol protocols = protocols_of(use);
	json_t *names = json_array();
	json_t *terms = json_pack("{s:o}", "protocols", names);

	for (unsigned int rest = protocols; rest != 0; rest &= rest - 1)
		json_array_append_new(names, json_string(attempt_protocol_name(rest)));
	if ((protocols & (PROTOCOL_TCP | PROTOCOL_UDP)) && !memory_number(use, "unlabelled"))
		set_list(terms, "apps", json_object_get(use, "apps"));
	if (memory_number(use, "private"))
		json_object_set_new(terms, "private", json_true());
	set_list(terms, "addresses", json_object_get(use, "addresses"));
	if (!memory_number(use, "is_address"))
		set_list(terms, "dns_types",
			 json_object_get(dns_types, memory_text(use, "target")));
	return terms;
}

/* Whether nothing but a name check is in its terms. */
static bool
is_simple(const json_t *use)
{
	return json_object_size(json_object_get(use, "terms")) == 1 &&
	       (protocols_of(use) & TERMS_NAMED);
}

static const char *
family_of(struct arena *arena, json_t *use, const char **pattern)
{
	const char *target = memory_text(use, "target");

	if (!is_simple(use) || strchr(target, '.') == NULL)
		return NULL;
	*pattern = arena_format(arena, "*%s", strchr(target, '.'));
	if (!wildcard_is_safe(*pattern, target))
		return NULL;
	return arena_format(arena, "%s %" PRIu64 " %u", *pattern, memory_number(use, "port"),
			    protocols_of(use));
}

static void
fold_siblings(struct proposal *proposal)
{
	struct arena *arena = proposal->reader.arena;
	json_t *sizes = json_object(), *use;
	const char *key, *family, *pattern;

	json_object_foreach(proposal->needs->uses, key, use)
		if ((family = family_of(arena, use, &pattern)) != NULL)
			memory_add(sizes, family, 1);
	json_object_foreach(proposal->needs->uses, key, use) {
		family = family_of(arena, use, &pattern);
		if (family == NULL || memory_number(sizes, family) < SIBLINGS_MIN)
			continue;
		json_object_set_new(use, "pattern", json_string(pattern));
		proposal->folded++;
	}
	json_decref(sizes);
}

static json_t *
portless_rule(json_t *use)
{
	json_t *pattern = json_object_get(use, "pattern");
	json_t *rule = json_pack("{s:O}", memory_number(use, "is_address") ? "cidr" : "host",
				 pattern ? pattern : json_object_get(use, "target"));

	if (pattern != NULL)
		memory_set(rule, "depth", 1);
	if (memory_number(use, "transport") != PROTOCOL_ICMP)
		json_object_set_new(rule, "ports", json_array());
	json_object_update(rule, json_object_get(use, "terms"));
	return rule;
}

/* Uses that differ only in their ports share a rule, until its list is full. */
static void
join_group(struct proposal *proposal, json_t *groups, json_t *open, json_t *use)
{
	json_t *rule = portless_rule(use);
	char *key = arena_require(json_dumps(rule, JSON_COMPACT));
	json_t *group = json_object_get(open, key);
	json_t *ports = json_object_get(json_object_get(group, "rule"), "ports");
	json_t *port = json_object_get(use, "port");
	bool listed = false;

	if (group == NULL || json_array_size(ports) == TERMS_LIST_MAX) {
		group = json_pack("{s:O,s:O}", "rule", rule, "first", use);
		ports = json_object_get(rule, "ports");
		json_array_append(groups, group);
		json_object_set_new(open, key, group);
	}
	for (size_t i = 0; i < json_array_size(ports); i++)
		listed |= json_equal(json_array_get(ports, i), port);
	if (!listed)
		json_array_append(ports, port);
	absorb(&proposal->needs->memory, group, use);
	json_decref(rule);
	free(key);
}

static json_t *
shortest_form(json_t *rule, const json_t *use)
{
	enum protocol protocol = protocols_of(use);
	bool is_tls = protocol == PROTOCOL_TLS;
	const char *scheme = is_tls ? "https" : "http", *host = memory_text(use, "target");
	uint64_t port = memory_number(use, "port");

	if (!is_simple(use) || (!is_tls && protocol != PROTOCOL_HTTP) ||
	    json_object_get(rule, "depth") || json_array_size(json_object_get(rule, "ports")) != 1)
		return json_incref(rule);
	if (port == (is_tls ? TLS_PORT : HTTP_PORT))
		return json_sprintf("%s://%s", scheme, host);
	return json_sprintf("%s://%s:%" PRIu64, scheme, host, port);
}

static const char *
remark_on(struct arena *arena, json_t *group)
{
	const json_t *use = json_object_get(group, "first");
	const char *target = memory_text(use, "target");
	bool is_unnamed = memory_number(use, "is_address") || json_object_get(use, "addresses");

	if (json_object_get(use, "pattern") != NULL)
		return arena_format(arena, " to %zu names, such as %s",
				    json_object_size(json_object_get(group, "targets")), target);
	return arena_format(
		arena, "%s%s%s%s", is_unnamed ? "; never looked up" : "",
		protocols_of(use) & TERMS_NAMED ? "" : "; opaque, so no name is checked",
		reader_is_among(target, landmarks_upload_hosts) ? "; accepts uploads" : "",
		reader_is_among(target, landmarks_doh_hosts) ||
				reader_is_among(target, landmarks_doh_addresses)
			? "; a DNS-over-HTTPS server, which looks up any name"
			: "");
}

static void
add_own_rules(struct proposal *proposal)
{
	struct needs *needs = proposal->needs;
	const char **keys = memory_sorted_keys(needs->uses);
	json_t *groups = json_array(), *open = json_object(), *group;
	size_t i;

	for (const char **key = keys; *key != NULL; key++) {
		join_group(proposal, groups, open, json_object_get(needs->uses, *key));
		json_object_del(json_object_get(needs->left_out, NEEDS_UNANSWERED), *key);
	}
	json_array_foreach(groups, i, group)
		add_rule(proposal,
			 shortest_form(json_object_get(group, "rule"),
				       json_object_get(group, "first")),
			 group, remark_on(proposal->reader.arena, group));
	json_decref(groups);
	json_decref(open);
	free(keys);
}

void
proposal_allow(struct proposal *proposal)
{
	const struct preset *background = proposal_background(proposal);
	json_t *dns_types = gather_dns_types(proposal->needs), *use;
	const char *key;

	for (size_t i = 0; i < preset_file_count; i++) {
		const struct preset *preset = preset_get(&proposal->reader, &preset_files[i]);

		if (preset != background)
			try_preset(proposal, preset);
	}
	drop_background(proposal, background);
	json_object_foreach(proposal->needs->uses, key, use)
		json_object_set_new(use, "terms", terms_of(use, dns_types));
	fold_siblings(proposal);
	add_own_rules(proposal);
	json_decref(dns_types);
}
