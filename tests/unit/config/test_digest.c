#include "fixture.h"
#include "harness.h"

#define ADDRESS "addresses: 192.0.2.10, "

static uint64_t
digest(const char *policy, const char *sandbox)
{
	return load("credentials: {c: &c {file: /c, header: k, hosts: a}, d: *c}\n"
		    "policies: {p: {%s}}\nsandboxes: [{id: a, policy: p, %s}]",
		    policy, sandbox)
		->sandboxes->digest;
}

TEST(spelling_does_not_change_a_digest)
{
	CU_ASSERT_EQUAL(
		digest("allow: [a.example], limits: {runtime: 1h}", ADDRESS "labels: {a: 1, b: 2}"),
		digest("limits: {runtime: 3600}, mode: enforce, # note\n\n"
		       " allow: [{host: A.example., ports: [443, 80], why: w}]",
		       "labels: {b: 2, a: '1'}, addresses: [192.0.2.10/32]"));
}

TEST(keys_that_change_no_verdict_keep_a_digest)
{
	CU_ASSERT_EQUAL(digest("", ADDRESS), digest("tools: [], private_data: true", ADDRESS));
	CU_ASSERT_EQUAL(digest("tools: [a, b]", ADDRESS),
			digest("tools: [b, {name: a, why: w}]", ADDRESS));
}

TEST(every_change_of_meaning_changes_a_digest)
{
	static const char *const policies[] = {
		"",
		"mode: monitor",
		"reveal: false",
		"contain: {violations: 1}",
		"contain: {tool_violations: 1}",
		"contain: {denied_lookups: 1}",
		"capture: {scope: all}",
		"tools: [a]",
		"tools: [b]",
		"tools: [{name: a, approval: true}]",
		"tools: [{name: a, parameters: {}}]",
		"tools: [{name: a, parameters: [p]}]",
		"tools: [{name: a, parameters: {p: {free_text: true}}}]",
		"tools: [{name: a, parameters: {p: {under: x}}}]",
		"tools: [{name: a, parameters: {p: {one_of: x}}}]",
		"tools: [{name: a, parameters: {p: {pattern: x}}}]",
		"limits: {lookups: 1}",
		"deny: [a]",
		"ignore: [a]",
		"inbound: [{cidr: 192.0.2.1}]",
		"allow: [{cidr: 192.0.2.1}]",
		"allow: [{cidr: 192.0.2.0/24}]",
		"allow: [a]",
		"allow: [b]",
		"allow: [a, b]",
		"allow: ['*.a']",
		"allow: [{host: '*.a', depth: 1}]",
		"allow: [{host: a, ports: 1}]",
		"allow: [{host: a, protocols: http}]",
		"allow: [{host: a, private: true}]",
		"allow: [{host: a, addresses: 203.0.113.1}]",
		"allow: [{host: a, methods: GET}]",
		"allow: [{host: a, paths: /a}]",
		"allow: [{host: a, apps: tls}]",
		"allow: [{host: a, dns_types: SRV}]",
		"allow: [{host: a, limits: {flow_upload: 1}}]",
		"allow: [{host: a, limits: {flow_upload: 2}}]",
		"inspect: true",
		"record: queries",
		"record: bodies",
		"limits: {spend: 1}",
		"allow: [{host: a, ports: 443, protocols: tls}]",
		"allow: [{host: a, inspect: true}]",
		"allow: [{host: a, inspect: true, sandbox_keys: false}]",
		"allow: [{host: a, access: read}]",
		"allow: [{host: a, credential: c}]",
		"allow: [{host: a, credential: d}]",
		"allow: [{host: a, api: openai}]",
		"allow: [{host: a, api: anthropic}]",
		"allow: [{host: a, api: openai, models: m}]",
		"allow: [{host: a, api: openai, server_tools: mcp}]",
		"allow: [{host: a, api: openai, max_output: 1}]",
		"allow: [{host: a, api: openai, context_window: 1}]",
		"allow: [{preset: github}]",
		"allow: [{preset: github, inspect: false}]",
		"allow: [{preset: github, repos: a/b}]",
		"allow: [{preset: github, repos: a/b, access: write}]",
	};
	static const char *const sandboxes[] = {
		"addresses: 192.0.2.11",
		"addresses: 192.0.2.10/31",
		ADDRESS "vlan: 1",
		ADDRESS "ttl: 1",
		ADDRESS "mac: '02:00:00:00:00:01'",
		ADDRESS "labels: {a: bc}",
		ADDRESS "labels: {ab: c}",
		ADDRESS "allow: [a]",
	};
	uint64_t digests[COUNT_OF(policies) + COUNT_OF(sandboxes)];
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(policies); i++)
		digests[count++] = digest(policies[i], ADDRESS);
	for (size_t i = 0; i < COUNT_OF(sandboxes); i++)
		digests[count++] = digest("", sandboxes[i]);
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < i; j++)
			CU_ASSERT_NOT_EQUAL(digests[i], digests[j]);
}
