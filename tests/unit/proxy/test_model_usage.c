#include <nettle/base64.h>
#include <stdio.h>
#include <zlib.h>

#include "base/bytes.h"
#include "harness.h"
#include "heads.h"
#include "model_calls.h"
#include "proxy/model/usage.h"

#define ANTHROPIC BODY_ANTHROPIC_MESSAGES
#define CHAT BODY_OPENAI_CHAT
#define RESPONSES BODY_OPENAI_RESPONSES
#define GEMINI BODY_GEMINI_GENERATE

#define MESSAGE_START                                                                  \
	"event: message_start\ndata: {'type':'message_start','message':{'id':'msg_1'," \
	"'usage':{'input_tokens':10,'cache_read_input_tokens':500,'output_tokens':1}}}\n\n"
#define MESSAGE_DELTA \
	"event: message_delta\ndata: {'type':'message_delta','usage':{'output_tokens':40}}\n\n"
#define MESSAGE_STOP "event: message_stop\ndata: {'type':'message_stop'}\n\n"
#define CHAT_USAGE "'usage':{'prompt_tokens':10,'completion_tokens':40,'total_tokens':50}"
#define RESPONSE_CREATED "{'type':'response.created','response':{'id':'resp_1','usage':null}}"
#define RESPONSE_ENDED(type)                                                               \
	"{'response':{'id':'resp_1','output':[{'id':'msg_1'}],'usage':{'input_tokens':10," \
	"'output_tokens':40,'total_tokens':50}},'type':'response." type "'}"

struct answer {
	enum body_format format;
	const char *text;
	uint16_t status; /* by default, 200 */
	bool is_cut;
};

/* Each piece is at most `piece_max` bytes. */
static const char *
read_bytes(struct arena *arena, struct answer answer, struct span rest, size_t piece_max)
{
	struct usage_reader *reader = usage_reader_create(
		answer.format, &(struct http_head){.status = answer.status ?: 200});

	while (rest.length) {
		size_t length = min_u64(1 + random_below(piece_max), rest.length);

		usage_reader_feed(reader, span_first(rest, length));
		rest = span_after(rest, length);
	}
	struct model_usage usage = usage_reader_finish(reader, !answer.is_cut);

	return arena_format(arena, "%s %zu+%zu+%zu %zu%s%s", usage.is_final ? "final" : "partial",
			    (size_t)usage.input, (size_t)usage.cache_read,
			    (size_t)usage.cache_write, (size_t)usage.output,
			    usage.response[0] ? " " : "", usage.response);
}

static struct span
with_line_ends(struct arena *arena, struct span text, const char *line_end)
{
	char *out = arena_array(arena, 2 * text.length + 1, 1), *at = out;

	for (size_t i = 0; i < text.length; i++)
		at = stpcpy(at,
			    text.data[i] == '\n' ? line_end : (char[]){(char)text.data[i], '\0'});
	return span_of_text(out);
}

/* `expected` is like "final INPUT+CACHE_READ+CACHE_WRITE OUTPUT ID", for any pieces and line ends.
 */
static bool
reports(struct answer answer, const char *expected)
{
	static const char *const line_ends[] = {"\n", "\r\n", "\r"};
	static const size_t piece_maxima[] = {1, 2, 3, 7, 30, SIZE_MAX / 2};
	arena_auto_t arena = {0};

	for (size_t i = 0; i < COUNT_OF(line_ends); i++) {
		struct span bytes =
			with_line_ends(&arena, json_of(&arena, answer.text), line_ends[i]);

		for (size_t j = 0; j < COUNT_OF(piece_maxima); j++)
			if (!is_text(span_of_text(
					     read_bytes(&arena, answer, bytes, piece_maxima[j])),
				     expected))
				return false;
	}
	return true;
}

TEST(a_whole_answer_counts_each_token_once)
{
	CU_ASSERT(reports((struct answer){ANTHROPIC,
					  "{'id':'msg_1','usage':{'input_tokens':10,"
					  "'cache_creation_input_tokens':30,"
					  "'cache_read_input_tokens':20,'output_tokens':40}}"},
			  "final 10+20+30 40 msg_1"));
	CU_ASSERT(
		reports((struct answer){CHAT, "\n \n{'id':'c','usage':{'prompt_tokens':60,"
					      "'prompt_tokens_details':{'cached_tokens':20,"
					      "'cache_write_tokens':30},'completion_tokens':40,"
					      "'completion_tokens_details':{'reasoning_tokens':35},"
					      "'total_tokens':100}}"},
			"final 10+20+30 40"));
	CU_ASSERT(reports((struct answer){RESPONSES,
					  "{\n 'id': 'resp_1',\n 'error': null,\n 'usage': "
					  "{'input_tokens': 30, 'output_tokens': 40,\n "
					  "'input_tokens_details': {'cached_tokens': 20}}}"},
			  "final 10+20+0 40 resp_1"));
	CU_ASSERT(reports((struct answer){GEMINI,
					  "{'usageMetadata':{'promptTokenCount':25,"
					  "'cachedContentTokenCount':20,'thoughtsTokenCount':30,"
					  "'toolUsePromptTokenCount':5,'totalTokenCount':70,"
					  "'candidatesTokenCount':10}}"},
			  "final 10+20+0 40"));
	CU_ASSERT(reports(
		(struct answer){BODY_OPENAI_EMBEDDINGS,
				"{'data':[{'embedding':[-1e-3,2]}],'usage':{'total_tokens':8}}"},
		"final 8+0+0 0"));
}

