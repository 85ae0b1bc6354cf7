#include <stdlib.h>

#include "check/approved_destination.h"
#include "harness.h"

static void
assert_read(const char *text, enum result_status status, const char *part)
{
	struct result result = approved_destination_parse(
		&(struct approved_fields){.destination = text}, &(struct url){0});
	char *body = json_dumps(result.body, JSON_COMPACT);

	CU_ASSERT_EQUAL(result.status, status);
	CU_ASSERT_PTR_NOT_NULL(strstr(body, part));
	free(body);
	json_decref(result.body);
}

TEST(a_destination_has_one_normal_form)
{
	const char *secure = "{\"host\":\"a.example\",\"ports\":[443],\"protocols\":[\"tls\"]}";
	const char *opaque = "{\"cidr\":\"203.0.113.7\",\"ports\":[22],\"protocols\":[\"tcp\"]}";

	assert_read("https://a.example", RESULT_OK, secure);
	assert_read("HTTPS://A.Example.:443/", RESULT_OK, secure);
	assert_read("203.0.113.7:22", RESULT_OK, opaque);
	assert_read("[64:ff9b::cb00:7107]:22", RESULT_OK, opaque);
	assert_read("a.example", RESULT_OK, "\"ports\":[80,443],\"protocols\":[\"tls\",\"http\"]}");
	assert_read("a.example:443", RESULT_OK,
		    "\"ports\":[443],\"protocols\":[\"tls\",\"http\"]}");
	assert_read("a.example:22", RESULT_OK, "\"ports\":[22],\"protocols\":[\"tcp\"]}");
	assert_read("http://a.example/x/", RESULT_OK,
		    "\"protocols\":[\"http\"],\"paths\":[\"/x/\"]}");
	assert_read("https://a.example/x/", RESULT_OK, "\"paths\":[\"/x/\"],\"inspect\":true}");
	assert_read("bücher.example", RESULT_OK, "\"xn--bcher-kva.example\"");
}

static void
assert_opens(const char *text, const char *words)
{
	struct url url;
	struct result rule =
		approved_destination_parse(&(struct approved_fields){.destination = text}, &url);
	arena_auto_t arena = {0};

	CU_ASSERT_STRING_EQUAL(approved_destination_describe(&arena, rule.body, &url), words);
	json_decref(rule.body);
}

TEST(a_destination_says_what_it_opens)
{
	assert_opens("a.example",
		     "Any TLS or HTTP request to a.example on ports 80 and 443, uploads included.");
	assert_opens("https://a.example:8443",
		     "Any TLS request to a.example on port 8443, uploads included.");
	assert_opens("http://a.example/x/", "Any plain HTTP request to a.example on port 80, at or "
					    "below /x/, uploads included.");
	assert_opens("a.example:8443", "Any TCP, unread and with no name checked, to every address "
				       "of a.example on port 8443, uploads included.");
	assert_opens("203.0.113.7:22",
		     "Any TCP, unread, to 203.0.113.7 on port 22, uploads included.");
}

TEST(a_destination_is_one_place_that_can_be_enforced)
{
	assert_read("*.example", RESULT_INVALID, "is a pattern");
	assert_read("https://a*.example", RESULT_INVALID, "is a pattern");
	assert_read("203.0.113.0/24", RESULT_INVALID, "is a range");
	assert_read("203.0.113.7", RESULT_INVALID, "without a port");
	assert_read("a.example:1-9", RESULT_INVALID, "has no port");
	assert_read("a.example:53", RESULT_INVALID, "port 53");
	assert_read("https://a.example/x/../y", RESULT_INVALID, "'..'");
	assert_read("http://a.example/x/../y", RESULT_INVALID, "'..'");
	assert_read("https://203.0.113.7", RESULT_INVALID, "no name to check");
	assert_read("https://a.example@b.example", RESULT_INVALID, "user name");
	assert_read("[fe80::1]:80", RESULT_INVALID, "only a policy can open");
	assert_read("", RESULT_INVALID, "destination");
}
