/*
 * Evaluates proposed requests and tool calls, and manages the approvals that permit more. Any
 * thread. docs/reference/api.md has the bodies. `if_match` is as for the registry.
 */
#pragma once

#include "check/proposed_request.h"
#include "registry/registry.h"
#include "store/tokens.h"

struct checks_options {
	struct store *store;
	struct journal *journal;
	struct registry *registry;
	struct tokens *tokens;
};

/* Who asks about which sandbox. */
struct checks_caller {
	const struct actor *actor;
	const char *sandbox;
	uint64_t if_match;
	bool dry_run;
};

struct checks_tool_call {
	const char *tool;
	const json_t *parameters; /* an object, or NULL */
	const char *source_file; /* may be NULL */
};

enum checks_kind {
	CHECKS_REQUEST,
	CHECKS_TOOL_CALL,
	CHECKS_KIND_COUNT,
};

struct checks;

/* The approved destinations are open when it returns. NULL after saying why on standard error. */
struct checks *checks_open(const struct checks_options *options);
/* Call it before the registry is closed. */
void checks_close(struct checks *checks);

struct result checks_eval_url(struct checks *checks, const struct checks_caller *caller,
			      const struct proposed_fields *fields);
/* The answer to a request that has an error. */
struct result checks_refuse_proposed(const struct proposed_request *request);
struct result checks_eval_tool_call(struct checks *checks, const struct checks_caller *caller,
				    const struct checks_tool_call *call);

/* Counts since the start, without dry runs. */
uint64_t checks_count_answers(struct checks *checks, enum checks_kind kind, enum verdict verdict);
/* The approvals that wait for a decision. */
uint32_t checks_count_pending(struct checks *checks);
