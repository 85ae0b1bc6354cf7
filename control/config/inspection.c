#include "config/inspection.h"

#include <ctype.h>
#include <stdlib.h>

#include "config/rule.h"
#include "config/units.h"
#include "policy/host_pattern.h"
#include "proto/http_syntax.h"

/* Fields that route or frame a request, or that the proxy writes itself. */
static const char *const *const reserved_headers =
	WORDS("host", "content-length", "content-type", "content-encoding", "transfer-encoding",
	      "connection", "keep-alive", "proxy-connection", "upgrade", "te", "trailer", "expect",
	      "accept-encoding", "range", "user-agent");

static bool
is_printable(uint8_t byte)
{
	return byte >= ' ' && byte <= '~';
}

static const char *
read_header(struct reader *reader, const struct node *node)
{
	char *name = (char *)reader_string(reader, node, CREDENTIAL_TEXT_MAX, NULL);

	if (name == NULL)
		return "authorization";
	if (!http_syntax_all(span_of_text(name), http_syntax_is_token_byte))
		reader_fail(reader, node,
			    "is not a header's name, such as x-api-key; text that "
			    "goes before the secret belongs in 'prefix'");
	for (char *at = name; *at != '\0'; at++)
		*at = (char)tolower((unsigned char)*at);
	if (reader_is_one_of(name, reserved_headers))
		reader_fail(reader, node, "the header '%s' cannot carry a credential", name);
	return name;
}

/* Text that becomes part of a header's value. It may be empty. */
static const char *
read_header_text(struct reader *reader, const struct node *node)
{
	const char *text = reader_text(reader, node);

	if (text == NULL)
		return NULL;
	if (strlen(text) > CREDENTIAL_TEXT_MAX)
		reader_fail(reader, node, "is longer than %d bytes", CREDENTIAL_TEXT_MAX);
	else if (!http_syntax_all(span_of_text(text), is_printable) || text[0] == ' ')
		reader_fail(reader, node, "must be printable ASCII, with no space at its start");
	return arena_strdup(reader->arena, text);
}

static struct config_secret
read_secret(struct reader *reader, const struct node *node)
{
	const struct node *prefix = node_get(node, "prefix");
	const struct node *basic = node_get(node, "basic");
	struct config_secret secret = {
		.file = reader_path(reader, node_get(node, "file")),
		.header = read_header(reader, node_get(node, "header")),
		.prefix = read_header_text(reader, prefix) ?: "",
		.basic = read_header_text(reader, basic),
	};

	if (basic != NULL && prefix != NULL)
		reader_fail(reader, prefix, "goes only with 'header'");
	/* RFC 7617 section 2. */
	if (secret.basic != NULL && strchr(secret.basic, ':') != NULL)
		reader_fail(reader, basic,
			    "is the user name alone, with no ':'; the password goes in 'file'");
	/* YAML drops the space at the end of text that is not in quotes. */
	if (reader_index_of(secret.prefix, WORDS("Bearer", "Basic", "Token")) >= 0)
		reader_fail(reader, prefix, "needs a space after it; write \"%s \", in quotes",
			    secret.prefix);
	return secret;
}

static void
read_hosts(struct reader *reader, const struct node *node, struct credential *credential)
{
	struct node_list items = reader_nonempty_list(reader, node, CREDENTIAL_HOSTS_MAX);
	const char **hosts = arena_array(reader->arena, items.count, sizeof(*hosts));

	for (uint32_t i = 0; i < items.count; i++) {
		const char *host = reader_host(reader, items.at[i]);

		if (host == NULL)
			continue;
		if (strchr(host, '*') != NULL && strchr(host_pattern_suffix(host), '.') == NULL)
			reader_fail(reader, items.at[i],
				    "'%s' would send the secret to anyone's host; a pattern must "
				    "end in a domain, as *.example.com does",
				    host);
		hosts[credential->host_count++] = host;
	}
	credential->hosts = hosts;
}

static void
read_budgets(struct reader *reader, const struct node *node, struct credential *credential)
{
	const struct node *per = node_get(node, "per");
	bool is_valid = reader_map(reader, node,
				   &(struct map_keys){.optional = WORDS("tokens", "spend", "per")});

	credential->tokens = config_read_limit(reader, node_get(node, "tokens"), LIMIT_UNIT_TOKENS);
	credential->spend = config_read_limit(reader, node_get(node, "spend"), LIMIT_UNIT_MONEY);
	credential->per = reader_string(reader, per, READER_NAME_MAX, NULL);
	if (is_valid && per != NULL && !node_get(node, "tokens") && !node_get(node, "spend"))
		reader_fail(reader, per, "goes only with 'tokens' or 'spend'");
}

