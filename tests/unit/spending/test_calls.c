/* Decisions on model calls, against a real state.db. The tests play the workers' part. */
#include <stdio.h>

#include "../config/fixture.h"
#include "../events/journal_fixture.h"
#include "config/units.h"
#include "spending/calls.h"
#include "spending/report.h"
#include "store/rows.h"

#define HOST "llm.example"
#define NO_ANSWER REASON_COUNT
#define CALLS_MAX 8192

#define FILE_WITH(credential, rules, policy, labels)                                           \
	"resolvers: 198.51.100.53\n"                                                           \
	"credentials: {key: {file: /key, header: x-key, hosts: [" HOST "], " credential "}}\n" \
	"policies: {p: {allow: [" rules "], " policy "}}\n"                                    \
	"sandboxes:\n"                                                                         \
	"  - {id: one, addresses: 192.0.2.1, policy: p, labels: {" labels "}}\n"               \
	"  - {id: two, addresses: 192.0.2.2, policy: p, labels: {run: a}}\n"                   \
	"  - {id: three, addresses: 192.0.2.3, policy: p}\n"
#define RULE(keys) "{host: " HOST ", api: openai, credential: key, " keys "}"
#define WITH_RULE(keys) FILE_WITH("", RULE(keys), "", "")
#define PER_RUN(labels) FILE_WITH("limits: {tokens: 1000, per: run}", RULE(""), "", labels)

/* A sandbox's generation. */
enum {
	ONE = 1,
	TWO,
	THREE,
};

/* What a call asks for. Its tokens cost a millionth each, and ten times that for output. */
struct ask {
	uint64_t generation;
	uint64_t input;
	uint64_t output;
	const char *model; /* "m" unless it is set */
	const char *previous;
	uint16_t rereads;
	uint32_t stored_items;
	const char *host; /* HOST unless it is set */
};

static const struct price price = {"*", MONEY_UNIT, 10 * MONEY_UNIT, 0, MONEY_UNIT};

static struct store *store;
static struct spending_calls *calls;
static const struct config *config;
static uint64_t now, call_count;
static uint64_t generations[CALLS_MAX];
static struct model_call_answer answers[CALLS_MAX];

static void
open_store(void)
{
	store = store_open(fixture_dir);
	CU_ASSERT_PTR_NOT_NULL_FATAL(store);
	calls = spending_calls_create();
}

static void
close_store(void)
{
	spending_calls_destroy(calls);
	store_close(store);
}

static void
start(const char *yaml)
{
	fixture_dir_create();
	open_store();
	config = load("%s", yaml);
	now = HOUR;
	call_count = 0;
	store_begin(store);
	for (uint64_t generation = ONE; generation <= THREE; generation++)
		store_put_definition(store, generation, "id", "file", "{}");
	CU_ASSERT(store_commit(store));
}

static void
stop(void)
{
	close_store();
	fixture_dir_remove();
}

/* Nothing but what was committed is left, as after a crash. */
static void
restart(void)
{
	close_store();
	open_store();
}

static bool
sync_calls(void)
{
	bool is_stored =
		!spending_calls_have_work(calls, now) || spending_calls_store(calls, store, now);
	struct model_call_answers *taken = spending_calls_take_answers(calls);

	for (size_t i = 0; taken != NULL && i < taken->count; i++)
		answers[taken->all[i].number] = taken->all[i];
	if (taken != NULL)
		ref_put(&taken->ref);
	return is_stored;
}

static struct spending_account
account_of(uint64_t generation, const char *model)
{
	const struct sandbox_def *def = &config->sandboxes[generation - 1];
	const char *name = HOST;
	struct request_body body = {0};
	const struct app_request request = {PROTOCOL_TLS, name, BYTES("POST"),
					    BYTES("/v1/responses"), .body = &body};

	snprintf(body.model, sizeof(body.model), "%s", model);
	struct policy_verdict verdict = eval_request(
		def,
		&(struct destination){NULL, 443, PROTOCOL_TCP, .names = &name, .name_count = 1},
		&request);

	/* The file has no prices, so a `spend` makes it a denial, without the credential. */
	verdict.credential = config->global.credentials;
	return spending_account_of(def, generation, &verdict);
}

