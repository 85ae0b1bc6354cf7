#include "store/rows.h"

#include "base/clock.h"
#include "config/reader.h"
#include "util/json.h"

static json_t *
load(struct store *store, sqlite3_stmt *rows, int column)
{
	json_t *json = store_column_json(rows, column);

	if (json == NULL)
		store_fail(store, STORE_DAMAGED);
	return json;
}

static json_t *
load_first(struct store *store, sqlite3_stmt *rows)
{
	return store_next(store, rows) ? load(store, rows, 0) : NULL;
}

void
store_set_fact(struct store *store, const char *name, json_t *value)
{
	store_run(store, "REPLACE INTO facts VALUES(?, ?)",
		  STORE_VALUES(store_text(name), store_json(value)));
	json_decref(value);
}

json_t *
store_get_fact(struct store *store, const char *name)
{
	return load_first(store, store_query(store, "SELECT value FROM facts WHERE name = ?",
					     STORE_VALUES(store_text(name))));
}

void
store_put_policy(struct store *store, const char *name, const char *definition)
{
	if (definition == NULL)
		store_run(store, "DELETE FROM policies WHERE name = ?",
			  STORE_VALUES(store_text(name)));
	else
		store_run(store, "REPLACE INTO policies VALUES(?, ?)",
			  STORE_VALUES(store_text(name), store_text(definition)));
}

void
store_each_policy(struct store *store,
		  void (*visit)(void *context, const char *name, json_t *definition), void *context)
{
	sqlite3_stmt *rows = store_query(store, "SELECT name, definition FROM policies", NULL);

	while (store_next(store, rows)) {
		json_auto_t *definition = load(store, rows, 1);

		if (definition != NULL)
			visit(context, store_column_text(rows, 0), definition);
	}
}

void
store_put_definition(struct store *store, uint64_t generation, const char *id, const char *source,
		     const char *definition)
{
	store_run(store, "REPLACE INTO sandboxes VALUES(?, ?, ?, ?)",
		  STORE_VALUES(store_number(generation), store_text(id), store_text(source),
			       store_text(definition)));
}

void
store_put_state(struct store *store, const struct sandbox_state *state, const char *note)
{
	for (enum state_piece piece = 0; piece < PIECE_COUNT; piece++) {
		if (!state_json_has(state, piece))
			continue;
		json_auto_t *json = state_json_write(state, piece);

		if (piece == PIECE_CORE && note != NULL)
			json_object_set_new(json, "note", json_string(note));
		/* Each counter has a row, so that one can change without the rest being written. */
		store_run(store,
			  piece == PIECE_COUNTERS ? "REPLACE INTO tallies SELECT ?1, value ->> "
						    "'id', value FROM json_each(?3)"
						  : "REPLACE INTO standings VALUES(?, ?, ?)",
			  STORE_VALUES(store_number(state->generation),
				       store_text(state_piece_names[piece]), store_json(json)));
	}
}

/* Returns the core's JSON, or NULL after failing the transaction. */
static json_t *
read_state(struct store *store, struct sandbox_state *state)
{
	sqlite3_stmt *rows =
		store_query(store,
			    "SELECT part, value FROM standings WHERE generation = ?1 UNION ALL"
			    " SELECT 'tallies', json_group_array(json(value)) FROM tallies WHERE "
			    "generation = ?1",
			    STORE_VALUES(store_number(state->generation)));
	json_t *core = NULL;
	bool ok = true;

	while (ok && store_next(store, rows)) {
		int piece = reader_index_of(store_column_text(rows, 0), state_piece_names);
		json_t *json = load(store, rows, 1);

		ok = piece >= 0 && state_json_read(state, piece, json);
		if (piece == PIECE_CORE)
			core = json;
		else
			json_decref(json);
	}
	state->parts =
		STATE_PART_COUNTERS | STATE_PART_PINS | STATE_PART_NEW_PINS | STATE_PART_VIOLATIONS;
	for (uint32_t i = 0; i < state->counter_count; i++)
		state->counters[i].is_saved = true;
	if (ok && core != NULL)
		return core;
	store_fail(store, STORE_DAMAGED);
	json_decref(core);
	return NULL;
}

