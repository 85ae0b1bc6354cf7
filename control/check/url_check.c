/* Checks a proposed request for a URL. The sandbox's worker evaluates it. */
#include "check/approved_destination.h"
#include "check/internal.h"
#include "config/lint/well_known_hosts.h"
#include "config/rule.h"
#include "registry/spending.h"

static struct result
read_url(const char *text, struct url *url)
{
	const char *problem = url_parse(text, url);

	if (problem == NULL && strchr(url->host, '*') != NULL)
		problem = "is a pattern; ask about one name";
	return problem ? result_error(RESULT_INVALID, "url", "url: '%.200s' %s", text, problem)
		       : REGISTRY_OK;
}

/* The strings of the check are allocated in the arena. */
static struct result
read_request(struct arena *arena, const struct checks_url *request, struct worker_check *check)
{
	char method[HTTP_METHOD_MAX + 1];
	struct url url;
	struct result result = read_url(request->url, &url);

	if (!result_is_ok(result))
		return result;
	if (!rule_parse_method(request->method ?: "GET", method))
		return result_error(RESULT_INVALID, "method",
				    "method: '%.80s' is not an HTTP method", request->method);
	check->proposed = (struct dry_run_request){arena_strdup(arena, url.host), url.is_address,
						   url.protocol};
	check->addr = url.addr;
	check->port = url.port;
	check->proposed.size = request->size;
	if (url.protocol == PROTOCOL_NONE && request->method != NULL)
		return result_error(RESULT_INVALID, "method",
				    "method: needs a URL, and not HOST:PORT");
	if (url.protocol == PROTOCOL_NONE && well_known_needs_tcp(url.port))
		check->proposed.protocol = PROTOCOL_TCP;
	if (url.protocol == PROTOCOL_NONE)
		return REGISTRY_OK;
	check->proposed.method = span_of_text(arena_strdup(arena, method));
	check->proposed.path =
		span_of_text(arena_format(arena, "%s%.*s", url.rest[0] == '/' ? "" : "/",
					  (int)strcspn(url.rest, "#"), url.rest));
	return REGISTRY_OK;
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

/* The worker knows no budget of tokens or money, so it is told of one that has nothing left. */
static enum reason
find_exhausted(struct checks *checks, const struct sandbox_snapshot *snapshot,
	       const struct worker_check *check)
{
	struct dry_run_result result;

	dry_run_eval_rules(snapshot->def, &check->proposed, &check->addr, check->port,
			   ADDR_OWNER_NONE, &result);
	enum body_format format = result.verdict.body_format;

	if (!result.verdict.allowed || !result.verdict.is_budgeted ||
	    format == BODY_ANTHROPIC_COUNT || format == BODY_OPENAI_COUNT ||
	    format == BODY_GEMINI_COUNT)
		return REASON_NONE;
	const struct spending_account account =
		spending_account_of(snapshot->def, snapshot->state.generation, &result.verdict);

	return registry_spending_find_exhausted(checks->registry, &account);
}

static struct result
eval(struct checks *checks, const struct checks_caller *caller,
     const struct sandbox_snapshot *snapshot, struct worker_check *check)
{
	check->limit = find_exhausted(checks, snapshot, check);
	struct result result = checks_ask_worker(checks, snapshot, check);

	if (!result_is_ok(result))
		return result;
	struct check_response response = checks_make_response(&check->result);

	if (response.verdict == VERDICT_ALLOW && response.rule != NULL &&
	    strncmp(response.rule, APPROVED_RULE_PREFIX, strlen(APPROVED_RULE_PREFIX)) == 0)
		response.approval = response.rule + strlen(APPROVED_RULE_PREFIX);
	if (response.verdict != VERDICT_ALLOW && !caller->dry_run)
		audit_refusal(checks, caller, snapshot, check);
	return checks_respond(checks, caller, CHECKS_REQUEST, &response);
}

struct result
checks_eval_url(struct checks *checks, const struct checks_caller *caller,
		const struct checks_url *request)
{
	struct worker_check check = {.kind = CHECK_REQUEST, .dry_run = caller->dry_run};
	struct sandbox_snapshot snapshot = {0};
	arena_auto_t arena = {0};
	struct result result = read_request(&arena, request, &check);

	if (result_is_ok(result))
		result = lookup_snapshot(checks->registry, caller->sandbox, caller->if_match,
					 &snapshot);
	if (result_is_ok(result))
		result = eval(checks, caller, &snapshot, &check);
	snapshot_free(&snapshot);
	return result;
}
