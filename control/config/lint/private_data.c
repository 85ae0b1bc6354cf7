/*
 * Warns of policies with private data that have both a way in for untrusted content and a way out.
 * Whoever can show text to an agent can ask it for its data, which then needs only a way out. A
 * host counts as untrusted unless the policy or a preset says otherwise.
 *
 * Private hosts and ranges count as neither, unless the host is a well-known public one or a
 * wildcard over a public suffix. An upload limit does not silence the warning, because a secret can
 * be short. A sandbox's own `allow` is weighed together with its policy, and tools are not weighed.
 */
#include "config/lint/lint.h"

#include "config/lint/well_known_hosts.h"
#include "config/preset_entry.h"

#define NAMED_MAX 5
/* Only a distribution's maintainers put anything on these presets' hosts. */
#define CURATED WORDS("debian", "ubuntu")

/* How a rule lets untrusted content in and data out, as text for a warning; NULL if it does not. */
struct channels {
	const char *in;
	const char *out;
};

struct name_list {
	const char *text;
	uint32_t count;
};

struct exposure {
	struct name_list in;
	struct name_list out;
};

bool
lint_is_private_range(const struct prefix *range)
{
	struct addr last = range->addr;

	for (unsigned int bit = range->length; bit < ADDR_BITS; bit++)
		last.bytes[bit / 8] |= 0x80 >> bit % 8;
	return addr_kind(&range->addr) == ADDR_PRIVATE && addr_kind(&last) == ADDR_PRIVATE;
}

static bool
covers(const struct rule *rule, const char *const *list)
{
	return well_known_overlaps_any(list, rule->host, rule->depth);
}

/* `origin` is the preset that the rule came from, or NULL. */
static struct channels
host_channels(struct linter *linter, const struct rule *rule, const struct preset *origin)
{
	const struct preset *preset = origin ?: strmap_find(linter->preset_hosts, rule->host);
	bool is_closed = origin ? !preset_rule_takes_uploads(origin, rule)
				: preset != NULL && !preset->uploads;
	bool takes_uploads =
		covers(rule, linter->upload_hosts) || covers(rule, well_known_upload_hosts) ||
		covers(rule, well_known_model_apis) || covers(rule, well_known_shared_hosts);
	bool is_known = preset != NULL || takes_uploads;
	bool is_resolver = covers(rule, well_known_doh_hosts);
	struct channels channels = {is_known ? "anyone can publish there" : "a public host"};

	if (rule->private && !is_known && !is_resolver &&
	    !well_known_covers_public_suffix(rule->host))
		return (struct channels){0};
	if (lint_is_opaque(rule))
		return (struct channels){"opaque", "opaque"};
	if (strchr(rule->host, '*') != NULL && !is_closed)
		return (struct channels){"a wildcard",
					 "a wildcard, whose lookups alone carry data"};
	if (preset != NULL && reader_is_one_of(preset->name, CURATED))
		channels.in = NULL;
	if (is_resolver)
		channels.out = "it looks up any name";
	else if (is_closed)
		channels.out = NULL;
	else if (lint_is_read_only(rule))
		channels.out = is_known ? NULL : "its owner reads each URL";
	else
		channels.out =
			takes_uploads || origin ? "it accepts uploads" : "any request can be sent";
	return channels;
}

static struct channels
rule_channels(struct linter *linter, const struct rule *rule, const struct preset *origin,
	      const struct policy *policy, enum list_kind kind)
{
	if (rule->host != NULL)
		return strchr(rule->host, '*') == NULL &&
				       rule_set_find_name(policy->deny, rule->host)
			       ? (struct channels){0}
			       : host_channels(linter, rule, origin);
	if (lint_is_private_range(&rule->cidr))
		return (struct channels){0};
	return kind == LIST_INBOUND ? (struct channels){"inbound", "replies to inbound calls"}
				    : (struct channels){"opaque", "opaque"};
}

static void
add_name(struct arena *arena, struct name_list *names, const char *name, const char *how,
	 const char *more)
{
	if (how != NULL && ++names->count <= NAMED_MAX)
		names->text = arena_format(arena, "%s%s%s (%s%s)", names->text ? names->text : "",
					   names->text ? ", " : "", name, how, more);
}