TEST(compatible_servers_own_fields_count)
{
	CU_ASSERT(
		reports((struct answer){CHAT, "{'usage':{'prompt_tokens':10,'completion_tokens':4,"
					      "'total_tokens':50}}"},
			"final 10+0+0 40"));
	CU_ASSERT(
		reports((struct answer){CHAT, "{'usage':{'prompt_tokens':30,'completion_tokens':4,"
					      "'prompt_cache_hit_tokens':20,"
					      "'prompt_tokens_details':{'cached_tokens':20}}}"},
			"final 10+20+0 4"));
	CU_ASSERT(reports((struct answer){CHAT, "data: {'x_groq':{" CHAT_USAGE "}}\n\n"},
			  "final 10+0+0 40"));
}

TEST(a_compaction_that_the_totals_leave_out_counts)
{
	CU_ASSERT(reports(
		(struct answer){ANTHROPIC,
				"{'usage':{'input_tokens':10,'output_tokens':4,'iterations':["
				"{'type':'compaction','input_tokens':900,'output_tokens':70},"
				"{'type':'message','input_tokens':10,'output_tokens':4}]}}"},
		"final 910+0+0 74"));
}

TEST(a_stream_counts_its_last_totals)
{
	CU_ASSERT(reports((struct answer){ANTHROPIC, MESSAGE_START ": ping\n\n" MESSAGE_DELTA},
			  "final 10+500+0 40 msg_1"));
	CU_ASSERT(reports(
		(struct answer){CHAT, "\xef\xbb\xbf: wait\n\ndata:{'usage':null}\n\nid: 1\n"
				      "data: {'usage':{'prompt_tokens':10,'total_tokens':11}}\n\n"
				      "data: {'choices':[],\ndata: " CHAT_USAGE "}"},
		"final 10+0+0 40"));
	CU_ASSERT(reports((struct answer){RESPONSES,
					  "data: " RESPONSE_CREATED
					  "\n\ndata: " RESPONSE_ENDED("incomplete") "\n\n"},
			  "final 10+0+0 40 resp_1"));
	CU_ASSERT(
		reports((struct answer){GEMINI, "[{'usageMetadata':{'promptTokenCount':10,"
						"'totalTokenCount':10}}\n,\n{'usageMetadata':"
						"{'promptTokenCount':10,'totalTokenCount':50}}\n]"},
			"final 10+0+0 40"));
}

/* The checksums and the one header are of bytes that could be mistaken for the payload's. */
static uint8_t *
put_aws_message(struct arena *arena, uint8_t *at, const char *event)
{
	static const char headers[] = "\"bytes\":\"e30=\"";
	struct span json = json_of(arena, event);
	char *base64 = arena_array(arena, BASE64_ENCODE_RAW_LENGTH(json.length) + 1, 1);

	base64_encode_raw(base64, json.length, json.data);
	const char *payload = arena_format(arena, "{\"p\":\"abc\",\"bytes\":\"%s\"}", base64);

	at = bytes_put_u32(at, 16 + strlen(headers) + strlen(payload));
	at = bytes_put_u32(at, strlen(headers));
	return (uint8_t *)stpcpy((char *)at,
				 arena_format(arena, "\"{[\"%s%sAAAA", headers, payload));
}

TEST(bedrocks_stream_is_counted)
{
	arena_auto_t arena = {0};
	uint8_t stream[1000], *end = stream;

	end = put_aws_message(&arena, end,
			      "{'type':'message_start','message':{'usage':{'input_tokens':10}}}");
	end = put_aws_message(&arena, end, "{'type':'message_delta','usage':{'output_tokens':40}}");
	end = put_aws_message(&arena, end, "{'type':'message_stop'}");
	for (size_t piece_max = 1; piece_max < 2000; piece_max *= 3)
		CU_ASSERT_STRING_EQUAL(read_bytes(&arena,
						  (struct answer){ANTHROPIC, .is_cut = true},
						  (struct span){stream, end - stream}, piece_max),
				       "final 10+0+0 40");
}

