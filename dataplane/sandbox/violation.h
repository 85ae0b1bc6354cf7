/* A sandbox's distinct critical violations, and its refused tool calls. For its owner. */
#pragma once

#include "sandbox/sandbox.h"

/* Two are the same if any of their forms are: a name's, as it stands or less a search domain. */
struct violation {
	struct standing_violation what;
	uint64_t forms[1 + SITE_SEARCH_DOMAINS_MAX];
	size_t form_count;
};

/*
 * Keeps a copy, unless it has one like it. True if the sandbox has now had as many as its policy
 * allows, or if there is no memory to tell.
 */
bool violation_add(struct sandbox *sandbox, const struct standing_violation *what);
/* Each refused call counts, toward a limit of their own. They are listed only under such a limit.
 */
bool violation_add_tool_call(struct sandbox *sandbox, const struct standing_violation *what);
/* Without the tool calls. */
uint32_t violation_count_distinct(const struct sandbox *sandbox);
void violation_restore(struct sandbox *sandbox, const struct standing *standing);
void violation_clear(struct sandbox *sandbox);
