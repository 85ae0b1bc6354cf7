#include "config/rule_inspection.h"

#include "config/inspection.h"
#include "config/preset.h"
#include "config/rule.h"
#include "config/units.h"

#define MAX_OUTPUT_MAX 10000000
#define CONTEXT_WINDOW_MAX 100000000

static const char *const server_tool_names[] = ENUM_NAMES(SERVER_TOOLS);

/* Any of these makes a rule inspected. */
static const char *const *const inspecting_keys =
	WORDS("credential", "api", "models", "server_tools", "repos", "projects", "access");

static const struct node *
first_of(const struct node *map, const char *const *keys)
{
	const struct node *found = NULL;

	for (; *keys != NULL && found == NULL; keys++)
		found = node_get(map, *keys);
	return found;
}

const struct node *
rule_inspection_find_limit(const struct node *node)
{
	return first_of(node_get(node, "limits"),
			WORDS("request_size", "request_rate", "tokens", "spend"));
}

static uint32_t
read_server_tools(struct reader *reader, const struct node *node)
{
	struct node_list items = reader_list(reader, node, RULE_VALUES_MAX);
	uint32_t tools = 0;

	for (uint32_t i = 0; i < items.count; i++) {
		int tool = reader_choice(reader, items.at[i], "server tool", server_tool_names, -1);

		tools |= tool < 0 ? 0 : UINT32_C(1) << tool;
	}
	return tools;
}

/* The error never quotes the value, which is likely to be a secret if it is not a name. */
static const char *
read_credential_name(struct reader *reader, const struct node *node)
{
	if (node == NULL)
		return NULL;
	if (node->kind == NODE_TEXT && strlen(node->text) <= READER_NAME_MAX &&
	    consists_of(node->text, ALPHANUMERICS "_-.:"))
		return arena_strdup(reader->arena, node->text);
	reader_fail(reader, node, "must be the name of one entry of the file's 'credentials'");
	return NULL;
}

/* Without routes, a rule allows every request and leaves keys alone unless it says otherwise. */
static void
read_shared_keys(struct reader *reader, const struct node *node, bool has_routes, struct rule *rule)
{
	const struct node *sandbox_keys = node_get(node, "sandbox_keys");

	rule->credential = read_credential_name(reader, node_get(node, "credential"));
	rule->sandbox_keys = reader_bool(reader, sandbox_keys, !has_routes && !rule->credential);
	rule->may_write = reader_choice(reader, node_get(node, "access"), "access",
					WORDS("read", "write"), !has_routes);
	rule->models = rule_read_texts(reader, node_get(node, "models"), &rule->model_count,
				       config_read_model);
	rule->server_tools = read_server_tools(reader, node_get(node, "server_tools"));
	rule->max_output = units_read_count(reader, node_get(node, "max_output"), 1, MAX_OUTPUT_MAX,
					    RULE_MAX_OUTPUT_DEFAULT);
	rule->context_window = units_read_count(reader, node_get(node, "context_window"), 1,
						CONTEXT_WINDOW_MAX, CONTEXT_WINDOW_DEFAULT);
	if (rule->sandbox_keys && rule->credential != NULL)
		reader_fail(reader, sandbox_keys,
			    "a rule with a 'credential' lets no other key through; remove one of "
			    "the two");
}

static void
fail_undecrypted(struct reader *reader, const struct node *key)
{
	if (key != NULL)
		reader_fail(reader, key,
			    "works only on requests that are decrypted, and the rule says "
			    "inspect: false; remove one of the two");
}

void
rule_inspection_read_preset(struct reader *reader, const struct node *node, struct rule *rule)
{
	rule->inspect = reader_bool(reader, node_get(node, "inspect"), true);
	read_shared_keys(reader, node, rule->inspect, rule);
	if (!rule->inspect)
		fail_undecrypted(reader,
				 first_of(node, inspecting_keys)
					 ?: first_of(node, WORDS("sandbox_keys", "max_output", "context_window"))
					 ?: rule_inspection_find_limit(node));
}

/* Whether the rule would admit plain HTTP alone, or no TLS that clients send, if not inspected. */
static bool
is_plain_http(const struct rule *rule)
{
	if (rule->protocols != PROTOCOL_NONE)
		return rule->protocols == PROTOCOL_HTTP;
	return rule->method_count + rule->path_count > 0 ||
	       (rule->port_count == 1 && rule->ports->first == HTTP_PORT &&
		rule->ports->last == HTTP_PORT);
}

void
rule_inspection_read_host(struct reader *reader, const struct node *node, struct rule *rule)
{
	const struct node *api = node_get(node, "api");
	const struct node *limits = node_get(node, "limits");
	const struct node *reason = first_of(node, inspecting_keys);
	const struct node *for_models =
		first_of(node, WORDS("models", "server_tools", "max_output", "context_window"))
			?: first_of(limits, WORDS("tokens", "spend"));

	if (reason == NULL && !is_plain_http(rule))
		reason = rule_inspection_find_limit(node);
	rule->routes = preset_read_api(reader, api);
	rule->inspect = reader_bool(reader, node_get(node, "inspect"), reason != NULL);
	read_shared_keys(reader, node, api != NULL, rule);
	if (!rule->inspect)
		fail_undecrypted(reader, reason);
	if (api == NULL && for_models != NULL)
		reader_fail(reader, for_models,
			    "applies to model calls, which the gateway reads only under a preset "
			    "or an 'api'; add api: anthropic or api: openai");
	if (api != NULL && node_get(node, "access") != NULL)
		reader_fail(reader, node_get(node, "access"),
			    "does not go with 'api', which admits model calls and nothing that "
			    "stores");
}

void
rule_inspection_finish_host(struct reader *reader, const struct node *node, struct rule *rule)
{
	const struct node *protocols = node_get(node, "protocols");
	const struct node *sandbox_keys = node_get(node, "sandbox_keys");
	bool needs_tls = rule->credential != NULL || rule->routes != NULL;

	if (rule->inspect && (!(rule->protocols & PROTOCOL_TLS) ||
			      (rule->protocols & ~(PROTOCOL_TLS | PROTOCOL_HTTP))))
		reader_fail(reader, protocols,
			    "an inspected rule admits tls, and at most http beside it; allow other "
			    "protocols in a rule of their own");
	else if (rule->inspect && needs_tls && (rule->protocols & PROTOCOL_HTTP))
		reader_fail(reader, protocols, "%s only over tls; remove http",
			    rule->credential ? "a credential is sent" : "model calls are read");
	if (reader->policy_inspects && node_get(node, "inspect") == NULL)
		rule->inspect |= (rule->protocols & PROTOCOL_TLS) != 0;
	if (!rule->inspect && sandbox_keys != NULL)
		reader_fail(reader, sandbox_keys,
			    "goes only with an inspected rule; add inspect: true");
}
