#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "harness.h"
#include "heads.h"
#include "proxy/credential/blanker.h"
#include "proxy/credential/secret_forms.h"

#define HOST "api.example.com"
#define SECRET "sk-real/0123456789abcdef"
#define BLANKS "************************"
#define OTHER_SECRET SECRET "-and-more"
#define FILE_SIZE 30000

/* A request and its response, and what the client has got of the body. */
struct exchange {
	struct arena arena;
	struct proxy_credential credentials[2];
	struct proxy_settings settings;
	struct blanker *blanker;
	struct http_head request;
	struct http_head response;
	struct buffer body;
};

static void
start_for(struct exchange *exchange, const char *name, const char *method, const char *fields)
{
	static const char *const hosts[] = {HOST};

	*exchange = (struct exchange){
		.settings = {.credentials = exchange->credentials, .credential_count = 2},
		.request = request_of(method, "/", fields),
	};
	for (int i = 0; i < 2; i++)
		exchange->credentials[i] = (struct proxy_credential){
			.name = i ? "other" : "key",
			.forms = secret_forms_create(&exchange->arena, i ? OTHER_SECRET : SECRET,
						     NULL),
			.hosts = hosts,
			.host_count = 1,
		};
	exchange->blanker = blanker_create(&exchange->settings, HOST, span_of_text(name));
	blanker_prepare_request(exchange->blanker, &exchange->request);
}

static void
start(struct exchange *exchange, const char *fields)
{
	start_for(exchange, "key", "GET", fields);
}

static const char *
respond(struct exchange *exchange, uint16_t status, const char *fields)
{
	http_head_free(&exchange->response);
	exchange->response = response_of(status, fields);
	return blanker_read_head(exchange->blanker, &exchange->response);
}

static const char *
feed(struct exchange *exchange, struct span bytes)
{
	return blanker_feed(exchange->blanker, bytes, &exchange->body);
}

/* Feeds all of a body, in pieces of random sizes up to `most`. */
static void
feed_whole(struct exchange *exchange, struct span bytes, size_t most)
{
	for (size_t size; bytes.length > 0; bytes = span_after(bytes, size)) {
		size = min_u64(bytes.length, 1 + random_below(most));
		CU_ASSERT_PTR_NULL(feed(exchange, span_first(bytes, size)));
	}
	CU_ASSERT_PTR_NULL(blanker_finish(exchange->blanker, &exchange->body));
}

static void
end(struct exchange *exchange)
{
	blanker_free(exchange->blanker);
	http_head_free(&exchange->request);
	http_head_free(&exchange->response);
	buffer_free(&exchange->body);
	arena_free(&exchange->arena);
}

static bool
is_refused(const char *method, const char *asked, uint16_t status, const char *fields)
{
	struct exchange exchange;

	start_for(&exchange, "key", method, asked);

	bool has_error = respond(&exchange, status, fields) != NULL;

	end(&exchange);
	return has_error;
}

TEST(no_blanker_is_made_for_a_credential_that_is_unknown_or_for_another_host)
{
	struct exchange exchange;

	start(&exchange, "");
	CU_ASSERT_PTR_NULL(blanker_create(&exchange.settings, HOST, BYTES("gone")));
	CU_ASSERT_PTR_NULL(blanker_create(&exchange.settings, "other.example.com", BYTES("key")));
	end(&exchange);
}

TEST(methods_that_reflect_the_request_are_refused)
{
	CU_ASSERT(blanker_refuses_method(BYTES("TRACE")) && blanker_refuses_method(BYTES("track")));
	CU_ASSERT(!blanker_refuses_method(BYTES("OPTIONS")) && !blanker_refuses_method(BYTES("")));
}

TEST(the_request_asks_for_a_response_that_can_be_read)
{
	struct exchange exchange;

	start(&exchange,
	      "accept-encoding: gzip\naccept-encoding: br\naccept-charset: utf-16\n"
	      "grpc-accept-encoding: gzip\nsec-websocket-extensions: permessage-deflate");
	CU_ASSERT(has_fields(&exchange.request,
			     "accept-encoding: identity\ngrpc-accept-encoding: identity\n"));
	end(&exchange);
	start(&exchange, "");
	CU_ASSERT(has_fields(&exchange.request, "accept-encoding: identity\n"));
	end(&exchange);
}

