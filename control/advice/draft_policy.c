#include "advice/draft_policy.h"

#include <stdlib.h>

#include "gate/inspect/dns_verdict.h"
#include "policy/dry_run.h"
#include "proto/dns.h"

#define QUIC_PORT 443
#define ZONE_ALIASES_MAX 1024 /* that are searched for one below a zone */

struct learned {
	struct learned_names names;
	const struct sandbox_def *def;
	json_t *aliases;
};

const struct policy *
draft_compile(struct arena *arena, struct reader *reader, const struct node *root, const char *name)
{
	struct config_policy *source = arena_array(arena, 1, sizeof(*source));
	struct node *body = arena_copy(&reader->scratch, root, 1, sizeof(*root));
	struct node **link = &body->first;

	for (struct node *child = root->first; child != NULL; child = child->next) {
		if (child->key &&
		    reader_is_one_of(child->key, WORDS("name", "source", "sandboxes", "warnings")))
			continue;
		*link = arena_copy(&reader->scratch, child, 1, sizeof(*child));
		link = &(*link)->next;
	}
	*link = NULL;
	reader->arena = arena;
	policies_read_one(reader, body, name, source);
	return &source->policy;
}

void
draft_read(struct draft *draft, struct reader *reader, const struct node *root, const char *name)
{
	draft->policy = draft_compile(&draft->arena, reader, root, name);
}

static int
compare_credentials(const void *a, const void *b)
{
	return strcmp(((const struct credential *)a)->name, ((const struct credential *)b)->name);
}

void
draft_assume_site(struct draft *draft)
{
	static const char *const any_host[] = {"*"};
	static const struct price any_model = {"*"};
	const struct rule_list *allow = &config_policy_of(draft->policy)->lists[LIST_ALLOW];

	if (!draft_lacks_site(draft) ||
	    draft->global->credential_count + draft->global->price_count)
		return;
	struct global_config *global = arena_copy(&draft->arena, draft->global, 1, sizeof(*global));
	struct credential *all = arena_array(&draft->arena, allow->count, sizeof(*all));

	for (uint32_t i = 0; i < allow->count; i++)
		if (allow->rules[i].credential != NULL)
			all[global->credential_count++] = (struct credential){
				allow->rules[i].credential, any_host, 1, UNLIMITED, UNLIMITED};
	qsort(all, global->credential_count, sizeof(*all), compare_credentials);
	global->credentials = all;
	global->prices = &any_model;
	global->price_count = 1;
	draft->global = global;
}

static bool
has_allowed_original(const struct learned *learned, json_t *originals)
{
	for (void *at = json_object_iter(originals); at; at = json_object_iter_next(originals, at))
		if (eval_dns(learned->def, json_object_iter_key(at), DNS_TYPE_A).allowed)
			return true;
	return false;
}

static bool
has_alias(const struct learned_names *names, const char *name)
{
	const struct learned *learned = CONTAINER_OF(names, struct learned, names);

	return has_allowed_original(learned, json_object_get(learned->aliases, name));
}

static bool
has_zone(const struct learned_names *names, const char *zone)
{
	const struct learned *learned = CONTAINER_OF(names, struct learned, names);
	void *at = json_object_iter(learned->aliases);

	for (int i = 0; at != NULL && i < ZONE_ALIASES_MAX; i++) {
		if (name_is_below(json_object_iter_key(at), zone) &&
		    has_allowed_original(learned, json_object_iter_value(at)))
			return true;
		at = json_object_iter_next(learned->aliases, at);
	}
	return false;
}

static struct policy_verdict
eval_lookup_event(const struct sandbox_def *def, const struct advice_event *event)
{
	const struct destination server = {&event->addr, event->port, event->transport};
	const struct learned learned = {{has_alias, has_zone}, def, event->aliases};
	struct policy_verdict verdict =
		eval_dns_with(def, event->name, event->dns_type, &learned.names);
	struct policy_verdict as_alias = {0};

	/* An alert has no query type, so noise may have been a query about a zone. */
	if (verdict.reason == REASON_LOOKUP_DENIED && event->verdict == VERDICT_DENY &&
	    event->reason == REASON_NOISE)
		verdict = eval_dns_with(def, event->name, dns_type_by_name("SOA"), &learned.names);
	if (verdict.by_deny)
		return verdict;
	/* An alias gets the most permissive verdict on the names that led to it. */
	for (uint32_t i = 0; i < event->name_count && !as_alias.forward; i++) {
		struct policy_verdict original = eval_dns(def, event->names[i], event->dns_type);

		if (original.allowed || (original.reason == REASON_NOISE && !as_alias.allowed))
			as_alias = original;
	}
	dns_verdict_apply_alias(&verdict, as_alias);
	if (!event->wrong_resolver)
		return verdict;
	return eval_denial(def, &server, verdict.allowed ? REASON_RESOLVER_DENIED : verdict.reason);
}

