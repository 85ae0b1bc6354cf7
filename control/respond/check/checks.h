/* Judges proposed requests and tool calls, and keeps the approvals that widen them. Any thread. */
#pragma once

#include "registry/estate.h"

struct checks_options {
	struct store *store;
	struct journal *journal;
	struct estate *estate;
};

struct checks;

/* NULL after saying why on standard error. */
struct checks *checks_open(const struct checks_options *options);
/* Before the estate is closed. */
void checks_close(struct checks *checks);
