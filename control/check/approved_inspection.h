/*
 * Fits the rule of a requested destination to what the sandbox's policy inspects, so that an
 * approval works, and neither ends inspection nor uses a credential unseen. Any thread.
 */
#pragma once

#include "channel/check.h"
#include "check/approved_destination.h"

/*
 * `rule` and `url` are from approved_destination_parse(), and `now` is what the sandbox's worker
 * says of a connection to that URL. Changes the rule, or refuses it.
 */
struct result approved_inspection_fit(json_t *rule, const struct url *url,
				      const struct sandbox_def *def,
				      const struct worker_check_result *now);
/* Whether the rule has a credential that no rule of the sandbox's sends to that host. */
bool approved_inspection_needs_admin(const json_t *rule, const struct url *url,
				     const struct sandbox_def *def);
/* What the fitted rule means for inspection and keys, as sentences that each follow a space. */
const char *approved_inspection_describe(struct arena *arena, const json_t *rule,
					 const struct url *url, const struct sandbox_def *def);
