#include "spending/rows.h"

#include "base/clock.h"

#define LABELS_BATCH 1000 /* so many more may come before the surplus is removed */

#define AMOUNTS                                                                     \
	"requests, estimated, input_tokens, output_tokens, spend, reserved_tokens," \
	" reserved_spend"
/* These take the parameters of AMOUNT_VALUES(), which must come first. */
#define ADD(column, parameter) column " = max(min(" column " + " parameter ", ?8), 0)"
/* clang-format off */
#define ADD_AMOUNTS \
	ADD("requests", "?1") ", " ADD("estimated", "?2") ", " ADD("input_tokens", "?3") ", " \
	ADD("output_tokens", "?4") ", " ADD("spend", "?5") ", " ADD("reserved_tokens", "?6") ", " \
	ADD("reserved_spend", "?7")
/* clang-format on */
#define AMOUNT_VALUES(amounts)                                                               \
	amount((amounts)->requests), amount((amounts)->estimated), amount((amounts)->input), \
		amount((amounts)->output), amount((amounts)->spend),                         \
		amount((amounts)->reserved[SPENDING_TOKENS]),                                \
		amount((amounts)->reserved[SPENDING_SPEND]), amount(SPENDING_AMOUNT_MAX)

/* Not store_number(), which would store -1 as NULL. */
static struct store_value
amount(int64_t number)
{
	return (struct store_value){SQLITE_INTEGER, (uint64_t)number};
}

static int64_t
add_saturating(int64_t a, int64_t b)
{
	return a + b < SPENDING_AMOUNT_MAX ? a + b : SPENDING_AMOUNT_MAX;
}

void
spending_amounts_add(struct spending_amounts *sum, const struct spending_amounts *change)
{
	sum->requests = add_saturating(sum->requests, change->requests);
	sum->estimated = add_saturating(sum->estimated, change->estimated);
	sum->input = add_saturating(sum->input, change->input);
	sum->output = add_saturating(sum->output, change->output);
	sum->spend = add_saturating(sum->spend, change->spend);
	for (int unit = 0; unit < SPENDING_UNIT_COUNT; unit++)
		sum->reserved[unit] = add_saturating(sum->reserved[unit], change->reserved[unit]);
}

static int64_t
read_amount(struct store *store, sqlite3_stmt *rows, int column)
{
	uint64_t number = store_column_number(rows, column);

	if (number <= SPENDING_AMOUNT_MAX)
		return (int64_t)number;
	store_fail(store, STORE_DAMAGED);
	return 0;
}

/* From a row that starts with AMOUNTS. */
static struct spending_amounts
read_amounts(struct store *store, sqlite3_stmt *rows)
{
	return (struct spending_amounts){
		read_amount(store, rows, 0),
		read_amount(store, rows, 1),
		read_amount(store, rows, 2),
		read_amount(store, rows, 3),
		read_amount(store, rows, 4),
		{read_amount(store, rows, 5), read_amount(store, rows, 6)},
	};
}

static const char *
read_text(struct arena *arena, sqlite3_stmt *rows, int column)
{
	return arena_strdup(arena, store_column_text(rows, column) ?: "");
}

struct spending_rows
spending_rows_read(struct store *store, struct arena *arena, uint64_t generation)
{
	const struct store_value *which = STORE_VALUES(store_number(generation));
	size_t count = store_query_number(
		store, "SELECT count(*) FROM spending WHERE generation = ?", which);
	struct spending_rows result = {arena_array(arena, count + 1, sizeof(*result.all))};
	sqlite3_stmt *rows = store_query(store,
					 "SELECT " AMOUNTS ", tokens_rule, spend_rule, model, host"
					 " FROM spending WHERE generation = ? ORDER BY model",
					 which);

	while (result.count < count && store_next(store, rows))
		result.all[result.count++] = (struct spending_row){
			{read_text(arena, rows, 7), read_text(arena, rows, 8)},
			read_text(arena, rows, 9),
			read_text(arena, rows, 10),
			read_amounts(store, rows),
		};
	return result;
}

void
spending_rows_add(struct store *store, uint64_t generation, const struct spending_row *row)
{
	const struct store_value key[] = {
		store_number(generation),
		store_text(row->model),
		store_text(row->budget_keys[SPENDING_TOKENS]),
		store_text(row->budget_keys[SPENDING_SPEND]),
	};

	store_run(store,
		  "INSERT OR IGNORE INTO spending(generation, model, tokens_rule, spend_rule, host)"
		  " VALUES(?, ?, ?, ?, ?)",
		  STORE_VALUES(key[0], key[1], key[2], key[3], store_text(row->host)));
	store_run(store,
		  "UPDATE spending SET " ADD_AMOUNTS " WHERE generation = ?9 AND model = ?10"
		  " AND tokens_rule = ?11 AND spend_rule = ?12",
		  STORE_VALUES(AMOUNT_VALUES(&row->amounts), key[0], key[1], key[2], key[3]));
}

struct spending_amounts
spending_rows_read_credential(struct store *store, const char *credential, const char *label)
{
	sqlite3_stmt *rows = store_query(
		store,
		"SELECT " AMOUNTS " FROM credential_spending WHERE credential = ? AND label = ?",
		STORE_VALUES(store_text(credential), store_text(label)));

	return store_next(store, rows) ? read_amounts(store, rows) : (struct spending_amounts){0};
}