TEST(a_response_that_cannot_be_read_is_refused)
{
	CU_ASSERT(is_refused("GET", "", 200, "content-encoding: gzip"));
	CU_ASSERT(is_refused("GET", "", 500, "content-encoding: identity\ncontent-encoding: br"));
	CU_ASSERT(is_refused("GET", "", 200, "content-encoding: identity, zstd"));
	CU_ASSERT(is_refused("GET", "", 200, "content-type: text/plain; Charset=\"UTF-16LE\""));
	CU_ASSERT(is_refused("GET", "", 200, "content-type: a/b;charset=utf-8;charset=cp037"));
	CU_ASSERT(is_refused("GET", "", 101, "sec-websocket-extensions: permessage-deflate"));
	CU_ASSERT(is_refused("POST", "", 200,
			     "content-type: application/grpc-web-text\ngrpc-encoding: gzip"));
}

TEST(a_response_with_nothing_unreadable_in_it_passes)
{
	CU_ASSERT(!is_refused("GET", "", 200, "content-encoding: Identity"));
	CU_ASSERT(!is_refused("GET", "", 200, "content-type: text/html; charset=ISO-8859-1"));
	CU_ASSERT(!is_refused("GET", "", 200, "content-type: text/html; charset=Shift_JIS"));
	CU_ASSERT(!is_refused("HEAD", "", 200, "content-encoding: gzip"));
	CU_ASSERT(!is_refused("GET", "", 304, "content-encoding: gzip"));
}

TEST(heads_and_trailers_are_blanked)
{
	struct exchange exchange;
	struct http_head trailers =
		response_of(0, "grpc-message: bad%20key%20sk-real%2F0123456789abcdef");

	start(&exchange, "");
	CU_ASSERT_PTR_NULL(respond(&exchange, 103, "link: </?k=" SECRET ">"));
	CU_ASSERT(has_fields(&exchange.response, "link: </?k=" BLANKS ">\n"));
	http_head_free(&exchange.response);

	exchange.response = response_of(302, "location: /a/" SECRET "\nx-" SECRET ": a");
	exchange.response.phrase = BYTES("Not " SECRET);
	CU_ASSERT_PTR_NULL(blanker_read_head(exchange.blanker, &exchange.response));
	CU_ASSERT(has_fields(&exchange.response, "location: /a/" BLANKS "\nx-" BLANKS ": a\n"));
	CU_ASSERT(is_text(exchange.response.phrase, "Not " BLANKS));

	blanker_read_trailers(exchange.blanker, &trailers);
	CU_ASSERT(has_fields(&trailers, "grpc-message: bad%20key%20" BLANKS "**\n"));
	http_head_free(&trailers);
	end(&exchange);
}

/* Random bytes, or one long run of key characters, with forms of the secret every few hundred. */
static struct span
make_file(bool is_one_run)
{
	static const char *const forms[] = {
		SECRET, OTHER_SECRET, "sk%2Dreal\\/0123456789abcde\\u0066",
		"eHNrLXJlYWwvMDEyMzQ1Njc4OWFiY2RlZng", /* "x", the secret and "x" */
	};
	static uint8_t file[FILE_SIZE];

	random_fill(file, sizeof(file));
	for (size_t i = 0; is_one_run && i < sizeof(file); i++)
		file[i] = 'g' + file[i] % 10;
	for (size_t at = 0; at < sizeof(file) - 100; at += 40 + random_below(500)) {
		const char *form = forms[random_below(COUNT_OF(forms))];

		bytes_put(file + at, form, strlen(form));
	}
	return (struct span){file, sizeof(file)};
}

