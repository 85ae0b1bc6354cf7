/*
 * Derives rules from a run's inspected requests, and fits the options of each inspected entry, new
 * or kept, to what its requests needed. Then it tests the suggestion against a sample of them.
 */
#include "advice/suggest/suggest.h"

#include <inttypes.h>

#include "advice/preset_match.h"
#include "config/lint/well_known_hosts.h"
#include "policy/match_search.h"
#include "policy/routes.h"

static const char *const server_tool_names[] = ENUM_NAMES(SERVER_TOOLS);

/* The set as a sorted list, or NULL if it is empty or too long for a rule. */
static json_t *
list_of(json_t *set)
{
	json_map_sort(set);
	return json_object_size(set) > 0 && json_object_size(set) <= RULE_VALUES_MAX
		       ? json_map_list_keys(set)
		       : NULL;
}

static void
add_note(json_t *entry, const char *text)
{
	json_object_set_new(entry, "note",
			    json_sprintf("%s; %s", json_get_text(entry, "note"), text));
}

/* `seen` has `own_key`, `placeholder` and `credential`. Returns what the note must say, or NULL. */
static const char *
set_keys(json_t *rule, const json_t *seen, bool passes_keys)
{
	json_t *credential = json_object_get(seen, "credential");

	if (credential != NULL &&
	    (json_get_uint(seen, "placeholder") > 0 || json_get_uint(seen, "own_key") == 0)) {
		json_object_set(rule, "credential", credential);
		json_object_del(rule, "sandbox_keys");
		return NULL;
	}
	if (json_get_uint(seen, "own_key") > 0 && !passes_keys) {
		json_object_set_new(rule, "sandbox_keys", json_true());
		return "lets out ANY KEY, as the run sent its own; a credential is safer";
	}
	return json_get_uint(seen, "placeholder") > 0
		       ? "the run sent the placeholder, so it needs a credential"
		       : NULL;
}

static json_t *
list_paths(json_t *set)
{
	json_t *list = json_array(), *member;
	const char *path, *last = NULL;

	if (json_object_get(set, "/") != NULL) {
		json_decref(list);
		return NULL;
	}
	json_map_sort(set);
	json_object_foreach(set, path, member) {
		if (last != NULL && strncmp(path, last, strlen(last)) == 0 &&
		    path[strlen(last)] == '/')
			continue;
		json_array_append_new(list, json_string(path));
		last = path;
	}
	return list;
}

static void
add_host_rule(struct suggestion *sug, json_t *group)
{
	const char *host = json_get_text(group, "host");
	uint64_t port = json_get_uint(group, "port");
	json_t *rule =
		json_pack("{ss so* sb sO* so* so*}", "host", host, "ports",
			  port != HTTPS_PORT ? json_pack("[I]", (json_int_t)port) : NULL, "inspect",
			  true, "methods", json_object_get(group, "listed_methods"), "paths",
			  list_paths(json_object_get(group, "paths")), "private",
			  json_get_uint(group, "private") ? json_true() : NULL);
	bool holds_keys_back = json_get_uint(group, "holds_keys_back") > 0;

	if (holds_keys_back)
		json_object_set_new(rule, "sandbox_keys", json_false());
	const char *about_keys = set_keys(rule, group, !holds_keys_back);
	json_t *entry = suggest_add_rule(sug, rule, group, "");

	if (json_object_get(group, "listed_methods") == NULL)
		add_note(entry, "a WebSocket, so any method");
	if (json_get_uint(group, "beside_preset") > 0)
		add_note(entry, "this host's PRESET REFUSES these");
	if (json_get_uint(group, "writes") > 0 && well_known_is_model_api(host))
		add_note(entry, "no budget of tokens or money counts these");
	if (about_keys != NULL)
		add_note(entry, about_keys);
}

/* Whether the entry that writes already allows all that the reading group asked for. */
static bool
is_covered_by_writer(json_t *group, json_t *writer)
{
	json_t *repos = json_object_get(group, "repos"), *member;
	const char *repo;

	if (writer == NULL || json_get_uint(group, "all_repos") > 0 ||
	    (json_get_uint(group, "own_key") > 0 && json_get_uint(writer, "own_key") == 0))
		return false;
	json_object_foreach(json_object_get(writer, "repos"), repo, member)
		json_object_del(repos, repo);
	return json_object_size(repos) == 0;
}

