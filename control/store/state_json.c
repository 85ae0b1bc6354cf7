#include "store/state_json.h"

#include <inttypes.h>
#include <nettle/base16.h>
#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

#include "config/address.h"
#include "config/reader.h"
#include "util/json.h"

/* The keys of a state's `counts`. */
static const char *const count_names[2][VIOLATION_KINDS] = {
	{"violations", "denied_lookups", "tool_violations"},
	{"monitored_violations", "monitored_denied_lookups", "monitored_tool_violations"},
};
const char *const state_piece_names[] = {"core", "tallies", "pins", "violations", "new_pins", NULL};

static const char *const kind_names[] = {
	[COUNTER_RULE_BUDGET] = "account",
	[COUNTER_CONNECTIONS] = "connections",
	[COUNTER_WILDCARD_NAME] = "wildcard_name",
	NULL,
};

json_t *
state_json_limit(uint64_t limit)
{
	return limit > INT64_MAX ? json_null() : json_integer((json_int_t)limit);
}

bool
state_json_has(const struct sandbox_state *state, enum state_piece piece)
{
	static const unsigned int parts[] = {
		[PIECE_COUNTERS] = STATE_PART_COUNTERS,
		[PIECE_PINS] = STATE_PART_PINS,
		[PIECE_VIOLATIONS] = STATE_PART_VIOLATIONS,
		[PIECE_NEW_PINS] = STATE_PART_NEW_PINS,
	};

	return (state->parts & parts[piece]) == parts[piece];
}

static json_t *
write_address(const struct addr *addr)
{
	char text[ADDRESS_TEXT_SIZE];

	return json_string(address_format(addr, text));
}

/* A name from the wire may hold any bytes. */
static json_t *
write_name(const char *name)
{
	char text[BASE64_ENCODE_RAW_LENGTH(NAME_SIZE)];

	if (name == NULL)
		return json_null();
	size_t length = strnlen(name, NAME_LENGTH_MAX);

	base64_encode_raw(text, length, (const uint8_t *)name);
	return json_stringn(text, BASE64_ENCODE_RAW_LENGTH(length));
}

static json_t *
write_budget(const struct budget_state *budget)
{
	return json_pack("{so so so so so}", "spent", state_json_limit(budget->spent), "reserved",
			 state_json_limit(budget->reserved), "limit",
			 state_json_limit(budget->limit), "wanted",
			 state_json_limit(budget->wanted), "forfeited",
			 state_json_limit(budget->forfeited));
}

static json_t *
write_network(const struct sandbox_state *state)
{
	char key[BASE16_ENCODE_LENGTH(sizeof(state->key))];

	if (state->network == NULL)
		return json_null();
	json_t *addresses = json_array();

	for (uint32_t i = 0; i < state->address_count; i++)
		json_array_append_new(addresses, write_address(&state->addresses[i]));
	base16_encode_update(key, sizeof(state->key), state->key.bytes);
	return json_pack("{ss ss% so}", "name", state->network, "key", key, sizeof(key),
			 "addresses", addresses);
}

static json_t *
write_overrun(const struct budget_overrun *overrun)
{
	if (overrun == NULL)
		return NULL;
	return json_pack("{so so so si so so}", "name", write_name(overrun->name), "rule",
			 write_name(overrun->rule), "address", write_address(&overrun->addr),
			 "port", overrun->port, "size", state_json_limit(overrun->size), "budget",
			 write_budget(&overrun->budget));
}

static json_t *
write_containment(const struct sandbox_state *state)
{
	if (state->contained_cause == CAUSE_NONE)
		return json_null();
	return json_pack("{ss ss sI so*}", "cause", sandbox_cause_names[state->contained_cause],
			 "reason", reason_name(state->contained_reason), "at",
			 (json_int_t)state->contained_at, "overrun", write_overrun(state->overrun));
}

static json_t *
write_mac(const struct sandbox_state *state)
{
	char mac[BASE16_ENCODE_LENGTH(MAC_SIZE)];

	base16_encode_update(mac, MAC_SIZE, state->mac);
	return json_pack("{ss% sb}", "mac", mac, sizeof(mac), "shared", state->shares_mac);
}

static json_t *
write_core(const struct sandbox_state *state)
{
	json_t *json = json_pack(
		"{sI sI ss so so so so}", "start", (json_int_t)state->start, "last_seen",
		(json_int_t)state->last_seen, "status", sandbox_status_names[state->status],
		"containment", write_containment(state), "upload",
		write_budget(&state->budgets[SIDE_SANDBOX]), "download",
		write_budget(&state->budgets[SIDE_WORLD]), "network", write_network(state));
	int failed = 0;

	if (state->lookups.reserved > 0)
		failed = json_object_set_new(json, "lookups", write_budget(&state->lookups));
	if (state->has_mac)
		failed |= json_object_set_new(json, "source_mac", write_mac(state));
	for (int monitored = 0; monitored < 2; monitored++) {
		for (enum violation_kind kind = 0; kind < VIOLATION_KINDS; kind++) {
			uint32_t count = state->counts[monitored][kind];

			if (count > 0)
				failed |= json_object_set_new(json, count_names[monitored][kind],
							      json_integer(count));
		}
	}
	if (failed)
		json_decref(json);
	return failed ? NULL : json;
}