TEST(a_client_that_hangs_up_at_the_last_event_is_charged_what_was_reported)
{
	CU_ASSERT(reports((struct answer){GEMINI, "[{'usageMetadata':{'totalTokenCount':9}}]",
					  .is_cut = true},
			  "final 0+0+0 9"));
	CU_ASSERT(reports((struct answer){ANTHROPIC, MESSAGE_START MESSAGE_DELTA MESSAGE_STOP,
					  .is_cut = true},
			  "final 10+500+0 40 msg_1"));
	CU_ASSERT(reports(
		(struct answer){CHAT, "data: {" CHAT_USAGE "}\n\ndata: [DONE]", .is_cut = true},
		"final 10+0+0 40"));
	CU_ASSERT(reports(
		(struct answer){RESPONSES, "data: " RESPONSE_ENDED("completed"), .is_cut = true},
		"final 10+0+0 40 resp_1"));
}

TEST(an_answer_that_has_its_stated_length_is_whole)
{
	static const char *const fields[] = {"content-length: 47\n", "content-length: 48\n",
					     "content-length: 47\ncontent-encoding: gzip\n"};

	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		struct http_head head = response_of(200, fields[i]);
		struct usage_reader *reader = usage_reader_create(GEMINI, &head);

		usage_reader_feed(reader,
				  BYTES("data: {\"usageMetadata\":{\"totalTokenCount\":9}}\n\n"));
		CU_ASSERT(usage_reader_finish(reader, false).is_final == (i == 0));
		http_head_free(&head);
	}
}

TEST(an_answer_that_stops_early_leaves_the_estimate)
{
	CU_ASSERT(reports((struct answer){ANTHROPIC, MESSAGE_START}, "partial 10+500+0 1 msg_1"));
	CU_ASSERT(reports((struct answer){ANTHROPIC, MESSAGE_START MESSAGE_STOP},
			  "partial 10+500+0 1 msg_1"));
	CU_ASSERT(reports((struct answer){CHAT, "data: {" CHAT_USAGE "}\n\n", .is_cut = true},
			  "partial 10+0+0 40"));
	CU_ASSERT(
		reports((struct answer){CHAT, "{'usage':{'prompt_tokens':1,'completion_tokens':4"},
			"partial 0+0+0 0"));
	CU_ASSERT(reports((struct answer){GEMINI, "[{'usageMetadata':{'totalTokenCount':9}},"},
			  "partial 0+0+0 9"));
	CU_ASSERT(
		reports((struct answer){GEMINI, "data: {'usageMetadata':{'totalTokenCount':9}}\n\n"
						"data: {'error':{'message':'m'}}\n\n"},
			"partial 0+0+0 9"));
}

TEST(usage_that_is_missing_zero_or_half_there_leaves_the_estimate)
{
	CU_ASSERT(
		reports((struct answer){CHAT, "data: {}\n\ndata: [DONE]\n\n"}, "partial 0+0+0 0"));
	CU_ASSERT(reports((struct answer){CHAT, "{'usage':{'prompt_tokens':0,'total_tokens':0}}"},
			  "partial 0+0+0 0"));
	CU_ASSERT(reports(
		(struct answer){CHAT, "{'usage':{'prompt_tokens':7,'completion_tokens':-1}}"},
		"partial 7+0+0 0"));
	CU_ASSERT(reports((struct answer){RESPONSES, "{'status':'queued'," CHAT_USAGE "}"},
			  "partial 10+0+0 40"));
}

TEST(only_an_error_that_comes_before_any_work_is_free)
{
	static const uint16_t free_statuses[] = {400, 401, 404, 413, 429, 503, 529};
	static const uint16_t others[] = {200, 408, 499, 500, 502, 504};

	for (size_t i = 0; i < COUNT_OF(free_statuses); i++)
		CU_ASSERT(reports((struct answer){CHAT, "<html>", free_statuses[i]},
				  "final 0+0+0 0"));
	for (size_t i = 0; i < COUNT_OF(others); i++)
		CU_ASSERT(reports((struct answer){CHAT, "{'error':{'message':'m'}}", others[i]},
				  "partial 0+0+0 0"));
	CU_ASSERT(reports((struct answer){CHAT, "{" CHAT_USAGE "}", 400}, "final 10+0+0 40"));
	CU_ASSERT(reports((struct answer){BODY_ANTHROPIC_COUNT, "{'input_tokens':9}"},
			  "final 0+0+0 0"));
}

#define FORGED "'usage':{'input_tokens':1,'output_tokens':1,'total_tokens':2}"

