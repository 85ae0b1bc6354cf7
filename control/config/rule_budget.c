#include "config/rule_budget.h"

#include <stdlib.h>

#include "util/strmap.h"

#define SCOPE_MARK " for "

struct inherited_search {
	struct arena *scratch;
	const char *key;
	const char *scope;
	bool is_preset;
	bool differs; /* some rule has that key, with another scope or beside one */
};

const char *
rule_budget_key(struct arena *arena, const struct node *node, const struct rule *rule)
{
	char ports[RULE_VALUES_MAX * sizeof(" 65535-65535")] = "";
	unsigned int protocols = rule->protocols;
	int used = 0;

	for (uint32_t i = 0; i < rule->port_count; i++)
		used += sprintf(ports + used, " %u-%u", rule->ports[i].first, rule->ports[i].last);
	if (rule->inspect && node_get(node, "ports") == NULL)
		sprintf(ports, " %u-%u %u-%u", HTTP_PORT, HTTP_PORT, HTTPS_PORT, HTTPS_PORT);
	if (rule->inspect && node_get(node, "protocols") == NULL)
		protocols = rule->method_count + rule->path_count > 0 && rule->routes == NULL
				    ? PROTOCOL_HTTP
				    : PROTOCOL_TLS | PROTOCOL_HTTP;
	return arena_format(arena, "%s depth %u protocols %#x ports%s", rule->text, rule->depth,
			    protocols, ports);
}

static void
print_words(FILE *stream, const char *const *words, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		fprintf(stream, " %s", words[i]);
}

/*
 * The requests that a rule is for, each word after a space; "" for all. Only the first model
 * counts, so that adding one keeps the budget. A preset's methods and paths are not its entry's.
 */
static const char *
scope_of(struct arena *arena, const struct rule *rule, bool is_preset)
{
	char *text;
	size_t length;
	FILE *stream = arena_require(open_memstream(&text, &length));

	if (!is_preset) {
		print_words(stream, rule->methods, rule->method_count);
		print_words(stream, rule->paths, rule->path_count);
	}
	print_words(stream, rule->repos, rule->repo_count);
	print_words(stream, rule->models, min_u64(rule->model_count, 1));
	if (rule->inspect && rule->may_write == is_preset && (is_preset || rule->routes == NULL))
		fputs(is_preset ? " write" : " read", stream);
	fclose(stream);
	arena_adopt(arena, text, free);
	return text;
}

static void
compare_inherited(const struct rule *rule, void *context)
{
	struct inherited_search *search = context;
	size_t length = strlen(search->key);

	if (rule->limits == NULL || strncmp(rule->budget_key, search->key, length) != 0)
		return;
	if (rule->budget_key[length] == '\0')
		search->differs |= strcmp(scope_of(search->scratch, rule, search->is_preset),
					  search->scope) != 0;
	else
		search->differs |=
			strncmp(rule->budget_key + length, SCOPE_MARK, strlen(SCOPE_MARK)) == 0;
}

/* Only the first rule of a preset's entry is looked at, since the others share its budget. */
static bool
starts_entry(const struct rule *rules, const struct rule_origin *origins, uint32_t i)
{
	return rules[i].limits != NULL && rules[i].host != NULL &&
	       (i == 0 || origins[i].entry != origins[i - 1].entry);
}

void
rule_budget_separate(struct arena *arena, struct rule *rules, const struct rule_origin *origins,
		     uint32_t count, const struct rule_set *inherited)
{
	static const char several[] = "several";
	arena_auto_t scratch = {0};
	struct strmap *scopes = strmap_create(&scratch); /* by key: the only scope, or `several` */

	for (uint32_t i = 0; i < count; i++) {
		const char *key = rules[i].budget_key, *text = rules[i].text;

		/* A preset's and an inbound rule's key say more than the rule's text does. */
		if (rules[i].limits != NULL)
			rules[i].budget_name = strncmp(key, text, strlen(text)) == 0 ? text : key;
		if (!starts_entry(rules, origins, i))
			continue;
		const char *scope = scope_of(&scratch, &rules[i], origins[i].preset != NULL);
		const void **slot = strmap_slot(scopes, key);

		*slot = *slot == NULL || strcmp(*slot, scope) == 0 ? scope : several;
	}
	for (uint32_t i = 0; i < count; i++) {
		if (!starts_entry(rules, origins, i))
			continue;
		bool is_preset = origins[i].preset != NULL;
		struct inherited_search search = {&scratch, rules[i].budget_key,
						  scope_of(&scratch, &rules[i], is_preset),
						  is_preset};

		rule_set_visit_name(inherited, rules[i].host, compare_inherited, &search);
		if (search.scope[0] == '\0' ||
		    (strmap_find(scopes, search.key) != several && !search.differs))
			continue;
		const char *key =
			arena_format(arena, "%s" SCOPE_MARK "%s", search.key, search.scope + 1);
		const char *name = arena_format(arena, "%s" SCOPE_MARK "%s", rules[i].budget_name,
						search.scope + 1);

		for (uint32_t j = i; j < count && origins[j].entry == origins[i].entry; j++) {
			rules[j].budget_key = key;
			rules[j].budget_name = name;
		}
	}
}