/* The rules of one preset are one entry. */
static void
add_exposure(struct linter *linter, struct exposure *exposure, const struct rule_list *list,
	     const struct policy *policy, enum list_kind kind)
{
	struct arena *arena = &linter->reader->scratch;

	for (uint32_t i = 0; i < list->count;) {
		const struct rule_origin *origin = &list->origins[i];
		const struct rule *rule = &list->rules[i];
		bool is_bounded = lint_has_upload_limit(rule->limits) ||
				  lint_has_upload_limit(&policy->limits);
		struct channels entry = {0};

		for (; i < list->count && list->origins[i].entry == origin->entry; i++) {
			struct channels channels = rule_channels(linter, &list->rules[i],
								 origin->preset, policy, kind);

			entry.in = entry.in ? entry.in : channels.in;
			entry.out = entry.out ? entry.out : channels.out;
		}
		const char *name = origin->preset
					   ? arena_format(arena, "preset %s", origin->preset->name)
					   : arena_format(arena, "'%s'", rule->text);

		add_name(arena, &exposure->in, name, entry.in, "");
		add_name(arena, &exposure->out, name, entry.out,
			 is_bounded ? "; a limit only bounds how much" : "");
	}
}

/* Computed once for each policy, however many sandboxes add rules to it. */
static const struct exposure *
exposure_of(struct linter *linter, const struct config_policy *parsed)
{
	struct arena *arena = &linter->reader->scratch;
	const struct policy *policy = &parsed->policy;
	const void **slot = strmap_slot(linter->exposures, policy->name);

	if (*slot != NULL)
		return *slot;
	struct exposure *exposure = arena_array(arena, 1, sizeof(*exposure));
	const char *monitor = policy->monitor ? "everything crosses" : NULL;

	add_name(arena, &exposure->in, "mode: monitor", monitor, "");
	add_name(arena, &exposure->out, "mode: monitor", monitor, "");
	add_exposure(linter, exposure, &parsed->lists[LIST_ALLOW], policy, LIST_ALLOW);
	add_exposure(linter, exposure, &parsed->lists[LIST_INBOUND], policy, LIST_INBOUND);
	return *slot = exposure;
}

static const char *
format_names(struct arena *arena, const struct name_list *names)
{
	if (names->count <= NAMED_MAX)
		return names->text;
	return arena_format(arena, "%s and %u more", names->text, names->count - NAMED_MAX);
}

static void
warn_of_exposure(struct linter *linter, const struct node *node, const struct exposure *exposure,
		 const char *intro)
{
	struct arena *arena = &linter->reader->scratch;

	if (exposure->in.count > 0 && exposure->out.count > 0)
		diagnostics_add(
			&linter->reader->warnings, node,
			"%s holds private data can read untrusted content through %s, and can "
			"send data out through %s; remove one of the two, or use your own "
			"mirrors with private: true",
			intro, format_names(arena, &exposure->in),
			format_names(arena, &exposure->out));
}

static void
warn_of_missing_why(struct linter *linter, const struct node *node, const struct rule_list *list)
{
	for (uint32_t i = 0; i < list->count; i++) {
		const struct rule_origin *origin = &list->origins[i];

		if (origin->why != NULL || (i > 0 && origin[-1].entry == origin->entry))
			continue;
		diagnostics_add(
			&linter->reader->warnings, lint_find_entry(linter, node, origin),
			"'%s' has no 'why'; with private data, each rule should say what needs it",
			origin->preset ? origin->preset->name : list->rules[i].text);
	}
}

void
lint_private_data_policy(struct linter *linter, const struct node *node,
			 const struct config_policy *parsed)
{
	if (!parsed->private_data)
		return;
	warn_of_exposure(linter, node_get(node, "private_data"), exposure_of(linter, parsed),
			 "a sandbox that");
	warn_of_missing_why(linter, node_get(node, "allow"), &parsed->lists[LIST_ALLOW]);
	warn_of_missing_why(linter, node_get(node, "inbound"), &parsed->lists[LIST_INBOUND]);
}

static void
join(struct arena *arena, struct name_list *own, const struct name_list *inherited)
{
	if (own->count == 0)
		*own = *inherited;
	else if (inherited->count > 0)
		*own = (struct name_list){arena_format(arena, "%s, %s", format_names(arena, own),
						       format_names(arena, inherited)),
					  1};
}

void
lint_private_data_sandbox(struct linter *linter, const struct node *node,
			  const struct rule_list *list, const struct config_policy *parsed)
{
	struct exposure exposure = {0};

	if (!parsed->private_data)
		return;
	add_exposure(linter, &exposure, list, &parsed->policy, LIST_ALLOW);
	if (exposure.in.count + exposure.out.count > 0) {
		join(&linter->reader->scratch, &exposure.in, &exposure_of(linter, parsed)->in);
		join(&linter->reader->scratch, &exposure.out, &exposure_of(linter, parsed)->out);
		warn_of_exposure(linter, node, &exposure, "with its own rules, this sandbox that");
	}
	warn_of_missing_why(linter, node, list);
}
