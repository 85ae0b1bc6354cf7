#include "config/address.h"
#include "harness.h"
#include "store/state_json.h"

/* As version 1 wrote them. They must never be edited, as every later version has to read them. */
static const char *const version_1[PIECE_COUNT] = {
	[PIECE_CORE] =
		"{\"start\":5000,\"last_seen\":6000,\"status\":\"compromised\",\"containment\":"
		"{\"cause\":\"budget\",\"reason\":\"limit_total_upload\",\"at\":5500},"
		"\"upload\":{\"spent\":1,\"reserved\":2,\"limit\":3,\"wanted\":4},"
		"\"download\":{\"spent\":5,\"reserved\":5,\"limit\":null,\"wanted\":0},"
		"\"network\":{\"name\":\"lab\",\"key\":\"02000000000a00000000000000000000\","
		"\"addresses\":[\"192.0.2.10\",\"2001:db8::a\"]}}",
	[PIECE_COUNTERS] = "[{\"id\":\"f000000000000001\",\"kind\":\"account\",\"count\":0,"
			   "\"upload\":{\"spent\":7,\"reserved\":8,\"limit\":9,\"wanted\":0},"
			   "\"download\":{\"spent\":0,\"reserved\":0,\"limit\":null,\"wanted\":0}},"
			   "{\"id\":\"0000000000000002\",\"kind\":\"connections\",\"count\":12},"
			   "{\"id\":\"0000000000000003\",\"kind\":\"wildcard_name\",\"count\":0}]",
	[PIECE_PINS] = "[{\"name\":\"YS5leGFtcGxl\",\"address\":\"198.51.100.1\"},"
		       "{\"name\":\"YS5leGFtcGxl\",\"alias\":\"Yi5leGFtcGxl\"}]",
	[PIECE_VIOLATIONS] =
		"[{\"reason\":\"lookup_denied\",\"name\":\"/yIK\",\"address\":\"::\",\"port\":0},"
		"{\"reason\":\"port_denied\",\"name\":null,\"address\":\"203.0.113.9\",\"port\":22}"
		"]",
};

static bool
read_text(struct sandbox_state *state, enum state_piece piece, const char *text)
{
	json_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
	bool ok = state_json_read(state, piece, json);

	json_decref(json);
	return ok;
}

static struct sandbox_state
read_version_1(void)
{
	struct sandbox_state state = {0};

	for (enum state_piece piece = 0; piece <= PIECE_VIOLATIONS; piece++)
		CU_ASSERT_FATAL(read_text(&state, piece, version_1[piece]));
	return state;
}

static bool
is_address(const struct addr *addr, const char *text)
{
	struct addr parsed;

	return address_parse(text, &parsed) && addr_equal(addr, &parsed);
}

TEST(the_core_of_version_1_is_read)
{
	struct sandbox_state state = read_version_1();
	const struct budget_state upload = {1, 2, 3, 4};

	CU_ASSERT(state.start == 5000 && state.last_seen == 6000);
	CU_ASSERT(state.status == STATUS_COMPROMISED && state.contained_at == 5500);
	CU_ASSERT_EQUAL(state.contained_cause, CAUSE_BUDGET);
	CU_ASSERT_EQUAL(state.contained_reason, REASON_LIMIT_TOTAL_UPLOAD);
	CU_ASSERT_EQUAL(memcmp(&state.budgets[SIDE_SANDBOX], &upload, sizeof(upload)), 0);
	CU_ASSERT_EQUAL(state.budgets[SIDE_WORLD].limit, UNLIMITED);
	CU_ASSERT_STRING_EQUAL(state.network, "lab");
	CU_ASSERT(state.key.bytes[0] == 2 && state.key.bytes[5] == 10);
	CU_ASSERT(state.address_count == 2 && is_address(&state.addresses[1], "2001:db8::a"));
	sandbox_state_clear(&state);
}

TEST(the_lists_of_version_1_are_read)
{
	struct sandbox_state state = read_version_1();

	CU_ASSERT_FATAL(state.counter_count == 3 && state.pin_count == 2 &&
			state.violation_count == 2);
	CU_ASSERT_EQUAL(state.counters[0].id, UINT64_C(0xf000000000000001));
	CU_ASSERT_EQUAL(state.counters[0].budgets[SIDE_SANDBOX].reserved, 8);
	CU_ASSERT(state.counters[1].kind == COUNTER_CONNECTIONS &&
		  state.counters[1].budgets->spent == 12);
	CU_ASSERT_STRING_EQUAL(state.pins[0].name, "a.example");
	CU_ASSERT(state.pins[0].alias == NULL && is_address(&state.pins[0].addr, "198.51.100.1"));
	CU_ASSERT_STRING_EQUAL(state.pins[1].alias, "b.example");
	CU_ASSERT_STRING_EQUAL(state.violations[0].name, "\xff\"\n");
	CU_ASSERT(state.violations[1].name == NULL && state.violations[1].port == 22);
	CU_ASSERT_EQUAL(state.violations[1].reason, REASON_PORT_DENIED);
	sandbox_state_clear(&state);
}

