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

/* The rest is for the proposal's own files. */
#define PROPOSAL_HTTP_PORT 80
#define PROPOSAL_TLS_PORT 443

/* Takes out the uses that a preset covers, adding its rule, and those of background traffic. */
void proposal_presets(struct proposal *proposal);
/* The members of a set, between commas; the first TERMS_LIST_MAX at most. */
const char *proposal_join(struct arena *arena, json_t *set);
/* A group is the uses that one rule covers. */
void proposal_absorb(struct memory *memory, json_t *group, json_t *use);
void proposal_add_rule(struct proposal *proposal, json_t *rule, json_t *group, const char *remark);
enum protocol proposal_protocols(const json_t *use);
const struct preset *proposal_background(struct proposal *proposal);
bool proposal_lists(const struct preset *preset, const char *name);
