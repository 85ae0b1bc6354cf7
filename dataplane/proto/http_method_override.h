/*
 * Finds the method that a header or query parameter asks a server to take in place of the
 * request's own. Pure.
 *
 * `*method` starts empty, and is passed for the target and for each field. It then points into the
 * request, in the letter case that was sent, or is HTTP_OVERRIDE_UNKNOWN.
 */
#pragma once

#include "base/cursor.h"

/* For overrides that differ, or one that is no method. No rule can list it. */
#define HTTP_OVERRIDE_UNKNOWN "*"

void http_override_from_field(struct span name, struct span value, struct span *method);
void http_override_from_target(struct span target, struct span *method);
