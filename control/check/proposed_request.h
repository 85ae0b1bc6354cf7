/*
 * The request that a check or `explain` asks about. The proxy's own readers find its keys and its
 * model, so that it gets the verdict that the proxy would give. One thread at a time.
 */
#pragma once

#include "config/url.h"
#include "policy/dry_run.h"
#include "util/arena.h"

#define PROPOSED_CONDITIONS_MAX 5

/* As the caller gave them. All but `url` may be NULL or 0. */
struct proposed_fields {
	const char *url; /* or HOST:PORT */
	const char *method;
	uint64_t size;
	const char *key; /* "placeholder" or "own" */
	const char *model;
	const char *const *server_tools; /* ends in NULL */
};

/* Start with `arena` set and the rest zero. It points into itself, and so cannot be copied. */
struct proposed_request {
	struct arena *arena;
	const char *field; /* the member of struct proposed_fields that `error` is about */
	const char *error;

	struct url url;
	struct dry_run_request run;
	const char *model;
	uint32_t server_tools;
	struct request_body body;
	bool is_too_large; /* for the proxy, which would have to read its body */
};

/* These two return false with `error` set. */
bool proposed_request_parse(struct proposed_request *request, const struct proposed_fields *fields);
/*
 * Gives the request the body that the rules would have the proxy read. What the caller has not said
 * of it is taken to be harmless: it only reads, and names a model that the rules allow.
 */
bool proposed_request_add_body(struct proposed_request *request, const struct sandbox_def *def);

/* The verdict by the rules alone. `run` is the request's, or a changed copy of that. */
struct policy_verdict proposed_request_eval(const struct proposed_request *request,
					    const struct dry_run_request *run,
					    const struct sandbox_def *def);
/* What the body of an allowed request must satisfy, as sentences and then NULL. */
const char *const *proposed_request_conditions(const struct proposed_request *request,
					       const struct sandbox_def *def);
