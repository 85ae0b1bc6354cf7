/*
 * The kinds of request that a preset or an `api` knows at a host, and what each does there.
 * configs/presets/README.md describes how they are written. Immutable and pure; any thread.
 */
#pragma once

#include "policy/eval.h"

struct route;

/* The first route that matches a request decides. */
struct routes {
	const char *name; /* of the preset or API; with the rule's host, it identifies them */
	const struct route *all;
	uint32_t count;
};

struct route_verdict {
	bool allowed;
	/* If it is not: `method_denied`, `path_denied`, `protocol_denied` or `noise`. */
	enum reason reason;
	const char *detail; /* a sentence for the client on why not; it is never freed */
	/* Unless BODY_UNREAD, it is allowed only until the body is read. A refusal may have it too.
	 */
	enum body_format body_format;
	bool writes;
	/* The service issues tokens of its own for this route, so keys are not judged or removed.
	 */
	bool passes_keys;
};

/*
 * Judges a request by `rule->routes`, `repos` and `may_write`: its method and the override, its
 * path and query, whether it has a body or asks for a WebSocket, and `body->writes` once that is
 * known. Models, server tools and keys are left to the caller. The request must have a method.
 */
struct route_verdict routes_eval(const struct rule *rule, const struct app_request *request);
