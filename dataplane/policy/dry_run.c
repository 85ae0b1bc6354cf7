#include "policy/dry_run.h"

#include "policy/host_pattern.h"
#include "policy/match_search.h"
#include "proto/dns.h"
#include "proto/http_method_override.h"

struct short_name {
	const struct sandbox_def *def;
	const char *host;
	const char *domain;
	char *full;
	bool is_found;
};

/* A rule's host shows what a search domain's '*' stands for, such as a pod's namespace. */
static void
try_domain_of(const struct rule *rule, void *context)
{
	struct short_name *name = context;

	if (name->is_found || !rule->host ||
	    (rule->host[0] != name->host[0] && rule->host[0] != '*'))
		return;
	size_t stem = host_pattern_stem(name->domain, rule->host);

	name->is_found =
		stem && match_with_domain(name->def, name->host, rule->host + stem + 1, name->full);
}

/* Whether a client that tries its search domains would reach a name in `allow` or `deny`. */
static bool
expand_short_name(const struct sandbox_def *def, const char *host, char full[NAME_SIZE])
{
	struct short_name name = {def, host, .full = full};

	for (uint32_t i = 0; !name.is_found && i < def->global->search_domain_count; i++) {
		name.domain = def->global->search_domains[i];
		name.is_found = match_with_domain(def, host, name.domain, full);
		if (name.is_found || strchr(host, '.'))
			continue;
		if (!strchr(name.domain, '*')) {
			name.is_found = name_join(full, host, name.domain) &&
					rule_set_find_name(def->policy->deny, full);
		} else {
			rule_set_visit_all(def->allow, try_domain_of, &name);
			rule_set_visit_all(def->policy->allow, try_domain_of, &name);
			rule_set_visit_all(def->approved, try_domain_of, &name);
		}
	}
	return name.is_found;
}

/* Evaluates the DNS lookup. False if the client would get no further. */
static bool
look_up(struct dry_run_ops *ops, const char *name, struct dry_run_result *result)
{
	struct policy_verdict verdict = ops->lookup(ops, name);

	if (verdict.reason == REASON_NOISE &&
	    expand_short_name(ops->def, name, result->full_name)) {
		name = result->full_name;
		verdict = ops->lookup(ops, name);
	}
	if (verdict.allowed || ops->def->policy->monitor)
		ops->resolve(ops, name, &result->to);
	/* Monitor mode forwards a denied lookup, but still denies traffic between sandboxes. */
	if (verdict.allowed || result->to.owner == ADDR_OWNER_OTHER)
		return true;
	result->verdict = verdict;
	result->by_lookup = true;
	result->to.addr = NULL;
	return false;
}

struct app_request
dry_run_request_over(const struct dry_run_request *proposed, enum protocol protocol)
{
	struct app_request request = {
		protocol,
		proposed->host,
		proposed->method,
		proposed->path,
		.has_body = proposed->size > 0,
		.size = proposed->size,
		.keys = protocol == PROTOCOL_TLS ? proposed->keys : 0,
		.body = protocol == PROTOCOL_TLS ? proposed->body : NULL,
	};

	http_override_from_target(proposed->path, &request.override_method);
	return request;
}

static struct policy_verdict
eval_head(struct dry_run_ops *ops, const struct dry_run_request *proposed, struct destination *to,
	  struct app_request *request)
{
	*request = dry_run_request_over(proposed, request->protocol);
	if (span_equal(proposed->method, span_of_text("CONNECT")))
		return (struct policy_verdict){.reason = REASON_PROTOCOL_DENIED,
					       .inspected = request->protocol == PROTOCOL_TLS};
	return ops->request(ops, to, request);
}

/* Evaluates the hello and, if the gateway would see it, the request. Sets `result->request`. */
static struct policy_verdict
eval_as(struct dry_run_ops *ops, const struct dry_run_request *proposed,
	struct dry_run_result *result, enum protocol protocol)
{
	struct app_request *request = &result->request;

	*request = (struct app_request){.protocol = protocol, .name = ""};
	/* RFC 6066, 3: a hello cannot name an address. */
	if (protocol & (PROTOCOL_TLS | PROTOCOL_QUIC) && !proposed->is_address)
		request->name = proposed->host;
	if (protocol == PROTOCOL_HTTP)
		return eval_head(ops, proposed, &result->to, request);
	struct policy_verdict hello = ops->request(ops, &result->to, request);

	if (!hello.allowed || !hello.inspected || proposed->method.length == 0)
		return hello;
	return eval_head(ops, proposed, &result->to, request);
}

