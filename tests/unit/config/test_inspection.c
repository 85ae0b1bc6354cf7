#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"
#include "harness.h"

#define CREDENTIALS \
	"credentials: {c: {file: /c, header: k, hosts: [a.example, api.anthropic.com]}}\n"
#define LIMITED "limits: {total_upload: 1}"

static const struct rule_list *
allow(const char *rules)
{
	return load(CREDENTIALS "policies: {p: {allow: [%s]}}", rules)->policies.all->lists;
}

/* The budget key of the list's last rule. The caller frees it. */
static char *
last_key(const char *rules)
{
	const struct rule_list *list = allow(rules);

	return strdup(list->rules[list->count - 1].budget_key);
}

static bool
have_one_key(const char *before, const char *after)
{
	char *keys[] = {last_key(before), last_key(after)};
	bool is_same = strcmp(keys[0], keys[1]) == 0;

	free(keys[0]);
	free(keys[1]);
	return is_same;
}

TEST(a_rule_that_needs_decrypting_is_inspected_on_tls_and_443)
{
	static const char *const rules[] = {
		"{host: a.example, inspect: true}",
		"{host: a.example, inspect: true, methods: GET, paths: /a}",
		"https://a.example/a",
		"{host: a.example, credential: c}",
		"{host: a.example, credential: c, methods: GET}",
		"{host: a.example, api: openai}",
		"{host: a.example, access: read}",
		"{host: a.example, limits: {request_size: 1}}",
		"{host: a.example, limits: {request_rate: 1}, protocols: tls, paths: /a}",
	};

	for (size_t i = 0; i < COUNT_OF(rules); i++) {
		const struct rule *rule = allow(rules[i])->rules;

		CHECK_CASE(rule->inspect && rule->protocols == PROTOCOL_TLS &&
				   rule->port_count == 1 && rule_allows_port(rule, HTTPS_PORT),
			   span_of_text(rules[i]));
	}
}

TEST(a_bare_host_and_a_rule_for_plain_http_are_not_inspected)
{
	static const char *const rules[] = {
		"a.example",
		"https://a.example/",
		"http://a.example/a",
		"{host: a.example, limits: {total_upload: 1}}",
		"{host: a.example, methods: GET, limits: {request_size: 1}}",
		"{host: a.example, protocols: http, limits: {request_rate: 1}}",
		"{host: a.example, ports: 80, limits: {request_rate: 1}}",
		"{preset: pypi, inspect: false}",
	};

	for (size_t i = 0; i < COUNT_OF(rules); i++)
		CHECK_CASE(!allow(rules[i])->inspects, span_of_text(rules[i]));
}

TEST(a_policys_inspect_reaches_its_sandboxes_and_no_other_policy)
{
	const struct config *config = load(
		"policies: {on: {inspect: true}, off: {allow: a.example}, last: {inspect: true}}\n"
		"sandboxes:\n"
		"  - {id: a, addresses: 192.0.2.1, policy: off, allow: a.example}\n"
		"  - {id: b, addresses: 192.0.2.2, policy: on, allow: a.example}\n");

	CU_ASSERT_FALSE(config->policies.all[1].lists[LIST_ALLOW].inspects);
	CU_ASSERT(!config->sandbox_rules[0].inspects && config->sandbox_rules[1].inspects);
}

/* state.db has budgets under the hashes of these. */
TEST(budget_keys_are_those_that_are_stored)
{
	CU_ASSERT_STRING_EQUAL(allow("{preset: npm, " LIMITED "}")->rules->budget_key,
			       "preset npm");
	CU_ASSERT_STRING_EQUAL(allow("{host: a.example, " LIMITED "}")->rules->budget_key,
			       "a.example depth 0 protocols 0x3 ports 80-80 443-443");
	CU_ASSERT_STRING_EQUAL(
		allow("{host: a.example, paths: /a, " LIMITED "}")->rules->budget_key,
		"a.example depth 0 protocols 0x2 ports 80-80 443-443");
}

TEST(a_budget_key_survives_harmless_edits)
{
	static const char *const edits[][2] = {
		{"{host: a.example, " LIMITED "}", "{host: a.example, inspect: true, " LIMITED "}"},
		{"{host: a.example, " LIMITED "}", "{host: a.example, credential: c, " LIMITED "}"},
		{"{host: a.example, paths: /a, " LIMITED "}",
		 "{host: a.example, paths: [/a, /b], inspect: true, " LIMITED "}"},
		{"{host: a.example, api: openai, " LIMITED "}",
		 "{host: a.example, api: openai, paths: /v1, models: m, " LIMITED "}"},
		{"{preset: anthropic, inspect: false, " LIMITED "}",
		 "{preset: anthropic, credential: c, models: [a, b], limits: {tokens: 1}}"},
		{"{preset: openai, models: a, " LIMITED "}, {preset: openai, models: b, " LIMITED
		 "}",
		 "{preset: openai, models: c, " LIMITED
		 "}, {preset: openai, models: [b, d], " LIMITED "}"},
	};

	for (size_t i = 0; i < COUNT_OF(edits); i++)
		CHECK_CASE(have_one_key(edits[i][0], edits[i][1]), span_of_text(edits[i][1]));
}

