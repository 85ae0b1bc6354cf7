#include "incident/db.h"

#include <nettle/sha2.h>
#include <stdlib.h>

#include "registry/lookup.h"
#include "util/json.h"

#define NEEDS_DOCUMENT (INCIDENT_AWAITS_HOOKS | INCIDENT_EVENT_UNWRITTEN)

/* Saves writing one policy again for each of a transaction's incidents. */
struct policy_digest_cache {
	const struct policy *policy;
	uint8_t digest[SHA256_DIGEST_SIZE];
};

struct incident_row
incident_row_copy(struct incident *incident)
{
	if (incident == NULL)
		return (struct incident_row){0};
	if (incident->def != NULL)
		ref_get(incident->def->ref);
	return (struct incident_row){
		.incident = incident,
		.number = incident->number,
		.generation = incident->generation,
		.flags = incident->flags,
		.is_new = !incident->is_stored,
		.unsaved_changes = incident->unsaved_changes,
		.updates = arena_require(strdup(incident->updates)),
		.document = json_deep_copy(incident->document),
		.def = incident->def,
	};
}

void
incident_row_free(struct incident_row *row)
{
	if (row->def != NULL)
		ref_put(row->def->ref);
	json_decref(row->document);
	free(row->updates);
}

static void
load_one(struct store *store, struct incident_table *table, sqlite3_stmt *rows)
{
	struct incident model = {
		.number = store_column_number(rows, 0),
		.sandbox = (char *)store_column_text(rows, 3),
		.cause =
			enum_from_name(sandbox_cause_names, store_column_text(rows, 4), CAUSE_NONE),
		.flags = store_column_number(rows, 5),
		.updates = (char *)store_column_text(rows, 6),
		.generation = store_column_number(rows, 2),
		.document = store_column_json(rows, 7),
		.is_stored = true,
		.may_store = true,
	};

	snprintf(model.id, sizeof(model.id), "%s", store_column_text(rows, 1));
	if (model.cause == CAUSE_NONE || (model.flags & NEEDS_DOCUMENT && model.document == NULL))
		store_fail(store, STORE_DAMAGED);
	if (model.flags & INCIDENT_EVENT_UNWRITTEN)
		model.pending_events = INCIDENT_EVENT_OPENED;
	model.flags &= ~INCIDENT_EVENT_UNWRITTEN;
	incident_table_add(table, &model);
}

void
incident_db_load(struct store *store, struct incident_table *table)
{
	sqlite3_stmt *rows = store_query(
		store,
		"SELECT number, id, generation, sandbox, cause, flags, sequel,"
		" iif(flags & ?, document, NULL) FROM incidents WHERE flags & ? ORDER BY number",
		STORE_VALUES(store_number(NEEDS_DOCUMENT),
			     store_number(INCIDENT_ACTIVE | NEEDS_DOCUMENT)));

	while (store_next(store, rows))
		load_one(store, table, rows);
	rows = store_query(
		store, "SELECT key, id FROM incidents WHERE key IS NOT NULL ORDER BY number", NULL);
	while (store_next(store, rows))
		incident_table_add_key(table, store_column_text(rows, 0),
				       store_column_text(rows, 1));
	table->last_number =
		store_query_number(store, "SELECT ifnull(max(number), 0) FROM incidents", NULL);
}

static json_t *
list_hosts(const struct rule *rules, uint32_t count)
{
	json_t *hosts = json_array();

	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(hosts, json_string(rules[i].host));
	return hosts;
}

/* Adds what each preset of a definition allows and ignores, as a later version's may differ. */
static void
expand_presets(json_t *definition)
{
	json_t *allowed = json_object();
	json_t *ignored = json_object();

	for (enum list_kind kind = 0; kind < LIST_KIND_COUNT; kind++) {
		const json_t *list = json_object_get(definition, rule_list_key(kind));

		for (size_t i = 0; i < json_array_size(list); i++) {
			const json_t *entry = json_array_get(list, i);
			const struct preset *preset = preset_find(json_get_text(entry, "preset"));
			bool writes = strcasecmp(json_get_text(entry, "access"), "write") == 0;

			if (preset == NULL || (json_object_get(allowed, preset->name) && !writes))
				continue;
			uint32_t count =
				preset->rule_count + (writes ? preset->write_rule_count : 0);

			json_object_set_new(allowed, preset->name,
					    list_hosts(preset->rules, count));
			json_object_set_new(ignored, preset->name,
					    list_hosts(preset->ignore, preset->ignore_count));
		}
	}
	json_object_set_new(definition, "presets", allowed);
	json_object_set_new(definition, "preset_ignore", ignored);
}