static void
add_preset_rule(struct suggestion *sug, json_t *group)
{
	const struct preset *preset = preset_find(json_get_text(group, "preset"));
	bool writes = json_get_uint(group, "writes") > 0;
	json_t *writer = json_object_get(sug->usage.requests.groups,
					 arena_format(sug->arena, " %s write", preset->name));

	if (!writes && is_covered_by_writer(group, writer)) {
		suggest_merge_counts(&sug->usage, writer, group);
		return;
	}
	json_t *repos =
		json_get_uint(group, "all_repos") ? NULL : list_of(json_object_get(group, "repos"));

	if (writes && preset->features.repos && repos == NULL) {
		run_usage_leave_out(&sug->usage, "writes to more repositories than a rule can list",
				    preset->name, json_get_uint(group, "count"));
		return;
	}
	json_t *rule = json_pack("{ss so* ss*}", "preset", preset->name, preset_repos_key(preset),
				 repos, "access", writes ? "write" : NULL);

	/* Without its projects, such a preset may not have a credential. */
	if (preset->features.projects && repos == NULL)
		json_object_del(group, "credential");
	const char *about_keys = set_keys(rule, group, false);
	json_t *entry = suggest_add_rule(
		sug, rule, group,
		arena_format(sug->arena, " to %s",
			     suggest_join_keys(sug->arena, json_object_get(group, "targets"))));

	if (writes)
		add_note(entry, arena_format(sug->arena, "%" PRIu64 " WROTE",
					     json_get_uint(group, "writes")));
	if (preset->features.repos && repos == NULL)
		add_note(entry, "any repository, as no list admits them all");
	if (about_keys != NULL)
		add_note(entry, about_keys);
}

void
suggest_requests_allow(struct suggestion *sug)
{
	json_t *groups = sug->usage.requests.groups, *group;
	const char *key;

	json_map_sort(groups);
	json_object_foreach(groups, key, group) {
		if (json_object_get(group, "preset") != NULL)
			add_preset_rule(sug, group);
		else
			add_host_rule(sug, group);
	}
}

static void
set_server_tools(json_t *entry, uint32_t allowed, uint32_t needed)
{
	json_t *list = json_array();

	for (enum server_tool tool = 0; tool < SERVER_TOOL_COUNT; tool++)
		if ((allowed | needed) >> tool & 1)
			json_array_append_new(list, json_string(server_tool_names[tool]));
	json_object_set_new(json_object_get(entry, "rule"), "server_tools", list);
	add_note(entry, "the PROVIDER ACTS for the sandbox, through 'server_tools'");
}

/* Gives a kept entry what it refused in monitor mode. */
static void
widen(json_t *entry, const struct rule *rule, json_t *missing)
{
	json_t *form = json_object_get(entry, "rule");
	json_auto_t *models = list_of(json_object_get(missing, "models"));
	bool has_keys =
		json_get_uint(missing, "own_key") + json_get_uint(missing, "placeholder") > 0;

	if (models != NULL && rule->model_count + json_array_size(models) <= RULE_VALUES_MAX) {
		json_array_extend(json_object_get(form, "models"), models);
		add_note(entry, "WIDENS its 'models'");
	}
	if (json_get_uint(missing, "server_tools") != 0)
		set_server_tools(entry, rule->server_tools, json_get_uint(missing, "server_tools"));
	const struct preset *preset = preset_of_rule(rule);

	if (preset != NULL && preset->features.projects && rule->repo_count == 0)
		json_object_del(missing, "credential");
	const char *about_keys = has_keys ? set_keys(form, missing, rule->sandbox_keys) : NULL;

	if (about_keys != NULL)
		add_note(entry, about_keys);
}

/* Takes from an entry what none of its requests needed. Call only if all of them are known. */
static void
narrow(json_t *entry, const struct rule *rule, json_t *seen)
{
	const struct preset *preset = preset_of_rule(rule);
	json_t *form = json_object_get(entry, "rule");

	if (rule->model_count == 0 && json_get_uint(seen, "other_models") == 0)
		json_object_update_new(form, json_pack("{so*}", "models",
						       list_of(json_object_get(seen, "models"))));
	if (preset == NULL)
		return;
	if (rule->repo_count == 0 && json_get_uint(seen, "all_repos") == 0)
		json_object_update_new(form, json_pack("{so*}", preset_repos_key(preset),
						       list_of(json_object_get(seen, "repos"))));
	if (rule->may_write && json_get_uint(seen, "writes") == 0)
		json_object_del(form, "access");
}