TEST(a_body_is_blanked_the_same_however_it_is_cut)
{
	for (int round = 0; round < 40; round++) {
		struct span file = make_file(round % 2);
		struct buffer whole = {0};
		struct exchange exchange;

		start_for(&exchange, "", "GET", "");
		respond(&exchange, 200, "");
		feed_whole(&exchange, file, (size_t[]){1, 7, 100, 5000, 20000}[round % 5]);
		blanker_copy(exchange.blanker, file, &whole);

		CU_ASSERT(span_equal(buffer_bytes(&exchange.body), buffer_bytes(&whole)));
		CU_ASSERT_EQUAL(whole.length, FILE_SIZE);
		for (const char *const *part =
			     (const char *const[]){"0123456789", "and-more", "MDEyMzQ1", NULL};
		     *part; part++)
			CU_ASSERT_PTR_NULL(
				memmem(whole.memory, whole.length, *part, strlen(*part)));
		buffer_free(&whole);
		end(&exchange);
	}
}

static size_t
held_after(const char *fields, struct span bytes)
{
	struct exchange exchange;

	start(&exchange, "");
	respond(&exchange, 200, fields);
	CU_ASSERT_PTR_NULL(feed(&exchange, bytes));

	size_t held = blanker_held(exchange.blanker);

	CU_ASSERT_EQUAL(exchange.body.length + held, bytes.length);
	end(&exchange);
	return held;
}

TEST(a_streamed_event_is_not_held_back)
{
	CU_ASSERT_EQUAL(held_after("", BYTES("data: sk-real/0123\n\n")), 0);
	CU_ASSERT_EQUAL(held_after("", BYTES("{\"text\":\"sk-real\"}")), 0);
	CU_ASSERT_EQUAL(held_after("", BYTES("a line\n")), 0);
	CU_ASSERT_EQUAL(held_after("", BYTES("Counting objects: 5\r")), 0);
	CU_ASSERT_EQUAL(held_after("content-type: application/grpc+proto", BYTES("\0\0\0\0\3abc")),
			0);
	CU_ASSERT_EQUAL(held_after("content-type: application/vnd.amazon.eventstream",
				   BYTES("\0\0\0\x10\0\0\0\0abcdefgh")),
			0);
}

TEST(what_is_held_back_does_not_depend_on_how_much_of_a_guess_is_right)
{
	for (size_t right = 0; right <= strlen(SECRET); right++) {
		char echo[] = "echo zzzzzzzzzzzzzzzzzzzzzzzz";

		memcpy(echo + strlen("echo "), SECRET, right);
		for (size_t length = 0; length <= strlen(SECRET); length++)
			CU_ASSERT_EQUAL(held_after("", span_first(span_of_text(echo),
								  strlen("echo ") + length)),
					length);
	}
}

TEST(a_run_without_end_is_not_held_without_bound)
{
	struct exchange exchange;

	start(&exchange, "");
	respond(&exchange, 200, "");
	for (int i = 0; i < 10000; i++) {
		feed(&exchange, BYTES("abcdefg"));
		CU_ASSERT(blanker_held(exchange.blanker) < 8192);
	}
	end(&exchange);
}

TEST(a_grpc_message_is_held_until_its_end_and_refused_if_compressed)
{
	struct exchange exchange;

	start(&exchange, "");
	CU_ASSERT_PTR_NULL(
		respond(&exchange, 200, "content-type: application/grpc\ngrpc-encoding: gzip"));
	CU_ASSERT_PTR_NULL(feed(&exchange, BYTES("\0\0\0\0\x18sk-real/0123")));
	CU_ASSERT_PTR_NULL(feed(&exchange, BYTES("456789abcdef")));
	CU_ASSERT(span_equal(buffer_bytes(&exchange.body), BYTES("\0\0\0\0\x18" BLANKS)));
	CU_ASSERT_PTR_NOT_NULL(feed(&exchange, BYTES("\1\0\0\0\2\x1f\x8b")));
	CU_ASSERT_EQUAL(exchange.body.length, 5 + strlen(BLANKS));
	end(&exchange);
}

