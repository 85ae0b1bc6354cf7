#include "harness.h"
#include "heads.h"
#include "model_calls.h"
#include "proxy/model/refusal.h"

static bool
is_json(struct buffer *actual, const char *expected)
{
	arena_auto_t arena = {0};
	bool is_same = is_text(buffer_bytes(actual), (const char *)json_of(&arena, expected).data);

	buffer_free(actual);
	return is_same;
}

static bool
writes(struct model_refusal refusal, const char *fields, const char *json)
{
	struct http_head head = {0};
	struct buffer body = {0};

	model_refusal_write(&refusal, &head, &body);
	bool is_right = is_json(&body, json) && has_fields(&head, fields);

	http_head_free(&head);
	return is_right;
}

#define FINAL "content-type: application/json\nx-should-retry: false\n"

TEST(a_spent_budget_is_in_each_providers_form_and_is_not_retried)
{
	struct model_refusal refusal = {BODY_ANTHROPIC_MESSAGES, 402, REASON_LIMIT_SPEND,
					BYTES("m")};

	CU_ASSERT(writes(refusal, FINAL,
			 "{'type':'error','error':{'type':'billing_error','message':'m'},"
			 "'reason':'limit_spend'}"));
	refusal.format = BODY_OPENAI_CHAT;
	CU_ASSERT(writes(refusal, FINAL,
			 "{'error':{'message':'m','type':'insufficient_quota','param':null,"
			 "'code':'limit_spend'},'reason':'limit_spend'}"));
	refusal.format = BODY_GEMINI_GENERATE;
	CU_ASSERT(writes(refusal, FINAL,
			 "{'error':{'code':402,'message':'m','status':'FAILED_PRECONDITION'},"
			 "'reason':'limit_spend'}"));
}

TEST(a_refusal_that_may_not_be_revealed_has_no_reason_and_a_rate_may_be_retried)
{
	CU_ASSERT(
		writes((struct model_refusal){BODY_OPENAI_CHAT, 429, REASON_NONE, BYTES("\"\xff")},
		       "content-type: application/json\n",
		       "{'error':{'message':'\\'?','type':'rate_limit_error','param':null,"
		       "'code':null}}"));
}

TEST(a_websockets_refusal_names_its_stream)
{
	struct buffer message = {0};

	model_refusal_write_event(&(struct model_refusal){BODY_OPENAI_RESPONSES, 403,
							  REASON_MODEL_DENIED, BYTES("m"), "a"},
				  &message);
	CU_ASSERT(is_json(&message, "{'type':'error','status':403,'error':{'message':'m','type':"
				    "'permission_error','param':null,'code':'model_denied'},'code':"
				    "'model_denied','message':'m','param':null,'sequence_number':0,"
				    "'stream_id':'a','reason':'model_denied'}"));
}
