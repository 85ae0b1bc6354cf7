/*
 * Answers "would this be allowed?" for a URL or HOST:PORT: parses the request, evaluates it in the
 * same order as the workers, and puts the verdict in words. One thread at a time.
 */
#pragma once

#include "check/proposed_request.h"
#include "config/config.h"

struct explain_request {
	const struct sandbox_def *def;
	struct prefix own; /* the address of a network's sandbox, if its id gives one */
	struct proposed_request proposed;
};

/* Sets `def` and `own`. False if the file defines no such sandbox, and no network makes one. */
bool explain_find_sandbox(const struct config *config, const char *id,
			  struct explain_request *request);
/* Where a rule that the verdict names was written. */
const struct rule_origin *explain_rule_origin(const struct config *config,
					      const struct explain_request *request,
					      const struct rule *rule);

#define EXPLAIN_NOTES_MAX 4

/* Start with `arena` set and the rest zero. */
struct explanation {
	struct arena *arena;
	struct explain_request request; /* its `proposed` has any error */

	struct dry_run_result result;
	const char *summary;
	const char *role; /* of the verdict's rule: "allow", "deny", "ignore" or "closest" */
	const char *missing; /* the rule that would allow it, or NULL */
	const char *change; /* or else the keys to set on the closest rule, or NULL */
	bool inspected;
	const char *keys; /* what becomes of an allowed, inspected request's keys, or NULL */
	const char *const *conditions; /* on its body; ends in NULL */
	const char *mode; /* what monitor mode makes of it, or NULL */
	const char *notes[EXPLAIN_NOTES_MAX];
	uint32_t note_count;
};

/* Fills `request` except for its sandbox. `protocol` may be NULL. False after an error. */
bool explain_parse(struct explanation *explanation, const struct proposed_fields *fields,
		   const char *protocol);
/*
 * Call once the request has its sandbox. A name is assumed to resolve to a public address, and an
 * address not to have been looked up. False after an error.
 */
bool explain_eval(struct explanation *explanation, const struct config *config);