TEST(a_grpc_stream_that_ends_inside_a_message_keeps_what_was_held_back)
{
	struct exchange exchange;

	start(&exchange, "");
	respond(&exchange, 200, "content-type: application/grpc");
	feed(&exchange, BYTES("\0\0\0\0\x18sk-real/0123"));
	CU_ASSERT_PTR_NOT_NULL(blanker_finish(exchange.blanker, &exchange.body));
	CU_ASSERT_EQUAL(exchange.body.length, 5);
	end(&exchange);
}

TEST(each_websocket_message_ends_by_itself)
{
	struct exchange exchange;

	start(&exchange, "");
	CU_ASSERT_PTR_NULL(respond(&exchange, 101, ""));
	feed_whole(&exchange, BYTES("hello"), 2);
	CU_ASSERT(is_text(buffer_bytes(&exchange.body), "hello"));
	feed_whole(&exchange, BYTES(SECRET), 2);
	CU_ASSERT(is_text(buffer_bytes(&exchange.body), "hello" BLANKS));
	end(&exchange);
}

static bool
is_sent_as(const char *asked, const char *expected)
{
	struct exchange exchange;

	start(&exchange, asked);
	http_head_remove(&exchange.request, "accept-encoding");

	bool is_same = has_fields(&exchange.request, expected);

	end(&exchange);
	return is_same;
}

TEST(a_range_is_asked_for_with_margins)
{
	CU_ASSERT(is_sent_as("range: bytes=5000-5001", "range: bytes=904-9097\n"));
	CU_ASSERT(is_sent_as("range: Bytes=7-", "range: bytes=0-\n"));
	CU_ASSERT(is_sent_as("range: bytes=-1", "range: bytes=-4097\n"));
	CU_ASSERT(is_sent_as("range: bytes=0-9223372036854775807",
			     "range: bytes=0-9223372036854775807\n"));
	CU_ASSERT(is_sent_as("range: bytes=1-1\nx-ms-range: bytes=2-2",
			     "x-ms-range: bytes=0-4098\n"));
}

TEST(a_range_that_cannot_have_margins_is_dropped)
{
	CU_ASSERT(is_sent_as("range: bytes=0-1,5-6", ""));
	CU_ASSERT(is_sent_as("range: bytes=0-1\nrange: bytes=5-6", ""));
	CU_ASSERT(is_sent_as("range: bytes=9-1", ""));
	CU_ASSERT(is_sent_as("range: bytes=+1-2", ""));
	CU_ASSERT(is_sent_as("range: xbytes 1-2", ""));
	CU_ASSERT(is_sent_as("range: bytes=1-99999999999999999999999", ""));
}

TEST(a_range_of_items_passes_unless_bytes_come_back)
{
	CU_ASSERT(is_sent_as("range: items=0-9", "range: items=0-9\n"));
	CU_ASSERT(!is_refused("GET", "range: items=0-9", 206, "content-range: items 0-9/50"));
	CU_ASSERT(is_refused("GET", "range: items=0-9", 206, "content-range: bytes 0-9/50"));
}

TEST(a_part_without_its_margins_is_refused)
{
	static const char asked[] = "range: bytes=5000-5001";

	CU_ASSERT(is_refused("GET", "", 206, "content-range: bytes 0-9/50"));
	CU_ASSERT(is_refused("GET", "", 206, "content-type: multipart/byteranges; boundary=a"));
	CU_ASSERT(is_refused("GET", asked, 206, "content-range: bytes 5000-9097/30000"));
	CU_ASSERT(is_refused("GET", asked, 206, "content-range: bytes 904-5001/30000"));
	CU_ASSERT(is_refused("GET", asked, 200, "content-range: bytes 904-5001/*"));
	CU_ASSERT(is_refused("GET", asked, 206,
			     "content-range: bytes 904-9097/30000\ncontent-length: 2"));
	CU_ASSERT(!is_refused("GET", asked, 200, "content-length: 30000"));
	CU_ASSERT(!is_refused("GET", "", 206, "content-range: bytes 0-49/50"));
}

