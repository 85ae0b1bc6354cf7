/* Describes a request in its event or alert, for plain HTTP, the proxy and checks alike. Pure. */
#pragma once

#include "channel/record.h"
#include "policy/eval.h"

/*
 * Returns what the rules judged, and sets the texts that go with it, which point into the request.
 * `route` is that of its verdict.
 */
struct record_judged log_request_describe(const struct app_request *request,
					  const struct preset_route *route,
					  struct span texts[TEXT_COUNT]);