/* The connection is opaque, but goes to the proxy, which decrypts it if its name is inspected. */
static void
eval_diverted(struct dry_run_ops *ops, const struct dry_run_request *proposed,
	      struct dry_run_result *result)
{
	struct policy_verdict verdict = eval_as(ops, proposed, result, PROTOCOL_TLS);

	result->verdict.inspected = false;
	if (verdict.inspected) {
		result->verdict = verdict;
		result->request_protocol = PROTOCOL_TLS;
	}
}

/*
 * Tries TLS and HTTP. The result is that of the one that the connection's rule suggests, unless
 * only the other is allowed.
 */
static void
eval_as_tls_or_http(struct dry_run_ops *ops, const struct dry_run_request *proposed,
		    struct dry_run_result *result)
{
	bool tls = result->verdict.rule->protocols & PROTOCOL_TLS;
	const enum protocol order[] = {tls ? PROTOCOL_TLS : PROTOCOL_HTTP,
				       tls ? PROTOCOL_HTTP : PROTOCOL_TLS};

	for (size_t i = 0; i < COUNT_OF(order); i++) {
		struct policy_verdict verdict = eval_as(ops, proposed, result, order[i]);

		if (i == 0 || verdict.allowed) {
			result->verdict = verdict;
			result->request_protocol = order[i];
		}
		if (verdict.allowed || verdict.inspected)
			return;
	}
}

void
dry_run_eval(struct dry_run_ops *ops, const struct dry_run_request *proposed,
	     const struct addr *addr, uint16_t port, struct dry_run_result *result)
{
	struct destination *to = &result->to;
	enum protocol protocol = proposed->protocol;

	*result = (struct dry_run_result){
		.addr = addr_unwrap(addr),
		.to = {.port = port,
		       .transport = protocol & (PROTOCOL_QUIC | PROTOCOL_UDP) ? PROTOCOL_UDP
									      : PROTOCOL_TCP,
		       .looks_like_quic = protocol == PROTOCOL_QUIC},
	};
	if (proposed->is_address) {
		to->addr = &result->addr;
		ops->resolve(ops, NULL, to);
	} else if (!look_up(ops, proposed->host, result)) {
		return;
	}
	result->verdict = ops->connect(ops, to);
	if (!result->verdict.allowed)
		return;
	if (result->verdict.opaque) {
		if (result->verdict.inspected &&
		    (protocol == PROTOCOL_TLS || protocol == PROTOCOL_NONE))
			eval_diverted(ops, proposed, result);
	} else if (to->port == DNS_PORT) {
		/* The destination is a resolver, which may be sent only DNS queries. */
		if (protocol & (PROTOCOL_TLS | PROTOCOL_HTTP | PROTOCOL_QUIC))
			result->verdict = (struct policy_verdict){.reason = REASON_MALFORMED};
	} else if (protocol != PROTOCOL_NONE) {
		result->verdict = eval_as(ops, proposed, result, protocol);
		result->request_protocol = protocol;
	} else if (!proposed->is_address) {
		/* Not for an address: its client has yet to give the name that is pinned to it. */
		eval_as_tls_or_http(ops, proposed, result);
	}
}

struct rules_only {
	struct dry_run_ops ops;
	enum addr_owner owner;
	const char *name;
};

static struct policy_verdict
lookup_by_rules(struct dry_run_ops *ops, const char *name)
{
	return eval_dns(ops->def, name, DNS_TYPE_A);
}

static void
resolve_without_pins(struct dry_run_ops *ops, const char *name, struct destination *to)
{
	struct rules_only *run = CONTAINER_OF(ops, struct rules_only, ops);

	run->name = name;
	to->names = &run->name;
	to->name_count = name != NULL;
	to->owner = name ? ADDR_OWNER_NONE : run->owner;
}

static struct policy_verdict
connect_by_rules(struct dry_run_ops *ops, const struct destination *to)
{
	return eval_outbound(ops->def, to);
}

static struct policy_verdict
request_by_rules(struct dry_run_ops *ops, struct destination *to, const struct app_request *request)
{
	return eval_request(ops->def, to, request);
}

void
dry_run_eval_rules(const struct sandbox_def *def, const struct dry_run_request *proposed,
		   const struct addr *addr, uint16_t port, enum addr_owner owner,
		   struct dry_run_result *result)
{
	struct rules_only run = {
		{def, lookup_by_rules, resolve_without_pins, connect_by_rules, request_by_rules},
		owner,
	};

	dry_run_eval(&run.ops, proposed, addr, port, result);
	/* They point into `run`. */
	result->to.names = NULL;
	result->to.name_count = 0;
}
