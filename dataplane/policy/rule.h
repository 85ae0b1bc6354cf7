/*
 * One entry of an `allow`, `deny`, `ignore` or `inbound` list. Immutable; any thread may read it.
 */
#pragma once

#include "base/addr.h"
#include "base/app_label.h"
#include "base/cursor.h"
#include "policy/credential.h"
#include "policy/limits.h"
#include "policy/request_body.h"

enum protocol {
	PROTOCOL_NONE = 0,
	PROTOCOL_TLS = 1 << 0,
	PROTOCOL_HTTP = 1 << 1,
	PROTOCOL_QUIC = 1 << 2,
	PROTOCOL_TCP = 1 << 3,
	PROTOCOL_UDP = 1 << 4,
	PROTOCOL_ICMP = 1 << 5,
	PROTOCOL_DNS = 1 << 6, /* only for flows: no rule lists it */
};

struct port_range {
	uint16_t first;
	uint16_t last;
};

/*
 * An empty list of ports, methods, paths or apps allows any. `deny` and `ignore` use only `host` or
 * `cidr`.
 */
struct rule {
	const char *text; /* what events and `explain` call it */
	const char *host; /* a pattern (policy/host_pattern.h), or NULL for a `cidr` rule */
	struct prefix cidr; /* a NAT64 range is stored as the IPv4 range inside it */
	uint8_t depth; /* most labels that a leading "*." stands for; 0 for any number */
	uint8_t protocols; /* of enum protocol */
	bool private;
	bool is_from_preset;

	const struct port_range *ports;
	const struct addr *addresses; /* static pins, unwrapped */
	const char *const *methods; /* in capitals */
	const char *const *paths;
	const uint16_t *apps; /* nDPI's numbers */
	const uint16_t *dns_types;
	uint32_t port_count;
	uint32_t address_count;
	uint32_t method_count;
	uint32_t path_count;
	uint32_t app_count;
	uint32_t dns_type_count;

	/* These are for a rule that is inspected: the proxy decrypts what it admits. */
	bool inspect;
	bool sandbox_keys; /* the sandbox's own keys may leave; never with a `credential` */
	bool may_write; /* `access: write`, which is a host rule's default */
	/* A name in `global_config`, which a reload replaces while API policies stay; or NULL. */
	const char *credential;
	const struct routes *routes; /* of its preset or `api`, or NULL; see policy/routes.h */
	const char *const *repos; /* patterns, in lower case */
	const char *const *models; /* patterns */
	uint32_t repo_count;
	uint32_t model_count;
	uint32_t server_tools; /* a bit for each enum server_tool that it allows */
	uint64_t max_output;
	uint64_t context_window;

	const struct limits *limits; /* NULL if it has none of its own */
	/* With `limits`: rules with equal keys share one budget, across reloads too. */
	const char *budget_key;
	const char *budget_name; /* what reports call that budget */
};

bool rule_allows_port(const struct rule *rule, uint16_t port);
/* HEAD goes with GET. */
bool rule_allows_method(const struct rule *rule, struct span method);
/* A listed path covers itself and what lies below it: /a covers /a/b, and not /ab. */
bool rule_allows_path(const struct rule *rule, struct span path);
/* The length of the longest listed path that covers it, or 0. */
size_t rule_path_length(const struct rule *rule, struct span path);
/* Whether a listed path covers `normal`, which is the path after http_path_normalise(). */
bool rule_may_cover_path(const struct rule *rule, struct span path, struct span normal);
bool rule_allows_model(const struct rule *rule, const char *model);
bool rule_allows_app(const struct rule *rule, const struct app_label *label);
bool rule_lists_dns_type(const struct rule *rule, uint16_t type);
