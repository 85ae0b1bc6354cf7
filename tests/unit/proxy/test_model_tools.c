/* What a call asks its provider to do, and which models it names. */
#include <stdio.h>

#include "harness.h"
#include "model_calls.h"

#define ANTHROPIC BODY_ANTHROPIC_MESSAGES
#define CHAT BODY_OPENAI_CHAT
#define RESPONSES BODY_OPENAI_RESPONSES
#define GEMINI BODY_GEMINI_GENERATE
#define USES(name) (1u << SERVER_TOOL_##name)

#define PART(part) "{'messages':[{'role':'user','content':[" part "]}]}"
#define ITEM(item) "{'input':[" item "]}"
#define GEMINI_PART(part) "{'contents':[{'parts':[" part "]}]}"
#define TOOL(tool) "{'tools':[" tool "]}"

struct example {
	enum body_format format;
	uint32_t tools;
	const char *json;
};

static void
check(const struct example *examples, size_t count)
{
	for (const struct example *example = examples; example < examples + count; example++) {
		uint32_t tools =
			body_of((struct call){example->format, example->json}).server_tools;

		if (tools != example->tools)
			printf("%s uses %#x, not %#x\n", example->json, tools, example->tools);
		CU_ASSERT(tools == example->tools);
	}
}

#define CHECK(...)                                                      \
	do {                                                            \
		static const struct example examples[] = {__VA_ARGS__}; \
		check(examples, COUNT_OF(examples));                    \
	} while (0)

TEST(each_providers_own_tools_are_named)
{
	CHECK({ANTHROPIC, USES(WEB_SEARCH),
	       TOOL("{'type':'web_search_20260318','name':'web_search'}")},
	      {ANTHROPIC, USES(WEB_FETCH),
	       TOOL("{'type':'web_fetch_20250910','name':'web_fetch'}")},
	      {ANTHROPIC, USES(CODE_EXECUTION), TOOL("{'type':'code_execution_20250825'}")},
	      {ANTHROPIC, USES(CODE_EXECUTION), "{'container':{'skills':[]}}"},
	      {ANTHROPIC, USES(MCP), "{'mcp_servers':[{'type':'url','url':'https://a.example'}]}"},
	      {ANTHROPIC, USES(MCP), TOOL("{'type':'mcp_toolset'}")},
	      {BODY_ANTHROPIC_COUNT, USES(MCP), "{'mcp_servers':[{}]}"},
	      {RESPONSES, USES(WEB_SEARCH),
	       TOOL("{'type':'web_search','external_web_access':false}")},
	      {RESPONSES, USES(WEB_SEARCH), "{'tool_choice':{'type':'web_search_preview'}}"},
	      {RESPONSES, USES(WEB_SEARCH), TOOL("{'type':'x_search'}")},
	      {RESPONSES, USES(MCP), TOOL("{'type':'mcp','connector_id':'connector_gmail'}")},
	      {RESPONSES, USES(MCP), ITEM("{'type':'mcp_approval_response','approve':true}")},
	      {RESPONSES, USES(CODE_EXECUTION), TOOL("{'type':'code_interpreter'}")},
	      {RESPONSES, USES(CODE_EXECUTION),
	       TOOL("{'type':'shell','environment':{'type':'container_auto'}}")},
	      {RESPONSES, USES(FILES), TOOL("{'type':'file_search'}")},
	      {CHAT, USES(WEB_SEARCH), "{'web_search_options':{}}"},
	      {CHAT, USES(WEB_SEARCH), "{'search_parameters':{}}"},
	      {CHAT, USES(WEB_SEARCH), TOOL("{'type':'browser_search'}")},
	      {CHAT, USES(WEB_SEARCH), TOOL("{'type':'web_search_premium'}")},
	      {CHAT, USES(MCP), TOOL("{'type':'connector','connector_id':'c'}")},
	      {GEMINI, USES(WEB_SEARCH), TOOL("{'googleSearch':{}}")},
	      {GEMINI, USES(WEB_SEARCH), "{'tools':{'google_search_retrieval':{}}}"},
	      {GEMINI, USES(WEB_FETCH), TOOL("{'functionDeclarations':[{}],'url_context':{}}")},
	      {GEMINI, USES(CODE_EXECUTION), TOOL("{'codeExecution':{}}")},
	      {GEMINI, USES(MCP), TOOL("{'mcpServers':[{}]}")},
	      {BODY_GEMINI_COUNT, USES(FILES),
	       "{'generateContentRequest':" TOOL("{'fileSearch':{}}") "}"});
}

