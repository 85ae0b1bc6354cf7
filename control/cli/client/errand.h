/* What the API's commands have in common: options, a connection, and --json. Main thread. */
#pragma once

#include "cli/client/connection.h"
#include "cli/client/sheet.h"
#include "cli/usage.h"

#define ERRAND_PAGE "1000"
/* clang-format off */
#define ERRAND_IF_GENERATION(errand) \
	{"if-generation", "N", "only if the sandbox has this generation", &(errand).generation}
/* clang-format on */

/* Starts as zeros. */
struct errand {
	const char *command;
	const char *name; /* for the command's operand */
	const char *note; /* for its --note */
	const char *generation; /* for its --if-generation */
	const char *json;
	struct target_options target;
	struct connection *connection;
	struct arena arena;
};

/* Prints an answer for people. */
typedef void errand_print(const json_t *answer);

/*
 * Adds the shared options to `usage`, reads the command line, and calls `act`, which returns false
 * after saying why. Returns the exit status.
 */
int errand_run(struct errand *errand, const struct usage *usage, int argc, char **argv,
	       bool (*act)(struct errand *errand));
/* The same, for a command that takes one `operand` and no options of its own. */
int errand_run_on(const char *operand, const char *about, int argc, char **argv,
		  bool (*act)(struct errand *errand));
/* Says "COMMAND: MESSAGE", and returns false. */
bool errand_fail(struct errand *errand, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Has `json`, which may be NULL, released when the errand ends, and returns it. */
json_t *errand_keep(struct errand *errand, json_t *json);
/* Sets `key` unless `text` is NULL. It fails if either is not UTF-8. */
bool errand_set(struct errand *errand, json_t *object, const char *key, const char *text);
/* `path` with a parameter for each of `values`, which ends in NULL. */
const char *errand_query_all(struct errand *errand, const char *path, const char *key,
			     const char *const *values);
/* A duration is that long ago. Anything else, or NULL, is for the gateway to read as a date. */
const char *errand_resolve_time(struct arena *arena, const char *text);

/* One line of ASCII. */
void errand_print_json(const json_t *json);
/* Prints a word for what was done, the answer's field `key`, and any warnings. */
void errand_print_deed(const char *deed, const json_t *answer, const char *key);
/* Makes a call and prints its answer. It warns if that says `"stored": false`. */
bool errand_ask(struct errand *errand, const struct call *call, errand_print *print);
/* The same, without a body, for the member of `collection` that the operand names. */
bool errand_ask_about(struct errand *errand, const char *method, const char *collection,
		      const char *suffix, errand_print *print);
/* The same, with the errand's note as the body. */
bool errand_order(struct errand *errand, const char *method, const char *path, errand_print *print);
/* Prints the list `key` of every page as one. */
bool errand_list(struct errand *errand, const char *path, const char *key,
		 const struct column *columns);