static void
prune_labels(struct store *store)
{
	uint64_t count =
		store_query_number(store, "SELECT count(*) FROM credential_spending", NULL);

	if (count > SPENDING_LABELS_MAX + LABELS_BATCH)
		store_run(store,
			  "DELETE FROM credential_spending WHERE (credential, label) IN"
			  " (SELECT credential, label FROM credential_spending WHERE label != ''"
			  " AND credential || ' ' || label NOT IN"
			  " (SELECT credential || ' ' || label FROM first_labels)"
			  " ORDER BY used_at LIMIT ?)",
			  STORE_VALUES(store_number(count - SPENDING_LABELS_MAX)));
}

void
spending_rows_add_credential(struct store *store, const char *credential, const char *label,
			     const struct spending_amounts *change)
{
	bool is_new =
		store_query_number(store,
				   "INSERT OR IGNORE INTO credential_spending(credential, label)"
				   " VALUES(?, ?) RETURNING 1",
				   STORE_VALUES(store_text(credential), store_text(label)));

	store_run(store,
		  "UPDATE credential_spending SET " ADD_AMOUNTS
		  ", used_at = ?9 WHERE credential = ?10 AND label = ?11",
		  STORE_VALUES(AMOUNT_VALUES(change), store_number(clock_read(CLOCK_REALTIME)),
			       store_text(credential), store_text(label)));
	if (is_new)
		prune_labels(store);
}

const char **
spending_rows_list_labels(struct store *store, struct arena *arena,
			  const struct credential *credential, uint32_t limit)
{
	const char **labels = arena_array(arena, limit + 1, sizeof(*labels));
	sqlite3_stmt *rows =
		store_query(store,
			    "SELECT label FROM credential_spending WHERE credential = ?1"
			    " AND (label = ?2 OR substr(label, 1, length(?2) + 1) = ?2 || '=')"
			    " ORDER BY used_at DESC LIMIT ?3",
			    STORE_VALUES(store_text(credential->name), store_text(credential->per),
					 store_number(limit)));

	for (const char **at = labels; store_next(store, rows); at++)
		*at = read_text(arena, rows, 0);
	return labels;
}

const char *
spending_rows_first_label(struct store *store, struct arena *arena, uint64_t generation,
			  const struct credential *credential)
{
	sqlite3_stmt *rows =
		store_query(store,
			    "SELECT label FROM first_labels WHERE generation = ? AND credential = "
			    "? AND per = ?",
			    STORE_VALUES(store_number(generation), store_text(credential->name),
					 store_text(credential->per)));

	return store_next(store, rows) ? read_text(arena, rows, 0) : NULL;
}

void
spending_rows_set_first_label(struct store *store, uint64_t generation,
			      const struct credential *credential, const char *label)
{
	store_run(store, "INSERT OR IGNORE INTO first_labels VALUES(?, ?, ?, ?)",
		  STORE_VALUES(store_number(generation), store_text(credential->name),
			       store_text(credential->per), store_text(label)));
}

void
spending_rows_add_response(struct store *store, uint64_t generation, const char *id,
			   uint64_t tokens)
{
	uint64_t last = store_query_number(
		store, "SELECT ifnull(max(number), 0) FROM responses WHERE generation = ?",
		STORE_VALUES(store_number(generation)));

	store_run(store, "REPLACE INTO responses VALUES(?, ?, ?, ?)",
		  STORE_VALUES(store_number(generation), store_number(last + 1), store_text(id),
			       store_number(tokens)));
	if (last >= SPENDING_RESPONSES_MAX)
		store_run(store, "DELETE FROM responses WHERE generation = ? AND number <= ?",
			  STORE_VALUES(store_number(generation),
				       store_number(last + 1 - SPENDING_RESPONSES_MAX)));
}

bool
spending_rows_find_response(struct store *store, uint64_t generation, const char *id,
			    uint64_t *tokens)
{
	sqlite3_stmt *rows =
		store_query(store, "SELECT tokens FROM responses WHERE generation = ? AND id = ?",
			    STORE_VALUES(store_number(generation), store_text(id)));

	if (!store_next(store, rows))
		return false;
	*tokens = read_amount(store, rows, 0);
	return true;
}

void
spending_rows_delete(struct store *store, uint64_t generation)
{
	const struct store_value *which = STORE_VALUES(store_number(generation));

	store_run(store, "DELETE FROM spending WHERE generation = ?", which);
	store_run(store, "DELETE FROM first_labels WHERE generation = ?", which);
	store_run(store, "DELETE FROM responses WHERE generation = ?", which);
}

#define NOT_STORED " WHERE generation NOT IN (SELECT generation FROM sandboxes)"
#define CLEAR_RESERVED \
	" SET reserved_tokens = 0, reserved_spend = 0 WHERE reserved_tokens OR reserved_spend"

void
spending_rows_recover(struct store *store)
{
	store_run(store, "DELETE FROM spending" NOT_STORED, NULL);
	store_run(store, "DELETE FROM first_labels" NOT_STORED, NULL);
	store_run(store, "DELETE FROM responses" NOT_STORED, NULL);
	store_run(store, "UPDATE spending" CLEAR_RESERVED, NULL);
	store_run(store, "UPDATE credential_spending" CLEAR_RESERVED, NULL);
}
