#include "advice/missing_rule.h"

#include "advice/event_parse.h"
#include "config/lint/well_known_hosts.h"
#include "config/rule.h"

#define WEB (PROTOCOL_TLS | PROTOCOL_HTTP)

/* Only `tcp` admits every client, so the name is checked only where a web client is likely. */
unsigned int
missing_rule_guess_protocols(uint16_t port)
{
	bool is_web = port % 100 == 80 || port % 1000 == 443 || port == 8000 || port == 8888;

	return is_web && well_known_service(port) == NULL ? WEB : PROTOCOL_TCP;
}

const char *
missing_rule_alternative(uint16_t port)
{
	if (well_known_needs_tcp(port) || port == 80 || port == 443)
		return NULL;
	return missing_rule_guess_protocols(port) == WEB
		       ? "if the client speaks neither TLS nor HTTP, list tcp in their place"
		       : "if the client begins with a TLS hello or an HTTP request, list tls or "
			 "http in place of tcp, which checks the name";
}

static const char *
with_list(struct arena *arena, const char *text, const char *key, const char *item)
{
	return item ? arena_format(arena, "%s, %s: [\"%s\"]", text, key, item) : text;
}

const char *
missing_rule_path(struct arena *arena, const struct missing_rule *missing)
{
	const char *target = missing->path;

	if (target == NULL)
		return NULL;
	const char *path = arena_format(arena, "%.*s", (int)strcspn(target, "?"), target);

	return rule_path_error(path) == NULL && strpbrk(path, "\"\\") == NULL ? path : NULL;
}

bool
missing_rule_can_list_model(const char *model)
{
	return consists_of(model, ALPHANUMERICS "-_.:/@+");
}

bool
missing_rule_is_private(const struct missing_rule *missing)
{
	return !missing->is_address &&
	       (missing->private ||
		well_known_overlaps_any(well_known_private_domains, missing->host, 0));
}

const char *
missing_rule_format(struct arena *arena, const struct missing_rule *missing)
{
	const char *text = arena_format(arena, "%s: \"%s\"", missing->is_address ? "cidr" : "host",
					missing->host);

	if (missing->port != 0)
		text = arena_format(arena, "%s, ports: [%u]", text, missing->port);
	for (unsigned int rest = missing->protocols; rest != 0; rest &= rest - 1)
		text = arena_format(arena, "%s, %s%s%s", text,
				    rest == missing->protocols ? "protocols: [" : "",
				    advice_protocol_name(rest), rest & (rest - 1) ? "" : "]");
	text = with_list(arena, text, "methods", missing->method);
	text = with_list(arena, text, "paths", missing_rule_path(arena, missing));
	text = with_list(arena, text, "addresses", missing->address);
	return arena_format(arena, "{%s%s}", text,
			    missing_rule_is_private(missing) ? ", private: true" : "");
}

const char *
missing_rule_describe(struct arena *arena, const struct missing_rule *missing)
{
	const char *path = missing_rule_path(arena, missing);
	const char *destination = missing->host;

	if (missing->protocols != PROTOCOL_ICMP)
		destination =
			missing->port
				? arena_format(arena, "%s on port %u", destination, missing->port)
				: arena_format(arena, "%s on ports 80 and 443", destination);
	if (missing_rule_is_private(missing))
		destination = arena_format(arena, "%s (at a private address too)", destination);
	if (missing->protocols != PROTOCOL_NONE && !(missing->protocols & RULE_NAMED_PROTOCOLS))
		return arena_format(arena,
				    "any %s traffic to %s%s, unread and with no name checked",
				    advice_protocol_name(missing->protocols),
				    missing->is_address ? "" : "every address of ", destination);
	if (missing->is_inspected)
		return arena_format(arena, "%s to the requests that its inspected rules allow",
				    destination);
	if (missing->method == NULL)
		return arena_format(arena, "every method and path of %s, uploads included",
				    destination);
	if (path == NULL || strcmp(path, "/") == 0)
		return arena_format(arena, "every path of %s to %s requests", destination,
				    missing->method);
	return arena_format(arena,
			    "%s and every path below it at %s to %s requests, with any query", path,
			    destination, missing->method);
}