static void
read_credential(struct reader *reader, const struct node *node, struct credential *credential,
		struct config_secret *secret)
{
	const struct map_keys keys = {.required = WORDS("file", "hosts"),
				      .optional = WORDS("header", "prefix", "basic", "limits")};

	reader_validate_name(reader, node, node->key, READER_NAME_MAX);
	credential->name = arena_strdup(reader->arena, node->key);
	/* The usual error would quote the text, which is likely to be the secret. */
	if (node->kind == NODE_TEXT) {
		reader_fail(reader, node,
			    "expected {file: PATH, header: NAME, hosts: [...]}; the secret itself "
			    "goes in that file");
		return;
	}
	if (reader_map(reader, node, &keys) &&
	    !node_get(node, "header") == !node_get(node, "basic"))
		reader_fail(reader, node, "needs exactly one of 'header' and 'basic'");
	*secret = read_secret(reader, node);
	read_hosts(reader, node_get(node, "hosts"), credential);
	read_budgets(reader, node_get(node, "limits"), credential);
}

static int
compare_keys(const void *a, const void *b)
{
	return strcmp((*(const struct node *const *)a)->key, (*(const struct node *const *)b)->key);
}

struct config_inspection
config_read_inspection(struct reader *reader, const struct node *root)
{
	const struct node *node = node_get(root, "inspection");
	const struct node *ca = node_get(node, "ca");
	struct node_list items =
		reader_entries(reader, node_get(root, "credentials"), CREDENTIALS_MAX);
	struct credential *credentials =
		arena_array(reader->arena, items.count, sizeof(*credentials));
	struct config_secret *secrets = arena_array(reader->arena, items.count, sizeof(*secrets));

	reader_map(reader, node, &(struct map_keys){.optional = WORDS("trust", "ca")});
	reader_map(reader, ca, &(struct map_keys){.required = WORDS("certificate", "key")});
	if (items.count > 0)
		qsort(items.at, items.count, sizeof(*items.at), compare_keys);
	for (uint32_t i = 0; i < items.count; i++)
		read_credential(reader, items.at[i], &credentials[i], &secrets[i]);
	return (struct config_inspection){
		.trust = reader_path(reader, node_get(node, "trust")),
		.ca_certificate = reader_path(reader, node_get(ca, "certificate")),
		.ca_key = reader_path(reader, node_get(ca, "key")),
		.credentials = credentials,
		.secrets = secrets,
		.credential_count = items.count,
	};
}

const char *
config_read_model(struct reader *reader, const struct node *node, const char *text)
{
	if (text[0] == '\0' || strlen(text) >= MODEL_NAME_SIZE || strpbrk(text, " ,") != NULL ||
	    !http_syntax_all(span_of_text(text), is_printable))
		reader_fail(reader, node,
			    "'%.80s' is not one model's name, or a pattern such as claude-*, of up "
			    "to %d ASCII characters",
			    text, MODEL_NAME_SIZE - 1);
	return arena_strdup(reader->arena, text);
}

static struct price
read_price(struct reader *reader, const struct node *node)
{
	const struct map_keys keys = {.required = WORDS("input", "output"),
				      .optional = WORDS("cache_read", "cache_write")};
	const struct units_range range = {UNITS_MONEY, 0, UNITS_MONEY_MAX};
	struct price price = {.model = config_read_model(reader, node, node->key)};

	reader_map(reader, node, &keys);
	price.input = units_read(reader, node_get(node, "input"), range, 0);
	price.output = units_read(reader, node_get(node, "output"), range, 0);
	price.cache_read = units_read(reader, node_get(node, "cache_read"), range, price.input);
	/* Providers that charge for writing to their cache add a quarter. */
	price.cache_write = units_read(reader, node_get(node, "cache_write"), range,
				       price.input + (price.input + 3) / 4);
	return price;
}

/* Among patterns that are equally specific, the dearer comes first. */
static int
compare_prices(const void *a, const void *b)
{
	const struct price *first = a, *second = b;
	size_t specificities[] = {wildcard_specificity(first->model),
				  wildcard_specificity(second->model)};

	if (specificities[0] != specificities[1])
		return specificities[0] > specificities[1] ? -1 : 1;
	if (first->output != second->output)
		return first->output > second->output ? -1 : 1;
	return strcmp(first->model, second->model);
}

const struct price *
config_read_prices(struct reader *reader, const struct node *node, uint32_t *count)
{
	struct node_list items = reader_entries(reader, node, PRICES_MAX);
	struct price *prices = arena_array(reader->arena, items.count, sizeof(*prices));

	for (uint32_t i = 0; i < items.count; i++)
		prices[i] = read_price(reader, items.at[i]);
	if (items.count > 0)
		qsort(prices, items.count, sizeof(*prices), compare_prices);
	*count = items.count;
	return prices;
}