/* Returns the call's number. */
static uint64_t
queue(struct ask ask)
{
	struct model_call_message *message = calloc(1, sizeof(*message));
	struct model_call_begin *begin = &message->begin;

	CU_ASSERT_FATAL(call_count < CALLS_MAX);
	message->number = call_count;
	*begin = (struct model_call_begin){account_of(ask.generation, ask.model ?: "m"),
					   .is_awaited = true,
					   .input = ask.input,
					   .output = ask.output,
					   .rereads = ask.rereads,
					   .stored_items = ask.stored_items,
					   .price = price};
	snprintf(begin->host, sizeof(begin->host), "%s", ask.host ?: HOST);
	snprintf(begin->model, sizeof(begin->model), "%s", ask.model ?: "m");
	snprintf(begin->previous_response, sizeof(begin->previous_response), "%s",
		 ask.previous ?: "");
	ref_get(begin->account.def->ref);
	generations[call_count] = ask.generation;
	answers[call_count].reason = NO_ANSWER;
	spending_calls_input(calls, message, now);
	return call_count++;
}

static uint64_t
begin(struct ask ask)
{
	uint64_t number = queue(ask);

	sync_calls();
	return number;
}

static void
queue_end(uint64_t number, struct model_call_end end)
{
	struct model_call_message *message = calloc(1, sizeof(*message));

	end.generation = generations[number];
	*message =
		(struct model_call_message){.type = MODEL_CALL_END, .number = number, .end = end};
	spending_calls_input(calls, message, now);
}

static struct model_call_end
having_used(uint64_t input, uint64_t output)
{
	return (struct model_call_end){.was_sent = true,
				       .cost = model_cost_estimate(&price, input, output)};
}

static void
end(uint64_t number, uint64_t input, uint64_t output)
{
	queue_end(number, having_used(input, output));
	sync_calls();
}

/* A whole call, which uses all that it asks for. */
static enum reason
spend(struct ask ask)
{
	uint64_t number = begin(ask);

	end(number, ask.input, ask.output);
	return answers[number].reason;
}

/* The decision on a call that is then not sent. */
static enum reason
probe(struct ask ask)
{
	uint64_t number = begin(ask);

	queue_end(number, (struct model_call_end){0});
	sync_calls();
	return answers[number].reason;
}

#define ASK(...) ((struct ask){__VA_ARGS__})
#define ASSERT_TOKENS_LEFT(generation, tokens)                                              \
	do {                                                                                \
		CU_ASSERT_EQUAL(probe(ASK(generation, tokens)), REASON_NONE);               \
		CU_ASSERT_EQUAL(probe(ASK(generation, (tokens) + 1)), REASON_LIMIT_TOKENS); \
	} while (0)

/* Good until the next call. */
static json_t *
report(uint64_t generation)
{
	static json_t *json;

	json_decref(json);
	store_begin(store);
	json = json_pack(
		"{so so* so}", "models", spending_report_models(store, generation), "spending",
		spending_report_sandbox(store, &config->sandboxes[generation - 1], generation),
		"credential", spending_report_credential(store, config->global.credentials));
	CU_ASSERT(store_commit(store));
	return json;
}

static uint64_t
count_rows(const char *sql)
{
	store_begin(store);
	uint64_t count = store_query_number(store, sql, NULL);

	CU_ASSERT(store_commit(store));
	return count;
}

TEST(a_budget_can_be_spent_to_its_last_token_and_usage_replaces_the_reservation)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	ASSERT_TOKENS_LEFT(ONE, 1000);
	uint64_t call = begin(ASK(ONE, 100, 900));

	ASSERT_MEMBER(report(ONE), "spending.budgets",
		      "[{'scope': 'rule', 'name': '" HOST "', 'unit': 'tokens', 'used': 0,"
		      " 'reserved': 1000, 'limit': 1000}]");
	end(call, 90, 10);
	ASSERT_TOKENS_LEFT(ONE, 900);
	ASSERT_TOKENS_LEFT(TWO, 1000);
	ASSERT_MEMBER(report(ONE), "models",
		      "[{'model': 'm', 'requests': 1, 'input_tokens': 90, 'output_tokens': 10,"
		      " 'spend': 0.00019, 'estimated': 0}]");
	ASSERT_MEMBER(report(TWO), "models", "[]");
	stop();
}

TEST(usage_beyond_the_estimate_counts_in_full)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	end(begin(ASK(ONE, 10, 10)), 1500, 10);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 1)), REASON_LIMIT_TOKENS);
	ASSERT_MEMBER(report(ONE), "spending.input_tokens", "1500");
	stop();
}