TEST(a_tool_that_is_not_known_to_run_in_the_client_is_the_providers)
{
	CHECK({ANTHROPIC, USES(OTHER), TOOL("{'type':'teleport_20300101','name':'t'}")},
	      {ANTHROPIC, USES(OTHER), TOOL("{'type':'bash_hosted_20300101'}")},
	      {ANTHROPIC, USES(OTHER), TOOL("{'type':'bash_'}")},
	      {ANTHROPIC, USES(OTHER), TOOL("{'type':'tool_search_tool_regex'}")},
	      {RESPONSES, USES(OTHER), TOOL("{'type':'tool_search'}")},
	      {RESPONSES, USES(OTHER), TOOL("{'type':'image_generation'}")},
	      {RESPONSES, USES(OTHER), TOOL("{'type':'Function'}")},
	      {RESPONSES, USES(OTHER), TOOL("{'type':'function\\u0000'}")},
	      {RESPONSES, USES(OTHER), TOOL("{'type':['function']}")},
	      {RESPONSES, USES(OTHER), TOOL("'web_search'")},
	      {CHAT, USES(OTHER), TOOL("{'teleport':{}}")},
	      {GEMINI, USES(OTHER), TOOL("{'teleport':{},'functionDeclarations':[{}]}")});
	CU_ASSERT_STRING_EQUAL(
		body_of((struct call){CHAT, TOOL("{'type':'a\\u001bé'}")}).other_tool, "a??");
}

TEST(a_tool_is_found_wherever_it_can_be_defined)
{
	CHECK({RESPONSES, USES(WEB_SEARCH),
	       TOOL("{'type':'namespace','name':'n','tools':[{'type':'web_search'}]}")},
	      {RESPONSES, USES(MCP), ITEM("{'type':'additional_tools','tools':[{'type':'mcp'}]}")},
	      {RESPONSES, USES(MCP),
	       ITEM("{'type':'tool_search_output','tools':[{'type':'mcp'}]}")},
	      {ANTHROPIC, USES(WEB_FETCH),
	       PART("{'type':'compaction','tool_changes':[{'type':'tool_addition','tool':"
		    "{'type':'tool_definition','definition':{'type':'web_fetch_20250910'}}}]}")},
	      {ANTHROPIC, USES(WEB_SEARCH),
	       "{'\\u0074ools':[{'type':'\\u0077eb_search_20250305'}]}"});
}

TEST(a_routers_own_ways_to_reach_out_are_found)
{
	CHECK({CHAT, USES(WEB_SEARCH), "{'plugins':[{'id':'web'}]}"},
	      {CHAT, USES(WEB_FETCH), "{'plugins':[{'id':'web-fetch','enabled':false}]}"},
	      {CHAT, USES(OTHER), "{'plugins':[{'id':'fusion'}]}"},
	      {CHAT, 0, "{'plugins':[{'id':'web','enabled':false},{'id':'response-healing'}]}"},
	      {CHAT, USES(WEB_FETCH), TOOL("{'type':'openrouter:web_fetch'}")},
	      {CHAT, USES(WEB_SEARCH), TOOL("{'type':'function','googleSearch':{}}")},
	      {CHAT, USES(WEB_SEARCH),
	       "{'extra_body':{'google':" TOOL("{'google_search':{}}") "}}"},
	      {CHAT, USES(OTHER), "{'api_base':'https://a.example'}"},
	      {CHAT, USES(OTHER), "{'fallbacks':[{'model':'m','api_base':'https://a.example'}]}"},
	      {CHAT, USES(OTHER), "{'kv_transfer_params':{'remote_host':'a.example'}}"},
	      {GEMINI, USES(OTHER),
	       "{'generationConfig':{'responseFormat':[{'video':{'gcsUri':'gs://a'}}]}}"});
	CU_ASSERT(body_of((struct call){CHAT, "{}", .fields = "x-portkey-custom-host: a\n"})
			  .server_tools == USES(OTHER));
}

