#include "config/inquiry.h"

#include "config/address.h"
#include "config/profiles.h"
#include "policy/prospect.h"
#include "proto/dns.h"

/* The sandbox that has the address, or else the network in which it could become one. */
static const struct profile *
owner_of(const struct config *config, const struct addr *addr)
{
	const struct site *site = &config->site;

	if (addr_in(addr, site->resolvers, site->resolver_count) ||
	    addr_in(addr, site->routers, site->router_count))
		return NULL;
	for (uint32_t i = 0; i < config->sandbox_count; i++)
		if (profiles_covers(&config->sandboxes[i], addr))
			return &config->sandboxes[i];
	for (uint32_t i = 0; i < site->network_count; i++)
		if (profiles_covers(&site->networks[i], addr))
			return &site->networks[i];
	return NULL;
}

bool
inquiry_find_sandbox(const struct config *config, const char *id, struct inquiry *inquiry)
{
	for (uint32_t i = 0; i < config->sandbox_count; i++) {
		inquiry->profile = &config->sandboxes[i];
		if (strcmp(inquiry->profile->id, id) == 0)
			return true;
	}
	for (uint32_t i = 0; i < config->site.network_count; i++) {
		inquiry->profile = &config->site.networks[i];
		if (!profiles_generates(inquiry->profile, id))
			continue;
		if (inquiry->profile->by_mac)
			return true;
		address_parse_prefix(id + strlen(inquiry->profile->id) + 1, &inquiry->own);
		return owner_of(config, &inquiry->own.addr) == inquiry->profile;
	}
	return false;
}

static bool
is_own(const struct inquiry *inquiry, const struct profile *owner, const struct addr *addr)
{
	return owner == inquiry->profile &&
	       (!owner->is_network ||
		(inquiry->own.length && prefix_contains(&inquiry->own, addr)));
}

static struct answer
judge_traffic(const struct inquiry *inquiry, const struct destination *to)
{
	const struct prospect prospect = {inquiry->url.host, inquiry->url.is_address,
					  inquiry->protocol, inquiry->method, inquiry->path};
	struct forecast forecast = prospect_judge(inquiry->profile, &prospect, to);

	return (struct answer){forecast.ruling,
			       forecast.opening ? INQUIRY_OPENING : INQUIRY_CONNECTION,
			       forecast.opening};
}

static struct answer
judge_address(const struct config *config, const struct inquiry *inquiry, struct destination to)
{
	const struct site *site = &config->site;
	struct addr addr = addr_unwrap(&inquiry->url.addr);
	const struct profile *owner = owner_of(config, &addr);

	if (owner != NULL)
		return (struct answer){
			.ruling.reason =
				is_own(inquiry, owner, &addr) ? REASON_NOISE : REASON_LATERAL,
			.stage = INQUIRY_WALL,
		};
	if (to.port == DNS_PORT && inquiry->url.protocol == PROTOCOL_NONE &&
	    addr_in(&addr, site->resolvers, site->resolver_count))
		return (struct answer){.ruling.allowed = true, .stage = INQUIRY_RESOLVER};
	to.addr = &addr;
	return judge_traffic(inquiry, &to);
}

struct answer
inquiry_judge(const struct config *config, const struct inquiry *inquiry)
{
	const char *name = inquiry->url.host;
	struct destination to = {
		.port = inquiry->url.port,
		.transport = inquiry->protocol & (PROTOCOL_QUIC | PROTOCOL_UDP) ? PROTOCOL_UDP
										: PROTOCOL_TCP,
		.like_quic = inquiry->protocol == PROTOCOL_QUIC,
	};

	if (inquiry->url.is_address)
		return judge_address(config, inquiry, to);
	struct ruling lookup = judge_lookup(inquiry->profile, name, DNS_TYPE_A);

	if (!lookup.allowed)
		return (struct answer){.ruling = lookup, .stage = INQUIRY_LOOKUP};
	to.names = &name;
	to.name_count = 1;
	return judge_traffic(inquiry, &to);
}

const struct origin *
inquiry_origin(const struct config *config, const struct inquiry *inquiry, const struct rule *rule)
{
	const struct profile *profile = inquiry->profile;
	const struct origin *origin = NULL;

	if (!profile->is_network)
		origin =
			rule_list_origin(&config->sandbox_rules[profile - config->sandboxes], rule);
	for (enum list_kind kind = 0; kind < LIST_KIND_COUNT && origin == NULL; kind++)
		origin = rule_list_origin(&policies_source(profile->policy)->lists[kind], rule);
	return origin;
}