TEST(money_is_counted_exactly)
{
	start(WITH_RULE("limits: {spend: 0.003}"));
	for (int i = 0; i < 3; i++)
		CU_ASSERT_EQUAL(spend(ASK(ONE, 500, 50)), REASON_NONE);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 1)), REASON_LIMIT_SPEND);
	stop();
}

TEST(the_rules_the_policys_and_the_credentials_budgets_all_apply)
{
	start(FILE_WITH("limits: {tokens: 900}",
			RULE("models: [m], limits: {tokens: 400}") ", " RULE("models: [other]"),
			"limits: {tokens: 600}", ""));
	ASSERT_TOKENS_LEFT(ONE, 400);
	CU_ASSERT_EQUAL(spend(ASK(ONE, 500, .model = "other")), REASON_NONE);
	ASSERT_TOKENS_LEFT(ONE, 100);
	CU_ASSERT_EQUAL(spend(ASK(TWO, 350)), REASON_NONE);
	ASSERT_TOKENS_LEFT(THREE, 50);
	CU_ASSERT_PTR_NULL(strstr(answers[call_count - 1].detail, "900"));
	stop();
}

TEST(a_call_waits_while_only_reservations_are_in_its_way)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	uint64_t first = queue(ASK(ONE, 0, 600)), second = queue(ASK(ONE, 0, 600));
	uint64_t third = queue(ASK(ONE, 0, 600)), small = begin(ASK(ONE, 0, 100));

	CU_ASSERT(answers[first].reason == REASON_NONE && answers[small].reason == REASON_NONE);
	CU_ASSERT(answers[second].reason == NO_ANSWER && answers[third].reason == NO_ANSWER);
	CU_ASSERT(!spending_calls_have_work(calls, now + MINUTE));
	end(first, 0, 200);
	CU_ASSERT(answers[second].reason == REASON_NONE && answers[third].reason == NO_ANSWER);
	end(second, 0, 201);
	CU_ASSERT(answers[third].reason == REASON_LIMIT_TOKENS && !answers[third].may_retry);
	stop();
}

TEST(stored_items_count_as_all_the_output_that_the_sandbox_was_given)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	end(begin(ASK(ONE, 400)), 100, 300);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 301, .stored_items = 2)), REASON_LIMIT_TOKENS);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 300, .stored_items = 2)), REASON_NONE);
	stop();
}

TEST(a_call_that_has_waited_too_long_or_beside_too_many_may_be_retried)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	begin(ASK(ONE, 1000));
	uint64_t oldest = call_count;

	for (int i = 0; i < SPENDING_WAITING_PER_SANDBOX; i++)
		queue(ASK(ONE, 1));
	uint64_t surplus = begin(ASK(ONE, 1));

	CU_ASSERT(answers[surplus].reason == REASON_LIMIT_TOKENS && answers[surplus].may_retry);
	CU_ASSERT_EQUAL(answers[surplus - 1].reason, NO_ANSWER);
	now += SPENDING_WAIT_MAX;
	sync_calls();
	CU_ASSERT(answers[oldest].reason == REASON_LIMIT_TOKENS && answers[oldest].may_retry);
	stop();
}

TEST(a_call_that_is_given_up_while_it_waits_costs_nothing)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	uint64_t first = begin(ASK(ONE, 1000)), waiting = begin(ASK(ONE, 500));

	queue_end(waiting, (struct model_call_end){0});
	end(first, 100, 0);
	CU_ASSERT_EQUAL(answers[waiting].reason, NO_ANSWER);
	ASSERT_TOKENS_LEFT(ONE, 900);
	stop();
}

TEST(after_a_crash_the_estimate_of_an_open_call_stands)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	begin(ASK(ONE, 100, 600));
	restart();
	ASSERT_TOKENS_LEFT(ONE, 300);
	ASSERT_MEMBER(report(ONE), "spending.estimated", "1");
	stop();
}

TEST(a_gateway_that_stops_reserves_nothing_more)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	spending_calls_stop(calls);
	CU_ASSERT_EQUAL(answers[begin(ASK(ONE, 700))].reason, NO_ANSWER);
	restart();
	ASSERT_TOKENS_LEFT(ONE, 1000);
	stop();
}