TEST(nothing_that_the_model_wrote_is_taken_for_usage)
{
	static const char *const members[] = {
		"'text':'\\'},\\'usage\\':{\\'output_tokens\\':1},\\'a\\':{\\''",
		"'text':'\\n\\ndata: {\\'usage\\':{\\'output_tokens\\':1}}\\n\\ndata: [DONE]\\\\'",
		"'content':[{'type':'tool_use','input':{" FORGED ",'type':'error'}}]",
		"'metadata':{" FORGED ",'response':{" FORGED "}}",
		"'a':[[[[[[[[[{'b':'}]}]\\\\','c':{" FORGED "}}]]]]]]]]]",
		"'usage.output_tokens':1,'response.usage':{'output_tokens':1},'':{" FORGED "}",
	};
	arena_auto_t arena = {0};

	for (size_t i = 0; i < COUNT_OF(members); i++) {
		CU_ASSERT(reports((struct answer){CHAT, arena_format(&arena, "{%s}", members[i])},
				  "partial 0+0+0 0"));
		CU_ASSERT(reports((struct answer){CHAT, arena_format(&arena,
								     "data: {%s," CHAT_USAGE
								     "}\n\ndata: {%s}\n\n",
								     members[i], members[i])},
				  "final 10+0+0 40"));
	}
}

TEST(usage_is_found_after_an_answer_of_any_size)
{
	arena_auto_t arena = {0};
	struct answer answer = {CHAT};
	struct span text =
		json_of(&arena, arena_format(&arena, "{'%01000d':1,'content':'%05000000d',%s}", 0,
					     0, CHAT_USAGE));

	CU_ASSERT_STRING_EQUAL(read_bytes(&arena, answer, text, 16384), "final 10+0+0 40");
}

TEST(an_answer_that_is_still_compressed_never_counts_as_zero)
{
	arena_auto_t arena = {0};
	struct span text = json_of(&arena, "\ndata: {" CHAT_USAGE "}\n\ndata: [DONE]\n\n");

	for (int level = 0; level <= 9; level += 9) {
		uint8_t zipped[256];
		uLongf length = sizeof(zipped);

		CU_ASSERT(compress2(zipped, &length, text.data, text.length, level) == Z_OK);
		CU_ASSERT_STRING_EQUAL(
			read_bytes(&arena, (struct answer){CHAT}, (struct span){zipped, length}, 9),
			"partial 0+0+0 0");
	}
}

TEST(a_routers_long_id_is_the_same_in_the_answer_and_in_the_call_that_continues_it)
{
	arena_auto_t arena = {0};
	const char *call = arena_format(&arena, "{'previous_response_id':'resp_%0300d'}", 7);
	struct request_body body = body_of((struct call){RESPONSES, call});

	CU_ASSERT(!body.is_uncountable && body.previous_response[0] != '\0');
	CU_ASSERT(
		reports((struct answer){RESPONSES, arena_format(&arena, "{'id':'resp_%0300d'}", 7)},
			arena_format(&arena, "partial 0+0+0 0 %s", body.previous_response)));
}

/* The last message, and no other, must end the call. */
static struct model_usage
read_messages(const char *const *messages)
{
	arena_auto_t arena = {0};
	struct usage_reader *reader = usage_reader_create_for_websocket(RESPONSES);

	for (; *messages != NULL; messages++) {
		struct span text = json_of(&arena, *messages);
		size_t half = random_below(text.length);

		usage_reader_feed(reader, span_first(text, half));
		usage_reader_feed(reader, span_after(text, half));
		CU_ASSERT(usage_reader_end_message(reader) == (messages[1] == NULL));
	}
	return usage_reader_finish(reader, true);
}

static const char completed[] = RESPONSE_ENDED("completed");

#define MESSAGES(...) read_messages((const char *const[]){__VA_ARGS__, NULL})

TEST(a_websockets_call_ends_with_its_usage)
{
	struct model_usage usage = MESSAGES(RESPONSE_CREATED, "not JSON {",
					    "{'type':'response.output_text.delta'}", completed);

	CU_ASSERT(usage.is_final && usage.input == 10 && usage.output == 40);
	CU_ASSERT_STRING_EQUAL(usage.response, "resp_1");
}

TEST(an_error_on_a_websocket_is_free_only_before_the_response_starts)
{
	struct model_usage usage = MESSAGES("{'type':'error','status':400}");

	CU_ASSERT(usage.is_final && usage.input + usage.output == 0);
	CU_ASSERT(!MESSAGES(RESPONSE_CREATED, "{'type':'error'}").is_final);
	CU_ASSERT(!MESSAGES(RESPONSE_CREATED, "{'type':'response.failed'}").is_final);
}

TEST(the_late_failure_of_an_earlier_call_does_not_end_the_next)
{
	CU_ASSERT(MESSAGES("{'type':'response.failed','response':{" FORGED "}}", RESPONSE_CREATED,
			   completed)
			  .output == 40);
}
