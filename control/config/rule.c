#include "config/rule.h"

#include <ctype.h>
#include <stdlib.h>

#include "classify/ndpi_names.h"
#include "config/address.h"
#include "config/rule_budget.h"
#include "config/rule_inspection.h"
#include "config/units.h"
#include "proto/dns.h"
#include "proto/http_path.h"

#define DEPTH_MAX 127
#define DNS_NAMED_TYPES 512 /* higher types are not worth suggesting */

static const struct port_range web_ports[] = {{HTTP_PORT, HTTP_PORT}, {HTTPS_PORT, HTTPS_PORT}};
static const struct port_range https_port = {HTTPS_PORT, HTTPS_PORT};

static bool
parse_ports(const char *text, struct port_range *range)
{
	size_t length = strcspn(text, "-");
	const char *second = text[length] ? text + length + 1 : text;
	uint64_t first;
	uint64_t last;

	if (!units_parse_count(text, length, &first) ||
	    !units_parse_count(second, strlen(second), &last))
		return false;
	*range = (struct port_range){(uint16_t)first, (uint16_t)last};
	return first >= 1 && first <= last && last <= UINT16_MAX;
}

static int
compare_ports(const void *a, const void *b)
{
	return ((const struct port_range *)a)->first - ((const struct port_range *)b)->first;
}

/* Sorts and merges the ranges, so that one set of ports has one form. */
static void
set_ports(struct reader *reader, const struct node *node, struct port_range *ports, uint32_t count,
	  struct rule *rule)
{
	uint32_t last = 0;

	qsort(ports, count, sizeof(*ports), compare_ports);
	for (uint32_t i = 1; i < count; i++) {
		if (ports[i].first <= ports[last].last + 1)
			ports[last].last = (uint16_t)max_u64(ports[last].last, ports[i].last);
		else
			ports[++last] = ports[i];
	}
	rule->port_count = last + 1;
	rule->ports = arena_copy(reader->arena, ports, rule->port_count, sizeof(*ports));
	if (last == 0 && ports->first == DNS_PORT && ports->last == DNS_PORT)
		reader_fail(reader, node,
			    "no rule opens port 53; list DNS servers under 'resolvers'");
}

static void
read_ports(struct reader *reader, const struct node *node, struct rule *rule)
{
	struct node_list items = reader_nonempty_list(reader, node, RULE_VALUES_MAX);
	struct port_range ports[RULE_VALUES_MAX];
	uint32_t count = 0;

	for (uint32_t i = 0; i < items.count; i++) {
		const char *text = reader_text(reader, items.at[i]);

		if (text != NULL && parse_ports(text, &ports[count]))
			count++;
		else if (text != NULL)
			reader_fail(reader, items.at[i],
				    "'%.80s' is not a port from 1 to 65535, or a range such as "
				    "8000-8100",
				    text);
	}
	if (count > 0)
		set_ports(reader, node, ports, count, rule);
	if (node != NULL && rule->protocols == PROTOCOL_ICMP)
		reader_fail(reader, node, "icmp has no ports");
}

static void
read_protocols(struct reader *reader, const struct node *node, struct rule *rule)
{
	struct node_list items = reader_nonempty_list(reader, node, RULE_VALUES_MAX);

	for (uint32_t i = 0; i < items.count; i++) {
		int bit = reader_choice(reader, items.at[i], "protocol", RULE_PROTOCOL_NAMES, -1);

		rule->protocols |= bit < 0 ? 0 : 1 << bit;
	}
	if (rule->host == NULL && (rule->protocols & RULE_NAMED_PROTOCOLS))
		reader_fail(reader, node,
			    "a cidr rule checks no name, so it takes only tcp, udp and icmp; for "
			    "others write {host: NAME, addresses: [...]}");
}

