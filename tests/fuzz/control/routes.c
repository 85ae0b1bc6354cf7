/* Fuzzes the routes of every preset. An input is a method, a space and a target. */
#include "policy/routes.h"

#include "config/preset.h"
#include "proto/http_syntax.h"
#include "target.h"

static bool
is_allowed(const struct rule *rule, const struct app_request *request)
{
	struct route_verdict verdict = routes_eval(rule, request);

	REQUIRE(verdict.allowed ? rule->may_write || !verdict.writes
				: verdict.reason != REASON_NONE && verdict.detail != NULL);
	return verdict.allowed;
}

/* A rule without `access: write`, or with `repos`, allows no more than one that differs in that. */
static void
check_routes(const struct routes *routes, const struct app_request *request)
{
	const struct rule reads = {.routes = routes};
	const struct rule writes = {.routes = routes, .may_write = true};
	const struct rule listed = {
		.routes = routes,
		.repos = (const char *[]){"acme/widget", "forks/*", "42"},
		.repo_count = 3,
	};
	bool is_read = is_allowed(&reads, request);

	REQUIRE(is_allowed(&writes, request) || !is_read);
	REQUIRE(!is_allowed(&listed, request) || is_read);
}

TARGET(routes)
{
	struct app_request request = {PROTOCOL_TLS, .path = input};

	http_syntax_split(&request.path, ' ', &request.method);
	for (size_t i = 0; i < preset_file_count && request.method.length > 0; i++) {
		const struct preset *preset = preset_get(i);

		for (uint32_t j = 0; j < preset->rule_count + preset->write_rule_count; j++)
			if (j == 0 || preset->rules[j].routes != preset->rules[j - 1].routes)
				check_routes(preset->rules[j].routes, &request);
		if (preset->api != NULL)
			check_routes(preset->api, &request);
	}
}
