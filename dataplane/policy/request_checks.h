/*
 * Judges a request's keys, its stated size and its model's price, once the rules have been chosen.
 * For request_match.c. Pure.
 */
#pragma once

#include "policy/routes.h"

/* The rule's credential, if it exists and may be sent to the request's host; or NULL. */
const struct credential *request_checks_credential(const struct sandbox_def *def,
						   const struct rule *rule,
						   const struct app_request *request);
/*
 * Completes the verdict, and may change it into a denial. `route` is what `verdict->rule` made of
 * the request, if that is allowed.
 */
void request_checks_apply(const struct sandbox_def *def, const struct app_request *request,
			  const struct route_verdict *route, struct policy_verdict *verdict);
