#include "check/approvals.h"

#include <inttypes.h>

#include "base/clock.h"
#include "check/approved_inspection.h"
#include "check/internal.h"

#define PAGE_BYTES_MAX (4 * MIB)
#define CLOSED_UNSTORED                                                                            \
	"the disk takes nothing, so the approval stands; the sandbox's approved destinations are " \
	"closed until a restart or its next decision, so refuse it again once there is room"

/* What the job of a request, and that of a decision, work on. */
struct request_job {
	struct checks *checks;
	const struct checks_caller *caller;
	struct approval *approval;
};

struct decision_job {
	struct checks *checks;
	const struct actor *actor;
	const char *id;
	const struct approvals_decision *decision;
	struct approval approval;
};

static struct result
check_limits(struct checks *checks, uint64_t generation)
{
	if (approval_db_count_live(checks->store, generation) >= APPROVALS_LIVE_PER_SANDBOX_MAX)
		return result_error(RESULT_CONFLICT, NULL,
				    "a sandbox may have %d approvals pending or in force",
				    APPROVALS_LIVE_PER_SANDBOX_MAX);
	if (checks->live >= APPROVALS_LIVE_MAX)
		return result_error(RESULT_CONFLICT, NULL,
				    "at most %d approvals may be pending or in force",
				    APPROVALS_LIVE_MAX);
	return REGISTRY_OK;
}

/* Whoever repeats a request has asked too, and so may not approve it. */
static struct result
add_requester(struct checks *checks, struct approval *pending, const char *token)
{
	if (approval_was_asked_by(pending, token))
		return REGISTRY_OK;
	if (!approval_add_requester(pending, token))
		return result_error(RESULT_CONFLICT, NULL,
				    "too many tokens have asked for approval %s", pending->id);
	approval_db_put(checks->store, pending);
	return REGISTRY_OK;
}

/* Whether an earlier approval of the same request is the answer to this one. */
static bool
is_reusable(const struct approval *earlier, uint64_t now)
{
	if (earlier->record == NULL || earlier->expires <= now)
		return false;
	if (earlier->duration > 0)
		return earlier->status == APPROVAL_PENDING;
	return earlier->status <= APPROVAL_REFUSED;
}

/*
 * Inside a transaction. Replaces the new `approval` by a reusable earlier one. In a dry run without
 * one, `approval` becomes zeros.
 */
static struct result
store_request(struct checks *checks, const struct checks_caller *caller, struct approval *approval,
	      bool *has_changed)
{
	uint64_t now = clock_now();
	struct approval earlier = approval_db_find_latest(checks->store, approval->hash, now);

	if (!is_reusable(&earlier, now))
		approval_free(&earlier);
	if (earlier.record != NULL || caller->dry_run) {
		approval_free(approval);
		*approval = earlier;
	}
	if (caller->dry_run || approval->status == APPROVAL_REFUSED)
		return REGISTRY_OK;
	if (approval->status == APPROVAL_PENDING && approval->number != 0)
		return add_requester(checks, approval, caller->actor->token);
	struct result result =
		approval->number == 0 ? check_limits(checks, approval->generation) : REGISTRY_OK;

	if (approval->status == APPROVAL_APPROVED)
		approval_use(approval, now);
	*has_changed = result_is_ok(result);
	if (*has_changed)
		approval_db_put(checks->store, approval);
	return result;
}

/* A job. RESULT_CREATED means that an approval was created or used, and that this is stored. */
static struct result
run_request(void *context)
{
	struct request_job *job = context;
	bool has_changed = false;

	store_begin(job->checks->store);
	struct result result = store_request(job->checks, job->caller, job->approval, &has_changed);

	if (has_changed)
		approval_events_store_audit(job->checks, job->approval, job->caller->actor);
	if (!checks_commit(job->checks)) {
		json_decref(result.body);
		return registry_error_disk();
	}
	if (!has_changed)
		return result;
	approval_events_write(job->checks, job->approval, job->caller->actor);
	return (struct result){RESULT_CREATED, NULL};
}

static struct result
submit(struct checks *checks, const struct checks_caller *caller, struct approval *approval)
{
	struct result result = state_run(checks->registry, run_request,
					 &(struct request_job){checks, caller, approval});

	if (result.status == RESULT_CREATED)
		journal_sync(checks->journal);
	return result;
}

struct result
approvals_use_or_ask(struct checks *checks, const struct checks_caller *caller,
		     const struct sandbox_snapshot *snapshot, const json_t *request,
		     struct approval *approval)
{
	if (json_dumpb(request, NULL, 0, JSON_COMPACT) > APPROVALS_REQUEST_MAX)
		return result_error(RESULT_TOO_LARGE, "parameters",
				    "a call that needs approval may have %d KiB of JSON, as the "
				    "approver must see all of it",
				    (int)(APPROVALS_REQUEST_MAX / KIB));
	*approval = approval_create(snapshot, request, 0, APPROVALS_TIMEOUT, caller->actor->token,
				    NULL);
	return submit(checks, caller, approval);
}

