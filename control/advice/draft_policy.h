/*
 * Compiles a draft, which is a policy that need not be in force, and evaluates recorded events
 * under it. One thread at a time.
 */
#pragma once

#include "advice/event_parse.h"
#include "config/config.h"

/* Start with zeros, and end by freeing the arena. */
struct draft {
	struct arena arena;
	const struct global_config *global;
	struct strmap *sandboxes; /* by id, the definitions whose own `allow` counts */
	struct strmap *generations; /* by id, those sandboxes' generations; NULL if any will do */
	const struct policy *policy;
	/* The policy that is now saved under a name, or NULL if that is not known. */
	const struct policy *(*find_saved)(struct draft *draft, const char *name);
	bool is_live; /* the global settings and the sandboxes are a running gateway's own */
};

/* Sets the reader's arena. Like a PUT, it ignores the keys that the API adds to a policy. */
const struct policy *draft_compile(struct arena *arena, struct reader *reader,
				   const struct node *root, const char *name);
/* Like draft_compile(), into the draft's own `policy`. */
void draft_read(struct draft *draft, struct reader *reader, const struct node *root,
		const char *name);

/*
 * If the site's settings are not known, takes each credential that the draft's policy names to
 * exist for all hosts, and each model to have a price of 0.
 */
void draft_assume_site(struct draft *draft);

/* The definition that holds the own `allow` of the event's sandbox, or NULL. */
const struct sandbox_def *draft_find_sandbox(const struct draft *draft,
					     const struct advice_event *event);
/* The event's sandbox, under the draft. */
struct sandbox_def draft_def_for_event(const struct draft *draft, const struct advice_event *event);
/* Evaluates a lookup, a request or a connection, in the same order as the workers. */
struct policy_verdict draft_eval(const struct draft *draft, const struct advice_event *event);
/* Evaluates a check of a name that the sandbox had not looked up, starting with its lookup. */
struct policy_verdict draft_eval_check(const struct draft *draft, const struct advice_event *event);

static inline bool
draft_lacks_site(const struct draft *draft)
{
	return !draft->is_live && draft->global->resolver_count == 0;
}