/* A free call need name no model, so it shows what is refused whatever an unread body held. */
static struct policy_verdict
eval_inspected_request(const struct sandbox_def *def, const struct destination *to,
		       struct app_request request)
{
	struct policy_verdict verdict = eval_request(def, to, &request);

	if (!verdict.allowed || verdict.body_format == BODY_UNREAD || request.body != NULL ||
	    request.websocket)
		return verdict;
	request.body = &(struct request_body){.is_free = true};
	struct policy_verdict harmless = eval_request(def, to, &request);

	return harmless.allowed ? verdict : harmless;
}

/* `connection` is the verdict on its first packet. Only an inspected name's requests are judged. */
static struct policy_verdict
eval_tls(const struct sandbox_def *def, const struct destination *to,
	 const struct app_request *request, struct policy_verdict connection)
{
	struct policy_verdict hello =
		eval_request(def, to, &(struct app_request){PROTOCOL_TLS, request->name});

	connection.inspected = false;
	if (!hello.allowed || !hello.inspected)
		return connection.opaque ? connection : hello;
	return request->method.length ? eval_inspected_request(def, to, *request) : hello;
}

static struct policy_verdict
eval_traffic(const struct sandbox_def *def, const struct advice_event *event)
{
	const struct destination to = {
		.addr = event->has_address ? &event->addr : NULL,
		.port = event->port,
		.transport = event->transport,
		/* Nothing is recorded of a refused datagram's contents. */
		.looks_like_quic = event->protocol == PROTOCOL_QUIC ||
				   (event->no_data && event->transport == PROTOCOL_UDP &&
				    event->port == QUIC_PORT),
		.names = event->names,
		.name_count = event->name_count,
		.label = event->has_label && !event->no_data ? &event->label : NULL,
	};
	const struct app_request request = advice_event_request(event);

	/* A resolver's port 53 is open to lookups alone. */
	if (to.port == DNS_PORT && !event->inbound)
		return eval_conn(def, &to);
	struct policy_verdict verdict =
		event->inbound ? eval_inbound(def, &to) : eval_outbound(def, &to);

	if (!verdict.allowed || event->no_data)
		return verdict;
	if (request.protocol == PROTOCOL_TLS)
		return eval_tls(def, &to, &request, verdict);
	return verdict.opaque ? verdict : eval_request(def, &to, &request);
}

const struct sandbox_def *
draft_find_sandbox(const struct draft *draft, const struct advice_event *event)
{
	const uint64_t *generation =
		draft->generations ? strmap_find(draft->generations, event->sandbox) : NULL;

	if (generation != NULL && *generation != event->generation)
		return NULL;
	return strmap_find(draft->sandboxes, event->sandbox);
}

struct sandbox_def
draft_def_for_event(const struct draft *draft, const struct advice_event *event)
{
	const struct sandbox_def *known = draft_find_sandbox(draft, event);

	return (struct sandbox_def){
		.global = draft->global,
		.policy = draft->policy,
		.allow = known ? known->allow : NULL,
		.preset_ignore = known ? known->preset_ignore : NULL,
	};
}

struct policy_verdict
draft_eval(const struct draft *draft, const struct advice_event *event)
{
	const struct sandbox_def def = draft_def_for_event(draft, event);

	return event->kind == ADVICE_EVENT_LOOKUP ? eval_lookup_event(&def, event)
						  : eval_traffic(&def, event);
}

struct policy_verdict
draft_eval_check(const struct draft *draft, const struct advice_event *event)
{
	const struct sandbox_def def = draft_def_for_event(draft, event);
	enum protocol unnamed = event->no_data ? PROTOCOL_NONE : PROTOCOL_TCP;
	const struct app_request request = advice_event_request(event);
	const struct dry_run_request proposed = {
		event->name,    false,        event->protocol ?: unnamed,
		request.method, request.path, request.size,
		request.keys,   request.body};
	struct dry_run_result result;

	dry_run_eval_rules(&def, &proposed, &event->addr, event->port, ADDR_OWNER_NONE, &result);
	result.verdict.name = NULL; /* it may point into `result` */
	result.verdict.suffix = NULL;
	return result.verdict;
}
