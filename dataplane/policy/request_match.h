/*
 * Chooses among the rules whose host, port and protocol match a hello or request. For
 * eval_request.c. Pure.
 *
 * Any rule that matches allows, so a broad rule can allow what a narrow one was written for. It
 * must not thereby cancel the narrow rule's credential or limits:
 *
 * - Among inspected rules, one with a credential for the host decides before one without, then one
 *   that is no approval, and then the narrowest. Among other rules the first does.
 * - Each limit comes from the narrowest rule that sets it and covers the request.
 * - If some rule knows the request as a model call, only such rules can allow it.
 * - A request is refused if a server could read it as one that a rule with a credential or limits
 *   covers, though as it is written that rule does not.
 */
#pragma once

#include "policy/match_search.h"
#include "policy/rule_request.h"

/* The rule with the highest score so far; among equals, the first. Zeroed, it has none. */
struct best_rule {
	struct match_choice choice;
	uint64_t score;
};

/* Start with the first four set, and the rest zero. */
struct request_match {
	const struct destination *to;
	const struct app_request *request;
	struct lenient_path *path;
	bool inspected;

	struct best_rule allowing;
	struct best_rule denying;
	struct route_verdict allowance; /* of those two rules */
	struct route_verdict denial;
	bool certain; /* some allowing rule does not depend on nDPI's label */
	enum body_format body_format; /* that some allowing rule reads */
	struct match_choice evaded; /* a rule that covers another reading of the request */

	struct best_rule charged;
	struct best_rule request_size;
	struct best_rule request_rate;
	struct best_rule tokens;
	struct best_rule spend;
};

void request_match_add(struct request_match *match, const struct matcher *matcher,
		       const struct rule *rule);
/* At least one rule has been added. */
struct policy_verdict request_match_verdict(const struct request_match *match,
					    const struct sandbox_def *def);
