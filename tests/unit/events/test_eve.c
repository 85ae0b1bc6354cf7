#include "classify/ndpi_names.h"
#include "events/parse.h"
#include "fixture.h"

static struct record *
dns_record(bool is_answer, struct span message)
{
	struct record *record = fixture_record(RECORD_DNS);

	record->is_answer = is_answer;
	fixture_add_text(record, TEXT_NAME, BYTES("a.org"));
	fixture_add_text(record, TEXT_DETAIL, message);
	return record;
}

TEST(seq_rises_by_one_from_where_it_was_told)
{
	struct eve *eve = eve_create("gw1", 5, 99);
	struct record *record = fixture_example(RECORD_TLS);

	ASSERT_MEMBER(fixture_parse(eve_format(eve, record, 0)), "sallyport.seq", "99");
	json_t *event = fixture_parse(eve_format(eve, record, -(int64_t)HOUR));

	ASSERT_MEMBER(event, "sallyport.seq", "100");
	ASSERT_MEMBER(event, "sallyport.epoch", "5");
	ASSERT_MEMBER(event, "timestamp", "'1970-01-01T11:00:00.250000+0000'");
	eve_destroy(eve);
}

TEST(icmp_has_a_type_and_code_in_place_of_ports)
{
	struct record *record = fixture_record(RECORD_FLOW);

	record->endpoints = (struct endpoints){fixture_addr("2001:db8::1"),
					       fixture_addr("2001:db8:0:1::"),
					       128,
					       0,
					       100,
					       IPPROTO_ICMPV6,
					       true,
					       true};
	json_t *event = fixture_event(record);

	ASSERT_MEMBER(event, "dest_ip", "'2001:db8:0:1::'");
	ASSERT_MEMBER(event, "vlan", "[100]");
	ASSERT_MEMBER(event, "proto", "'IPv6-ICMP'");
	ASSERT_MEMBER(event, "icmp_type", "128");
	ASSERT_MEMBER(event, "icmp_code", "0");
	ASSERT_MEMBER(event, "src_port", NULL);
}

TEST(app_proto_is_ours_or_else_ndpis_carrier_or_else_failed)
{
	struct record *record = fixture_record(RECORD_FLOW);

	record->protocol = PROTOCOL_TCP;
	ASSERT_MEMBER(fixture_event(record), "app_proto", "'failed'");
	record->has_label = true;
	ASSERT_MEMBER(fixture_event(record), "app_proto", "'failed'");
	ASSERT_MEMBER(fixture_event(record), "ndpi",
		      "{'proto':'Unknown','category':'Unspecified','risks':[]}");
	record->label.app = ndpi_names_app_by_name("PostgreSQL");
	ASSERT_MEMBER(fixture_event(record), "app_proto", "'postgresql'");
	record->label =
		(struct app_label){1 << 5 | UINT64_C(1) << 36, ndpi_names_app_by_name("TLS"),
				   .app = ndpi_names_app_by_name("Google")};
	ASSERT_MEMBER(fixture_event(record), "app_proto", "'tls'");
	ASSERT_MEMBER(fixture_event(record), "ndpi.proto", "'TLS.Google'");
	ASSERT_MEMBER(fixture_event(record), "ndpi.risks",
		      "['Known Protocol on Non Standard Port','Clear-Text Credentials']");
	record->protocol = PROTOCOL_QUIC;
	ASSERT_MEMBER(fixture_event(record), "app_proto", "'quic'");
}

TEST(a_networks_sandbox_is_named_by_its_address_or_mac)
{
	struct record *record = fixture_example(RECORD_SANDBOX);
	struct sandbox_def network = fixture_def;

	network.id = "lab";
	network.is_network = true;
	record->ident = (struct sandbox_ident){&network, 3, fixture_addr("198.18.0.7")};
	ASSERT_MEMBER(fixture_event(record), "sallyport.sandbox", "'lab-198.18.0.7'");
	record->ident.key = fixture_addr("2001:db8::a");
	ASSERT_MEMBER(fixture_event(record), "sallyport.sandbox", "'lab-2001:db8::a'");
	network.by_mac = true;
	ASSERT_MEMBER(fixture_event(record), "sallyport.sandbox", "'lab-20:01:0d:b8:00:00'");
}

