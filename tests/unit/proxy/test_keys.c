#include <stdio.h>

#include "harness.h"
#include "heads.h"
#include "proxy/credential/keys.h"

#define HOST "api.example.com"
#define OWN REQUEST_HAS_OWN_KEY
#define PLACEHOLDER REQUEST_HAS_PLACEHOLDER

static const struct proxy_credential credential = {
	.name = "corp",
	.header = "x-corp-pass",
	.value = "Pass the-real-secret",
	.hosts = (const char *const[]){HOST},
	.host_count = 1,
};
static const struct proxy_settings settings = {.credentials = &credential, .credential_count = 1};

static bool
finds_at(const char *host, uint8_t expected, const char *target, const char *fields)
{
	struct http_head head = request_of("GET", target, fields);
	uint8_t found = keys_find(&head, &settings, host);

	if (found != expected)
		printf("%d in %s %s\n", found, target, fields);
	http_head_free(&head);
	return found == expected;
}

static bool
in_fields(uint8_t expected, const char *fields)
{
	return finds_at(HOST, expected, "/", fields);
}

static bool
in_target(uint8_t expected, const char *target)
{
	return finds_at(HOST, expected, target, "");
}

TEST(a_key_is_found_in_the_headers_of_real_services)
{
	static const char *const fields[] = {
		"authorization: Bearer k",
		"authorization: k",
		"proxy-authorization: Basic YTpi",
		"x-api-key: k",
		"api-key: k",
		"x_api_key: k",
		"x-goog-api-key: k",
		"private-token: k",
		"job-token: k",
		"x-amz-security-token: k",
		"x-auth-token: k",
		"x-nuget-apikey: k",
		"ocp-apim-subscription-key: k",
		"x-vault-token: k",
	};

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		CU_ASSERT(in_fields(OWN, fields[i]));
}

TEST(the_headers_of_a_healthy_client_are_no_keys)
{
	CU_ASSERT(in_fields(0, "idempotency-key: k\nsec-websocket-key: k\nx-csrf-token: k\n"
			       "x-amz-continuation-token: k\nnpm-auth-type: web\ncookie: a=b\n"
			       "openai-organization: org\nsec-websocket-protocol: chat, v2.token"));
	CU_ASSERT(in_fields(0, "authorization: Bearer\nx-api-key:\nauthorization: Basic Og=="));
}

TEST(a_credentials_own_header_carries_keys_only_at_its_hosts)
{
	CU_ASSERT(in_fields(OWN, "x-corp-pass: k"));
	CU_ASSERT(in_fields(OWN, "x_corp_pass: k"));
	CU_ASSERT(in_fields(0, "x-corp-passage: k\nx-corp: k"));
	CU_ASSERT(finds_at("other.example.com", 0, "/", "x-corp-pass: k"));
}

TEST(any_value_that_contains_the_placeholder_is_one)
{
	CU_ASSERT(in_fields(PLACEHOLDER, "x-api-key: sk-ant-sallyport-placeholder-0000"));
	CU_ASSERT(in_fields(PLACEHOLDER, "authorization: token sallyport-placeholder"));
	CU_ASSERT(in_fields(PLACEHOLDER, "x-unheard-of: sallyport-placeholder"));
	CU_ASSERT(in_target(PLACEHOLDER, "/?key=sallyport%2Dplaceholder"));
	CU_ASSERT(in_target(PLACEHOLDER, "/?unheard_of=sallyport-placeholder"));
}

TEST(basic_is_decoded_first)
{
	/* "u:sallyport-placeholder", and then "sallyport-placeholder:" without its padding. */
	CU_ASSERT(in_fields(PLACEHOLDER, "authorization: Basic dTpzYWxseXBvcnQtcGxhY2Vob2xkZXI="));
	CU_ASSERT(in_fields(PLACEHOLDER, "authorization: bASIC \t c2FsbHlwb3J0LXBsYWNlaG9sZGVyOg"));
	CU_ASSERT(in_fields(OWN, "authorization: Basic dTpzdHJhbmdlcg=="));
	CU_ASSERT(in_fields(OWN, "authorization: Basic ==!"));
}