/* Refuses a destination that would stay closed even if it were approved, and completes its rule. */
static struct result
validate_destination(struct checks *checks, const struct sandbox_snapshot *snapshot,
		     const struct url *url, json_t *rule)
{
	struct worker_check check = {
		.dry_run = true,
		.proposed = {url->host, url->is_address, url->protocol & PROTOCOL_TLS},
		.addr = url->addr,
		.port = url->port,
	};
	struct result result = checks_ask_worker(checks, snapshot, &check);

	if (!result_is_ok(result))
		return result;
	if (check.result.by_deny)
		return result_error(RESULT_CONFLICT, "destination",
				    "the policy denies '%s', and no approval overrides 'deny'",
				    check.result.rule);
	if (check.result.reason == REASON_LATERAL || check.result.reason == REASON_CONTAINED)
		return result_error(RESULT_CONFLICT, NULL, "%s, which no approval overrides",
				    reason_text(check.result.reason));
	result = approved_inspection_fit(rule, url, snapshot->def, &check.result);
	return result_is_ok(result) ? checks_require_journal(checks) : result;
}

/* Adds to the record what an approver must know. */
static void
describe_destination(json_t *record, const json_t *rule, const struct url *url,
		     const struct sandbox_def *def)
{
	arena_auto_t arena = {0};

	json_object_set_new(
		record, "opens",
		json_sprintf("%s%s%s", approved_destination_describe(&arena, rule, url),
			     approved_inspection_describe(&arena, rule, url, def),
			     config_policy_of(def->policy)->private_data
				     ? " The sandbox's policy says that it holds private data."
				     : ""));
	if (approved_inspection_needs_admin(rule, url, def))
		json_object_set_new(record, "needs_admin", json_true());
}

struct result
approvals_ask(struct checks *checks, const struct checks_caller *caller,
	      const struct approvals_request *request)
{
	struct sandbox_snapshot snapshot;
	struct url url;
	struct result rule = approved_destination_parse(&request->fields, &url);

	if (!result_is_ok(rule))
		return rule;
	struct result result =
		lookup_snapshot(checks->registry, caller->sandbox, caller->if_match, &snapshot);

	if (result_is_ok(result))
		result = validate_destination(checks, &snapshot, &url, rule.body);
	if (result_is_ok(result)) {
		struct approval approval =
			approval_create(&snapshot, rule.body, request->duration, request->timeout,
					caller->actor->token, request->why);

		describe_destination(approval.record, rule.body, &url, snapshot.def);
		result = submit(checks, caller, &approval);
		if (result_is_ok(result))
			result.body = approval_to_json(&approval);
		approval_free(&approval);
	}
	snapshot_free(&snapshot);
	json_decref(rule.body);
	return result;
}

static struct result
refuse_unknown(const char *id)
{
	return result_error(RESULT_NOT_FOUND, NULL, "there is no approval '%.200s'", id);
}

static struct result
refuse_unread(void)
{
	return result_error(RESULT_UNAVAILABLE, NULL, "the approvals cannot be read: %s",
			    store_error());
}

/* Inside a transaction. A requester must not be able to approve through a token that it created. */
static struct result
check_ancestors(struct store *store, const struct approval *approval, const char *token)
{
	json_auto_t *ancestors = tokens_ancestors_since(store, token, approval->number);

	if (ancestors == NULL)
		return result_error(RESULT_UNAUTHENTICATED, NULL, "the token has been revoked");
	for (size_t i = 0; i < json_array_size(ancestors); i++) {
		const char *ancestor = json_string_value(json_array_get(ancestors, i)) ?: "";

		if (approval_was_asked_by(approval, ancestor))
			return result_error(RESULT_FORBIDDEN, NULL,
					    "the token '%s' was made since the request and "
					    "descends from '%s', which asked, so another must "
					    "decide it",
					    token, ancestor);
	}
	return REGISTRY_OK;
}

static struct result
validate_decision(const struct approval *approval, const struct actor *actor,
		  const struct approvals_decision *decision)
{
	bool approves = decision->status == APPROVAL_APPROVED;

	if (approves && approval_was_asked_by(approval, actor->token))
		return result_error(RESULT_FORBIDDEN, NULL,
				    "the token '%s' asked for this, so another must approve it",
				    actor->token);
	if (approves && !actor->is_admin && json_object_get(approval->record, "needs_admin"))
		return result_error(
			RESULT_FORBIDDEN, NULL,
			"approval %s uses a credential that the sandbox's policy does not "
			"send to that host, so an admin must approve it",
			approval->id);
	if (decision->hash != NULL && strcasecmp(decision->hash, approval->hash) != 0)
		return result_error(RESULT_CONFLICT, "hash", "that is not the hash of approval %s",
				    approval->id);
	if (approves ? approval->status != APPROVAL_PENDING : !approval_is_live(approval))
		return result_error(RESULT_CONFLICT, NULL, "approval %s is %s already",
				    approval->id, approval_status_names[approval->status]);
	return REGISTRY_OK;
}

