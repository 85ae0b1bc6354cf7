/*
 * A check: something that a sandbox proposes to do, for the worker that owns it to evaluate and
 * count. The sender must not touch it until its command is done.
 */
#pragma once

#include "base/hostname.h"
#include "policy/dry_run.h"

enum worker_check_kind {
	CHECK_REQUEST,
	/* The control side has already evaluated these two against the policy's `tools`. */
	CHECK_ALLOWED_TOOL_CALL,
	CHECK_DENIED_TOOL_CALL,
};

struct worker_check_result {
	bool found; /* false if that generation has been removed */
	enum verdict verdict;
	enum reason reason;
	bool by_deny;
	bool contained; /* after the check */
	char rule[NAME_SIZE]; /* the rule's text, or "" */
	bool inspected; /* the proxy would decrypt it */
	char credential[NAME_SIZE]; /* the name of the one that it would get, or "" */
	const char *detail; /* the rules' sentence on a denial, or NULL; it is never freed */
};

struct worker_check {
	enum worker_check_kind kind;
	bool dry_run;
	bool always; /* a denied tool call is denied in monitor mode too */
	char tool[NAME_SIZE]; /* the start of the tool's name */

	struct dry_run_request proposed;
	struct addr addr; /* if the host is an address */
	uint16_t port;
	/*
	 * A limit that only the control side knows, and that refuses the request if the rules allow
	 * it: a budget of tokens or money with nothing left, or the size of a body that is read.
	 */
	enum reason limit;

	struct worker_check_result result; /* starts zeroed */
};
