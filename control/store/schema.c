/*
 * The tables of state.db. Their names and columns are released, so they keep some words that the
 * code does not use. Times and durations are nanoseconds. Those of sandboxes and approvals are on
 * the gateway's clock (registry/clock_offset.h), and other times count from 1970.
 *
 * facts              JSON values by name.
 *                    run: {generation, stopped, at, offset} is the last generation given out,
 *                    whether the run ended in order, the date of the last change, and how far that
 *                    date was ahead of the gateway's clock.
 *                    clock: {boot, origin} is the last start's boot id, and the gateway's clock
 *                    less the monotonic one.
 *                    lockdown: {on, since, note}.
 * tokens             `deadline` is the expiry on the gateway's clock, or 0 once it has passed.
 *                    `policies` and `ancestors` (its maker, that token's maker and so on) are JSON
 *                    lists of names. `last_approval` is the latest request when it was made.
 * policies           The API's, as JSON in the form of the configuration file.
 * sandboxes          Every living one. `source` is file, api or network.
 * standings          The pieces of each sandbox's state; see store/state_json.h.
 * tallies            A sandbox's counters, one a row; see store/state_json.h.
 * audits             Copies of the audit events of the last 10 seconds, or of all that the journal
 *                    has yet to take; see registry/audit.h.
 * expired            The file's sandboxes whose `ttl` has ended.
 * closed_addresses   When each prefix opens if it stays silent, on the gateway's clock. A start
 *                    adds the time since run's `at`, which is stored once a second while any is
 *                    closed.
 * approvals          Status, hash, generation and expiry, and the rest as JSON in `record`.
 * incidents          `document` has the opening and the hooks, `sequel` the later updates (release,
 *                    removal, review), `flags` enum incident_flag, `definition` the sandbox as it
 *                    was, and `policy` the digest of its policy.
 * incident_policies  Policies as they were, by SHA-256, while an incident refers to them.
 * reports            Of removed sandboxes, without `destinations` and `denials`.
 * spending           What a sandbox's model calls have used, by model and by the `budget_key` of
 *                    the rules that limit them. Money is in billionths. See spending/rows.h for
 *                    this table and the next three.
 * credential_spending  The same for each credential, and each label of one that has `per`.
 * first_labels       The label under which a sandbox first used such a credential.
 * responses          The latest responses that each sandbox may continue, with their tokens.
 */
#include "store/schema.h"

static const char version_1[] =
	"CREATE TABLE facts(name TEXT PRIMARY KEY, value TEXT NOT NULL);"
	"CREATE TABLE tokens(name TEXT PRIMARY KEY, role TEXT, hash BLOB, created INTEGER,"
	" expires INTEGER NULL);"
	"CREATE TABLE policies(name TEXT PRIMARY KEY NOT NULL, definition TEXT NOT NULL);"
	"CREATE TABLE sandboxes(generation INTEGER PRIMARY KEY, id TEXT NOT NULL,"
	" source TEXT NOT NULL, definition TEXT NOT NULL);"
	"CREATE TABLE standings(generation INTEGER NOT NULL, part TEXT NOT NULL,"
	" value TEXT NOT NULL, PRIMARY KEY(generation, part));"
	"CREATE TABLE expired(id TEXT PRIMARY KEY, ttl INTEGER NOT NULL);"
	"CREATE TABLE reports(number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,"
	" generation INTEGER NOT NULL, report TEXT NOT NULL);";

#define SPENDING_AMOUNTS                                                                      \
	"requests INTEGER NOT NULL DEFAULT 0, estimated INTEGER NOT NULL DEFAULT 0,"          \
	" input_tokens INTEGER NOT NULL DEFAULT 0, output_tokens INTEGER NOT NULL DEFAULT 0," \
	" spend INTEGER NOT NULL DEFAULT 0, reserved_tokens INTEGER NOT NULL DEFAULT 0,"      \
	" reserved_spend INTEGER NOT NULL DEFAULT 0"