/* For `protocols` and `ports`, where they are left out. */
static void
set_defaults(struct rule *rule)
{
	if (rule->host == NULL) {
		rule->protocols = rule->protocols ?: PROTOCOL_TCP;
		return;
	}
	if (rule->protocols == PROTOCOL_NONE && rule->inspect)
		rule->protocols = PROTOCOL_TLS;
	else if (rule->protocols == PROTOCOL_NONE)
		rule->protocols = rule->method_count + rule->path_count > 0
					  ? PROTOCOL_HTTP
					  : PROTOCOL_TLS | PROTOCOL_HTTP;
	if (rule->port_count > 0 || rule->protocols == PROTOCOL_ICMP)
		return;
	bool is_https = rule->inspect && rule->protocols == PROTOCOL_TLS;

	rule->ports = is_https ? &https_port : web_ports;
	rule->port_count = is_https ? 1 : COUNT_OF(web_ports);
}

bool
rule_parse_method(const char *text, char method[HTTP_METHOD_MAX + 1])
{
	size_t length = 0;

	for (; text[length] != '\0'; length++) {
		unsigned char byte = text[length];

		if (length == HTTP_METHOD_MAX || (!isalnum(byte) && byte != '-' && byte != '_'))
			return false;
		method[length] = (char)toupper(byte);
	}
	method[length] = '\0';
	return length > 0;
}

static const char *
read_method(struct reader *reader, const struct node *node, const char *text)
{
	char *method = arena_array(reader->arena, HTTP_METHOD_MAX + 1, 1);

	if (!rule_parse_method(text, method))
		reader_fail(reader, node, "'%.80s' is not an HTTP method", text);
	else if (strcmp(method, "CONNECT") == 0)
		reader_fail(
			reader, node,
			"CONNECT never crosses; to trust a proxy, allow it with protocols: [tcp]");
	return method;
}

const char *
rule_path_error(const char *path)
{
	if (path[0] != '/')
		return "must begin with '/'";
	if (strlen(path) > RULE_PATH_MAX)
		return "is longer than 1024 bytes";
	if (strpbrk(path, "?#") != NULL)
		return "has a query or fragment, which no rule can match";
	if (strchr(path, '*') != NULL)
		return "has a '*'; a path covers all that lies below it without one";
	for (const char *c = path; *c != '\0'; c++)
		if (!isgraph((unsigned char)*c))
			return "has a space or a character beyond ASCII; percent-encode it as "
			       "clients do";
	return http_path_has_traversal(span_of_text(path))
		       ? "has a '..' segment, which never crosses"
		       : NULL;
}

static const char *
read_path(struct reader *reader, const struct node *node, const char *text)
{
	const char *error = rule_path_error(text);

	if (error != NULL)
		reader_fail(reader, node, "the path '%.80s' %s", text, error);
	return arena_strdup(reader->arena, text);
}

const char *const *
rule_read_texts(struct reader *reader, const struct node *node, uint32_t *count,
		const char *(*convert)(struct reader *, const struct node *, const char *))
{
	struct node_list items = reader_nonempty_list(reader, node, RULE_VALUES_MAX);
	const char **texts =
		items.count ? arena_array(reader->arena, items.count, sizeof(*texts)) : NULL;

	for (uint32_t i = 0; i < items.count; i++)
		if (reader_text(reader, items.at[i]) != NULL)
			texts[(*count)++] = convert(reader, items.at[i], items.at[i]->text);
	return texts;
}

static uint16_t
read_app(struct reader *reader, const struct node *node, const char *text)
{
	struct spellcheck spelling = {.word = text};
	uint16_t app = ndpi_names_app_by_name(text);

	if (app != 0 && ndpi_names_app_needs_port(app))
		diagnostics_add(
			&reader->warnings, node,
			"nDPI knows %s only by its port, which 'apps' hides, so this admits "
			"nothing; allow the port without 'apps'",
			ndpi_names_app_name(app));
	if (app != 0)
		return app;
	for (app = 1; app < ndpi_names_app_count() && reader->errors.count < DIAGNOSTICS_MAX; app++)
		spellcheck_add(&spelling, ndpi_names_app_name(app));
	reader_fail_unknown(reader, node, "nDPI application", &spelling);
	return 0;
}