TEST(an_alert_leaves_out_what_it_does_not_have)
{
	struct record *record = fixture_record(RECORD_ALERT);

	*record = (struct record){.type = RECORD_ALERT,
				  .verdict = VERDICT_WOULD_DENY,
				  .reason = REASON_UNKNOWN_SOURCE,
				  .alert = {900, true, true, {2, 0, 0, 0, 0, 0xab}}};
	json_t *event = fixture_event(record);

	CU_ASSERT_EQUAL(json_object_size(event), 6);
	ASSERT_MEMBER(event, "ether.src_mac", "'02:00:00:00:00:ab'");
	ASSERT_MEMBER(event, "alert.action", "'allowed'");
	ASSERT_MEMBER(event, "alert.severity", "2");
	ASSERT_MEMBER(event, "sallyport",
		      "{'epoch':1767225600000000,'seq':1,'verdict':'would_deny','count':900,"
		      "'reason':'unknown_source','severity':'high','summed':true}");
}

TEST(an_alert_for_a_request_shows_the_request)
{
	struct record *record = fixture_example(RECORD_HTTP);

	record->type = RECORD_ALERT;
	record->reason = REASON_PATH_DENIED;
	ASSERT_MEMBER(fixture_event(record), "http.url", "'/simple/'");
}

TEST(a_periodic_report_has_totals_but_no_reason_and_slow_rates_are_not_zero)
{
	struct record *record = fixture_example(RECORD_FLOW);

	record->flow.end = FLOW_END_NONE;
	record->flow.recent_time = MINUTE;
	json_t *event = fixture_event(record);

	ASSERT_MEMBER(event, "flow.state", "'established'");
	ASSERT_MEMBER(event, "flow.reason", NULL);
	ASSERT_MEMBER(event, "flow.bytes_toserver", "1800");
	ASSERT_MEMBER(event, "sallyport.flow.bytes_toserver", NULL);
	ASSERT_MEMBER(event, "sallyport.flow.pps_toserver", "0.2");
	record->flow = (struct record_flow){.end = FLOW_END_TIMEOUT};
	event = fixture_event(record);
	ASSERT_MEMBER(event, "flow.state", "'new'");
	ASSERT_MEMBER(event, "flow.reason", "'timeout'");
	ASSERT_MEMBER(event, "sallyport.flow.pps_toserver", NULL);
}

TEST(versions_are_written_as_suricata_does)
{
	struct record *record = fixture_example(RECORD_TLS);

	record->hello.tls_version = 0x0301;
	ASSERT_MEMBER(fixture_event(record), "tls.version", "'TLSv1'");
	record->hello.tls_version = 0x0002;
	ASSERT_MEMBER(fixture_event(record), "tls.version", "'0x0002'");
	record = fixture_example(RECORD_QUIC);
	record->hello.quic_version = 0x6b3343cf;
	ASSERT_MEMBER(fixture_event(record), "quic.version", "'6b3343cf'");
}

TEST(a_query_and_a_bare_error_are_written)
{
	struct span query = BYTES("\0\7\1\0\0\1\0\0\0\0\0\0\1A\3org\0\xfe\xdc\0\1");
	struct span error = BYTES("\0\7\x81\x82\0\0\0\0\0\0\0\0");

	ASSERT_MEMBER(fixture_event(dns_record(false, query)), "dns",
		      "{'version':2,'type':'query','id':7,'rrname':'a.org','rrtype':'65244'}");
	ASSERT_MEMBER(fixture_event(dns_record(true, error)), "dns",
		      "{'version':2,'type':'answer','id':7,'rrname':'a.org','flags':'8182',"
		      "'qr':true,'rd':true,'ra':true,'rcode':'SERVFAIL'}");
}

