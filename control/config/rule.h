/* Reads one rule: its host or range, its options and its limits. One thread for each reader. */
#pragma once

#include "config/reader.h"
#include "config/url.h"
#include "policy/rule.h"
#include "proto/http.h"

#define RULE_VALUES_MAX 256
#define RULE_PATH_MAX 1024
/* In the order of their bits in enum protocol. */
#define RULE_PROTOCOL_NAMES WORDS("tls", "http", "quic", "tcp", "udp", "icmp")
#define RULE_NAMED_PROTOCOLS (PROTOCOL_TLS | PROTOCOL_HTTP | PROTOCOL_QUIC)

enum list_kind {
	LIST_ALLOW,
	LIST_DENY,
	LIST_IGNORE,
	LIST_INBOUND,
	LIST_KIND_COUNT,
};

/* The list's key in a policy, such as "allow". */
const char *rule_list_key(enum list_kind kind);

/* Whether the node is {preset: ...}, in a list that takes presets. */
bool rule_is_preset(const struct node *node, enum list_kind kind);
/* `rule` starts as zeros. For a preset this reads only the options; rule_list.c expands it. */
void rule_read(struct reader *reader, const struct node *node, enum list_kind kind,
	       struct rule *rule);

/* A list of texts, each of which `convert` checks and copies. It may be left out, but not empty. */
const char *const *rule_read_texts(struct reader *reader, const struct node *node, uint32_t *count,
				   const char *(*convert)(struct reader *, const struct node *,
							  const char *));

/* One value, which is UNLIMITED if `node` is NULL. */
uint64_t config_read_limit(struct reader *reader, const struct node *node, enum limit_unit unit);
struct limits config_read_policy_limits(struct reader *reader, const struct node *node);
/* NULL if it sets none. */
const struct limits *config_read_rule_limits(struct reader *reader, const struct node *node);

/* Copies `text` to `method` in capitals. False if it is not an HTTP method. */
bool rule_parse_method(const char *text, char method[HTTP_METHOD_MAX + 1]);
/* NULL if `paths` may list this path, or else why not. */
const char *rule_path_error(const char *path);
