#include "check/approved_destination.h"

#include <stdlib.h>

#include "config/address.h"
#include "config/json.h"
#include "config/rule.h"
#include "proto/dns.h"
#include "proto/http.h"
#include "util/json.h"

struct rule_stages {
	struct ref ref;
	struct arena arena;
	struct rule rules[APPROVALS_LIVE_PER_SANDBOX_MAX]; /* those that close last first */
	/* Each has one rule more than the one before. */
	struct approved_rules stages[APPROVALS_LIVE_PER_SANDBOX_MAX];
	uint32_t count;
};

/* A bare name leaves the port 0. */
static const char *
parse(const char *text, struct url *url)
{
	struct prefix prefix;

	*url = (struct url){.rest = ""};
	if (address_parse_prefix(text, &prefix))
		return strchr(text, '/') ? "is a range; ask for one ADDRESS:PORT"
					 : "is an address without a port; write ADDRESS:PORT";
	return strchr(text, ':') ? url_parse(text, url) : url_parse_host(text, url->host);
}

static bool
has_path(const struct url *url)
{
	return url->rest[0] != '\0' && strcmp(url->rest, "/") != 0;
}

static const char *
find_problem(const struct url *url)
{
	if (strchr(url->host, '*') != NULL)
		return "is a pattern; ask for one name";
	if (url->port == DNS_PORT)
		return "is on port 53, where only the resolvers are reached";
	if (url->is_address && url->protocol != PROTOCOL_NONE)
		return "has an address, and so no name to check; write ADDRESS:PORT";
	if (url->is_address && addr_kind(&url->addr) < ADDR_PRIVATE)
		return "is a metadata, link-local or group address, which only a policy can open";
	return has_path(url) ? rule_path_error(url->rest) : NULL;
}

static json_t *
protocols_of(const struct url *url)
{
	if (url->protocol != PROTOCOL_NONE)
		return json_pack("[s]", url->protocol == PROTOCOL_TLS ? "tls" : "http");
	if (url->is_address ||
	    (url->port != 0 && url->port != HTTP_PORT && url->port != HTTPS_PORT))
		return json_pack("[s]", "tcp");
	return json_pack("[ss]", "tls", "http");
}

/* The methods go in order, so that one set of them has one hash. */
static struct result
add_methods(json_t *rule, const char *const *methods)
{
	json_t *list = json_array();

	json_object_set_new(rule, "methods", list);
	for (; *methods != NULL; methods++) {
		char method[HTTP_METHOD_MAX + 1];
		size_t at = 0;
		int order = 1;

		if (!rule_parse_method(*methods, method) || strcmp(method, "CONNECT") == 0)
			return result_error(RESULT_INVALID, "methods",
					    "methods: '%.80s' is not an HTTP method that can cross",
					    *methods);
		while (at < json_array_size(list) &&
		       (order = strcmp(method, json_string_value(json_array_get(list, at)))) > 0)
			at++;
		if (order != 0)
			json_array_insert_new(list, at, json_string(method));
	}
	return REGISTRY_OK;
}

/* Only the proxy sees the method and path of an https URL, so asking for either inspects it. */
static struct result
add_request(json_t *rule, const struct approved_fields *fields, const struct url *url)
{
	const char *about_keys = fields->credential     ? "credential"
				 : fields->sandbox_keys ? "sandbox_keys"
							: NULL;

	if (fields->methods != NULL && url->protocol == PROTOCOL_NONE)
		return result_error(RESULT_INVALID, "methods",
				    "methods: needs a URL as the destination");
	if (about_keys != NULL && url->protocol != PROTOCOL_TLS)
		return result_error(RESULT_INVALID, about_keys,
				    "%s: needs an https URL as the destination", about_keys);
	if (fields->credential != NULL && fields->sandbox_keys)
		return result_error(RESULT_INVALID, "sandbox_keys",
				    "sandbox_keys: a credential lets no other key through; ask for "
				    "one of the two");
	if (has_path(url))
		json_object_set_new(rule, "paths", json_pack("[s]", url->rest));
	if (url->protocol == PROTOCOL_TLS && (has_path(url) || fields->methods || about_keys))
		json_object_set_new(rule, "inspect", json_true());
	if (fields->credential != NULL)
		json_object_set_new(rule, "credential", json_string(fields->credential));
	if (fields->sandbox_keys)
		json_object_set_new(rule, "sandbox_keys", json_true());
	return fields->methods ? add_methods(rule, fields->methods) : REGISTRY_OK;
}