TEST(answers_are_written_as_far_as_the_message_goes)
{
	struct span message =
		BYTES("\0\7\x81\x80\0\1\0\6\0\0\0\0\1a\3org\0\0\xff\0\1"
		      "\xc0\x0c\0\5\0\1\0\0\0\1\0\4\1b\xc0\x0e"
		      "\xc0\x23\0\x1c\0\1\0\0\0\2\0\x10\0\0\0\0\0\0\0\0\0\0\xff\xff\xc0\0\2\1"
		      "\xc0\x0c\0\x21\0\1\0\0\0\3\0\x08\0\1\0\2\1\xbb\xc0\x23"
		      "\xc0\x0c\0\x0f\0\1\0\0\0\4\0\4\0\x0a\xc0\x23"
		      "\xc0\x0c\0\x10\0\1\0\0\0\5\0\3\2hi"
		      "\xc0\x0c\0\1\0\1\0\0\0\6\0\4\xc0");

	ASSERT_MEMBER(fixture_event(dns_record(true, message)), "dns.answers",
		      "[{'rrname':'a.org','rrtype':'CNAME','ttl':1,'rdata':'b.org'},"
		      "{'rrname':'b.org','rrtype':'AAAA','ttl':2,'rdata':'::ffff:192.0.2.1'},"
		      "{'rrname':'a.org','rrtype':'SRV','ttl':3,"
		      "'srv':{'priority':1,'weight':2,'port':443,'name':'b.org'}},"
		      "{'rrname':'a.org','rrtype':'MX','ttl':4,'rdata':'b.org'},"
		      "{'rrname':'a.org','rrtype':'TXT','ttl':5,'rdata':'hi'}]");
}

TEST(compressed_answers_do_not_crowd_out_the_verdict)
{
	struct span alias = BYTES("\xc0\x0c\0\5\0\1\0\0\0\1\0\2\xc0\x0c");
	uint8_t message[RECORD_TEXT_MAX] = {0, 7, 0x81, 0x80, 0, 1, 0xff, 0xff};
	size_t length = 12;

	for (int label = 0; label < 4; label++, length += 61)
		memset(message + length + 1, 1, message[length] = 60);
	for (length += 5; length + alias.length <= sizeof(message); length += alias.length)
		memcpy(message + length, alias.data, alias.length);
	json_t *event = fixture_event(dns_record(true, (struct span){message, length}));

	CU_ASSERT(json_array_size(json_object_get(json_object_get(event, "dns"), "answers")) > 0);
	ASSERT_MEMBER(event, "sallyport.name", "'a.org'");
	ASSERT_MEMBER(event, "sallyport.labels", "{'run':'42'}");
}

TEST(each_hostile_byte_becomes_one_character)
{
	struct record *record = fixture_record(RECORD_HTTP);

	fixture_add_text(record, TEXT_DETAIL, BYTES("/\"}\\\n\x1b\x7f\xff\xc3\xa9\0x"));
	ASSERT_MEMBER(fixture_event(record), "http",
		      "{'url':'/\\\"}\\\\\\n\\u001b\\u007f\\u00ff\\u00c3\\u00a9\\u2400x'}");
}

TEST(the_operators_text_stays_as_it_was)
{
	struct record *record = fixture_record(RECORD_TLS);
	struct sandbox_label label = {"équipe\"", "安全 🔒\t\xc2\x9b"};
	struct sandbox_def def = fixture_def;

	def.labels = &label;
	record->ident.def = &def;
	ASSERT_MEMBER(fixture_event(record), "sallyport.labels",
		      "{'équipe\\\"':'安全 🔒\\t\\u009b'}");
}

TEST(labels_that_fill_the_line_are_cut_between_characters)
{
	static char value[3 * EVENT_LINE_MAX + 1];
	struct sandbox_label labels[] = {{"a", value}, {"b", value}, {"c", value}};
	struct record *record = fixture_record(RECORD_TLS);
	struct sandbox_def def = fixture_def;

	for (char *at = value; at < value + sizeof(value) - 1;)
		at = stpcpy(at, "安");
	def.labels = labels;
	def.label_count = COUNT_OF(labels);
	record->ident.def = &def;
	ASSERT_MEMBER(fixture_event(record), "sallyport.verdict", "'allow'");
}

/* jansson holds no integer above 2^63. */
static void
randomise_flow(struct record_flow *flow)
{
	uint64_t *numbers[] = {&flow->start,          &flow->last_seen,         &flow->recent_time,
			       &flow->packets[0],     &flow->recent_packets[0], &flow->bytes[1],
			       &flow->recent_bytes[1]};

	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		*numbers[i] = random_next() >> (1 + random_below(63));
	flow->end = random_below(FLOW_END_SHUTDOWN + 1);
}

