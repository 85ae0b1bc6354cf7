/*
 * Writes the rule that would allow one destination, and says what else it opens. One thread for
 * each arena.
 */
#pragma once

#include "policy/rule.h"
#include "util/arena.h"

/* Why a rule with `methods` or `paths` does not admit HTTPS to its host. */
#define MISSING_RULE_PLAIN_HTTP_ONLY                                                               \
	"the rule for this name lists 'methods' or 'paths', which TLS hides, so without inspect: " \
	"true it admits only plain HTTP"

/* Why an inspected name gets no rule for other traffic on its port. */
#define MISSING_RULE_WOULD_BYPASS                                                                  \
	"The name is inspected on this port, so only TLS that names it crosses. A rule for other " \
	"traffic would do nothing, and one for its address would bypass inspection."

/* The host, method and address must be valid ones, as they are written without escapes. */
struct missing_rule {
	const char *host;
	bool is_address;
	uint16_t port; /* 0 leaves it out */
	unsigned int protocols; /* of enum protocol; likewise. Each of the following may be NULL */
	const char *method;
	const char *path; /* left out if `paths` cannot hold it */
	const char *address; /* to pin */
	bool private;
	bool is_inspected; /* by another rule, so this one says only where the name may lead */
};

/* The protocols that a rule must list for a TCP client that has sent no data, going by the port. */
unsigned int missing_rule_guess_protocols(uint16_t port);
/* The path without its query, or NULL if `paths` cannot hold it. */
const char *missing_rule_path(struct arena *arena, const struct missing_rule *missing);
/* Whether the rule needs `private: true`. */
bool missing_rule_is_private(const struct missing_rule *missing);
/* Whether `models` can hold the name, and then matches that name alone. */
bool missing_rule_can_list_model(const char *model);
/* One line of YAML, for `allow`. */
const char *missing_rule_format(struct arena *arena, const struct missing_rule *missing);
/* All that the rule opens, in words that can follow "opens". */
const char *missing_rule_describe(struct arena *arena, const struct missing_rule *missing);
/* What to list instead if missing_rule_guess_protocols() is wrong, or NULL if it hardly can be. */
const char *missing_rule_alternative(uint16_t port);

/* Whether MISSING_RULE_PLAIN_HTTP_ONLY is why the closest rule does not allow these protocols. */
static inline bool
missing_rule_is_plain_http_only(const struct rule *closest, unsigned int protocols)
{
	return closest != NULL && !closest->inspect &&
	       closest->method_count + closest->path_count > 0 &&
	       (protocols & (PROTOCOL_TLS | PROTOCOL_QUIC));
}