static const char version_2[] =
	/* A file of version 1 has these tables already, unless its first start failed. */
	"CREATE TABLE IF NOT EXISTS incidents(number INTEGER PRIMARY KEY, id TEXT NOT NULL,"
	" generation INTEGER NOT NULL, sandbox TEXT NOT NULL, cause TEXT NOT NULL, key TEXT,"
	" flags INTEGER NOT NULL, sequel TEXT NOT NULL, policy BLOB, document TEXT NOT NULL,"
	" definition TEXT);"
	"CREATE INDEX IF NOT EXISTS incidents_by_policy ON incidents(policy);"
	"CREATE TABLE IF NOT EXISTS incident_policies(digest BLOB PRIMARY KEY,"
	" definition TEXT NOT NULL);"
	"CREATE TABLE IF NOT EXISTS approvals(number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,"
	" hash TEXT NOT NULL, status TEXT NOT NULL, generation INTEGER NOT NULL,"
	" duration INTEGER NOT NULL, expires INTEGER NOT NULL, sandbox TEXT NOT NULL,"
	" record TEXT NOT NULL);"
	"CREATE INDEX IF NOT EXISTS approvals_by_hash ON approvals(hash);"
	"CREATE INDEX IF NOT EXISTS approvals_by_status ON approvals(status, generation);"

	"CREATE TABLE audits(number INTEGER PRIMARY KEY, at INTEGER NOT NULL, event TEXT NOT NULL);"
	"CREATE TABLE tallies(generation INTEGER NOT NULL, id TEXT NOT NULL, value TEXT NOT NULL,"
	" PRIMARY KEY(generation, id)) WITHOUT ROWID;"
	"INSERT INTO tallies SELECT generation, tally.value ->> 'id', tally.value"
	" FROM standings, json_each(standings.value) AS tally WHERE part = 'tallies';"
	"DELETE FROM standings WHERE part = 'tallies';"
	"UPDATE standings SET value = json_set(value, '$.lookups',"
	" json_object('spent', count, 'reserved', count, 'limit', NULL, 'wanted', 0))"
	" FROM (SELECT generation AS owner, count(*) AS count FROM tallies"
	" WHERE value ->> 'kind' = 'wildcard_name' GROUP BY generation)"
	" WHERE part = 'core' AND generation = owner;"

	"CREATE TABLE closed_addresses(prefix TEXT PRIMARY KEY, until INTEGER NOT NULL);"
	"CREATE INDEX closed_addresses_by_end ON closed_addresses(until);"

	"CREATE TABLE spending(generation INTEGER NOT NULL, model TEXT NOT NULL,"
	" tokens_rule TEXT NOT NULL, spend_rule TEXT NOT NULL, host TEXT NOT "
	"NULL, " SPENDING_AMOUNTS
	", PRIMARY KEY(generation, model, tokens_rule, spend_rule)) WITHOUT ROWID;"
	"CREATE TABLE credential_spending(credential TEXT NOT NULL, label TEXT NOT NULL,"
	" used_at INTEGER NOT NULL DEFAULT 0, " SPENDING_AMOUNTS
	", PRIMARY KEY(credential, label)) WITHOUT ROWID;"
	"CREATE TABLE first_labels(generation INTEGER NOT NULL, credential TEXT NOT NULL,"
	" per TEXT NOT NULL, label TEXT NOT NULL, PRIMARY KEY(generation, credential, per))"
	" WITHOUT ROWID;"
	"CREATE TABLE responses(generation INTEGER NOT NULL, number INTEGER NOT NULL,"
	" id TEXT NOT NULL, tokens INTEGER NOT NULL, PRIMARY KEY(generation, number),"
	" UNIQUE(generation, id)) WITHOUT ROWID;"

	"ALTER TABLE tokens ADD COLUMN policies TEXT;"
	"ALTER TABLE tokens ADD COLUMN deadline INTEGER;"
	"ALTER TABLE tokens ADD COLUMN ancestors TEXT NOT NULL DEFAULT '[]';"
	"ALTER TABLE tokens ADD COLUMN last_approval INTEGER;"
	"UPDATE tokens SET deadline = expires -"
	" ifnull((SELECT json_extract(value, '$.offset') FROM facts WHERE name = 'run'), 0);";

const char *const schema_migrations[SCHEMA_VERSION] = {version_1, version_2};

/* incidents_listing lets a filtered list be made without reading any document. */
const char schema_indexes[] =
	"CREATE INDEX IF NOT EXISTS incidents_by_id ON incidents(id);"
	"CREATE INDEX IF NOT EXISTS incidents_closed ON incidents(number, flags)"
	" WHERE flags & 1 = 0;"
	"CREATE INDEX IF NOT EXISTS incidents_listing"
	" ON incidents(number, flags, cause, sandbox, id);";