static void
randomise_texts(struct record *record)
{
	uint8_t bytes[RECORD_TEXT_MAX];

	for (int which = 0; which < TEXT_COUNT; which++) {
		size_t length = random_below(20) ? random_below(40) : sizeof(bytes);

		random_fill(bytes, length);
		fixture_add_text(record, which, (struct span){bytes, length});
	}
}

static struct record *
random_record(void)
{
	struct record *record = fixture_example(random_below(RECORD_SANDBOX + 1));
	struct span detail = record_text(record, TEXT_DETAIL);

	if (record->type == RECORD_DNS && random_below(4))
		record->texts[detail.data - record->texts + random_below(detail.length)] =
			random_next();
	else
		randomise_texts(record);
	if (record->type == RECORD_FLOW)
		randomise_flow(&record->flow);
	if (record->type == RECORD_SANDBOX)
		record->sandbox = (struct record_sandbox){
			random_below(ACTION_REMOVED + 1), random_below(CAUSE_COUNT),
			random_below(STATUS_COMPROMISED + 1), false};
	random_fill(&record->endpoints, offsetof(struct endpoints, has_addresses));
	record->endpoints.has_ports = random_below(2);
	record->time = random_next();
	record->verdict = random_below(VERDICT_ALLOW + 1);
	record->reason = random_below(REASON_COUNT);
	record->protocol = 1 << random_below(8);
	record->has_label = random_below(2);
	record->label = (struct app_label){random_next(), random_below(400), random_below(400),
					   .category = random_next()};
	return record;
}

TEST(text_from_the_wire_is_bounded_after_escaping)
{
	static const uint8_t fillings[] = {'a', '"', 0x80, 0};
	struct eve *eve = eve_create("gw1", FIXTURE_EPOCH, 1);
	uint8_t bytes[RECORD_TEXT_MAX];

	for (size_t i = 0; i < COUNT_OF(fillings); i++) {
		struct record *record = fixture_record(RECORD_HTTP);

		memset(bytes, fillings[i], sizeof(bytes));
		fixture_add_text(record, TEXT_NAME, BYTES("pypi.org"));
		for (int which = TEXT_DETAIL; which < TEXT_EXPLANATION; which++)
			fixture_add_text(record, which, (struct span){bytes, sizeof(bytes)});
		struct span line = eve_format(eve, record, FIXTURE_OFFSET);

		CU_ASSERT(line.length > 3 * KIB && line.length < 4 * KIB);
		ASSERT_MEMBER(fixture_parse(line), "sallyport.truncated", "true");

		/* An inspected request may have its headers and body recorded too. */
		for (int which = TEXT_EXPLANATION; which < TEXT_COUNT; which++)
			fixture_add_text(record, which, (struct span){bytes, sizeof(bytes)});
		CU_ASSERT(eve_format(eve, record, FIXTURE_OFFSET).length < 48 * KIB);
	}
	ASSERT_MEMBER(fixture_parse(eve_format(eve, fixture_example(RECORD_HTTP), FIXTURE_OFFSET)),
		      "sallyport.truncated", NULL);
	eve_destroy(eve);
}

TEST(any_record_is_one_line_of_json)
{
	for (int i = 0; i < 3000; i++)
		ASSERT_MEMBER(fixture_event(random_record()), "sallyport.labels.run", "'42'");
}

TEST(a_release_by_the_operator_is_named)
{
	struct record *record = fixture_example(RECORD_SANDBOX);

	record->sandbox = (struct record_sandbox){ACTION_RELEASED, CAUSE_OPERATOR};
	ASSERT_MEMBER(fixture_event(record), "sallyport.action", "'released'");
	ASSERT_MEMBER(fixture_event(record), "sallyport.cause", "'operator'");
}

TEST(a_live_flow_has_no_seq_and_consumes_none)
{
	struct eve *eve = eve_create("gw1", FIXTURE_EPOCH, 1);
	json_t *event = fixture_parse(eve_format_live(eve, fixture_example(RECORD_FLOW), 0));

	ASSERT_MEMBER(event, "sallyport.epoch", NULL);
	ASSERT_MEMBER(event, "sallyport.seq", NULL);
	ASSERT_MEMBER(event, "sallyport.sandbox", "'eval-1'");
	event = fixture_parse(eve_format(eve, fixture_example(RECORD_FLOW), 0));
	ASSERT_MEMBER(event, "sallyport.seq", "1");
	eve_destroy(eve);
}