TEST(a_disk_that_takes_nothing_lets_no_call_go_and_loses_no_usage)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	uint64_t open = begin(ASK(ONE, 500));

	fixture_limit_files(0);
	queue_end(open, having_used(100, 0));
	uint64_t refused = queue(ASK(ONE, 1));

	CU_ASSERT(!sync_calls());
	fixture_limit_files(RLIM_INFINITY);
	CU_ASSERT_EQUAL(answers[refused].reason, REASON_NO_ROOM);
	ASSERT_TOKENS_LEFT(ONE, 900);
	stop();
}

TEST(edits_of_a_rule_keep_what_it_has_used)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	spend(ASK(ONE, 100));
	config = load(WITH_RULE("ports: [443, 8443], models: [m], limits: {tokens: 1000}"));
	ASSERT_TOKENS_LEFT(ONE, 900);
	spend(ASK(ONE, 100));
	config = load(
		FILE_WITH("", "{host: '*.example', api: openai, limits: {tokens: 2000}}", "", ""));
	ASSERT_TOKENS_LEFT(ONE, 1800);
	spend(ASK(ONE, 100));
	config = load(WITH_RULE("limits: {tokens: 1000}"));
	ASSERT_TOKENS_LEFT(ONE, 700);
	stop();
}

TEST(a_rule_does_not_inherit_the_use_of_one_for_other_models)
{
	start(FILE_WITH("",
			RULE("models: [m], limits: {tokens: 1000}") ", " RULE(
				"models: [other], limits: {tokens: 1000}"),
			"", ""));
	spend(ASK(ONE, 900, .model = "other"));
	ASSERT_TOKENS_LEFT(ONE, 1000);
	config = load(WITH_RULE("models: [m], limits: {tokens: 1000}"));
	ASSERT_TOKENS_LEFT(ONE, 1000);
	stop();
}

TEST(each_value_of_a_label_has_a_budget_and_sandboxes_without_it_share_one)
{
	start(PER_RUN("run: a"));
	spend(ASK(ONE, 600));
	ASSERT_TOKENS_LEFT(TWO, 400);
	spend(ASK(THREE, 100));
	ASSERT_TOKENS_LEFT(THREE, 900);
	ASSERT_MEMBER(report(ONE), "credential.spending.input_tokens", "700");
	ASSERT_MEMBER(report(THREE), "spending.budgets",
		      "[{'scope': 'credential', 'name': 'key', 'label': 'run', 'unit': 'tokens',"
		      " 'used': 100, 'reserved': 0, 'limit': 1000}]");
	stop();
}

TEST(a_sandbox_that_changes_its_label_counts_against_both_values)
{
	start(PER_RUN("run: b"));
	spend(ASK(ONE, 600));
	restart();
	config = load(PER_RUN("run: c"));
	ASSERT_TOKENS_LEFT(ONE, 400);
	config = load(PER_RUN(""));
	ASSERT_TOKENS_LEFT(ONE, 400);
	config = load(PER_RUN("run: a"));
	spend(ASK(ONE, 300));
	ASSERT_TOKENS_LEFT(ONE, 100);
	ASSERT_TOKENS_LEFT(TWO, 700);
	stop();
}

TEST(the_oldest_labels_are_forgotten_unless_a_living_sandbox_has_them)
{
	start(PER_RUN("run: b"));
	spend(ASK(ONE, 600));
	store_begin(store);
	store_run(store,
		  "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
		  " INSERT INTO credential_spending(credential, label, used_at)"
		  " SELECT 'key', 'run=' || i, (SELECT max(used_at) + 1 FROM credential_spending)"
		  " FROM n",
		  STORE_VALUES(store_number(SPENDING_LABELS_MAX + 2000)));
	CU_ASSERT(store_commit(store));
	spend(ASK(TWO, 100));
	CU_ASSERT_EQUAL(count_rows("SELECT count(*) FROM credential_spending"),
			SPENDING_LABELS_MAX);
	ASSERT_TOKENS_LEFT(ONE, 400);
	ASSERT_TOKENS_LEFT(TWO, 900);
	stop();
}

static void
queue_response(uint64_t number, const char *id)
{
	struct model_call_end done = having_used(200, 100);

	snprintf(done.response, sizeof(done.response), "%s", id);
	queue_end(number, done);
}

