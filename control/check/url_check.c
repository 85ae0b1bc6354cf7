/* Checks a proposed request for a URL. The sandbox's worker evaluates it. */
#include "check/approved_destination.h"
#include "check/internal.h"
#include "registry/spending.h"

struct result
checks_refuse_proposed(const struct proposed_request *request)
{
	return result_error(RESULT_INVALID, request->field, "%s: %s", request->field,
			    request->error);
}

/*
 * A denied check raises the same alert as a denied packet, so this audit event tells the two apart.
 * The path is left out, because it may hold secrets.
 */
static void
audit_refusal(struct checks *checks, const struct checks_caller *caller,
	      const struct sandbox_snapshot *snapshot, const struct worker_check *check)
{
	const char *host = check->proposed.host;
	bool is_v6 = strchr(host, ':') != NULL;
	char note[2 * NAME_SIZE];

	snprintf(note, sizeof(note), "%s%s%s:%u: %s", is_v6 ? "[" : "", host, is_v6 ? "]" : "",
		 check->port, reason_name(check->result.reason));
	const struct audit audit = snapshot_audit(
		snapshot, (struct audit){caller->actor, "sandbox.check", .note = note});

	journal_append_audit(checks->journal, &audit);
	registry_flush_events(checks->registry);
	journal_sync(checks->journal);
}

/* The worker knows no budget of tokens or money, nor how large a body the proxy can read. */
static enum reason
find_limit(struct checks *checks, const struct sandbox_snapshot *snapshot,
	   const struct proposed_request *request)
{
	const struct policy_verdict verdict =
		proposed_request_eval(request, &request->run, snapshot->def);

	if (request->is_too_large)
		return REASON_LIMIT_REQUEST_SIZE;
	if (!verdict.allowed || !verdict.is_budgeted)
		return REASON_NONE;
	const struct spending_account account =
		spending_account_of(snapshot->def, snapshot->state.generation, &verdict);

	return registry_spending_find_exhausted(checks->registry, &account);
}

static json_t *
describe_inspection(const struct sandbox_snapshot *snapshot, const struct proposed_request *request,
		    const struct worker_check_result *result)
{
	const char *const *condition = proposed_request_conditions(request, snapshot->def);
	json_t *conditions = json_array();

	for (; *condition != NULL && result->verdict == VERDICT_ALLOW; condition++)
		json_array_append_new(conditions, json_string(*condition));
	return json_pack("{sb ss? so}", "inspected", result->inspected, "credential",
			 result->credential[0] ? result->credential : NULL, "depends_on_body",
			 conditions);
}

static struct result
eval(struct checks *checks, const struct checks_caller *caller,
     const struct sandbox_snapshot *snapshot, struct proposed_request *request)
{
	if (!proposed_request_add_body(request, snapshot->def))
		return checks_refuse_proposed(request);
	struct worker_check check = {
		.kind = CHECK_REQUEST,
		.dry_run = caller->dry_run,
		.proposed = request->run,
		.addr = request->url.addr,
		.port = request->url.port,
		.limit = find_limit(checks, snapshot, request),
	};
	struct result result = checks_ask_worker(checks, snapshot, &check);

	if (!result_is_ok(result))
		return result;
	struct check_response response = checks_make_response(&check.result);

	if (response.verdict == VERDICT_ALLOW && response.rule != NULL &&
	    strncmp(response.rule, APPROVED_RULE_PREFIX, strlen(APPROVED_RULE_PREFIX)) == 0)
		response.approval = response.rule + strlen(APPROVED_RULE_PREFIX);
	if (response.verdict != VERDICT_ALLOW && check.result.inspected)
		response.detail = check.result.detail ?: response.detail;
	if (response.verdict != VERDICT_ALLOW && !caller->dry_run)
		audit_refusal(checks, caller, snapshot, &check);
	result = checks_respond(checks, caller, CHECKS_REQUEST, &response);
	json_object_update_new(result.body, describe_inspection(snapshot, request, &check.result));
	return result;
}

struct result
checks_eval_url(struct checks *checks, const struct checks_caller *caller,
		const struct proposed_fields *fields)
{
	struct sandbox_snapshot snapshot = {0};
	arena_auto_t arena = {0};
	struct proposed_request request = {&arena};

	if (!proposed_request_parse(&request, fields))
		return checks_refuse_proposed(&request);
	struct result result =
		lookup_snapshot(checks->registry, caller->sandbox, caller->if_match, &snapshot);

	if (result_is_ok(result))
		result = eval(checks, caller, &snapshot, &request);
	snapshot_free(&snapshot);
	return result;
}