static uint16_t
read_dns_type(struct reader *reader, const struct node *node, const char *text)
{
	struct spellcheck spelling = {.word = text};
	uint16_t type = dns_type_by_name(text);

	if (type != 0)
		return type;
	if (isdigit((unsigned char)text[0]))
		return (uint16_t)units_read_count(reader, node, 1, UINT16_MAX, 0);
	for (type = 1; type < DNS_NAMED_TYPES && reader->errors.count < DIAGNOSTICS_MAX; type++)
		if (dns_type_name(type) != NULL)
			spellcheck_add(&spelling, dns_type_name(type));
	reader_fail_unknown(reader, node, "DNS type", &spelling);
	return 0;
}

static const uint16_t *
read_numbers(struct reader *reader, struct node_list items, uint32_t *count,
	     uint16_t (*convert)(struct reader *, const struct node *, const char *))
{
	uint16_t *numbers =
		items.count ? arena_array(reader->arena, items.count, sizeof(*numbers)) : NULL;

	for (uint32_t i = 0; i < items.count; i++)
		if (reader_text(reader, items.at[i]) != NULL)
			numbers[(*count)++] = convert(reader, items.at[i], items.at[i]->text);
	return numbers;
}

/* The rule's target is set already. `node` is its mapping, or its text for the defaults. */
static void
read_options(struct reader *reader, const struct node *node, struct rule *rule)
{
	struct node_list apps =
		reader_nonempty_list(reader, node_get(node, "apps"), RULE_VALUES_MAX);

	if (rule->host != NULL) {
		struct node_list types =
			reader_list(reader, node_get(node, "dns_types"), RULE_VALUES_MAX);

		rule->private = reader_bool(reader, node_get(node, "private"), false);
		rule->addresses = reader_addresses(reader, node_get(node, "addresses"),
						   RULE_VALUES_MAX, &rule->address_count);
		rule->methods = rule_read_texts(reader, node_get(node, "methods"),
						&rule->method_count, read_method);
		rule->paths = rule_read_texts(reader, node_get(node, "paths"), &rule->path_count,
					      read_path);
		rule->dns_types = read_numbers(reader, types, &rule->dns_type_count, read_dns_type);
	}
	read_protocols(reader, node_get(node, "protocols"), rule);
	read_ports(reader, node_get(node, "ports"), rule);
	rule->apps = read_numbers(reader, apps, &rule->app_count, read_app);
	rule->limits = config_read_rule_limits(reader, node_get(node, "limits"));
	if (rule->host != NULL)
		rule_inspection_read_host(reader, node, rule);
	set_defaults(rule);
	if (rule->limits != NULL)
		rule->budget_key = rule_budget_key(reader->arena, node, rule);
	if (rule->host != NULL)
		rule_inspection_finish_host(reader, node, rule);
	else if (rule_inspection_find_limit(node) != NULL)
		reader_fail(reader, rule_inspection_find_limit(node),
			    "counts requests, and a cidr rule reads none; set it on a host rule");
	if (rule->method_count + rule->path_count > 0 &&
	    (rule->protocols & ~(PROTOCOL_HTTP | (rule->inspect ? PROTOCOL_TLS : 0))))
		reader_fail(
			reader, node_get(node, "protocols"),
			"'methods' and 'paths' can be seen only in plain http, and in tls under "
			"inspect: true, so no other protocol can stand beside them");
}

enum target {
	TARGET_HOST,
	TARGET_CIDR,
	TARGET_PRESET,
	TARGET_COUNT,
};

static const char *const target_keys[TARGET_COUNT] = {"host", "cidr", "preset"};

#define HOST_KEYS                                                                                  \
	"host", "ports", "protocols", "depth", "private", "addresses", "methods", "paths", "apps", \
		"dns_types", "limits", "why", "api", RULE_INSPECTION_KEYS
