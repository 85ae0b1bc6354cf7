#include <stdio.h>

#include "fixture.h"
#include "proto/http.h"

static bool
finds(const char *target, const char *fields, const char *method)
{
	char head[512];
	struct http_request request;

	snprintf(head, sizeof(head), "GET %s HTTP/1.1\r\nHost: a\r\n%s\r\n", target, fields);
	return http_parse_request(heap_copy_text(head), &request) == PARSE_DONE &&
	       span_equal(request.override_method, span_of_text(method));
}

TEST(an_override_is_found_in_each_header_and_parameter)
{
	static const char *const fields[] = {
		"X-HTTP-Method-Override: PUT\r\n",
		"x-http-method:\tPUT \r\n",
		"X-Method-Override: PUT\r\nX-HTTP-Method: PUT\r\n",
		"X_HTTP_METHOD_OVERRIDE: PUT\r\n",
	};
	static const char *const targets[] = {
		"/?_method=PUT",     "/a?b=c&_METHOD=PUT",  "/?a;_method=PUT",
		"/?%5fmethod=PUT",   "/?.method=PUT",       "/?_method[]=PUT",
		"/?$httpMethod=PUT", "/?%24httpMethod=PUT", "http://a?_method=PUT",
	};

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		CHECK_CASE(finds("/", fields[i], "PUT"), span_of_text(fields[i]));
	for (size_t i = 0; i < COUNT_OF(targets); i++)
		CHECK_CASE(finds(targets[i], "", "PUT"), span_of_text(targets[i]));
}

TEST(overrides_that_differ_or_are_garbled_are_unknown)
{
	CU_ASSERT(finds("/?_method=GET", "X-HTTP-Method: PUT\r\n", "*"));
	CU_ASSERT(finds("/?_method=PUT&_method=GET&_method=GET", "", "*"));
	CU_ASSERT(finds("/?_method=%50UT", "", "*"));
	CU_ASSERT(finds("/", "X-HTTP-Method: GET, PUT\r\n", "*"));
	CU_ASSERT(finds("/", "X-HTTP-Method: AAAAAAAAAAAAAAAAAAAAAAAAA\r\n", "*"));
}

TEST(other_names_override_nothing)
{
	CU_ASSERT(finds("/_method=PUT?method=PUT&pay_method=card&_methods=PUT&_method=&%", "", ""));
	CU_ASSERT(finds("/", "X-Method: PUT\r\nAccess-Control-Request-Method: PUT\r\n", ""));
}