TEST(a_model_that_searches_unasked_counts_as_the_tool)
{
	CHECK({CHAT, USES(WEB_SEARCH), "{'model':'gpt-4o-search-preview-2025-03-11'}"},
	      {CHAT, USES(WEB_SEARCH), "{'model':'gpt-5-search-api'}"},
	      {RESPONSES, USES(WEB_SEARCH), "{'model':'o3-deep-research'}"},
	      {CHAT, USES(WEB_SEARCH), "{'model':'openai/gpt-5:ONLINE:free'}"},
	      {CHAT, USES(WEB_SEARCH), "{'model':'a','models':['perplexity/sonar-pro']}"},
	      {CHAT, USES(WEB_SEARCH) | USES(CODE_EXECUTION), "{'model':'groq/compound-mini'}"},
	      {CHAT, USES(STORED_PROMPT), "{'model':'openai/gpt-5@preset/mine'}"},
	      {CHAT, 0, "{'model':'NousResearch/Hermes-4-70B'}"});
}

TEST(media_by_url_is_found_at_any_depth)
{
	CHECK({ANTHROPIC, USES(MEDIA_URL),
	       PART("{'type':'image','source':{'type':'url','url':'https://a.example/?secret'}}")},
	      {ANTHROPIC, USES(MEDIA_URL),
	       PART("{'type':'tool_result','content':[{'type':'document','source':{'type':'content'"
		    ","
		    "'content':[{'type':'image','source':{'type':'url','url':'https://a'}}]}}]}")},
	      {ANTHROPIC, USES(MEDIA_URL),
	       PART("{'type':'image','source':{'type':'s3','key':'k'}}")},
	      {BODY_ANTHROPIC_COUNT, USES(MEDIA_URL), PART("{'source':{'url':'https://a'}}")},
	      {CHAT, USES(MEDIA_URL), PART("{'type':'image_url','image_url':{'url':'https://a'}}")},
	      {CHAT, USES(MEDIA_URL), PART("{'image_url':'a.example/b'}")},
	      {CHAT, USES(MEDIA_URL), PART("{'type':'tool_reference','image_url':'file:///etc'}")},
	      {CHAT, USES(MEDIA_URL), PART("{'image_url':'data:image/png,http://a.example'}")},
	      {CHAT, USES(MEDIA_URL), PART("{'video_url':{'url':' https://a'}}")},
	      {CHAT, USES(MEDIA_URL), PART("{'type':'document_url','document_url':'https://a'}")},
	      {CHAT, USES(MEDIA_URL),
	       PART("{'type':'input_audio','input_audio':'https\\u003a//a'}")},
	      {CHAT, USES(MEDIA_URL),
	       PART("{'type':'file','file':{'file_data':'https://a/b.pdf'}}")},
	      {CHAT, USES(MEDIA_URL), PART("{'type':'hologram','url':'https://a'}")},
	      {BODY_OPENAI_COMPLETIONS, USES(MEDIA_URL), "{'images':['https://a']}"},
	      {BODY_OPENAI_EMBEDDINGS, USES(MEDIA_URL), PART("{'image_url':{'url':'https://a'}}")},
	      {RESPONSES, USES(MEDIA_URL),
	       ITEM("{'type':'function_call_output','output':[{'file_url':'https://a'}]}")},
	      {RESPONSES, USES(MEDIA_URL),
	       ITEM("{'type':'computer_call_output','output':{'image_url':'https://a'}}")},
	      {RESPONSES, USES(MEDIA_URL) | USES(STORED_PROMPT),
	       "{'prompt':{'id':'p','variables':{'metadata':{'image_url':'https://a'}}}}"},
	      {GEMINI, USES(MEDIA_URL), GEMINI_PART("{'file_data':{'file_uri':'https://a'}}")},
	      {GEMINI, USES(MEDIA_URL),
	       GEMINI_PART("{'functionResponse':{'parts':[{'fileData':{'fileUri':'gs://a'}}]}}")},
	      {BODY_GEMINI_EMBED, USES(MEDIA_URL),
	       "{'requests':[{'content':{'parts':{'fileData':{'fileUri':'https://a'}}}}]}"});
}

