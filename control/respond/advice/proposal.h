/* The rules that a run's needs call for, each with a note of what was seen. One thread at a time.
 */
#pragma once

#include "respond/advice/draft.h"
#include "respond/advice/needs.h"

/* Each list holds objects of a `rule`, as a policy has it, and a `note`. */
struct proposal {
	struct needs *needs;
	struct reader reader; /* of presets; its arena is for notes too */
	json_t *allow;
	json_t *ignore;
	size_t folded; /* names that wildcards stand for */
};

/* Takes the uses out of `needs`, and fills `allow`. */
void proposal_allow(struct proposal *proposal);
/* Fills `ignore` from the lookups that `draft`, which is compiled from `allow`, denies. */
void proposal_ignore(struct proposal *proposal, const struct draft *draft);

/* What those two share. */
const struct preset *proposal_background(struct proposal *proposal);
bool proposal_lists(const struct preset *preset, const char *name);