static json_t *
write_id(uint64_t id)
{
	return json_sprintf("%016" PRIx64, id);
}

static json_t *
write_destination(const struct rule_budget_state *budget)
{
	if (!budget->has_destination)
		return json_null();
	return json_pack("{so so sb}", "name", write_name(budget->name), "address",
			 write_address(&budget->addr), "inbound", budget->inbound);
}

static json_t *
write_counter(const struct counter_state *counter)
{
	const char *kind = kind_names[counter->kind];

	if (counter->kind != COUNTER_RULE_BUDGET)
		return json_pack(
			"{so ss so*}", "id", write_id(counter->id), "kind", kind, "connections",
			counter->kind == COUNTER_CONNECTIONS ? write_budget(counter->budgets)
							     : NULL);
	return json_pack("{so ss so so so so}", "id", write_id(counter->id), "kind", kind, "upload",
			 write_budget(&counter->budgets[SIDE_SANDBOX]), "download",
			 write_budget(&counter->budgets[SIDE_WORLD]), "scope",
			 write_id(counter->migration.scope), "destination",
			 write_destination(&counter->migration));
}

static json_t *
write_pin(const struct pin_state *pin)
{
	return json_pack("{so so so*}", "name", write_name(pin->name),
			 pin->alias ? "alias" : "address",
			 pin->alias ? write_name(pin->alias) : write_address(&pin->addr), "owner",
			 pin->owner ? write_name(pin->owner) : NULL);
}

static json_t *
write_violation(const struct violation *violation)
{
	return json_pack("{ss so so si so* so* so*}", "reason", reason_name(violation->reason),
			 "name", write_name(violation->name), "address",
			 write_address(&violation->addr), "port", violation->port, "by_deny",
			 violation->by_deny ? json_true() : NULL, "monitored",
			 violation->monitored ? json_true() : NULL, "request",
			 violation->request ? write_name(violation->request) : NULL);
}

json_t *
state_json_write(const struct sandbox_state *state, enum state_piece piece)
{
	if (piece == PIECE_CORE)
		return write_core(state);
	json_t *list = json_array();
	int failed = 0;

	for (uint32_t i = 0; piece == PIECE_COUNTERS && i < state->counter_count; i++) {
		if (!state->counters[i].is_saved)
			failed |= json_array_append_new(list, write_counter(&state->counters[i]));
	}
	for (uint32_t i = 0; piece == PIECE_NEW_PINS && i < state->new_pin_count; i++)
		failed |= json_array_append_new(list, write_pin(&state->new_pins[i]));
	for (uint32_t i = 0; piece == PIECE_PINS && i < state->pin_count; i++)
		failed |= json_array_append_new(list, write_pin(&state->pins[i]));
	for (uint32_t i = 0; piece == PIECE_VIOLATIONS && i < state->violation_count; i++)
		failed |= json_array_append_new(list, write_violation(&state->violations[i]));
	if (!failed)
		return list;
	json_decref(list);
	return NULL;
}

/* Reads a state back, as this version or an earlier one wrote it. */

static bool
read_number(const json_t *map, const char *key, uint64_t *number)
{
	const json_t *json = json_object_get(map, key);

	*number = json_is_null(json) ? UNLIMITED : (uint64_t)json_integer_value(json);
	return json_is_null(json) || (json_is_integer(json) && json_integer_value(json) >= 0);
}

static bool
read_time(const json_t *map, const char *key, uint64_t *time)
{
	const json_t *json = json_object_get(map, key);

	*time = json_integer_value(json) < 0 ? 0 : json_integer_value(json);
	return json_is_integer(json);
}

/* Its index, or -1. */
static int
read_word(const json_t *map, const char *key, const char *const *words)
{
	const char *word = json_get_string(map, key);

	return word == NULL ? -1 : reader_index_of(word, words);
}

static bool
read_reason(const json_t *map, enum reason *reason)
{
	int index = read_word(map, "reason", reason_names);

	*reason = index < 0 ? REASON_NONE : index;
	return index >= 0;
}

static bool
read_address(const json_t *json, struct addr *addr)
{
	return json_is_string(json) && address_parse(json_string_value(json), addr);
}

