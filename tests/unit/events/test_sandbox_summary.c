#include "events/search/group_by.h"
#include "events/search/search.h"
#include "journal_fixture.h"

static struct journal *journal;
static struct event_search *event_search;
static json_t *open_flows, *report;

static void
add(const struct record *record)
{
	CU_ASSERT(journal_append(journal, record, FIXTURE_OFFSET));
}

static void
add_registration(void)
{
	struct record *record = fixture_example(RECORD_SANDBOX);

	record->sandbox = (struct record_sandbox){ACTION_REGISTERED};
	add(record);
}

static void
begin(uint64_t max_size)
{
	fixture_dir_create();
	journal = fixture_open_journal(max_size, WEEK);
	event_search = event_search_open(journal, fixture_dir);
	open_flows = json_array();
	add_registration();
}

static void
finish(void)
{
	json_decref(report);
	report = event_search_summarise(event_search, "eval-1", 1, open_flows);
	CU_ASSERT_FATAL(report != NULL);
	json_decref(open_flows);
	event_search_close(event_search);
	journal_close(journal);
	fixture_dir_remove();
}

static struct record *
flow(uint64_t id, uint64_t bytes, enum flow_end end)
{
	struct record *record = fixture_example(RECORD_FLOW);

	record->flow_id = id;
	record->flow.bytes[0] = bytes;
	record->flow.bytes[1] = 2 * bytes;
	record->flow.end = end;
	return record;
}

static struct record *
named(struct record *record, const char *name)
{
	memset(record->lengths, 0, sizeof(record->lengths));
	fixture_add_text(record, TEXT_NAME, span_of_text(name));
	return record;
}

static void
add_open(const struct record *record)
{
	struct eve *eve = eve_create("gw1", 1, 1);

	json_array_append(open_flows, fixture_parse(eve_format_live(eve, record, FIXTURE_OFFSET)));
	eve_destroy(eve);
}

TEST(each_flow_counts_once_by_its_latest_report)
{
	const char *name = "a\n\xff\"";

	begin(LARGE_JOURNAL);
	add(named(flow(1, 1, FLOW_END_NONE), name));
	add(named(flow(2, 2, FLOW_END_NONE), name));
	add(named(flow(1, 10, FLOW_END_CLOSED), name));
	add_open(named(flow(2, 200, FLOW_END_NONE), name));
	add_open(named(flow(3, 3, FLOW_END_NONE), name));
	add(named(flow(3, 3000, FLOW_END_CLOSED), name));
	struct record *other = flow(4, 5, FLOW_END_CLOSED);

	other->ident.generation = 2;
	add(other);
	finish();
	ASSERT_MEMBER(
		report, "",
		"{'complete': true, 'denials': [], 'destinations': [{'name': 'a\\n\\u00ff\\'', "
		"'address': '203.0.113.7', 'port': 443, 'proto': 'TCP', 'app_proto': 'tls', "
		"'connections': 3, 'bytes_toserver': 3210, 'bytes_toclient': 6420}], "
		"'requests': []}");
}

TEST(lookups_are_merged_by_resolver)
{
	begin(LARGE_JOURNAL);
	for (int i = 1; i <= 2; i++) {
		struct record *record =
			named(flow(i, 100, FLOW_END_TIMEOUT), i == 1 ? "a.test" : "b.test");

		record->protocol = PROTOCOL_DNS;
		record->endpoints.ip_proto = IPPROTO_UDP;
		record->endpoints.dst_port = 53;
		add(record);
	}
	finish();
	ASSERT_MEMBER(report, "destinations",
		      "[{'name': null, 'address': '203.0.113.7', 'port': 53, 'proto': 'UDP', "
		      "'app_proto': 'dns', 'connections': 2, 'bytes_toserver': 200, "
		      "'bytes_toclient': 400}]");
}

TEST(a_denied_flow_counts_only_if_it_carried_data)
{
	static const struct {
		const char *name;
		enum verdict verdict;
		struct record_flow counters;
	} cases[] = {
		{"cut later", VERDICT_DENY, {.packets = {3, 1}, .bytes = {723, 74}}},
		{"watched", VERDICT_WOULD_DENY, {.packets = {2, 1}, .bytes = {140, 74}}},
		{"handshake", VERDICT_DENY, {.packets = {2, 1}, .bytes = {140, 74}}},
		{"nothing", VERDICT_ALLOW, {0}},
	};

	begin(LARGE_JOURNAL);
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct record *record = named(flow(1 + i, 0, FLOW_END_FORCED), cases[i].name);

		record->verdict = cases[i].verdict;
		record->flow = cases[i].counters;
		add(record);
	}
	finish();
	json_t *list = json_object_get(report, "destinations");

	CU_ASSERT_EQUAL(json_array_size(list), 2);
	ASSERT_MEMBER(json_array_get(list, 0), "name", "'cut later'");
	ASSERT_MEMBER(json_array_get(list, 1), "name", "'watched'");
}

TEST(denials_add_up_their_counts)
{
	begin(LARGE_JOURNAL);
	for (int i = 1; i <= 3; i++) {
		struct record *record = fixture_example(RECORD_ALERT);

		record->alert.count = 10 * i;
		if (i == 2)
			named(record, "")->endpoints = (struct endpoints){0};
		add(record);
	}
	finish();
	ASSERT_MEMBER(
		report, "denials",
		"[{'reason': 'name_denied', 'severity': 'critical', 'verdict': 'deny', "
		"'name': 'paste.example', 'address': '203.0.113.7', 'port': 443, 'count': 40}, "
		"{'reason': 'name_denied', 'severity': 'critical', 'verdict': 'deny', "
		"'name': null, 'address': null, 'port': null, 'count': 20}]");
}

TEST(a_long_list_keeps_its_largest_and_is_not_complete)
{
	begin(LARGE_JOURNAL);
	for (int i = 1; i <= GROUP_BY_SHOWN_MAX + 1; i++) {
		struct record *record = flow(i, 5000 - i, FLOW_END_CLOSED);

		record->endpoints.dst_port = i;
		add(record);
	}
	finish();
	json_t *list = json_object_get(report, "destinations");

	CU_ASSERT_EQUAL(json_array_size(list), GROUP_BY_SHOWN_MAX);
	ASSERT_MEMBER(json_array_get(list, 0), "port", "1");
	ASSERT_MEMBER(report, "complete", "false");
}

TEST(a_report_whose_first_events_are_gone_is_not_complete)
{
	begin(20000);
	fixture_append(journal, 100);
	add_registration();
	finish();
	ASSERT_MEMBER(report, "complete", "false");
}

static void *
allocate_little(size_t size)
{
	return size > 4 * KIB ? NULL : malloc(size);
}

TEST(a_summary_that_runs_out_of_memory_is_incomplete)
{
	char name[32];

	begin(LARGE_JOURNAL);
	for (int i = 1; i <= 600; i++) {
		snprintf(name, sizeof(name), "host-%d.test", i);
		add(named(flow(i, 100, FLOW_END_CLOSED), name));
	}
	event_search_close(event_search);
	json_set_alloc_funcs(allocate_little, free);
	event_search = event_search_open(journal, fixture_dir);
	finish();
	json_set_alloc_funcs(malloc, free);
	ASSERT_MEMBER(report, "complete", "false");
	CU_ASSERT(json_array_size(json_object_get(report, "destinations")) > 0);
}