#define PRESET_KEYS "preset", "limits", "why", "repos", "projects", RULE_INSPECTION_KEYS
#define CIDR_KEYS "cidr", "ports", "protocols", "apps", "limits", "why"

static const char *const *const all_keys = WORDS(HOST_KEYS, "cidr", "preset", "repos", "projects");

/* The valid keys, by list and by target; NULL where the list does not take that target. */
static const char *const *const valid_keys[LIST_KIND_COUNT][TARGET_COUNT] = {
	[LIST_ALLOW] = {WORDS(HOST_KEYS), WORDS(CIDR_KEYS), WORDS(PRESET_KEYS)},
	[LIST_DENY] = {WORDS("host", "depth", "why"), WORDS("cidr", "why")},
	[LIST_IGNORE] = {WORDS("host", "depth", "why"), WORDS("cidr", "why"),
			 WORDS("preset", "why")},
	[LIST_INBOUND] = {NULL, WORDS(CIDR_KEYS)},
};

const char *
rule_list_key(enum list_kind kind)
{
	return WORDS("allow", "deny", "ignore", "inbound")[kind];
}

/* The first target key that the mapping has, or TARGET_COUNT. */
static enum target
target_of(const struct node *node)
{
	enum target target = TARGET_HOST;

	while (target < TARGET_COUNT && node_get(node, target_keys[target]) == NULL)
		target++;
	return target;
}

bool
rule_is_preset(const struct node *node, enum list_kind kind)
{
	return target_of(node) == TARGET_PRESET && valid_keys[kind][TARGET_PRESET] != NULL;
}

static bool
has_options(enum list_kind kind)
{
	return kind == LIST_ALLOW || kind == LIST_INBOUND;
}

static void
read_cidr(struct reader *reader, const struct node *node, struct rule *rule)
{
	char text[ADDRESS_TEXT_SIZE];

	if (reader_prefix(reader, node, &rule->cidr) && rule->cidr.length >= ADDR_V4_OFFSET)
		rule->cidr.addr = addr_unwrap(&rule->cidr.addr);
	rule->text = arena_strdup(reader->arena, address_format_prefix(&rule->cidr, text));
}

/* An address or URL in place of the host name is refused, with the way to write that rule. */
static void
read_host(struct reader *reader, const struct node *node, enum list_kind kind, struct rule *rule)
{
	const char *text = reader_text(reader, node);
	struct prefix prefix;
	struct url url;

	/* After an error it still counts as a host rule, so that its other keys are checked. */
	rule->host = rule->text = "";
	if (text == NULL)
		return;
	if (address_parse_prefix(text, &prefix))
		reader_fail(reader, node, "'%s' is an address; write {cidr: \"%s\"%s}", text, text,
			    has_options(kind) ? ", ports: [PORT]" : "");
	else if (strchr(text, ':') == NULL || url_parse(text, &url) != NULL)
		rule->host = rule->text = reader_host(reader, node) ?: "";
	else if (!has_options(kind))
		reader_fail(reader, node, "'%s' covers every port and path; write just \"%s\"",
			    rule_list_key(kind), url.host);
	else
		reader_fail(reader, node,
			    "'%.80s' is not a host name; write {%s: \"%s\", ports: [%u]}", text,
			    url.is_address ? "cidr" : "host", url.host, url.port);
}