TEST(rules_for_different_requests_have_their_own_budgets_in_any_order)
{
	static const char *const pairs[][2] = {
		{"host: a.example, inspect: true, paths: /a",
		 "host: a.example, inspect: true, paths: /b"},
		{"host: a.example, methods: GET", "host: a.example, methods: PUT"},
		{"host: a.example, access: read", "host: a.example, inspect: true"},
		{"preset: openai, models: a", "preset: openai, models: b"},
		{"preset: openai, models: a", "preset: openai"},
		{"preset: github, repos: a/b", "preset: github, repos: a/b, access: write"},
	};

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		char rules[256];

		snprintf(rules, sizeof(rules), "{%s, " LIMITED "}, {%s, " LIMITED "}", pairs[i][1],
			 pairs[i][0]);
		char *moved = last_key(rules);

		snprintf(rules, sizeof(rules), "{%s, " LIMITED "}, {%s, " LIMITED "}", pairs[i][0],
			 pairs[i][1]);
		const struct rule_list *list = allow(rules);
		const struct rule *first = list->rules, *last = &list->rules[list->count - 1];

		CHECK_CASE(strcmp(first->budget_key, last->budget_key) != 0 &&
				   strcmp(first->budget_name, last->budget_name) != 0 &&
				   strcmp(first->budget_key, moved) == 0,
			   span_of_text(rules));
		free(moved);
	}
}

TEST(a_sandboxs_rule_shares_the_policys_budget_only_for_the_same_requests)
{
	const struct config *config =
		load("policies: {p: {allow: [{preset: openai, models: a, " LIMITED "}]}}\n"
		     "sandboxes:\n"
		     "- {id: a, addresses: 192.0.2.1, policy: p, allow: [{preset: openai, models: "
		     "a, " LIMITED "}]}\n"
		     "- {id: b, addresses: 192.0.2.2, policy: p, allow: [{preset: openai, models: "
		     "b, " LIMITED "}]}\n");

	CU_ASSERT_STRING_EQUAL(config->sandbox_rules[0].rules->budget_key, "preset openai");
	CU_ASSERT_STRING_EQUAL(config->sandbox_rules[1].rules->budget_key, "preset openai for b");
}

static uint64_t
spend(const char *value)
{
	return load("policies: {p: {limits: {spend: %s}}}", value)
		->policies.all->policy.limits.spend;
}

TEST(money_is_read_exactly)
{
	CU_ASSERT_EQUAL(spend("5"), 5 * MONEY_UNIT);
	CU_ASSERT_EQUAL(spend("0.1"), MONEY_UNIT / 10);
	CU_ASSERT_EQUAL(spend("'2.50'"), 2500000000);
	CU_ASSERT_EQUAL(spend("0.000000001"), 1);
	CU_ASSERT_EQUAL(spend("5e-05"), 50000);
	CU_ASSERT_EQUAL(spend("1.5E-7"), 150);
	CU_ASSERT_EQUAL(spend("999999999.999999999"), 999999999999999999);
}

TEST(the_most_specific_price_applies_and_cached_input_costs_as_input)
{
	const struct global_config *global =
		&load("prices:\n"
		      "  '*': {input: 1, output: 1}\n"
		      "  'a*': {input: 2, output: 1, cache_read: 0.2}\n"
		      "  'ab*': {input: 3, output: 1}\n"
		      "  ab: {input: 4, output: 1}\n")
			 ->global;
	static const char *const models[] = {"org/z", "ac", "ab.1/c", "ab"};

	for (size_t i = 0; i < COUNT_OF(models); i++) {
		const struct price *price =
			price_find(global->prices, global->price_count, models[i]);

		CU_ASSERT(price->input == (i + 1) * MONEY_UNIT &&
			  price->cache_write == price->input / 4 * 5);
		CU_ASSERT_EQUAL(price->cache_read, i == 1 ? MONEY_UNIT / 5 : price->input);
	}
}

TEST(each_credential_keeps_its_own_secret_whose_file_is_not_opened)
{
	const struct config *config =
		load("inspection: {trust: /none/t, ca: {certificate: /none/c, key: /none/k}}\n"
		     "credentials:\n"
		     "  z: {file: /none/z, header: Authorization, prefix: 'Bearer ', hosts: "
		     "A.example.}\n"
		     "  b: {file: /none/b, basic: git, hosts: b.example, limits: {spend: 2, per: "
		     "run}}\n");
	const struct config_inspection *inspection = &config->inspection;
	const struct credential *last = credential_find(config->global.credentials, 2, "z");

	CU_ASSERT_STRING_EQUAL(inspection->trust, "/none/t");
	CU_ASSERT_STRING_EQUAL(inspection->ca_key, "/none/k");
	CU_ASSERT(last == &inspection->credentials[1] && !credential_has_budget(last));
	CU_ASSERT(credential_has_host(last, "a.example") &&
		  !credential_has_host(last, "b.example"));
	CU_ASSERT_STRING_EQUAL(inspection->secrets[1].file, "/none/z");
	CU_ASSERT_STRING_EQUAL(inspection->secrets[1].header, "authorization");
	CU_ASSERT_STRING_EQUAL(inspection->secrets[1].prefix, "Bearer ");
	CU_ASSERT_STRING_EQUAL(inspection->secrets[0].basic, "git");
	CU_ASSERT_EQUAL(inspection->credentials[0].spend, 2 * MONEY_UNIT);
	CU_ASSERT_STRING_EQUAL(inspection->credentials[0].per, "run");
}