static json_t *
define_policy(const struct policy *policy)
{
	const struct config_policy *source = config_policy_of(policy);
	json_t *json = json_pack("{ss}", "name", policy->name);

	json_object_update_new(json, json_loads(source->definition, 0, NULL));
	expand_presets(json);
	return json;
}

/* A network's sandbox has no text of its own, and nor has one that was changed just afterwards. */
static json_t *
define_sandbox(struct registry *registry, const struct incident_row *row)
{
	const json_t *document = row->document;
	struct sandbox_snapshot current = lookup_generation(registry, row->generation);
	json_t *json = json_pack("{sO sO sO sO}", "id", json_object_get(document, "sandbox"),
				 "addresses", json_object_get(document, "addresses"), "policy",
				 json_object_get(document, "policy"), "labels",
				 json_object_get(document, "labels"));

	if (row->def->vlan != 0)
		json_object_set_new(json, "vlan", json_integer(row->def->vlan));
	if (current.definition != NULL && current.def != NULL &&
	    current.def->digest == row->def->digest)
		json_object_update_new(json, json_loads(current.definition, 0, NULL));
	if (json_object_get(json, "allow") != NULL)
		expand_presets(json);
	snapshot_free(&current);
	return json;
}

json_t *
incident_row_definitions(struct registry *registry, const struct incident_row *row)
{
	bool is_known = row->def != NULL;

	return json_pack("{so? so?}", "sandbox", is_known ? define_sandbox(registry, row) : NULL,
			 "policy", is_known ? define_policy(row->def->policy) : NULL);
}

static void
insert_policy(struct store *store, const struct policy *policy, struct policy_digest_cache *cache)
{
	if (cache->policy == policy)
		return;
	json_auto_t *json = define_policy(policy);
	char *text = arena_require(json_dumps(json, JSON_COMPACT));
	struct sha256_ctx hash;

	cache->policy = policy;
	sha256_init(&hash);
	sha256_update(&hash, strlen(text), (const uint8_t *)text);
	sha256_digest(&hash, sizeof(cache->digest), cache->digest);
	store_run(store, "INSERT OR IGNORE INTO incident_policies VALUES(?, ?)",
		  STORE_VALUES(store_blob(cache->digest, sizeof(cache->digest)), store_text(text)));
	free(text);
}

static struct store_value
text_of(const struct incident_row *row, const char *key)
{
	return store_text(json_get_string(row->document, key));
}

static void
insert(struct store *store, struct registry *registry, const struct incident_row *row,
       struct policy_digest_cache *cache)
{
	json_auto_t *definition = row->def ? define_sandbox(registry, row) : NULL;

	if (row->def != NULL)
		insert_policy(store, row->def->policy, cache);
	store_run(store, "INSERT INTO incidents VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		  STORE_VALUES(store_number(row->number), text_of(row, "id"),
			       store_number(row->generation), text_of(row, "sandbox"),
			       text_of(row, "cause"), text_of(row, "key"), store_number(row->flags),
			       store_text(row->updates),
			       row->def ? store_blob(cache->digest, sizeof(cache->digest))
					: store_text(NULL),
			       store_json(row->document),
			       row->def ? store_json(definition) : store_text(NULL)));
}

static void
update(struct store *store, const struct incident_row *row)
{
	store_run(store,
		  "UPDATE incidents SET flags = ?, sequel = ?, document = coalesce(?, document)"
		  " WHERE number = ?",
		  STORE_VALUES(store_number(row->flags), store_text(row->updates),
			       row->document ? store_json(row->document) : store_text(NULL),
			       store_number(row->number)));
}