static struct record *
inspected_record(void)
{
	struct record *record = fixture_record(RECORD_HTTP);

	record->inspected = true;
	record->request = (struct record_request){
		.start = record->time - SECOND,
		.request_size = 5,
		.response_size = 70,
		.status = 200,
		.was_sent = true,
		.is_complete = true,
	};
	fixture_add_text(record, TEXT_NAME, BYTES("api.example"));
	fixture_add_text(record, TEXT_DETAIL, BYTES("/v1/messages"));
	fixture_add_text(record, TEXT_METHOD, BYTES("POST"));
	return record;
}

TEST(a_model_calls_event_has_its_outcome_and_exact_cost)
{
	static const uint8_t others[OTHER_MODELS_MAX][OTHER_MODEL_NAME_SIZE] = {"b", "c"};
	struct record *record = inspected_record();
	struct parsed_event parsed;
	char *line;

	record->request.has_cost = record->request.has_price = true;
	record->request.cost = (struct model_cost){120, 30, MONEY_UNIT / 1000};
	record->request.cache_read = 100;
	fixture_add_text(record, TEXT_CREDENTIAL, BYTES("claude"));
	fixture_add_text(record, TEXT_MODEL, BYTES("m\"1"));
	fixture_add_text(record, TEXT_OTHER_MODELS, (struct span){others[0], sizeof(others)});
	record->request.input_estimate = 400;
	record->judged = (struct record_judged){.server_tools = 1 << SERVER_TOOL_MCP, .choices = 1};
	json_t *event = fixture_event(record);

	ASSERT_MEMBER(event, "http",
		      "{'hostname': 'api.example', 'url': '/v1/messages', 'http_method': 'POST',"
		      " 'status': 200, 'length': 70}");
	ASSERT_MEMBER(event, "sallyport.credential", "'claude'");
	ASSERT_MEMBER(event, "sallyport.request",
		      "{'start': '2026-01-01T11:59:59.250000+0000', 'size': 5, 'sent': true,"
		      " 'complete': true, 'writes': false}");
	ASSERT_MEMBER(event, "sallyport.model",
		      "{'name': 'm\\'1', 'input_tokens': 120, 'output_tokens': 30, 'spend': 0.001,"
		      " 'cache_read_tokens': 100, 'cache_write_tokens': 0, 'estimated': false,"
		      " 'input_estimate': 400, 'choices': 1, 'server_tools': ['mcp'],"
		      " 'others': [{'name': 'b'}, {'name': 'c'}]}");
	CU_ASSERT(event_parse_json(&parsed, event, &line) && parsed.is_inspected);
	CU_ASSERT_EQUAL(parsed.time - parsed.request.start, SECOND);
	CU_ASSERT(parsed.request.status == 200 && parsed.request.request_size == 5 &&
		  parsed.request.response_size == 70);
	CU_ASSERT(parsed.request.input_tokens == 120 && parsed.request.output_tokens == 30);
	CU_ASSERT(parsed.request.spend == MONEY_UNIT / 1000 && !parsed.is_write);
	free(line);
}

TEST(recorded_headers_and_bodies_stay_text_whatever_their_bytes)
{
	struct record *record = inspected_record();

	fixture_add_text(record, TEXT_HEADERS, BYTES("accept: a: \"b\"\n\nno colon\nx:\xff"));
	fixture_add_text(record, TEXT_BODY, BYTES("{\"\n"));
	json_t *event = fixture_event(record);

	ASSERT_MEMBER(
		event, "http.request_headers",
		"[{'name': 'accept', 'value': 'a: \\'b\\''}, {'name': 'x', 'value': '\\u00ff'}]");
	ASSERT_MEMBER(event, "http.http_request_body_printable", "'{\\'\\n'");
	ASSERT_MEMBER(event, "sallyport.truncated", "true");
	ASSERT_MEMBER(event, "sallyport.model", NULL);
}