static bool
read_name(const json_t *json, char **name)
{
	size_t length = json_string_length(json);
	struct base64_decode_ctx context;

	if (!json_is_string(json))
		return json == NULL || json_is_null(json);
	*name = arena_require(calloc(1, BASE64_DECODE_LENGTH(length) + 1));
	base64_decode_init(&context);
	return base64_decode_update(&context, &length, (uint8_t *)*name, length,
				    json_string_value(json)) &&
	       base64_decode_final(&context) && length <= NAME_LENGTH_MAX;
}

static bool
read_hex(const json_t *json, uint8_t *bytes, size_t size)
{
	struct base16_decode_ctx context;
	size_t length;

	base16_decode_init(&context);
	return json_string_length(json) == 2 * size &&
	       base16_decode_update(&context, &length, bytes, 2 * size, json_string_value(json)) &&
	       length == size;
}

static bool
read_budget(const json_t *json, struct budget_state *budget)
{
	return read_number(json, "spent", &budget->spent) &&
	       read_number(json, "reserved", &budget->reserved) &&
	       read_number(json, "limit", &budget->limit) &&
	       read_number(json, "wanted", &budget->wanted) &&
	       (json_object_get(json, "forfeited") == NULL ||
		read_number(json, "forfeited", &budget->forfeited));
}

static bool
read_budgets(const json_t *map, struct budget_state budgets[SIDE_COUNT])
{
	return read_budget(json_object_get(map, "upload"), &budgets[SIDE_SANDBOX]) &&
	       read_budget(json_object_get(map, "download"), &budgets[SIDE_WORLD]);
}

static void *
make_list(const json_t *list, size_t size, uint32_t *count)
{
	*count = json_array_size(list);
	return arena_require(calloc(*count + 1, size));
}

static bool
read_network(const json_t *json, struct sandbox_state *state)
{
	const char *name = json_get_string(json, "name");
	const json_t *list = json_object_get(json, "addresses");

	if (name == NULL || !json_is_array(list) || json_array_size(list) > SANDBOX_ADDRESSES_MAX)
		return json_is_null(json);
	state->network = arena_require(strdup(name));
	state->addresses = make_list(list, sizeof(struct addr), &state->address_count);
	for (uint32_t i = 0; i < state->address_count; i++) {
		if (!read_address(json_array_get(list, i), &state->addresses[i]))
			return false;
	}
	return read_hex(json_object_get(json, "key"), state->key.bytes, sizeof(state->key));
}

static bool
read_name_into(const json_t *json, char text[NAME_SIZE])
{
	char *name = NULL;
	bool ok = read_name(json, &name);

	snprintf(text, NAME_SIZE, "%s", name ?: "");
	free(name);
	return ok;
}

static bool
read_port(const json_t *map, uint16_t *port)
{
	uint64_t number;
	bool ok = read_number(map, "port", &number) && number <= UINT16_MAX;

	*port = number;
	return ok;
}

static bool
read_overrun(const json_t *json, struct sandbox_state *state)
{
	if (json == NULL)
		return true;
	struct budget_overrun *overrun = arena_require(calloc(1, sizeof(*overrun)));

	state->overrun = overrun;
	return read_name_into(json_object_get(json, "name"), overrun->name) &&
	       read_name_into(json_object_get(json, "rule"), overrun->rule) &&
	       read_address(json_object_get(json, "address"), &overrun->addr) &&
	       read_port(json, &overrun->port) && read_number(json, "size", &overrun->size) &&
	       read_budget(json_object_get(json, "budget"), &overrun->budget);
}

static bool
read_containment(const json_t *json, struct sandbox_state *state)
{
	int cause = read_word(json, "cause", sandbox_cause_names);

	if (cause <= CAUSE_NONE)
		return json_is_null(json);
	state->contained_cause = cause;
	return read_reason(json, &state->contained_reason) &&
	       read_time(json, "at", &state->contained_at) &&
	       read_overrun(json_object_get(json, "overrun"), state);
}

/* A count is left out while it is 0. */
static bool
read_counts(const json_t *json, struct sandbox_state *state)
{
	for (int monitored = 0; monitored < 2; monitored++) {
		for (enum violation_kind kind = 0; kind < VIOLATION_KINDS; kind++) {
			json_int_t count = json_integer_value(
				json_object_get(json, count_names[monitored][kind]));

			if (count < 0)
				return false;
			state->counts[monitored][kind] = min_u64(count, INT32_MAX);
		}
	}
	return true;
}

static bool
read_mac(const json_t *json, struct sandbox_state *state)
{
	state->has_mac = json != NULL;
	state->shares_mac = json_is_true(json_object_get(json, "shared"));
	return json == NULL || read_hex(json_object_get(json, "mac"), state->mac, MAC_SIZE);
}

