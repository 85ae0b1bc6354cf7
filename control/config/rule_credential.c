#include "config/rule_credential.h"

#include "policy/host_pattern.h"
#include "policy/routes.h"

/* Each pattern is matched as a name against the other, so one of them must cover the other. */
bool
rule_credential_covers(const struct credential *credential, const struct rule *rule)
{
	for (uint32_t i = 0; i < credential->host_count; i++)
		if (host_pattern_matches(rule->host, rule->depth, credential->hosts[i]))
			return true;
	return credential_has_host(credential, rule->host);
}

/* A long name is cut, because it may be a secret that was written in a name's place. */
static void
fail_unknown(struct reader *reader, const struct node *node, const char *target, const char *name,
	     const struct global_config *global)
{
	struct spellcheck spelling = {.word = name};

	for (uint32_t i = 0; i < global->credential_count; i++)
		spellcheck_add(&spelling, global->credentials[i].name);
	if (spellcheck_is_close(&spelling))
		reader_fail_unknown(reader, node, "credential", &spelling);
	else
		reader_fail(
			reader, node,
			"unknown credential '%.24s%s' for %s; only the file's 'credentials' can "
			"define one",
			name, strlen(name) > 24 ? "..." : "", target);
}

static void
check_entry(struct reader *reader, const struct node *node, const struct rule *rules,
	    uint32_t count, const struct preset *preset, const struct global_config *global)
{
	const char *target =
		preset ? arena_format(&reader->scratch, "preset %s", preset->name) : rules->text;
	const struct credential *credential =
		credential_find(global->credentials, global->credential_count, rules->credential);
	bool is_used = false, is_counted = false;

	if (credential == NULL) {
		fail_unknown(reader, node, target, rules->credential, global);
		return;
	}
	for (const struct rule *rule = rules; rule < rules + count; rule++) {
		if (!(rule->protocols & PROTOCOL_TLS) || !rule_credential_covers(credential, rule))
			continue;
		is_used = true;
		is_counted |= rule->routes != NULL && routes_call_models(rule->routes);
	}
	if (!is_used)
		reader_fail(reader, node,
			    "the credential '%s' is sent only over HTTPS to its 'hosts', and %s "
			    "matches none of them",
			    credential->name, target);
	else if (credential_has_budget(credential) && !is_counted)
		reader_fail(reader, node,
			    "the credential '%s' has a budget, which %s would escape, as the "
			    "gateway reads no model calls there; use a model's preset or 'api'",
			    credential->name, target);
}

void
rule_credential_check(struct reader *reader, const struct node *node, const struct rule_list *list,
		      const struct global_config *global)
{
	const struct node *entry = node ? node->first : NULL;

	for (uint32_t first = 0, end = 0; first < list->count; first = end) {
		const struct rule_origin *origin = &list->origins[first];

		while (end < list->count && list->origins[end].entry == origin->entry)
			end++;
		if (list->rules[first].credential == NULL)
			continue;
		while (entry != NULL && entry->index < origin->entry)
			entry = entry->next;
		check_entry(reader, node_get(entry, "credential"), &list->rules[first], end - first,
			    origin->preset, global);
	}
}