static void
fit_entry(struct suggestion *sug, json_t *entry, const struct rule *rule, bool is_partial)
{
	json_t *seen = json_object_get(entry, "seen"), *missing = json_object_get(seen, "missing");
	bool is_new = json_object_get(entry, "was") == NULL;
	bool is_unread = json_get_uint(seen, "unread") > 0;
	bool is_whole =
		!is_unread && json_get_uint(seen, "undecrypted") == 0 && (is_new || !is_partial);
	bool calls_models = rule->routes != NULL && routes_call_models(rule->routes);

	/* A URL has no options but these, so it is rewritten only when it gains one. */
	if (missing == NULL && rule->limits == NULL && rule->routes == NULL && !is_new)
		return;
	json_t *form = suggest_long_form(sug, rule);

	if (missing != NULL)
		widen(entry, rule, missing);
	if (is_new && json_get_uint(seen, "server_tools") != 0)
		set_server_tools(entry, 0, json_get_uint(seen, "server_tools"));
	if (is_whole && rule->routes != NULL && json_get_uint(seen, "requests") > 0)
		narrow(entry, rule, seen);
	if (is_unread)
		add_note(entry,
			 calls_models ? "the calls were NOT READ, so their models, tools and "
					"tokens are not known; record the run again under this rule"
				      : "some bodies were NOT READ, and are taken only to read");
	if (!is_new && missing == NULL && !rule->sandbox_keys && rule->credential == NULL &&
	    json_get_uint(seen, "own_key") > 0)
		add_note(entry, "the run sent keys of its own, which this rule removes");
	suggest_request_limits(
		sug, form, rule->limits, json_object_get(seen, "limits"),
		(struct new_limits){
			.spending = calls_models && is_whole,
			.request_size =
				is_new && json_get_uint(seen, "writes") > 0 &&
				json_get_uint(json_object_get(seen, "limits"), "request_size") > 0,
		});
}

void
suggest_requests_fit(struct suggestion *sug, bool is_partial)
{
	const struct rule_list *allow = &config_policy_of(sug->draft->policy)->lists[LIST_ALLOW];

	for (uint32_t i = 0; i < allow->count; i++) {
		json_t *entry = json_array_get(sug->allow, allow->origins[i].entry);

		if (json_object_get(json_object_get(entry, "seen"), "limits") == NULL)
			continue;
		fit_entry(sug, entry, &allow->rules[i], is_partial);
		/* A preset's other rules share the entry. */
		json_object_del(entry, "seen");
	}
}

static struct policy_verdict
eval_sample(const struct draft *draft, const struct request_sample *sample)
{
	const struct advice_event event = {
		.kind = ADVICE_EVENT_REQUEST,
		.sandbox = "",
		.name = sample->name,
		.addr = sample->addr,
		.has_address = true,
		.port = sample->port,
		.transport = PROTOCOL_TCP,
		.protocol = PROTOCOL_TLS,
		.method = sample->method,
		.request = sample->request,
		.names = {sample->name},
		.name_count = 1,
	};

	return draft_eval(draft, &event);
}

void
suggest_requests_test(struct suggestion *sug)
{
	const struct run_requests *requests = &sug->usage.requests;
	const struct sandbox_def def = {.global = sug->draft->global, .policy = sug->draft->policy};
	const char *destination;
	json_t *seen;

	json_object_foreach(sug->usage.undecrypted, destination, seen)
		if (match_is_inspected(&def, json_get_text(seen, "target"),
				       (uint16_t)json_get_uint(seen, "port")))
			json_object_set_new(sug->newly_inspected, json_get_text(seen, "target"),
					    json_true());
	draft_assume_site(sug->draft);
	for (uint32_t i = 0; i < requests->sample_count; i++) {
		const struct policy_verdict verdict = eval_sample(sug->draft, requests->samples[i]);

		if (!verdict.allowed)
			json_array_append_new(sug->still_denied,
					      json_sprintf("%s (%s)", requests->samples[i]->text,
							   reason_name(verdict.reason)));
	}
}