TEST(a_placeholder_does_not_hide_a_key_in_a_repeated_header)
{
	CU_ASSERT(in_fields(OWN | PLACEHOLDER, "x-api-key: sallyport-placeholder\nx-api-key: k"));
	CU_ASSERT(in_target(OWN | PLACEHOLDER, "/?key=sallyport-placeholder&apikey=k"));
}

TEST(a_key_parameter_is_found_however_it_is_written)
{
	static const char *const targets[] = {
		"/?key=k",
		"/?a=1&api_key=k",
		"/?apiKey=k",
		"/?API-KEY=k",
		"/?%6bey=k",
		"/?a=1;key=k",
		"/?%24key=k",
		"/?+key=k",
		"/?api.key=k",
		"/?key%5B%5D=k",
		"/?[key]=k",
		"/?key%00x=k",
		"/?access_token=k",
		"/?private_token=k",
		"/?client_secret=k",
		"/?&&key=k&",
		"/?token=ghp_0123456789abcdefghij",
		"/?authorization=Bearer+k",
	};

	for (size_t i = 0; i < COUNT_OF(targets); i++)
		CU_ASSERT(finds_at("www.googleapis.com", OWN, targets[i], ""));
}

TEST(elsewhere_than_at_google_key_may_name_a_field_or_a_file)
{
	CU_ASSERT(in_target(0, "/sort?key=name&key=PROJ-123&key=reports%2F2024%2Fsummary.csv"));
	CU_ASSERT(in_target(OWN, "/?key=a-strangers-key"));
	CU_ASSERT(in_target(OWN, "/?key=AAAA%2FBBBB%2BCCCC%3D"));
	CU_ASSERT(in_target(OWN, "/?key=head.body.signature"));
	CU_ASSERT(in_target(OWN, "/?api_key=k"));
}

TEST(pagination_and_signed_urls_are_no_keys)
{
	static const char *const targets[] = {
		"/list?token=eyJwYWdlIjoyfQ&pageToken=a&next_token=b&continuation-token=c",
		"/f?X-Amz-Credential=AKIA%2Fa&X-Amz-Security-Token=t&X-Amz-Signature=0f",
		"/f?Expires=1&Policy=p&Signature=s&Key-Pair-Id=K&AWSAccessKeyId=A",
		"/f?sp=r&sv=2024&skoid=1&sig=s%3D&jwt=a.b.c&key_id=0",
		"/f?Authorization=3_20240101_abc",
		"/search?q=key%3Dk&sort_key=name&monkey=1&key=",
		"/key=k",
	};

	for (size_t i = 0; i < COUNT_OF(targets); i++)
		CU_ASSERT(in_target(0, targets[i]));
	CU_ASSERT(finds_at("api.github.com", 0, "/repos/a/b/actions/caches?key=npm-1", ""));
}

TEST(a_key_is_found_among_websocket_subprotocols)
{
	CU_ASSERT(in_fields(OWN, "sec-websocket-protocol: realtime, openai-insecure-api-key.k"));
	CU_ASSERT(in_fields(OWN, "sec-websocket-protocol: token, k"));
	CU_ASSERT(in_fields(PLACEHOLDER, "sec-websocket-protocol: Bearer,sallyport-placeholder"));
	CU_ASSERT(in_fields(PLACEHOLDER,
			    "sec-websocket-protocol: base64url.bearer.authorization.k8s.io."
			    "c2FsbHlwb3J0LXBsYWNlaG9sZGVy"));
}

