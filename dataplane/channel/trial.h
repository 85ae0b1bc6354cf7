/*
 * Something that a sandbox proposes to do, for the worker that owns it to judge and count. The
 * sender leaves it alone until its command is done.
 */
#pragma once

#include "base/name.h"
#include "policy/prospect.h"

enum trial_kind {
	TRIAL_REQUEST,
	/* The control side has judged these two by the policy's `tools`. */
	TRIAL_GOOD_TOOL_CALL,
	TRIAL_BAD_TOOL_CALL,
};

struct trial_result {
	bool is_heard; /* false if that generation has been removed */
	enum verdict verdict;
	enum reason reason;
	bool by_deny;
	bool contained; /* afterwards */
	char rule[NAME_SIZE]; /* its text, or "" */
};

struct trial {
	enum trial_kind kind;
	bool dry_run;
	bool always; /* a bad tool call is refused in monitor mode too */
	char tool[NAME_SIZE]; /* the start of its name */

	struct prospect prospect;
	struct addr addr; /* if the host is one */
	uint16_t port;
	uint64_t size;

	struct trial_result result; /* starts as zeros */
};