static bool
read_core(const json_t *json, struct sandbox_state *state)
{
	int status = read_word(json, "status", sandbox_status_names);
	const json_t *lookups = json_object_get(json, "lookups");

	state->status = status;
	return status >= 0 && read_counts(json, state) && read_time(json, "start", &state->start) &&
	       read_time(json, "last_seen", &state->last_seen) &&
	       read_containment(json_object_get(json, "containment"), state) &&
	       read_budgets(json, state->budgets) &&
	       (lookups == NULL || read_budget(lookups, &state->lookups)) &&
	       read_mac(json_object_get(json, "source_mac"), state) &&
	       read_network(json_object_get(json, "network"), state);
}

static bool
read_id(const json_t *json, uint64_t *id)
{
	bool ok = read_hex(json, (uint8_t *)id, sizeof(*id));

	*id = be64toh(*id);
	return ok;
}

/* Version 1 has neither of its keys. */
static bool
read_rule_budget(const json_t *json, struct rule_budget_state *budget)
{
	const json_t *destination = json_object_get(json, "destination");

	budget->has_destination = json_is_object(destination);
	budget->inbound = json_is_true(json_object_get(destination, "inbound"));
	return read_id(json_object_get(json, "scope") ?: json_object_get(json, "id"),
		       &budget->scope) &&
	       (!budget->has_destination ||
		(read_name(json_object_get(destination, "name"), &budget->name) &&
		 read_address(json_object_get(destination, "address"), &budget->addr)));
}

/* Version 1 has a plain `count`. */
static bool
read_connections(const json_t *json, struct budget_state *budget)
{
	if (json_object_get(json, "count") == NULL)
		return read_budget(json_object_get(json, "connections"), budget);
	budget->limit = UNLIMITED;
	return read_number(json, "count", &budget->spent);
}

static bool
read_counter(const json_t *json, struct counter_state *counter)
{
	int kind = read_word(json, "kind", kind_names);

	if (kind < 0 || !read_id(json_object_get(json, "id"), &counter->id))
		return false;
	counter->kind = kind;
	if (kind == COUNTER_RULE_BUDGET)
		return read_budgets(json, counter->budgets) &&
		       read_rule_budget(json, &counter->migration);
	return kind != COUNTER_CONNECTIONS || read_connections(json, counter->budgets);
}

static bool
read_pin(const json_t *json, struct pin_state *pin)
{
	return read_name(json_object_get(json, "name"), &pin->name) && pin->name != NULL &&
	       read_name(json_object_get(json, "alias"), &pin->alias) &&
	       read_name(json_object_get(json, "owner"), &pin->owner) &&
	       (pin->alias != NULL || read_address(json_object_get(json, "address"), &pin->addr));
}

static bool
read_pins(const json_t *list, struct pin_state **pins, uint32_t *count)
{
	*pins = make_list(list, sizeof(**pins), count);
	for (uint32_t i = 0; i < *count; i++) {
		if (!read_pin(json_array_get(list, i), &(*pins)[i]))
			return false;
	}
	return true;
}

static bool
read_violation(const json_t *json, struct violation *violation)
{
	violation->by_deny = json_is_true(json_object_get(json, "by_deny"));
	violation->monitored = json_is_true(json_object_get(json, "monitored"));
	return read_port(json, &violation->port) && read_reason(json, &violation->reason) &&
	       read_name(json_object_get(json, "name"), &violation->name) &&
	       read_name(json_object_get(json, "request"), &violation->request) &&
	       read_address(json_object_get(json, "address"), &violation->addr);
}

bool
state_json_read(struct sandbox_state *state, enum state_piece piece, json_t *json)
{
	bool ok = json_is_array(json);

	switch (piece) {
	case PIECE_COUNTERS:
		state->parts |= STATE_PART_COUNTERS;
		state->counters = make_list(json, sizeof(*state->counters), &state->counter_count);
		for (uint32_t i = 0; ok && i < state->counter_count; i++)
			ok = read_counter(json_array_get(json, i), &state->counters[i]);
		return ok;
	case PIECE_PINS:
		state->parts |= STATE_PART_PINS;
		return ok && read_pins(json, &state->pins, &state->pin_count);
	case PIECE_NEW_PINS:
		state->parts |= STATE_PART_NEW_PINS;
		return ok && read_pins(json, &state->new_pins, &state->new_pin_count);
	case PIECE_VIOLATIONS:
		state->parts |= STATE_PART_VIOLATIONS;
		state->violations =
			make_list(json, sizeof(*state->violations), &state->violation_count);
		for (uint32_t i = 0; ok && i < state->violation_count; i++)
			ok = read_violation(json_array_get(json, i), &state->violations[i]);
		return ok;
	default:
		return read_core(json, state);
	}
}