/* Inside a transaction. `*closes` is set if the decision revokes an open destination. */
static struct result
store_decision(struct decision_job *job, bool *closes)
{
	struct store *store = job->checks->store;
	struct approval *approval = &job->approval;
	uint64_t now = clock_now();

	*approval = approval_db_find(store, job->id, now);
	if (approval->record == NULL)
		return refuse_unknown(job->id);
	struct result result = validate_decision(approval, job->actor, job->decision);

	if (result_is_ok(result) && approval->status == APPROVAL_PENDING)
		result = check_ancestors(store, approval, job->actor->token);
	if (!result_is_ok(result))
		return result;
	if (lookup_present(job->checks->registry, approval->generation) == NULL)
		return result_error(RESULT_CONFLICT, NULL, "the sandbox of approval %s has ended",
				    job->id);
	*closes = approval->status == APPROVAL_APPROVED && approval->duration > 0;
	approval_decide(approval, job->decision->status, job->actor->token, job->decision->note,
			now);
	approval_db_put(store, approval);
	approval_events_store_audit(job->checks, approval, job->actor);
	if (approval->status == APPROVAL_REFUSED)
		store_set_priority(store, STORE_URGENT);
	return REGISTRY_OK;
}

/* A job. A revoked destination closes even if the decision cannot be stored. */
static struct result
run_decision(void *context)
{
	struct decision_job *job = context;
	struct checks *checks = job->checks;
	const struct approval *approval = &job->approval;
	bool closes = false;

	store_begin(checks->store);
	struct result result = store_decision(job, &closes);
	bool changes_rules = result_is_ok(result) && approval->duration > 0;
	const struct approved_rules *rules =
		changes_rules ? approved_destination_rules(checks->store, approval->generation,
							   clock_now())
			      : NULL;

	if (checks_commit(checks)) {
		if (result_is_ok(result))
			approval_events_write(checks, approval, job->actor);
	} else {
		json_decref(result.body);
		result = closes ? result_error(RESULT_NOT_STORED, NULL, CLOSED_UNSTORED)
				: registry_error_disk();
		changes_rules = closes;
	}
	if (changes_rules)
		registry_set_approved_rules(checks->registry, approval->generation,
					    result_is_ok(result) ? rules : NULL);
	if (rules != NULL)
		ref_put(rules->ref);
	return result;
}

struct result
approvals_decide(struct checks *checks, const struct actor *actor, const char *id,
		 const struct approvals_decision *decision)
{
	struct decision_job job = {checks, actor, id, decision};
	struct result result = decision->status == APPROVAL_APPROVED
				       ? checks_require_journal(checks)
				       : REGISTRY_OK;

	if (result_is_ok(result))
		result = state_run(checks->registry, run_decision, &job);
	if (result_is_ok(result)) {
		journal_sync(checks->journal);
		result = checks_await_workers(checks)
				 ? (struct result){RESULT_OK, approval_to_json(&job.approval)}
				 : registry_error_unconfirmed();
	}
	approval_free(&job.approval);
	return result;
}

struct result
approvals_get(struct checks *checks, const char *id)
{
	store_begin(checks->reader);
	struct approval approval = approval_db_find(checks->reader, id, clock_now());
	struct result result;

	if (!store_commit(checks->reader))
		result = refuse_unread();
	else if (approval.record == NULL)
		result = refuse_unknown(id);
	else
		result = (struct result){RESULT_OK, approval_to_json(&approval)};
	approval_free(&approval);
	return result;
}

struct result
approvals_list(struct checks *checks, const struct approval_filter *filter, uint32_t limit)
{
	json_auto_t *list = json_array();
	struct approval approval;
	uint64_t last = 0;
	size_t bytes = 0;

	store_begin(checks->reader);
	sqlite3_stmt *rows = approval_db_query(checks->reader, filter, clock_now());

	while (approval_db_next(checks->reader, rows, &approval) && json_array_size(list) < limit &&
	       bytes <= PAGE_BYTES_MAX) {
		json_array_append_new(list, approval_to_json(&approval));
		bytes += json_dumpb(approval.record, NULL, 0, JSON_COMPACT);
		last = approval.number;
		approval_free(&approval);
	}
	bool has_more = approval.record != NULL;

	approval_free(&approval);
	if (!store_commit(checks->reader))
		return refuse_unread();
	return (struct result){RESULT_OK,
			       json_pack("{sO so?}", "approvals", list, "next_cursor",
					 has_more ? json_sprintf("%" PRIu64, last) : NULL)};
}

uint64_t
approvals_count_changes(struct checks *checks, enum approval_status status)
{
	return checks->changes[status];
}