/*
 * The newest row stays, so that a restart does not give out its number again. `flags & 1 = 0` is
 * the condition of the index incidents_closed, without which this would read every open incident.
 */
static void
prune(struct store *store, json_t *pruned)
{
	_Static_assert(INCIDENT_OPEN == 1, "the SQL has this number");
	uint64_t closed = store_query_number(
		store, "SELECT count(*) FROM incidents WHERE flags & 1 = 0", NULL);

	if (closed <= INCIDENTS_CLOSED_MAX)
		return;
	sqlite3_stmt *rows = store_query(
		store,
		"DELETE FROM incidents WHERE number IN (SELECT number FROM incidents"
		" WHERE flags & 1 = 0 AND flags & ? = 0"
		" AND number < (SELECT max(number) FROM incidents) ORDER BY number LIMIT ?)"
		" RETURNING id, key",
		STORE_VALUES(store_number(INCIDENT_ACTIVE),
			     store_number(closed - INCIDENTS_CLOSED_MAX)));

	while (store_next(store, rows)) {
		if (store_column_text(rows, 1) != NULL)
			json_object_set_new(pruned, store_column_text(rows, 0),
					    json_string(store_column_text(rows, 1)));
	}
	store_run(store,
		  "DELETE FROM incident_policies"
		  " WHERE NOT EXISTS (SELECT 1 FROM incidents WHERE policy = digest)",
		  NULL);
}

json_t *
incident_db_write(struct store *store, struct registry *registry, const struct incident_row *rows,
		  uint32_t count)
{
	struct policy_digest_cache cache = {0};
	json_t *pruned = json_object();
	bool has_closed = false;

	for (const struct incident_row *row = rows; row < rows + count; row++) {
		if (row->is_new)
			insert(store, registry, row, &cache);
		else
			update(store, row);
		has_closed |= !(row->flags & INCIDENT_OPEN);
	}
	if (has_closed)
		prune(store, pruned);
	return pruned;
}

void
incident_db_read(struct store *store, const char *id, struct incident_row *row)
{
	sqlite3_stmt *rows = store_query(
		store, "SELECT number, generation, sequel, document FROM incidents WHERE id = ?",
		STORE_VALUES(store_text(id)));

	if (!store_next(store, rows))
		return;
	if (row->number == 0) {
		row->number = store_column_number(rows, 0);
		row->generation = store_column_number(rows, 1);
		row->updates = arena_require(strdup(store_column_text(rows, 2) ?: ""));
	}
	row->document = store_column_json(rows, 3);
	if (row->document == NULL)
		store_fail(store, STORE_DAMAGED);
}

uint32_t
incident_db_list(struct store *store, const struct incidents_filter *filter,
		 struct incident_ref *list, uint32_t limit)
{
	sqlite3_stmt *rows = store_query(
		store,
		"SELECT number, id FROM incidents WHERE number < ?1"
		" AND (?2 IS NULL OR (flags & ?3 != 0) = ?2) AND (?4 IS NULL OR cause = ?4)"
		" AND (?5 IS NULL OR sandbox = ?5) ORDER BY number DESC",
		STORE_VALUES(store_number(min_u64(filter->cursor ?: NEVER, INT64_MAX)),
			     store_number(filter->is_open < 0 ? NEVER : (uint64_t)filter->is_open),
			     store_number(INCIDENT_OPEN), store_text(filter->cause),
			     store_text(filter->sandbox)));
	uint32_t count = 0;

	for (; count < limit && store_next(store, rows); count++) {
		list[count].number = store_column_number(rows, 0);
		snprintf(list[count].id, INCIDENT_ID_SIZE, "%s", store_column_text(rows, 1));
	}
	return count;
}

json_t *
incident_db_definitions(struct store *store, uint64_t number)
{
	sqlite3_stmt *rows = store_query(
		store,
		"SELECT incidents.definition, incident_policies.definition FROM incidents"
		" LEFT JOIN incident_policies ON policy = digest WHERE number = ?",
		STORE_VALUES(store_number(number)));

	return store_next(store, rows)
		       ? json_pack("{so? so?}", "sandbox", store_column_json(rows, 0), "policy",
				   store_column_json(rows, 1))
		       : NULL;
}
