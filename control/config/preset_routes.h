/*
 * Reads the routes in a preset's file. One thread for each reader.
 *
 * Under `routes`, a key is host patterns with spaces between them, and its value is a list. A host
 * that no key covers has `read: GET` for every path. Each entry of a list has one route, or a list
 * of them, under its effect:
 *
 *   read         allowed; with the `body` of a model call, it is one
 *   write        allowed under `access: write`
 *   noise        refused as `noise`, because a healthy tool sends it unasked
 *   unsupported  refused as `protocol_denied`: a call that the gateway cannot read
 *   excluded     refused as `route_denied`, because a healthy task may need it
 *   never        refused as `path_denied`, which is a violation
 *
 * The first route that matches decides. A request that none matches is a violation, unless it is a
 * GET, HEAD or OPTIONS without a body, which is `route_denied`.
 *
 * A route is METHODS PATH, or METHODS PATH?PARAMETER=VALUE. `|` separates the choices of a method,
 * of a segment or of a value. A segment or value is a shell pattern, which matches decoded text in
 * any letter case. GET covers HEAD, ANY covers all methods, and WEBSOCKET is a GET that upgrades.
 * A value that cannot be read matches, so a route with a parameter must allow less than the routes
 * after it. In place of a segment there may be:
 *
 *   **           any number of segments, or none
 *   {repo}       an owner and a name that the rule's `repos` covers, if it has any
 *   {id}         likewise, a repository's number
 *   {project}    likewise, one of the rule's `projects`
 *
 * An entry may also have:
 *
 *   below          a path, or a list of them, that goes before each route's
 *   body           the format in which the proxy reads the body first (policy/request_body.h)
 *   keys           `issued` where the service's own tokens pass; `signed` where they do, and no
 *                  credential may be attached; or `hidden` where a key is in the body or the
 *                  path, so that the route needs `sandbox_keys`
 *   without_repos  true if the routes are only for a rule that lists no repositories
 *   why            what a refused client is told; `never` must have it
 *
 * An entry {api: NAME} stands for the list under `api` in the preset of that name, whose own
 * entries have neither `api` nor `below`.
 */
#pragma once

#include "config/reader.h"
#include "policy/rule.h"
#include "util/strmap.h"

/* What the routes of a preset have, which decides the options that a rule may give it. */
struct route_features {
	bool writes;
	bool models;
	bool repos;
	bool projects;
};

struct routes_reader {
	struct reader *reader;
	const char *name; /* of the preset */
	const struct strmap *apis; /* from a preset's name to its list under `api` */
	struct route_features features; /* of all that has been read */
};

/* Reads a list of entries, with `below` before the paths of each that has none of its own. */
const struct routes *preset_routes_read(struct routes_reader *routes, const struct node *node,
					const char *below);
/* The routes of a host that has none of its own. */
const struct routes *preset_routes_default(struct routes_reader *reader);
