/*
 * The rows of state.db that hold what model calls have used; store/schema.c describes them. Each
 * function is for the inside of a transaction, and those that write are for the state thread.
 *
 * A reservation is added to the amounts at once, and also noted in `reserved` until its call ends.
 * After a crash the estimates of open calls therefore stand.
 */
#pragma once

#include "channel/model_call.h"
#include "store/store.h"
#include "util/arena.h"

/* With so many rows, a sandbox's calls to further models are added up under the model "". */
#define SPENDING_MODELS_MAX 256
/* For each sandbox. Older ones cannot be continued. */
#define SPENDING_RESPONSES_MAX 4096
/* Of all credentials. Beyond it, the longest unused that no living sandbox has are forgotten. */
#define SPENDING_LABELS_MAX 100000
/* Amounts saturate here. */
#define SPENDING_AMOUNT_MAX (INT64_C(1) << 61)

/* The amounts of a row, or a change to them. */
struct spending_amounts {
	int64_t requests;
	int64_t estimated; /* the requests whose estimate stands, or which are open */
	int64_t input;
	int64_t output;
	int64_t spend;
	int64_t reserved[SPENDING_UNIT_COUNT];
};

/* A sandbox's calls to one model under the same rules. */
struct spending_row {
	const char *budget_keys[SPENDING_UNIT_COUNT]; /* of the account's rules, or "" */
	const char *model;
	const char *host; /* of the first of them */
	struct spending_amounts amounts;
};

struct spending_rows {
	struct spending_row *all; /* in the order of their models */
	size_t count;
};

void spending_amounts_add(struct spending_amounts *sum, const struct spending_amounts *change);

struct spending_rows spending_rows_read(struct store *store, struct arena *arena,
					uint64_t generation);
/* Adds `row->amounts` to that row, which it creates if need be. */
void spending_rows_add(struct store *store, uint64_t generation, const struct spending_row *row);

/*
 * A credential has a row for all its calls, whose label is "". With `per` it has one for each
 * "KEY=VALUE" too, and one for "KEY" that the sandboxes without that label share.
 */
struct spending_amounts spending_rows_read_credential(struct store *store, const char *credential,
						      const char *label);
void spending_rows_add_credential(struct store *store, const char *credential, const char *label,
				  const struct spending_amounts *change);
/* Up to `limit` labels of the key `credential->per`, the latest used first. Ends in NULL. */
const char **spending_rows_list_labels(struct store *store, struct arena *arena,
				       const struct credential *credential, uint32_t limit);
/* The label under which the sandbox first used a credential that has `per`, or NULL. */
const char *spending_rows_first_label(struct store *store, struct arena *arena, uint64_t generation,
				      const struct credential *credential);
/* Does nothing if the sandbox has one already. */
void spending_rows_set_first_label(struct store *store, uint64_t generation,
				   const struct credential *credential, const char *label);

/* `tokens` are those that a call brings in by continuing the response. */
void spending_rows_add_response(struct store *store, uint64_t generation, const char *id,
				uint64_t tokens);
/* False if the sandbox was not given that response. */
bool spending_rows_find_response(struct store *store, uint64_t generation, const char *id,
				 uint64_t *tokens);

/* Deletes a sandbox's rows. What it has used of credentials stays. */
void spending_rows_delete(struct store *store, uint64_t generation);
/* For a start: no call is open, and the rows of sandboxes that are not stored are deleted. */
void spending_rows_recover(struct store *store);