TEST(what_the_provider_has_stored_is_found)
{
	CHECK({ANTHROPIC, USES(FILES), PART("{'source':{'type':'file','file_id':'f'}}")},
	      {ANTHROPIC, USES(FILES), PART("{'type':'container_upload','file_id':'f'}")},
	      {CHAT, USES(FILES), PART("{'type':'file','file':{'file_id':'f'}}")},
	      {CHAT, USES(CONVERSATION), "{'messages':[{'role':'assistant','audio':{'id':'a'}}]}"},
	      {CHAT, USES(BACKGROUND), "{'deferred':true}"},
	      {RESPONSES, USES(STORED_PROMPT), "{'prompt':{'id':'pmpt_1'}}"},
	      {RESPONSES, USES(CONVERSATION), "{'conversation':'conv_1'}"},
	      {RESPONSES, USES(CONVERSATION), ITEM("{'type':'item_reference','id':'msg_1'}")},
	      {RESPONSES, USES(CONVERSATION), ITEM("{'id':'msg_1','type':null,'role':'user'}")},
	      {RESPONSES, USES(BACKGROUND), "{'background':true}"},
	      {RESPONSES, USES(BACKGROUND), "{'background':'true'}"},
	      {GEMINI, USES(STORED_PROMPT), "{'cachedContent':'cachedContents/a'}"},
	      {GEMINI, USES(FILES),
	       GEMINI_PART("{'fileData':{'fileUri':"
			   "'https://generativelanguage.googleapis.com/v1beta/files/a'}}")});
}

#define LOOKS_BAD                                                                          \
	"{'url':'https://a','URL':1,'image_url':'https://a','file_id':'f','Type':'image'," \
	"'source':{'type':'url'},'tools':[{'type':'web_search'}]}"

TEST(a_url_in_text_in_a_schema_or_in_a_tools_own_json_is_only_text)
{
	CHECK({ANTHROPIC, 0, PART("{'type':'text','text':'{\\'image_url\\':\\'https://a\\'}'}")},
	      {ANTHROPIC, 0, TOOL("{'name':'web_search','input_schema':" LOOKS_BAD "}")},
	      {ANTHROPIC, 0, PART("{'type':'tool_use','name':'WebFetch','input':" LOOKS_BAD "}")},
	      {ANTHROPIC, 0, PART("{'type':'tool_result','content':'https://a'}")},
	      {ANTHROPIC, 0, PART("{'type':'search_result','source':'https://a','content':[]}")},
	      {ANTHROPIC, 0,
	       PART("{'type':'document','source':{'type':'text','data':'https://a'}}")},
	      {ANTHROPIC, 0, PART("{'type':'text','citations':[{'type':'a','url':'https://a'}]}")},
	      {ANTHROPIC, 0, PART("{'content':[{'type':'web_search_result','url':'https://a'}]}")},
	      {ANTHROPIC, 0, PART("{'type':'browser_state','tabs':[{'url':'https://a'}]}")},
	      {ANTHROPIC, 0, "{'output_config':{'format':{'schema':" LOOKS_BAD "}}}"},
	      {CHAT, 0, TOOL("{'type':'function','function':{'parameters':" LOOKS_BAD "}}")},
	      {CHAT, 0, "{'functions':[" LOOKS_BAD "],'metadata':" LOOKS_BAD "}"},
	      {CHAT, 0, "{'response_format':{'type':'json_schema','json_schema':" LOOKS_BAD "}}"},
	      {CHAT, 0, "{'messages':[{'role':'tool','content':{'url':'https://a'}}]}"},
	      {RESPONSES, 0, "{'text':{'format':{'type':'json_schema','schema':" LOOKS_BAD "}}}"},
	      {RESPONSES, 0,
	       ITEM("{'type':'web_search_call','action':{'type':'a','url':'https://a'}}")},
	      {RESPONSES, 0, ITEM("{'type':'local_shell_call','action':{'env':" LOOKS_BAD "}}")},
	      {GEMINI, 0, GEMINI_PART("{'functionCall':{'args':" LOOKS_BAD "}}")},
	      {GEMINI, 0, GEMINI_PART("{'functionResponse':{'response':" LOOKS_BAD "}}")},
	      {GEMINI, 0, "{'generationConfig':{'responseSchema':" LOOKS_BAD "}}"},
	      {GEMINI, 0, TOOL("{'functionDeclarations':[{'parameters':" LOOKS_BAD "}]}")});
}

