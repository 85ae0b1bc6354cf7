#include "advice/preset_match.h"

#include <ctype.h>

#include "config/preset_entry.h"
#include "config/rule_credential.h"
#include "config/url.h"
#include "policy/dry_run.h"
#include "policy/host_pattern.h"
#include "policy/rule_request.h"
#include "proto/http_syntax.h"

#define SEGMENTS_TRIED 6 /* every route has its repository among so many */

const struct preset *
preset_of_rule(const struct rule *rule)
{
	const struct preset *preset = rule && rule->routes ? preset_find(rule->routes->name) : NULL;

	return preset != NULL && rule->routes != preset->api ? preset : NULL;
}

bool
preset_would_decrypt(const struct preset *preset, const struct sandbox_def *def)
{
	for (const struct rule *rule = preset->rules; rule < preset->rules + preset->rule_count;
	     rule++) {
		char name[NAME_SIZE];
		const struct dry_run_request hello = {url_sample_name(rule->host, name), false,
						      PROTOCOL_TLS};
		struct dry_run_result result;

		if (!(rule->protocols & PROTOCOL_TLS))
			continue;
		dry_run_eval_rules(def, &hello, &(struct addr){0}, HTTPS_PORT, ADDR_OWNER_NONE,
				   &result);
		if (result.verdict.allowed && !result.verdict.inspected)
			return true;
	}
	return false;
}

static bool
allows_under(struct rule rule, const struct app_request *request, const char *repo)
{
	rule.repos = &repo;
	rule.repo_count = 1;
	return rule_eval_request(&rule, request).allowed;
}

/* Writes the first one or two segments as an entry lists them. False if no entry could. */
static bool
format_repo(const struct preset *preset, struct span first, struct span second,
	    char repo[PRESET_MATCH_REPO_SIZE])
{
	int length =
		snprintf(repo, PRESET_MATCH_REPO_SIZE, "%.*s%s%.*s", (int)first.length, first.data,
			 second.length ? "/" : "", (int)second.length, second.data);

	if (first.length == 0 || length >= PRESET_MATCH_REPO_SIZE)
		return false;
	for (char *c = repo; *c != '\0'; c++)
		*c = (char)tolower((unsigned char)*c);
	if (second.length > strlen(".git") && strcmp(repo + length - strlen(".git"), ".git") == 0)
		repo[length - strlen(".git")] = '\0';
	if (preset->features.projects)
		return consists_of(repo, ALPHANUMERICS "-.:");
	return consists_of(repo, second.length ? ALPHANUMERICS "-_./" : "0123456789");
}

/* The routes say whether a part of the path is the repository, so each part is put to them. */
static void
find_repo(struct preset_match *match, const struct rule *rule, const struct app_request *request)
{
	struct span query = request->path, rest, segment = span_of_text(""), next;

	if (allows_under(*rule, request, "/"))
		return;
	http_syntax_split(&query, '?', &rest);
	for (int i = 0; i <= SEGMENTS_TRIED + 1; i++, segment = next) {
		http_syntax_split(&rest, '/', &next);
		if ((format_repo(match->preset, segment, next, match->repo) &&
		     allows_under(*rule, request, match->repo)) ||
		    (format_repo(match->preset, segment, span_of_text(""), match->repo) &&
		     allows_under(*rule, request, match->repo)))
			return;
	}
	match->repo[0] = '\0';
	match->needs_all_repos = true;
}

static struct preset_match
match_rule(const struct preset *preset, uint32_t index, struct app_request request)
{
	const struct rule widest = {.inspect = true, .sandbox_keys = true, .may_write = true};
	const struct rule rule = preset_entry_rule(preset, &widest, index);
	const struct request_body only_reads = {0};
	bool has_repos = preset->features.repos || preset->features.projects;

	request.body = request.body ?: &only_reads;
	const struct route_verdict verdict = rule_eval_request(&rule, &request);
	struct preset_match match = {
		.preset = preset,
		.is_allowed = verdict.allowed,
		.is_noise = !verdict.allowed && verdict.reason == REASON_NOISE,
		.writes = verdict.writes || index >= preset->rule_count,
		.passes_keys = verdict.passes_keys,
		.has_hidden_key = verdict.route && verdict.route->keys == ROUTE_KEYS_HIDDEN,
		.body_format = verdict.body_format,
	};

	if (verdict.allowed && has_repos && request.method.length > 0)
		find_repo(&match, &rule, &request);
	/* No entry may write without naming its repositories. */
	match.is_allowed &= !(match.writes && has_repos && match.repo[0] == '\0');
	return match;
}

static struct preset_match
match_preset(const struct preset *preset, const struct sandbox_def *def, uint16_t port,
	     const struct app_request *request)
{
	for (uint32_t i = 0; i < preset->rule_count + preset->write_rule_count; i++) {
		const struct rule *rule = &preset->rules[i];

		if ((rule->protocols & PROTOCOL_TLS) && rule_allows_port(rule, port) &&
		    host_pattern_matches(rule->host, rule->depth, request->name) &&
		    !preset_would_decrypt(preset, def))
			return match_rule(preset, i, *request);
	}
	return (struct preset_match){0};
}

struct preset_match
preset_match_request(const struct sandbox_def *def, uint16_t port,
		     const struct app_request *request, const struct preset *preferred)
{
	struct preset_match first = {0};

	if (preferred != NULL)
		first = match_preset(preferred, def, port, request);
	for (size_t i = 0; i < preset_file_count && !first.is_allowed; i++) {
		struct preset_match match = match_preset(preset_get(i), def, port, request);

		if (first.preset == NULL || match.is_allowed)
			first = match;
	}
	return first;
}

static bool
is_for_preset(const struct credential *credential, const struct preset *preset)
{
	for (uint32_t i = 0; preset != NULL && i < preset->rule_count; i++)
		if (rule_credential_covers(credential, &preset->rules[i]))
			return true;
	return false;
}

const struct credential *
preset_match_credential(const struct global_config *global, const char *host,
			const struct preset *preset)
{
	const struct credential *found[2] = {NULL, NULL}; /* for the host, and for the preset */
	uint32_t counts[2] = {0};

	for (uint32_t i = 0; i < global->credential_count; i++) {
		const struct credential *credential = &global->credentials[i];
		bool is_for_other = !credential_has_host(credential, host);

		if (is_for_other && !is_for_preset(credential, preset))
			continue;
		found[is_for_other] = credential;
		counts[is_for_other]++;
	}
	if (counts[0] > 0)
		return counts[0] == 1 ? found[0] : NULL;
	return counts[1] == 1 ? found[1] : NULL;
}