static bool
read_url(struct reader *reader, const struct node *node, struct rule *rule)
{
	struct url url;
	const char *error = url_parse(node->text, &url);

	if (error != NULL)
		return reader_fail(reader, node, "'%.80s' %s", node->text, error);
	if (url.is_address)
		return reader_fail(
			reader, node,
			"a URL with an address has no name to check; write {cidr: \"%s\", "
			"ports: [%u]}",
			url.host, url.port);
	rule->host = rule->text = arena_strdup(reader->arena, url.host);
	rule->protocols = url.protocol;
	set_ports(reader, node, &(struct port_range){url.port, url.port}, 1, rule);
	bool has_path = url.rest[0] != '\0' && strcmp(url.rest, "/") != 0;

	/* A URL has no other keys, so these give their defaults. */
	rule_inspection_read_host(reader, node, rule);
	rule->inspect = has_path && url.protocol == PROTOCOL_TLS;
	rule_inspection_finish_host(reader, node, rule);
	if (!has_path)
		return true;
	const char *path = read_path(reader, node, url.rest);

	rule->paths = arena_copy(reader->arena, &path, 1, sizeof(path));
	rule->path_count = 1;
	return true;
}

static void
read_preset_options(struct reader *reader, const struct node *node, struct rule *rule)
{
	rule->limits = config_read_rule_limits(reader, node_get(node, "limits"));
	rule_inspection_read_preset(reader, node, rule);
}

static void
read_mapping(struct reader *reader, const struct node *node, enum list_kind kind, struct rule *rule)
{
	bool known = reader_map(reader, node, &(struct map_keys){.optional = all_keys});
	const struct node *depth = node_get(node, "depth");
	enum target target = target_of(node);

	if (target == TARGET_COUNT) {
		if (known)
			reader_fail(reader, node, "a rule needs 'host', 'cidr' or 'preset'");
		return;
	}
	const char *const *valid = valid_keys[kind][target];

	if (valid == NULL) {
		reader_fail(reader, node, "'%s' takes no %s; it takes %s", rule_list_key(kind),
			    target_keys[target],
			    kind == LIST_INBOUND ? "cidr rules" : "names and cidrs");
		return;
	}
	for (const struct node *entry = node->first; entry != NULL; entry = entry->next)
		if (!reader_is_one_of(entry->key, valid) && reader_is_one_of(entry->key, all_keys))
			reader_fail(reader, entry, "'%s' makes no sense on a %s rule under '%s'",
				    entry->key, target_keys[target], rule_list_key(kind));
	if (target == TARGET_PRESET) {
		if (kind == LIST_ALLOW)
			read_preset_options(reader, node, rule);
		return;
	}
	if (target == TARGET_CIDR) {
		read_cidr(reader, node_get(node, "cidr"), rule);
	} else {
		read_host(reader, node_get(node, "host"), kind, rule);
		rule->depth = (uint8_t)units_read_count(reader, depth, 1, DEPTH_MAX, 0);
		if (depth && rule->host[0] && strncmp(rule->host, "*.", 2) != 0 &&
		    strcmp(rule->host, "*") != 0)
			reader_fail(reader, depth, "applies only to a host whose first label is *");
	}
	if (has_options(kind))
		read_options(reader, node, rule);
	if (kind == LIST_INBOUND && rule->budget_key != NULL)
		rule->budget_key = arena_format(reader->arena, "inbound %s", rule->budget_key);
}

void
rule_read(struct reader *reader, const struct node *node, enum list_kind kind, struct rule *rule)
{
	struct prefix prefix;
	bool is_address = node->kind == NODE_TEXT && address_parse_prefix(node->text, &prefix);

	if (node->kind == NODE_MAP) {
		read_mapping(reader, node, kind, rule);
	} else if (node->kind != NODE_TEXT) {
		reader_fail(reader, node, "expected a rule, found a list");
	} else if (kind == LIST_INBOUND && !is_address) {
		reader_fail(reader, node,
			    "an inbound rule is written {cidr: RANGE, ports: [PORT]}");
	} else if (kind == LIST_ALLOW && strstr(node->text, "://") != NULL) {
		read_url(reader, node, rule);
	} else if (has_options(kind)) {
		read_host(reader, node, kind, rule);
		read_options(reader, node, rule);
	} else if (is_address) {
		read_cidr(reader, node, rule);
	} else {
		read_host(reader, node, kind, rule);
	}
}