/* Answers the widened request as a server would that sends at most `most` bytes. */
static void
serve(struct exchange *exchange, struct span file, uint64_t most)
{
	struct span value = http_head_value(&exchange->request, "range");
	const char *asked = arena_format(&exchange->arena, "%.*s", (int)value.length, value.data);
	char *rest;
	uint64_t first = strtoull(asked + strlen("bytes="), &rest, 10), last = file.length - 1;

	if (asked[strlen("bytes=")] == '-')
		first = file.length - min_u64(-first, file.length);
	else if (rest[1] != '\0')
		last = min_u64(last, strtoull(rest + 1, NULL, 10));
	last = min_u64(last, first + most - 1);

	CU_ASSERT_PTR_NULL(respond(exchange, 206,
				   arena_format(&exchange->arena,
						"content-md5: a\ncontent-range: bytes %" PRIu64
						"-%" PRIu64 "/%zu\ncontent-length: %" PRIu64,
						first, last, file.length, last - first + 1)));
	feed_whole(exchange, span_after(span_first(file, last + 1), first), 6000);
}

TEST(any_range_is_that_part_of_the_blanked_whole)
{
	for (int round = 0; round < 600; round++) {
		struct span file = make_file(round % 2);
		size_t first = random_below(FILE_SIZE), last = FILE_SIZE - 1;
		struct buffer whole = {0};
		struct exchange exchange;
		char asked[64], answer[128];

		if (round % 3 == 0) {
			last = first + random_below(round % 4 ? 4 : FILE_SIZE);
			sprintf(asked, "range: bytes=%zu-%zu", first, last);
			last = min_u64(last, FILE_SIZE - 1);
		} else {
			sprintf(asked, round % 3 == 1 ? "range: bytes=%zu-" : "range: bytes=-%zu",
				round % 3 == 1 ? first : FILE_SIZE - first);
		}
		start(&exchange, asked);
		serve(&exchange, file, FILE_SIZE);
		blanker_copy(exchange.blanker, file, &whole);

		sprintf(answer, "content-range: bytes %zu-%zu/%d\ncontent-length: %zu\n", first,
			last, FILE_SIZE, last - first + 1);
		CU_ASSERT(has_fields(&exchange.response, answer));
		CU_ASSERT(span_equal(buffer_bytes(&exchange.body),
				     (struct span){whole.memory + first, last - first + 1}));
		buffer_free(&whole);
		end(&exchange);
	}
}

TEST(a_server_that_sends_less_than_was_asked_gives_the_client_a_shorter_range)
{
	struct exchange exchange;

	start(&exchange, "range: bytes=0-");
	serve(&exchange, make_file(false), 10000);
	CU_ASSERT(has_fields(&exchange.response,
			     "content-range: bytes 0-5903/30000\ncontent-length: 5904\n"));
	CU_ASSERT_EQUAL(exchange.body.length, 5904);
	end(&exchange);
}

TEST(resuming_a_complete_download_gets_416)
{
	struct exchange exchange;

	start(&exchange, "range: bytes=30000-");
	serve(&exchange, make_file(false), FILE_SIZE);
	CU_ASSERT_EQUAL(exchange.response.status, 416);
	CU_ASSERT(has_fields(&exchange.response,
			     "content-range: bytes */30000\ncontent-length: 0\n"));
	CU_ASSERT_EQUAL(exchange.body.length, 0);
	end(&exchange);
}

TEST(a_part_that_ends_early_keeps_what_was_held_back)
{
	struct exchange exchange;

	start(&exchange, "range: bytes=0-11");
	CU_ASSERT_PTR_NULL(respond(&exchange, 206, "content-range: bytes 0-4107/30000"));
	feed(&exchange, BYTES("sk-real/0123"));
	CU_ASSERT_PTR_NOT_NULL(blanker_finish(exchange.blanker, &exchange.body));
	CU_ASSERT_EQUAL(exchange.body.length, 0);
	end(&exchange);
}
