/* Requests, decides and lists approvals. Any thread. */
#pragma once

#include "check/approval_db.h"
#include "check/approved_destination.h"
#include "check/checks.h"

#define APPROVALS_TIMEOUT (15 * MINUTE) /* for an answer, unless the requester sets another */
#define APPROVALS_REQUEST_MAX (64 * KIB) /* of JSON */

struct approvals_request {
	struct approved_fields fields;
	uint64_t duration;
	uint64_t timeout;
	const char *why; /* may be NULL */
};

struct approvals_decision {
	enum approval_status status; /* approved or refused */
	const char *note; /* each may be NULL */
	const char *hash;
};

struct result approvals_ask(struct checks *checks, const struct checks_caller *caller,
			    const struct approvals_request *request);
/*
 * For a tool call that needs approval: uses up an approved request, finds the pending or refused
 * one, or creates one. On success the result has no body, and the caller frees `approval`. A dry
 * run changes nothing, and may find no approval.
 */
struct result approvals_use_or_ask(struct checks *checks, const struct checks_caller *caller,
				   const struct sandbox_snapshot *snapshot, const json_t *request,
				   struct approval *approval);
struct result approvals_decide(struct checks *checks, const struct actor *actor, const char *id,
			       const struct approvals_decision *decision);

struct result approvals_get(struct checks *checks, const char *id);
struct result approvals_list(struct checks *checks, const struct approval_filter *filter,
			     uint32_t limit);
/* How many approvals have reached that status since the start. */
uint64_t approvals_count_changes(struct checks *checks, enum approval_status status);