TEST(removing_takes_every_carrier_and_cookie_and_nothing_else)
{
	struct http_head head = request_of(
		"GET", "/a?key=a-strangers-key&b=%41+;api_key=2&token=page2&%61pikey=",
		"authorization: Bearer\naccept: */*\nx-api-key: a\nx-api-key: b\ncookie: c=d\n"
		"x-corp-pass: e\nsec-websocket-protocol: chat, token, k, "
		"openai-insecure-api-key.k, v2\n"
		"sec-websocket-protocol: bearer.k");

	keys_remove_all(&head, &settings, HOST);
	CU_ASSERT(is_text(head.target, "/a?b=%41+&token=page2"));
	CU_ASSERT(has_fields(&head, "accept: */*\nsec-websocket-protocol: chat, v2\n"));
	http_head_free(&head);
}

static bool
becomes(const char *target, const char *expected)
{
	struct http_head head = request_of("GET", target, "");

	keys_remove_all(&head, &settings, HOST);

	bool is_same = is_text(head.target, expected);

	http_head_free(&head);
	return is_same;
}

TEST(removing_a_parameter_leaves_the_others_as_they_were)
{
	CU_ASSERT(becomes("/a?apikey=k", "/a"));
	CU_ASSERT(becomes("/a?b&apikey=k;c", "/a?b&c"));
	CU_ASSERT(becomes("/a?b;apikey=k;c", "/a?b;c"));
	CU_ASSERT(becomes("/a?", "/a?"));
	CU_ASSERT(becomes("/a?&b=%zz&&", "/a?&b=%zz&&"));
}

TEST(placeholders_can_be_removed_while_own_keys_stay)
{
	struct http_head head = request_of(
		"GET", "/?key=a-key-of-my-own&api_key=sallyport-placeholder",
		"x-api-key: mine\nauthorization: Bearer sallyport-placeholder\ncookie: a=b");

	keys_remove_placeholders(&head, &settings, HOST);
	CU_ASSERT(is_text(head.target, "/?key=a-key-of-my-own"));
	CU_ASSERT(has_fields(&head, "x-api-key: mine\ncookie: a=b\n"));
	http_head_free(&head);
}

TEST(a_placeholder_cannot_remove_the_type_under_which_a_body_was_read)
{
	static const char fields[] = "content-type: application/json; a=sallyport-placeholder\n";
	struct http_head head = request_of("POST", "/graphql", fields);

	keys_remove_all(&head, &settings, HOST);
	CU_ASSERT(has_fields(&head, fields));
	http_head_free(&head);
}

TEST(an_attached_credential_is_alone_and_sensitive)
{
	struct http_head head = request_of("GET", "/", "x-corp-pass: a\naccept: b\nx-corp-pass: c");

	keys_attach(&head, &credential);
	CU_ASSERT(has_fields(&head, "accept: b\nx-corp-pass: Pass the-real-secret\n"));
	CU_ASSERT(http_head_find(&head, "x-corp-pass")->is_sensitive);
	http_head_free(&head);
}

TEST(what_is_recorded_has_no_key_or_signature)
{
	static const char target[] =
		"/a?service=git-upload-pack&key=a-strangers-key&X-Amz-Signature=0f&token=t&n=2";
	struct http_head head = request_of(
		"GET", target,
		"accept: */*\nauthorization: k\ncookie: a=b\nx-corp-pass: k\nx-session-token: k\n"
		"referer: https://a.example/?api_key=k&b=c\nsec-websocket-protocol: token, k");
	struct buffer lines = {0};

	CU_ASSERT(is_text(keys_recordable_target(&head),
			  "/a?service=git-upload-pack&X-Amz-Signature=*&token=*&n=2"));
	CU_ASSERT(is_text(head.target, target));
	keys_recordable_fields(&head, &settings, HOST, &lines);
	CU_ASSERT(is_text(
		buffer_bytes(&lines),
		"accept: */*\nauthorization: *\ncookie: *\nx-corp-pass: *\nx-session-token: *\n"
		"referer: https://a.example/?b=c\nsec-websocket-protocol: *\n"));
	buffer_free(&lines);
	http_head_free(&head);
}
