#include "sandbox/violation.h"

#include <stdlib.h>

#include "base/hash.h"
#include "policy/pattern.h"

static struct violation
with_forms(const struct site *site, const struct standing_violation *what)
{
	struct violation violation = {*what, .form_count = 1};
	uint64_t seed = (uint64_t)(what->port + 1) << 8 | what->reason;
	uint64_t name_seed = what->reason == REASON_PORT_DENIED ? seed : what->reason;

	violation.forms[0] = what->name ? hash_text(name_seed, what->name)
					: hash_bytes(seed, &what->addr, sizeof(what->addr));
	for (uint32_t i = 0; what->name && i < site->search_domain_count; i++) {
		size_t stem = pattern_stem(site->search_domains[i], what->name);

		if (stem)
			violation.forms[violation.form_count++] =
				hash_bytes(name_seed, what->name, stem);
	}
	return violation;
}

static bool
same(const struct violation *a, const struct violation *b)
{
	for (size_t i = 0; i < a->form_count; i++)
		for (size_t j = 0; j < b->form_count; j++)
			if (a->forms[i] == b->forms[j])
				return true;
	return false;
}

bool
violation_add(struct sandbox *sandbox, const struct standing_violation *what)
{
	struct violation violation = with_forms(sandbox->profile->site, what);
	uint32_t allowed = sandbox_policy(sandbox)->violations;

	for (uint32_t i = 0; i < sandbox->violation_count; i++)
		if (same(&sandbox->violations[i], &violation))
			return sandbox->violation_count >= allowed;
	struct violation *all =
		reallocarray(sandbox->violations, sandbox->violation_count + 1, sizeof(*all));

	if (!all)
		return true;
	sandbox->violations = all;
	violation.what.name = what->name ? strdup(what->name) : NULL;
	all[sandbox->violation_count++] = violation;
	sandbox_mark_unsaved(sandbox, PART_VIOLATIONS);
	return sandbox->violation_count >= allowed;
}

bool
violation_add_tool_call(struct sandbox *sandbox)
{
	uint32_t allowed = sandbox_policy(sandbox)->tool_violations;

	sandbox->tool_violations += sandbox->tool_violations < INT32_MAX;
	sandbox_mark_unsaved(sandbox, 0);
	return allowed > 0 && sandbox->tool_violations >= allowed;
}

void
violation_clear(struct sandbox *sandbox)
{
	for (uint32_t i = 0; i < sandbox->violation_count; i++)
		free(sandbox->violations[i].what.name);
	free(sandbox->violations);
	sandbox->violations = NULL;
	sandbox->violation_count = 0;
	sandbox->tool_violations = 0;
	sandbox_mark_unsaved(sandbox, PART_VIOLATIONS);
}