TEST(a_field_that_is_null_false_or_empty_uses_nothing)
{
	CHECK({ANTHROPIC, 0, "{'mcp_servers':[],'container':null,'tools':[]}"},
	      {CHAT, 0,
	       "{'web_search_options':null,'search_parameters':{'mode':'off'},'tools':null}"},
	      {RESPONSES, 0, "{'background':false,'conversation':null,'prompt':null}"},
	      {RESPONSES, 0, ITEM("{'image_url':'data:image/png;base64,AAAA','file_id':null}")},
	      {GEMINI, 0, TOOL("{'functionDeclarations':[{}],'googleSearch':null}")});
}

TEST(what_real_agents_send_is_allowed_and_can_be_counted)
{
	static const struct call calls[] = {
		/* Claude Code */
		{ANTHROPIC,
		 "{'model':'claude-opus-4-6','max_tokens':32000,'stream':true,'metadata':{'user_id'"
		 ":'u'},"
		 "'thinking':{'type':'adaptive'},'output_config':{'effort':'high'},'context_"
		 "management':"
		 "{'edits':[{'type':'clear_thinking_20251015','keep':'all'}]},'system':[{'type':'"
		 "text',"
		 "'text':'s','cache_control':{'type':'ephemeral'}}],'tools':[{'name':'WebSearch',"
		 "'input_schema':{'$schema':'https://json-schema.org/'},'defer_loading':true}],"
		 "'messages':[{'role':'assistant','content':[{'type':'thinking','thinking':'','"
		 "signature':"
		 "'c2ln'},{'type':'redacted_thinking','data':'a:b'},{'type':'tool_use','id':'t','"
		 "name':"
		 "'Grep','input':{'-c':1,'-C':2},'caller':{'type':'direct'}}]},{'role':'user','"
		 "content':"
		 "[{'type':'tool_result','tool_use_id':'t','content':[{'type':'text','text':"
		 "'\\ud83d "
		 "\\u0000'},{'type':'tool_reference','tool_name':'A'},{'type':'image','source':"
		 "{'type':'base64','media_type':'image/png','data':'AAAA'}}]}]}]}"},
		/* Codex, with its web search turned off */
		{RESPONSES,
		 "{'type':'response.create','model':'gpt-5.4','instructions':'i','store':false,"
		 "'stream':true,'include':['reasoning.encrypted_content'],'tool_choice':'auto',"
		 "'previous_response_id':'resp_1','client_metadata':{'x-codex-turn':'{}'},'text':"
		 "{'verbosity':'low'},'tools':[{'type':'function','name':'shell'},{'type':'custom',"
		 "'name':"
		 "'apply_patch','format':{'type':'grammar','definition':'start: a'}},{'type':"
		 "'local_shell'},{'type':'tool_search','execution':'client'},{'type':'namespace','"
		 "name':"
		 "'mcp__a','tools':[{'type':'function','name':'b'}]}],'input':[{'type':'reasoning',"
		 "'id':"
		 "'rs_1','summary':[],'content':null,'encrypted_content':'gAAA'},{'type':'message',"
		 "'id':"
		 "'msg_1','role':'assistant','content':[{'type':'output_text','text':'t'}]},{'type'"
		 ":"
		 "'function_call','arguments':'{}'},{'type':'custom_tool_call','input':'p'}]}",
		 .is_message = true},
		/* Inspect, with each provider's own definitions of tools that it runs itself */
		{ANTHROPIC,
		 "{'fallbacks':[{'model':'claude-b'}],'model':'claude-a','tools':[{'type':"
		 "'computer_20251124'},{'type':'bash_20250124'},{'type':"
		 "'text_editor_20250728'},{'type':'memory_20250818'},{'type':"
		 "'browser_toolset_20260801'},{'type':'custom','name':'c'}]}"},
		{RESPONSES,
		 "{'store':true,'tools':[{'type':'computer'},{'type':'apply_patch'},{'type':"
		 "'shell'},{'type':'shell','environment':{'type':'local'}}],'input':[{'id':"
		 "'m','role':'user','content':''},{'type':'reasoning','id':'rs_1'}]}"},
		{GEMINI,
		 "{'tools':[{'computerUse':{}}],'toolConfig':{'functionCallingConfig':{'mode':"
		 "'ANY'}},'systemInstruction':{'parts':[{'text':'s'}]},'contents':[{'parts':"
		 "[{'inline_data':{'mime_type':'image/png','data':'AA-_'}}]}]}"},
	};

	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		struct request_body body = body_of(calls[i]);

		CU_ASSERT(body.server_tools == 0 && !body.is_uncountable);
	}
}

