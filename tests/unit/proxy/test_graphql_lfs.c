#include <stdio.h>

#include "harness.h"
#include "heads.h"
#include "proxy/body/graphql.h"
#include "proxy/body/graphql_document.h"
#include "proxy/body/lfs.h"

#define JSON "content-type: application/json; charset=utf-8"
#define FORM "content-type: application/x-www-form-urlencoded"

enum outcome {
	READS,
	WRITES,
	MALFORMED,
};

static enum outcome
document(const char *text)
{
	bool writes = false;

	return graphql_document_read(span_of_text(text), &writes) ? MALFORMED
								  : (enum outcome)writes;
}

static enum outcome
judge(const char *(*reader)(const struct http_head *, struct span, bool *), const char *target,
      const char *fields, const char *body)
{
	struct http_head head = request_of(*body ? "POST" : "GET", target, fields);
	bool writes;
	const char *error = reader(&head, span_of_text(body), &writes);

	http_head_free(&head);
	return error ? MALFORMED : (enum outcome)writes;
}

static enum outcome
post(const char *fields, const char *body)
{
	return judge(graphql_read_request, "/graphql", fields, body);
}

static enum outcome
get(const char *target)
{
	return judge(graphql_read_request, target, "", "");
}

TEST(queries_and_fragments_only_read)
{
	CU_ASSERT_EQUAL(document("{viewer{login}}"), READS);
	CU_ASSERT_EQUAL(
		document("\xef\xbb\xbfquery Q($a: [In!] = [{b: -1.5e+3}]) @c(d: {e: \"}\"}) {\r\n"
			 "  f(g: $a) { ...H ... on I { j } }, }\n"
			 "fragment H on I { k } \"About it\" query R { l }"),
		READS);
}

TEST(the_word_mutation_is_no_mutation)
{
	CU_ASSERT_EQUAL(document("query mutation { mutation(mutation: mutation) }"), READS);
	CU_ASSERT_EQUAL(document("# mutation { a }\r\n{ a } # mutation { a }"), READS);
	CU_ASSERT_EQUAL(document("{ a(b: \"\\\") } mutation { a(b: \\\"\") }"), READS);
	CU_ASSERT_EQUAL(document("{ a(b: \"\"\" \" \\\"\"\" ) }\nmutation { \"\"\") }"), READS);
}

TEST(a_mutation_or_subscription_anywhere_writes)
{
	CU_ASSERT_EQUAL(document("mutation{a}"), WRITES);
	CU_ASSERT_EQUAL(document("subscription S { a }"), WRITES);
	CU_ASSERT_EQUAL(document("query Q { a },,mutation M { b }"), WRITES);
	CU_ASSERT_EQUAL(document("fragment F on T { a } # \"\n mutation { ...F } # \""), WRITES);
	CU_ASSERT_EQUAL(document("{ a(b: \"#\\\\\") } mutation { c }"), WRITES);
	CU_ASSERT_EQUAL(document("{ a(b: \"\") } mutation { c(d: \"\") }"), WRITES);
}

TEST(a_document_that_lexers_read_differently_is_malformed)
{
	CU_ASSERT_EQUAL(document("{ a } # \rmutation { b }"), MALFORMED);
	CU_ASSERT_EQUAL(document("{ a } # \xe2\x80\xa8mutation { b }"), MALFORMED);
	CU_ASSERT_EQUAL(document("{ a(b: \"\"\" \\\\\"\"\") } mutation { c(d: \"\"\") }"),
			MALFORMED);
	CU_ASSERT_EQUAL(document("{ a(b: \"\"\" x\"\"\"\") } mutation { c(d: \") }"), MALFORMED);
	CU_ASSERT_EQUAL(document("{ a(b: \"\n\") }"), MALFORMED);
	CU_ASSERT_EQUAL(document("{ a(b: 'x') }"), MALFORMED);
}

TEST(an_invalid_document_is_malformed)
{
	char deep[2 * GRAPHQL_DEPTH_MAX + 3] = {0};

	CU_ASSERT_EQUAL(document("{ a"), MALFORMED);
	CU_ASSERT_EQUAL(document("{ a(b: [} ]) }"), MALFORMED);
	CU_ASSERT_EQUAL(document("{ a } }"), MALFORMED);
	CU_ASSERT_EQUAL(document("Mutation { a }"), MALFORMED);
	CU_ASSERT_EQUAL(document("type T { a: Int }"), MALFORMED);
	memset(deep, '{', GRAPHQL_DEPTH_MAX + 1);
	memset(deep + GRAPHQL_DEPTH_MAX + 1, '}', GRAPHQL_DEPTH_MAX + 1);
	CU_ASSERT_EQUAL(document(deep), MALFORMED);
	deep[strlen(deep) - 1] = '\0';
	CU_ASSERT_EQUAL(document(deep + 1), READS);
}