struct result
approved_destination_parse(const struct approved_fields *fields, struct url *url)
{
	const char *text = fields->destination;
	const char *problem = parse(text, url);

	if (problem == NULL && url->is_address) {
		url->addr = addr_unwrap(&url->addr);
		address_format(&url->addr, url->host);
	}
	if (problem == NULL)
		problem = find_problem(url);
	if (problem != NULL)
		return result_error(RESULT_INVALID, "destination", "destination: '%.200s' %s", text,
				    problem);
	json_auto_t *rule = json_pack(
		"{ss so so}", url->is_address ? "cidr" : "host", url->host, "ports",
		url->port ? json_pack("[i]", url->port) : json_pack("[ii]", HTTP_PORT, HTTPS_PORT),
		"protocols", protocols_of(url));
	struct result result = add_request(rule, fields, url);

	url->port = url->port ?: HTTPS_PORT;
	return result_is_ok(result) ? (struct result){RESULT_OK, json_incref(rule)} : result;
}

static const char *
describe_traffic(struct arena *arena, const json_t *rule)
{
	const json_t *protocols = json_object_get(rule, "protocols");
	const json_t *methods = json_object_get(rule, "methods");
	const char *first = json_string_value(json_array_get(protocols, 0));
	const char *text = "Any";

	if (strcmp(first, "tcp") == 0)
		return json_object_get(rule, "cidr")
			       ? "Any TCP, unread, to"
			       : "Any TCP, unread and with no name checked, to every address of";
	if (json_array_size(protocols) > 1)
		return "Any TLS or HTTP request to";
	for (size_t i = 0; i < json_array_size(methods); i++)
		text = arena_format(arena, "%s %s%s", text, i > 0 ? "or " : "",
				    json_string_value(json_array_get(methods, i)));
	if (methods != NULL)
		return arena_format(arena, "%s request over %s to", text,
				    strcmp(first, "tls") == 0 ? "TLS" : "plain HTTP");
	return strcmp(first, "tls") == 0 ? "Any TLS request to" : "Any plain HTTP request to";
}

const char *
approved_destination_describe(struct arena *arena, const json_t *rule, const struct url *url)
{
	const char *path = json_string_value(json_array_get(json_object_get(rule, "paths"), 0));
	const char *ports = json_array_size(json_object_get(rule, "ports")) == 1
				    ? arena_format(arena, "port %u", url->port)
				    : "ports 80 and 443";

	return arena_format(arena, "%s %s on %s%s%s, uploads included.",
			    describe_traffic(arena, rule), url->host, ports,
			    path ? ", at or below " : "", path ?: "");
}

static void
destroy_stages(struct ref *ref)
{
	struct rule_stages *owner = CONTAINER_OF(ref, struct rule_stages, ref);

	arena_free(&owner->arena);
	free(owner);
}

static void
destroy_set(void *set)
{
	rule_set_destroy(set);
}

static void
add_stage(struct rule_stages *owner, const struct rule *rule, uint64_t until)
{
	uint32_t last = owner->count++;

	owner->rules[last] = *rule;
	struct rule_set *set = rule_set_create(owner->rules, owner->count);

	arena_adopt(&owner->arena, set, destroy_set);
	owner->stages[last] = (struct approved_rules){&owner->ref, set, until,
						      last > 0 ? &owner->stages[last - 1] : NULL};
}

/* A request that cannot be read any more opens nothing. */
static void
add_approval(struct rule_stages *owner, const struct approval *approval)
{
	struct reader reader = {.arena = &owner->arena};
	struct rule rule = {0};

	rule_read(&reader, config_json_read(&reader, json_object_get(approval->record, "request")),
		  LIST_ALLOW, &rule);
	rule.text = arena_format(&owner->arena, APPROVED_RULE_PREFIX "%s", approval->id);
	if (reader.errors.count == 0)
		add_stage(owner, &rule, approval->expires);
	reader_free(&reader);
}

const struct approved_rules *
approved_destination_rules(struct store *store, uint64_t generation, uint64_t now)
{
	struct rule_stages *owner = arena_require(calloc(1, sizeof(*owner)));
	sqlite3_stmt *rows = approval_db_query_open(store, generation, now);
	struct approval approval;

	owner->ref.destroy = destroy_stages;
	ref_get(&owner->ref);
	while (owner->count < APPROVALS_LIVE_PER_SANDBOX_MAX &&
	       approval_db_next(store, rows, &approval)) {
		add_approval(owner, &approval);
		approval_free(&approval);
	}
	if (owner->count > 0)
		return &owner->stages[owner->count - 1];
	ref_put(&owner->ref);
	return NULL;
}