void
store_each_sandbox(struct store *store,
		   void (*visit)(void *context, const struct store_sandbox_row *sandbox),
		   void *context)
{
	sqlite3_stmt *rows = store_query(
		store, "SELECT generation, id, source, definition FROM sandboxes ORDER BY 1 DESC",
		NULL);

	while (store_next(store, rows)) {
		struct sandbox_state state = {.generation = store_column_number(rows, 0)};
		json_auto_t *core = read_state(store, &state);
		const struct store_sandbox_row sandbox = {
			.id = store_column_text(rows, 1),
			.source = store_column_text(rows, 2),
			.definition = store_column_text(rows, 3),
			.note = json_get_string(core, "note"),
			.state = &state,
		};

		if (core != NULL)
			visit(context, &sandbox);
		sandbox_state_clear(&state);
	}
}

/*
 * A machine in a network gets a new id, NAME-ADDRESS or NAME-MAC, by changing its address. So each
 * network's reports are one group, all others are another, and the largest loses its oldest.
 */
#define REPORT_GROUP \
	"iif(id GLOB '*:*' OR id GLOB '*-[0-9]*.*.*.*', rtrim(id, '0123456789abcdef.:'), '')"

static void
prune_reports(struct store *store)
{
	uint64_t latest = store_query_number(store, "SELECT max(number) FROM reports", NULL);

	if (latest <= STORE_REPORTS_MAX || latest % STORE_REPORTS_BATCH != 0)
		return;
	store_run(store,
		  "DELETE FROM reports WHERE number IN (SELECT number FROM reports"
		  " WHERE " REPORT_GROUP " = (SELECT " REPORT_GROUP " FROM reports"
		  " GROUP BY 1 ORDER BY count(*) DESC LIMIT 1)"
		  " ORDER BY number LIMIT max(0, (SELECT count(*) FROM reports) - ?))",
		  STORE_VALUES(store_number(STORE_REPORTS_MAX)));
}

void
store_replace_with_report(struct store *store, uint64_t generation, const char *id, json_t *report)
{
	const struct store_value *which = STORE_VALUES(store_number(generation));

	store_run(store, "DELETE FROM sandboxes WHERE generation = ?", which);
	store_run(store, "DELETE FROM standings WHERE generation = ?", which);
	store_run(store, "DELETE FROM tallies WHERE generation = ?", which);
	store_run(store,
		  "REPLACE INTO reports(id, generation, report) SELECT ?1, ?2, ?3"
		  " WHERE NOT EXISTS(SELECT 1 FROM reports WHERE id = ?1 AND generation > ?2)",
		  STORE_VALUES(store_text(id), store_number(generation), store_json(report)));
	json_decref(report);
	prune_reports(store);
}

json_t *
store_get_report(struct store *store, const char *id)
{
	return load_first(store, store_query(store, "SELECT report FROM reports WHERE id = ?",
					     STORE_VALUES(store_text(id))));
}

sqlite3_stmt *
store_query_reports(struct store *store, uint64_t before, uint32_t limit)
{
	return store_query(
		store,
		"SELECT number, json_remove(report, '$.budgets', '$.models', '$.spending',"
		" '$.complete') FROM reports WHERE number < ? ORDER BY number DESC LIMIT ?",
		STORE_VALUES(store_number(before), store_number(limit)));
}

void
store_set_expired(struct store *store, const char *id, uint64_t ttl)
{
	if (ttl == NEVER)
		store_run(store, "DELETE FROM expired WHERE id = ?", STORE_VALUES(store_text(id)));
	else
		store_run(store, "REPLACE INTO expired VALUES(?, ?)",
			  STORE_VALUES(store_text(id), store_number(ttl)));
}

json_t *
store_list_expired(struct store *store)
{
	sqlite3_stmt *rows = store_query(store, "SELECT id, ttl FROM expired", NULL);
	json_t *expired = json_object();

	while (store_next(store, rows)) {
		if (json_object_set_new(expired, store_column_text(rows, 0),
					state_json_limit(store_column_number(rows, 1))) != 0)
			store_fail(store, STORE_DAMAGED);
	}
	return expired;
}

void
store_put_audit(struct store *store, const json_t *copy)
{
	if (copy != NULL)
		store_run(store, "INSERT INTO audits(at, event) VALUES(?, ?)",
			  STORE_VALUES(store_number(clock_now()), store_json(copy)));
}

json_t *
store_list_audits(struct store *store)
{
	sqlite3_stmt *rows = store_query(store, "SELECT event FROM audits ORDER BY number", NULL);
	json_t *copies = json_array();

	while (store_next(store, rows))
		json_array_append_new(copies, load(store, rows, 0));
	return copies;
}
