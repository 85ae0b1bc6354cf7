/* Warns of `allow` rules under which real clients fail. */
#include "config/lint/lint.h"

#include <inttypes.h>

#include "classify/ndpi_names.h"
#include "config/lint/well_known_hosts.h"
#include "config/units.h"
#include "policy/eval.h"
#include "policy/host_pattern.h"

#define HTTPS_ALT_PORT 8443
#define CLUSTER_PORTS_MAX 16 /* a longer range is not meant for the service at its first port */

/* The verdict of the rule's list and its policy together on HTTPS to the name. */
static struct policy_verdict
eval_https(const struct rule_context *ctx, const char *name, uint16_t port)
{
	const struct sandbox_def def = {
		.global = ctx->linter->global,
		.policy = &ctx->parsed->policy,
		.allow = ctx->list->set,
	};
	const struct destination to = {
		.port = port,
		.transport = PROTOCOL_TCP,
		.names = &name,
		.name_count = 1,
	};
	struct policy_verdict verdict = eval_conn(&def, &to);

	if (!verdict.allowed || verdict.opaque)
		return verdict;
	return eval_request(&def, &to,
			    &(struct app_request){.protocol = PROTOCOL_TLS, .name = name});
}

static bool
has_only_port(const struct rule *rule, uint16_t port)
{
	return rule->port_count == 1 && rule->ports[0].first == port && rule->ports[0].last == port;
}

/* The `deny` entry that covers all that the rule names, or NULL. */
static const struct rule *
find_deny_entry(const struct rule_context *ctx)
{
	const struct rule_set *deny = ctx->parsed->policy.deny;
	const struct rule *rule = ctx->rule;

	if (rule->host == NULL) {
		const struct rule *entry = rule_set_find_cidr(deny, &rule->cidr.addr);

		return entry != NULL && entry->cidr.length <= rule->cidr.length ? entry : NULL;
	}
	/* A pattern is looked up as a name, so only an entry's '*' matches the rule's. */
	const struct rule *entry = rule_set_find_name(deny, rule->host);

	return entry != NULL && (entry->depth == 0 || rule->host[0] != '*') ? entry : NULL;
}

/* Warns if the rule's protocols or `apps` do not fit the service that is usually on its ports. */
static void
lint_services(const struct rule_context *ctx)
{
	const struct rule *rule = ctx->rule;

	for (uint32_t i = 0; i < rule->port_count; i++) {
		const struct well_known_service *service = well_known_service(rule->ports[i].first);

		if (service == NULL || rule->ports[i].last - service->port >= CLUSTER_PORTS_MAX ||
		    (rule->protocols & service->protocol) ||
		    (service->may_start_with_tls && rule->protocols == PROTOCOL_TLS))
			continue;
		if (!lint_is_opaque(rule))
			lint_warn(ctx,
				  "'%s' admits only TLS or HTTP on port %u, but a client of %s "
				  "starts with neither, and is denied; give that port protocols: "
				  "[%s]",
				  rule->text, service->port, service->name,
				  service->protocol == PROTOCOL_UDP ? "udp" : "tcp");
		else if (service->protocol == PROTOCOL_UDP)
			lint_warn(ctx,
				  "'%s' admits no UDP on port %u, so a client of %s is denied; "
				  "give that port protocols: [udp]",
				  rule->text, service->port, service->name);
	}
	if (rule->protocols == PROTOCOL_TLS && has_only_port(rule, HTTP_PORT))
		lint_warn(ctx,
			  "'%s' admits only TLS on port 80, where clients send plain HTTP; "
			  "use port 443, or protocols: [http]",
			  rule->text);
	for (uint32_t i = 0; i < rule->app_count && !lint_is_opaque(rule); i++) {
		const struct well_known_service *service =
			well_known_service_named(ndpi_names_app_name(rule->apps[i]));

		if (service != NULL && !rule_allows_port(rule, service->port))
			lint_warn(ctx,
				  "'%s' admits only TLS or HTTP, so nothing that it admits is "
				  "%s; set its ports and protocols too",
				  rule->text, service->name);
	}
}

/*
 * A rule has port 443 by default. The user's own host behind a rule without `ports` is taken to be
 * set up for plain HTTP, and anyone else's is not. On other ports, a preset or the list of models
 * must show that clients reach the host by HTTPS alone.
 */