/* As version 2 writes them. They must never be edited either. */
static const char *const version_2[PIECE_COUNT] = {
	[PIECE_CORE] =
		"{\"start\":5000,\"last_seen\":6000,\"status\":\"warning\",\"containment\":"
		"{\"cause\":\"budget\",\"reason\":\"limit_total_upload\",\"at\":5500,"
		"\"overrun\":{\"name\":\"YS5leGFtcGxl\",\"rule\":\"\",\"address\":\"198.51.100.1\","
		"\"port\":443,\"size\":2,\"budget\":"
		"{\"spent\":2,\"reserved\":2,\"limit\":3,\"wanted\":0,\"forfeited\":1}}},"
		"\"upload\":{\"spent\":2,\"reserved\":2,\"limit\":3,\"wanted\":4,\"forfeited\":1},"
		"\"download\":{\"spent\":5,\"reserved\":5,\"limit\":null,\"wanted\":0,"
		"\"forfeited\":0},"
		"\"lookups\":{\"spent\":6,\"reserved\":7,\"limit\":900,\"wanted\":0,\"forfeited\":"
		"2},"
		"\"network\":null}",
	[PIECE_COUNTERS] =
		"[{\"id\":\"f000000000000001\",\"kind\":\"account\",\"scope\":\"0000000000000009\","
		"\"destination\":{\"name\":\"YS5leGFtcGxl\",\"address\":\"::1\",\"inbound\":false},"
		"\"upload\":{\"spent\":7,\"reserved\":8,\"limit\":9,\"wanted\":0,\"forfeited\":3},"
		"\"download\":{\"spent\":0,\"reserved\":0,\"limit\":null,\"wanted\":0,"
		"\"forfeited\":0}},"
		"{\"id\":\"0000000000000002\",\"kind\":\"connections\",\"connections\":"
		"{\"spent\":12,\"reserved\":13,\"limit\":500,\"wanted\":0,\"forfeited\":0}},"
		"{\"id\":\"0000000000000003\",\"kind\":\"wildcard_name\"}]",
	[PIECE_NEW_PINS] = "[{\"name\":\"YS5leGFtcGxl\",\"address\":\"198.51.100.2\"}]",
};

TEST(what_is_written_is_version_2)
{
	for (enum state_piece piece = 0; piece < PIECE_COUNT; piece++) {
		const char *text = version_2[piece] ?: version_1[piece];
		struct sandbox_state state = {0};

		CU_ASSERT_FATAL(read_text(&state, piece, text));
		json_t *written = state_json_write(&state, piece);
		json_t *expected = json_loads(text, 0, NULL);

		CU_ASSERT(json_equal(written, expected));
		json_decref(written);
		json_decref(expected);
		sandbox_state_clear(&state);
	}
}

TEST(any_name_request_reason_and_address_comes_back)
{
	for (int round = 0; round < 2000; round++) {
		char name[NAME_SIZE] = "";
		uint8_t bytes[sizeof(struct addr)] = {0};
		struct violation violation = {
			.reason = random_below(REASON_COUNT),
			.name = name,
			.port = random_next(),
			.request = round % 3 ? name : NULL,
		};
		const struct sandbox_state state = {.violations = &violation, .violation_count = 1};
		struct sandbox_state back = {0};

		for (size_t i = random_below(NAME_LENGTH_MAX + 1); i > 0; i--)
			name[i - 1] = (char)(1 + random_below(UINT8_MAX));
		random_fill(bytes + 12, 4);
		random_fill(bytes, random_below(3) * 6);
		if (round % 5 == 0)
			bytes[10] = bytes[11] = UINT8_MAX;
		violation.addr = round % 2 ? addr_from_v4(bytes + 12) : addr_from_v6(bytes);
		json_t *json = state_json_write(&state, PIECE_VIOLATIONS);

		CU_ASSERT_FATAL(state_json_read(&back, PIECE_VIOLATIONS, json));
		CU_ASSERT_STRING_EQUAL(back.violations->name, name);
		CU_ASSERT_STRING_EQUAL(back.violations->request ?: "none",
				       violation.request ?: "none");
		CU_ASSERT(addr_equal(&back.violations->addr, &violation.addr));
		CU_ASSERT(back.violations->reason == violation.reason &&
			  back.violations->port == violation.port);
		json_decref(json);
		sandbox_state_clear(&back);
	}
}

/* Reading a damaged containment or budget as none would set a sandbox free. */
TEST(a_core_that_lacks_any_field_is_refused)
{
	json_t *core = json_loads(version_1[PIECE_CORE], 0, NULL);
	const char *key;
	json_t *value;

	json_object_foreach(core, key, value) {
		json_t *damaged = json_copy(core);
		struct sandbox_state state = {0};

		json_object_del(damaged, key);
		CU_ASSERT_FALSE(state_json_read(&state, PIECE_CORE, damaged));
		sandbox_state_clear(&state);
		json_object_set_new(damaged, key, json_string("other"));
		CU_ASSERT_FALSE(state_json_read(&state, PIECE_CORE, damaged));
		sandbox_state_clear(&state);
		json_decref(damaged);
	}
	json_decref(core);
}

TEST(damaged_lists_are_refused)
{
	static const struct {
		enum state_piece piece;
		const char *text;
	} cases[] = {
		{PIECE_COUNTERS, "{}"},
		{PIECE_COUNTERS, "[{\"id\":\"02\",\"kind\":\"connections\",\"count\":1}]"},
		{PIECE_COUNTERS, "[{\"id\":\"0000000000000002\",\"kind\":\"other\",\"count\":1}]"},
		{PIECE_COUNTERS,
		 "[{\"id\":\"0000000000000002\",\"kind\":\"account\",\"count\":0}]"},
		{PIECE_PINS, "[{\"address\":\"192.0.2.1\"}]"},
		{PIECE_PINS, "[{\"name\":\"!\",\"address\":\"192.0.2.1\"}]"},
		{PIECE_VIOLATIONS, "[{\"reason\":\"other\",\"address\":\"::\",\"port\":1}]"},
		{PIECE_VIOLATIONS, "[{\"reason\":\"lateral\",\"address\":\"::\",\"port\":65536}]"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct sandbox_state state = {0};

		CU_ASSERT_FALSE(read_text(&state, cases[i].piece, cases[i].text));
		sandbox_state_clear(&state);
	}
}