TEST(a_json_request_is_judged_by_its_decoded_query)
{
	CU_ASSERT_EQUAL(post(JSON,
			     "{\"query\":\"{a}\",\"variables\":{\"id\":1,\"u\":\"?a&query=b\"},"
			     "\"operationName\":null,\"extensions\":{\"clientLibrary\":{}}}"),
			READS);
	CU_ASSERT_EQUAL(post(FORM, "{\"query\":\"{a}\"}"), READS);
	CU_ASSERT_EQUAL(post(JSON, "{\"\\u0071uery\":\"\\u006dutation{a}\"}"), WRITES);
	CU_ASSERT_EQUAL(
		post(JSON, "{\"query\":\"query Q{a} mutation M{b}\",\"operationName\":\"Q\"}"),
		WRITES);
	CU_ASSERT_EQUAL(post(JSON, "{\"query\":\"{a}\",\"query\":\"mutation{a}\"}"), MALFORMED);
	CU_ASSERT_EQUAL(post(JSON, "{\"query\":\"{a}\",\"Query\":\"mutation{a}\"}"), MALFORMED);
	CU_ASSERT_EQUAL(post(JSON, "{\"query\":[\"mutation{a}\"]}"), MALFORMED);
}

TEST(a_batch_writes_if_any_of_its_requests_does)
{
	CU_ASSERT_EQUAL(post(JSON, "[{\"query\":\"{a}\"},{\"query\":\"{b}\"}]"), READS);
	CU_ASSERT_EQUAL(post(JSON, "[{\"query\":\"mutation{a}\"},{\"query\":\"{b}\"}]"), WRITES);
	CU_ASSERT_EQUAL(post(JSON, "[{\"query\":\"{a}\"},[{\"query\":\"mutation{b}\"}]]"),
			MALFORMED);
}

TEST(a_persisted_query_counts_as_a_write)
{
	CU_ASSERT_EQUAL(post(JSON, "{\"variables\":{}}"), WRITES);
	CU_ASSERT_EQUAL(post(JSON, "{\"query\":\"{a}\",\"doc_id\":\"7\"}"), WRITES);
	CU_ASSERT_EQUAL(post(JSON, "{\"query\":\"{a}\",\"extensions\":{\"persistedQuery\":{}}}"),
			WRITES);
	CU_ASSERT_EQUAL(get("/graphql?extensions=%7B%22persistedQuery%22:1%7D"), WRITES);
	CU_ASSERT_EQUAL(get("/graphql?documentId=7"), WRITES);
}

TEST(a_query_in_the_target_is_judged_too)
{
	CU_ASSERT_EQUAL(get("/graphql"), READS);
	CU_ASSERT_EQUAL(get("/graphql?query=query+Q%7Ba%7D&variables=%7B%7D"), READS);
	CU_ASSERT_EQUAL(get("/graphql?query={a}&%71uery=%6Dutation{a}"), WRITES);
	CU_ASSERT_EQUAL(get("/graphql?query={a}%23;%0Amutation{b}"), MALFORMED);
	CU_ASSERT_EQUAL(judge(graphql_read_request, "/graphql?query=mutation{a}", JSON,
			      "{\"query\":\"{a}\"}"),
			WRITES);
}

TEST(a_body_is_judged_in_every_way_that_its_type_lets_a_server_read_it)
{
	static const char graphql[] = "content-type: application/graphql";

	CU_ASSERT_EQUAL(post(graphql, "{ a }"), READS);
	CU_ASSERT_EQUAL(post(graphql, "mutation { a }"), WRITES);
	CU_ASSERT_EQUAL(post(graphql, "{\"query\":\"mutation{a}\"}"), WRITES);
	CU_ASSERT_EQUAL(post(graphql, "{query:\"mutation{a}\"}"), MALFORMED);
	CU_ASSERT_EQUAL(post(FORM, "query=%7Ba%7D"), READS);
	CU_ASSERT_EQUAL(post(FORM, "{\"query\":\"{a}\",\"b\":\"&query=mutation{c}&\"}"), WRITES);
	CU_ASSERT_EQUAL(post(FORM, "/**/{\"query\":\"mutation{a}\"}"), MALFORMED);
	CU_ASSERT_EQUAL(
		post("content-type: multipart/form-data; boundary=a", "{\"query\":\"{a}\"}"),
		MALFORMED);
	CU_ASSERT_EQUAL(
		post("content-type: application/json; charset=utf-7", "{\"query\":\"{a}\"}"),
		MALFORMED);
	CU_ASSERT_EQUAL(post(JSON "\n" FORM, "{\"query\":\"{a}\"}"), MALFORMED);
}

static enum outcome
batch(const char *target, const char *body)
{
	return judge(lfs_read_batch, target, "content-type: application/vnd.git-lfs+json", body);
}

TEST(an_lfs_batch_reads_only_if_it_is_a_download)
{
	CU_ASSERT_EQUAL(batch("/", "{\"operation\":\"download\",\"objects\":[{\"oid\":\"1\"}]}"),
			READS);
	CU_ASSERT_EQUAL(
		batch("/", "{\"operation\":\"upload\",\"ref\":{\"operation\":\"download\"}}"),
		WRITES);
	CU_ASSERT_EQUAL(batch("/", "{\"operation\":\"download\\u0000\"}"), WRITES);
	CU_ASSERT_EQUAL(batch("/", "{\"operation\":\"download\",\"operation\":\"upload\"}"),
			MALFORMED);
	CU_ASSERT_EQUAL(batch("/", "{\"operation\":\"download\",\"Operation\":\"upload\"}"),
			MALFORMED);
	CU_ASSERT_EQUAL(batch("/?operation=upload", "{\"operation\":\"download\"}"), MALFORMED);
	CU_ASSERT_EQUAL(batch("/", "{\"objects\":[]}"), MALFORMED);
	CU_ASSERT_EQUAL(batch("/", ""), MALFORMED);
}