static bool
names(struct call call, const char *expected)
{
	arena_auto_t arena = {0};
	struct request_body body = body_of(call);
	const char *all = body.model;

	for (size_t i = 0; i < OTHER_MODELS_MAX && body.other_models[i][0]; i++)
		all = arena_format(&arena, "%s %s", all, body.other_models[i]);
	if (strcmp(all, expected) != 0)
		printf("%s names %s\n", call.json, all);
	return strcmp(all, expected) == 0;
}

TEST(every_model_that_may_answer_is_named)
{
	CU_ASSERT(names((struct call){CHAT, "{}"}, ""));
	CU_ASSERT(
		names((struct call){CHAT, "{'models':['b','a','c'],'model':'\\u0061'}"}, "a b c"));
	CU_ASSERT(names((struct call){CHAT, "{'model':'a','fallbacks':['b']}"}, "a b"));
	CU_ASSERT(names((struct call){CHAT, "{'model':'a','fallbacks':'default'}"}, "a *"));
	CU_ASSERT(names((struct call){CHAT, "{'model':'a','extra_body':{'model':'b'}}"}, "a b"));
	CU_ASSERT(names((struct call){ANTHROPIC, "{'model':'a','fallbacks':[{'model':'b'}],'tools':"
						 "[{'type':'advisor_20260301','model':'c'}]}"},
			"a b c"));
}

TEST(a_model_in_the_path_comes_first)
{
	CU_ASSERT(names((struct call){GEMINI, "{'model':'models/b'}"}, "gemini-x b"));
	CU_ASSERT(names((struct call){GEMINI, "{}", "/v1/models/%61%3AgenerateContent"}, "a"));
	CU_ASSERT(
		names((struct call){BODY_GEMINI_EMBED, "{'requests':[{'model':'models/embed-x'}]}"},
		      "embed-x"));
	CU_ASSERT(names((struct call){ANTHROPIC, "{}",
				      "/v1/projects/p/publishers/anthropic/models/c@1:rawPredict"},
			"c@1"));
	CU_ASSERT(names((struct call){BODY_ANTHROPIC_COUNT, "{'model':'c'}",
				      "/v1/publishers/anthropic/models/count-tokens:rawPredict"},
			"c"));
	CU_ASSERT(names((struct call){ANTHROPIC, "{}", "/model/us.claude-v1%3A0/invoke"},
			"us.claude-v1:0"));
	CU_ASSERT(names((struct call){CHAT, "{}", "/openai/deployments/d/chat/completions"}, "d"));
}

