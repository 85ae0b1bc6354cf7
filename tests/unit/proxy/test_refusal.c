#include "harness.h"
#include "heads.h"
#include "proxy/refusal.h"
#include "util/json.h"

static struct http_head response;
static struct buffer body;

static void
refuse(struct refusal refusal, const char *method, const char *fields)
{
	struct http_head request = request_of(method, "/", fields);

	http_head_free(&response);
	buffer_free(&body);
	refusal_write(&refusal, &request, &response, &body);
	http_head_free(&request);
}

static bool
body_has(const char *text)
{
	return memmem(body.memory, body.length, text, strlen(text));
}

/* Whether the body is a JSON object with this member. */
static bool
member_is(const char *key, const char *expected)
{
	json_auto_t *object = json_loadb((const char *)body.memory, body.length, 0, NULL);

	return object && is_text(span_of_text(json_get_text(object, key)), expected);
}

static const struct refusal path_denied = {403, REASON_PATH_DENIED, .reveals = true};

TEST(a_refusal_has_its_reason_in_the_body_and_in_the_gates_header)
{
	static const char message[] =
		"Sallyport denied this request: path_denied (the rule does not allow this path).";

	refuse(path_denied, "GET", "");
	CU_ASSERT(response.status == 403 && is_text(response.phrase, "Forbidden"));
	CU_ASSERT(has_fields(&response, "sallyport-reason: path_denied\n"
					"content-type: application/json\ncontent-length: 207\n"));
	CU_ASSERT_EQUAL(body.length, 207);
	CU_ASSERT(member_is("reason", "path_denied"));
	CU_ASSERT(member_is("message", message) && member_is("error", message));
}

TEST(a_model_calls_refusal_has_its_providers_form_and_the_rules_advice)
{
	refuse((struct refusal){403, REASON_SERVER_TOOL_DENIED, BODY_ANTHROPIC_MESSAGES,
				.reveals = true, .detail = BYTES("Turn it off.")},
	       "POST", "");
	CU_ASSERT(body_has("Sallyport denied this request: server_tool_denied. Turn it off."));
	CU_ASSERT(member_is("type", "error"));
}

TEST(a_refusal_that_may_not_reveal_tells_only_its_status)
{
	struct refusal hidden = {429, REASON_LIMIT_REQUEST_RATE, .retry_after = 2,
				 .detail = BYTES("Why")};

	refuse(hidden, "GET", "");
	CU_ASSERT(has_fields(
		&response, "retry-after: 2\ncontent-type: application/json\ncontent-length: 60\n"));
	CU_ASSERT(member_is("message", "Too Many Requests") && member_is("reason", ""));
	hidden.body_format = BODY_OPENAI_CHAT;
	refuse(hidden, "POST", "");
	CU_ASSERT(!body_has("limit_request_rate") && !body_has("Why") && !body_has("Sallyport"));
}

TEST(a_detail_of_any_bytes_stays_text)
{
	struct refusal refusal = {400, .reveals = true, .detail = BYTES("\"\r\n\x1b\xff%")};

	refuse(refusal, "GET", "");
	CU_ASSERT(member_is("message", "Sallyport cannot forward this request. \"\r\n\x1b?%"));
	refuse(refusal, "POST", "content-type: application/grpc");
	CU_ASSERT(is_text(http_head_value(&response, "grpc-message"),
			  "Sallyport cannot forward this request. \"%0D%0A%1B%FF%25"));
}

TEST(git_and_go_get_the_json_as_plain_text_which_they_show)
{
	refuse(path_denied, "GET", "user-agent: Go-http-client/2.0");
	CU_ASSERT(is_text(http_head_value(&response, "content-type"), "text/plain; charset=utf-8"));
	refuse(path_denied, "GET", "user-agent: git/2.39.5");
	CU_ASSERT(is_text(http_head_value(&response, "content-type"), "text/plain; charset=utf-8"));
	CU_ASSERT(member_is("reason", "path_denied"));
}

TEST(grpc_gets_a_status_and_no_body)
{
	refuse(path_denied, "POST", "content-type: application/grpc+proto");
	CU_ASSERT(is_text(http_head_value(&response, "grpc-status"), "7"));
	CU_ASSERT_EQUAL(body.length, 0);
}

TEST(head_gets_the_length_and_no_body)
{
	refuse(path_denied, "HEAD", "");
	CU_ASSERT(is_text(http_head_value(&response, "content-length"), "207"));
	CU_ASSERT_EQUAL(body.length, 0);
}
