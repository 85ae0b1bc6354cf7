/*
 * The kinds of request that a preset or an `api` knows at a host, and what each does there.
 * control/config/preset_routes.h describes how they are written. Immutable and pure; any thread.
 */
#pragma once

#include "policy/eval.h"

#define ROUTE_SEGMENTS_MAX 128 /* in a request's path */

/* The names are the keys under which a preset lists its routes. */
/* clang-format off */
#define ROUTE_EFFECTS(X) \
	X(ROUTE_NEVER, "never") \
	X(ROUTE_EXCLUDED, "excluded") \
	X(ROUTE_UNSUPPORTED, "unsupported") \
	X(ROUTE_NOISE, "noise") \
	X(ROUTE_READ, "read") \
	X(ROUTE_WRITE, "write")
/* clang-format on */

enum route_effect {
	ROUTE_EFFECTS(ENUMERATOR) ROUTE_EFFECT_COUNT
};

enum route_keys {
	ROUTE_KEYS_USUAL,
	ROUTE_KEYS_ISSUED, /* by the service itself, so they pass */
	ROUTE_KEYS_SIGNED, /* likewise, and the server refuses a second key beside its signed URL */
	ROUTE_KEYS_HIDDEN, /* in the body or the path, where the proxy cannot remove them */
};

enum route_segment_kind {
	ROUTE_SEGMENT_TEXT,
	ROUTE_SEGMENT_ANY, /* any number of segments */
	ROUTE_SEGMENT_REPO, /* two segments that the rule's `repos` covers */
	ROUTE_SEGMENT_ID, /* one such segment */
};

struct route_segment {
	enum route_segment_kind kind;
	const char *const *patterns; /* of a text, for fnmatch(), and then NULL */
};

struct preset_route {
	enum route_effect effect;
	const char *const *methods; /* ends in NULL; NULL for any request */
	bool websocket; /* it is for upgrades alone, which no other route allows */
	const struct route_segment *segments;
	uint32_t segment_count;
	const char *parameter; /* one that the query must have, or NULL */
	const char *const *values; /* patterns for that parameter, and then NULL */
	const char *query; /* a query that has the parameter, for events; or NULL */
	bool without_repos; /* it is only for rules that have no `repos` */
	enum body_format body_format;
	enum route_keys keys;
	const char *why; /* what a refused client is told, or NULL */
};

/* The first route that matches a request decides. */
struct routes {
	const char *name; /* of the preset or API; with the rule's host, it identifies them */
	const struct preset_route *all;
	uint32_t count;
};

struct route_verdict {
	bool allowed;
	enum reason reason; /* if it is not allowed */
	const char *detail; /* a sentence for the client on why not; it is never freed */
	/* Unless BODY_UNREAD, it is allowed only until that is read. A refusal may have it too. */
	enum body_format body_format;
	bool writes;
	/* The service issues its own tokens for this route, so keys are not judged or removed. */
	bool passes_keys;
	bool is_signed; /* so it gets no credential either */
	/* The route that the request matches, even if `repos` excludes it; or NULL. */
	const struct preset_route *route;
};

/*
 * Judges a request by `rule->routes`, `repos` and `may_write`: its method and the override, its
 * path and query, whether it has a body or asks for a WebSocket, and `body->writes` once that is
 * known. Models, server tools and the keys in headers are left to the caller. The request must have
 * a method.
 */
struct route_verdict routes_eval(const struct rule *rule, const struct app_request *request);
/* Whether any of them is a model call. */
bool routes_call_models(const struct routes *routes);