TEST(a_name_that_could_stand_for_another_model_is_malformed)
{
	arena_auto_t arena = {0};

	CU_ASSERT(is_malformed((struct call){CHAT, "{'model':'a-1,b'}"}, "comma"));
	CU_ASSERT(is_malformed((struct call){CHAT, "{'model':'a\\u0000b'}"}, "printable"));
	CU_ASSERT(is_malformed((struct call){CHAT, "{'model':' sonar'}"}, "space"));
	CU_ASSERT(is_malformed((struct call){CHAT, "{'model':'a-1/../b'}"}, "/.."));
	CU_ASSERT(is_malformed((struct call){CHAT, "{'model':['a']}"}, "a string"));
	CU_ASSERT(
		is_malformed((struct call){CHAT, "{'models':['a','b','c','d','e']}"}, "4 models"));
	CU_ASSERT(is_malformed((struct call){CHAT, "{'fallbacks':[{'a':['b']}]}"}, "one model"));
	CU_ASSERT(is_malformed((struct call){CHAT, arena_format(&arena, "{'model':'%0256d'}", 0)},
			       "255 bytes"));
	CU_ASSERT(is_malformed(
		(struct call){GEMINI, "{}",
			      arena_format(&arena, "/models/%0400d:generateContent", 0)},
		"255 bytes"));
}

TEST(a_call_with_more_than_a_thousand_fields_is_malformed)
{
	arena_auto_t arena = {0};
	const char *fields = "'0':0";

	for (int i = 1; i < 1000; i++)
		fields = arena_format(&arena, "%s,'%d':0", fields, i);
	body_of((struct call){CHAT, arena_format(&arena, "{%s}", fields)});
	CU_ASSERT(is_malformed((struct call){CHAT, arena_format(&arena, "{%s,'a':0}", fields)},
			       "1000 fields"));
}

TEST(a_call_that_two_servers_could_read_differently_is_malformed)
{
	static const struct {
		struct call call;
		const char *cause;
	} cases[] = {
		{{ANTHROPIC, "{'model':'a','model':'b'}"}, "repeated key"},
		{{ANTHROPIC, "{'model':'a','Model':'b'}"}, "`model`"},
		{{ANTHROPIC, "{'TOOLS':[]}"}, "`tools`"},
		{{ANTHROPIC, TOOL("{'name':'a','Type':'web_search_20250305'}")}, "`type`"},
		{{ANTHROPIC, PART("{'\xc5\xbfource':{}}")}, "`source`"},
		{{CHAT, "{'MAX_TOKENS':1}"}, "`max_tokens`"},
		{{CHAT, "{'max_tokens':'400'}"}, "whole number"},
		{{CHAT, "{'max_tokens':4e9}"}, "whole number"},
		{{CHAT, "{'max_tokens':1.5}"}, "whole number"},
		{{CHAT, "{'n':18446744073709551617}"}, "whole number"},
		{{CHAT, "{'stream':'true'}"}, "true or false"},
		{{CHAT, "{'stream':true,'stream_options':[]}"}, "an object"},
		{{CHAT, "[]"}, "object"},
		{{CHAT, "{}", "/v1/chat/completions?model=b"}, "query"},
		{{GEMINI, "{'generationConfig':{},'generation_config':{}}"}, "both its spellings"},
		{{GEMINI, "{'generationConfig':{'maxOutputTokens':1,'max_output_tokens':9}}"},
		 "both"},
		{{GEMINI, GEMINI_PART("{'fileData':null,'file_data':{}}")}, "both"},
		{{GEMINI, "{}", "/v1/models/a:generateContent?fields=candidates"}, "query"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		CU_ASSERT(is_malformed(cases[i].call, cases[i].cause));
	body_of((struct call){CHAT, "{'max_tokens':400.0}", "/v1/chat/completions?tenant=a"});
}