TEST(only_the_sandbox_that_was_given_a_response_continues_it_and_pays_for_its_tokens)
{
	start(WITH_RULE("limits: {tokens: 1000}"));
	queue_response(begin(ASK(ONE, 300)), "resp_1");
	sync_calls();
	restart();
	CU_ASSERT_EQUAL(probe(ASK(TWO, 1, .previous = "resp_1")), REASON_SERVER_TOOL_DENIED);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 1, .previous = "resp_2")), REASON_SERVER_TOOL_DENIED);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 401, .previous = "resp_1")), REASON_LIMIT_TOKENS);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 400, .previous = "resp_1")), REASON_NONE);
	CU_ASSERT_EQUAL(answers[call_count - 1].estimate.input, 700);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 101, .previous = "resp_1", .rereads = 1)),
			REASON_LIMIT_TOKENS);
	stop();
}

TEST(one_server_cannot_vouch_for_the_response_of_another)
{
	start(WITH_RULE(""));
	queue_response(begin(ASK(ONE, 1, .host = "own.example")), "resp_1");
	CU_ASSERT_EQUAL(probe(ASK(ONE, 1, .previous = "resp_1")), REASON_SERVER_TOOL_DENIED);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 1, .previous = "resp_1", .host = "own.example")),
			REASON_NONE);
	stop();
}

TEST(a_response_can_be_continued_just_before_its_call_ends)
{
	start(WITH_RULE(""));
	uint64_t first = begin(ASK(ONE, 300)), open = begin(ASK(ONE, 1));
	uint64_t early = begin(ASK(ONE, 1, .previous = "resp_1"));
	uint64_t unknown = begin(ASK(ONE, 1, .previous = "resp_2"));

	queue_response(first, "resp_1");
	sync_calls();
	CU_ASSERT(answers[early].reason == REASON_NONE && answers[unknown].reason == NO_ANSWER);
	now += SPENDING_RESPONSE_WAIT;
	sync_calls();
	CU_ASSERT_EQUAL(answers[unknown].reason, REASON_SERVER_TOOL_DENIED);
	end(open, 1, 0);
	stop();
}

TEST(a_sandboxs_models_and_responses_are_bounded_and_its_sum_stays_exact)
{
	const uint64_t count = SPENDING_RESPONSES_MAX + 10;
	char name[32];

	start(WITH_RULE(""));
	for (uint64_t i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "name%d", (int)i);
		queue_response(queue(ASK(ONE, 1, .model = name)), name);
	}
	sync_calls();
	CU_ASSERT_EQUAL(json_array_size(json_object_get(report(ONE), "models")),
			SPENDING_MODELS_MAX + 1);
	ASSERT_MEMBER(report(ONE), "spending.output_tokens", "410600");
	CU_ASSERT_EQUAL(probe(ASK(ONE, 1, .previous = "name9")), REASON_SERVER_TOOL_DENIED);
	CU_ASSERT_EQUAL(probe(ASK(ONE, 1, .previous = "name10")), REASON_NONE);
	stop();
}

TEST(absurd_usage_saturates_and_returns_nothing_to_a_budget)
{
	start(WITH_RULE("limits: {spend: 1000000000}"));
	uint64_t first = call_count;

	for (int i = 0; i < 20; i++)
		begin(ASK(ONE, 1));
	for (int i = 0; i < 20; i++) {
		const struct price dear = {"*", UNITS_MONEY_MAX, UNITS_MONEY_MAX};

		queue_end(first + i,
			  (struct model_call_end){
				  .was_sent = true,
				  .cost = model_cost_estimate(&dear, UINT64_MAX, UINT64_MAX)});
	}
	CU_ASSERT_EQUAL(probe(ASK(ONE, 1)), REASON_LIMIT_SPEND);
	stop();
}

TEST(rows_go_with_their_sandbox_but_its_use_of_the_credential_stays)
{
	start(PER_RUN("run: a"));
	queue_response(begin(ASK(ONE, 300)), "resp_1");
	sync_calls();
	store_begin(store);
	store_replace_with_report(store, ONE, "one", json_object());
	CU_ASSERT(store_commit(store));
	restart();
	sync_calls();
	CU_ASSERT_EQUAL(count_rows("SELECT (SELECT count(*) FROM spending) + (SELECT count(*) FROM"
				   " responses) + (SELECT count(*) FROM first_labels)"),
			0);
	ASSERT_TOKENS_LEFT(TWO, 700);
	stop();
}