static bool
expects_https(const struct rule_context *ctx, const char *name, uint16_t port)
{
	const struct preset *preset = strmap_find(ctx->linter->preset_hosts, name);
	const struct rule *rule = ctx->rule;

	if (rule_allows_port(rule, port) && (!rule->private || !rule_allows_port(rule, HTTP_PORT) ||
					     node_get(lint_node(ctx), "ports") != NULL))
		return true;
	if (rule->private)
		return false;
	if (preset == NULL)
		return well_known_is_model_api(name);
	for (uint32_t i = 0; i < preset->rule_count; i++)
		if (preset->rules[i].protocols & PROTOCOL_HTTP)
			return false;
	return true;
}

static void
lint_https(const struct rule_context *ctx)
{
	const struct rule *rule = ctx->rule;
	uint16_t port = has_only_port(rule, HTTPS_ALT_PORT) ? HTTPS_ALT_PORT : HTTPS_PORT;
	char name[NAME_SIZE];

	if ((rule->protocols & PROTOCOL_TLS) || lint_is_opaque(rule) ||
	    !expects_https(ctx, url_sample_name(rule->host, name), port) ||
	    eval_https(ctx, name, port).allowed)
		return;
	if (rule->method_count + rule->path_count > 0)
		lint_warn(ctx,
			  "TLS hides methods and paths, so '%s' admits only plain HTTP, and "
			  "HTTPS to it is a violation; add inspect: true, or use a "
			  "mirror that clients reach by http://, with ports: [80]",
			  rule->text);
	else
		lint_warn(ctx,
			  "'%s' admits no TLS, so HTTPS to it is a violation; add tls to its "
			  "protocols%s",
			  rule->text,
			  rule->protocols & PROTOCOL_QUIC
				  ? ", as clients try it before QUIC"
				  : " and 443 to its ports, or keep to a host that serves "
				    "plain HTTP on port 80");
}

static void
lint_model(const struct rule_context *ctx)
{
	const char *host = NULL;
	char overlap[NAME_SIZE], name[NAME_SIZE];

	for (const char *const *api = well_known_model_apis; *api != NULL && host == NULL; api++)
		host = well_known_overlap(*api, ctx->rule->host, ctx->rule->depth, overlap);
	if (host == NULL)
		return;
	const struct policy_verdict verdict =
		eval_https(ctx, url_sample_name(host, name), HTTPS_PORT);
	const struct limits *policy = &ctx->parsed->policy.limits;
	const struct limits *own = verdict.charged ? verdict.charged->limits : policy;
	uint64_t flow = own->flow_upload != UNLIMITED ? own->flow_upload : policy->flow_upload;
	uint64_t total = own->total_upload != UNLIMITED ? own->total_upload : policy->total_upload;

	if (verdict.allowed && min_u64(flow, total) < WELL_KNOWN_MODEL_UPLOAD_MIN)
		lint_warn(ctx,
			  "an agent sends its whole context to the model at %s at each turn, on "
			  "one connection, so a long conversation outgrows a %s of %" PRIu64
			  " bytes; give the rule limits: {flow_upload: %" PRIu64
			  "GB, total_upload: %" PRIu64 "GB}",
			  name, flow < total ? "flow_upload" : "total_upload", min_u64(flow, total),
			  (uint64_t)WELL_KNOWN_MODEL_UPLOAD / GB,
			  (uint64_t)WELL_KNOWN_MODEL_UPLOAD / GB);
}

void
lint_usability(const struct rule_context *ctx)
{
	const struct rule *rule = ctx->rule;
	const struct preset *preset = lint_origin(ctx)->preset;

	/* A preset's rules are known to work, and to deny one of its hosts is no mistake. */
	if (preset != NULL) {
		if (rule->text == preset->rules[0].text)
			lint_model(ctx);
		return;
	}
	const struct rule *entry = find_deny_entry(ctx);

	if (entry != NULL) {
		lint_warn(ctx,
			  "'%s' opens nothing, as '%s' in 'deny' wins over it; remove one of "
			  "the two",
			  rule->text, entry->text);
		return;
	}
	lint_services(ctx);
	if (rule->host == NULL)
		return;
	lint_https(ctx);
	if (!rule->private && rule->address_count == 0 &&
	    host_pattern_suffix(rule->host)[0] != '\0' &&
	    well_known_overlaps_any(well_known_private_domains, rule->host, rule->depth))
		lint_warn(ctx,
			  "'%s' is in a private domain, but connections to a private address "
			  "are refused; add private: true",
			  rule->text);
	lint_model(ctx);
}
