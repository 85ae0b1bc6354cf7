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

static bool
append(struct sandbox *sandbox, struct violation violation)
{
	struct violation *all =
		reallocarray(sandbox->violations, sandbox->violation_count + 1, sizeof(*all));

	if (!all)
		return false;
	sandbox->violations = all;
	violation.what.name = violation.what.name ? strdup(violation.what.name) : NULL;
	all[sandbox->violation_count++] = violation;
	sandbox_mark_unsaved(sandbox, PART_VIOLATIONS);
	return true;
}

uint32_t
violation_count_distinct(const struct sandbox *sandbox)
{
	uint32_t count = sandbox->violation_count;

	for (uint32_t i = 0; sandbox->tool_violations && i < sandbox->violation_count; i++)
		count -= sandbox->violations[i].what.reason == REASON_TOOL_DENIED;
	return count;
}

bool
violation_add(struct sandbox *sandbox, const struct standing_violation *what)
{
	struct violation violation = with_forms(sandbox->profile->site, what);
	bool is_new = true;

	for (uint32_t i = 0; is_new && i < sandbox->violation_count; i++)
		is_new = !same(&sandbox->violations[i], &violation);
	return (is_new && !append(sandbox, violation)) ||
	       violation_count_distinct(sandbox) >= sandbox_policy(sandbox)->violations;
}

bool
violation_add_tool_call(struct sandbox *sandbox, const struct standing_violation *what)
{
	uint32_t allowed = sandbox_policy(sandbox)->tool_violations;

	sandbox->tool_violations += sandbox->tool_violations < INT32_MAX;
	sandbox_mark_unsaved(sandbox, 0);
	if (allowed == 0)
		return false;
	append(sandbox, (struct violation){*what});
	return sandbox->tool_violations >= allowed;
}

void
violation_restore(struct sandbox *sandbox, const struct standing *standing)
{
	sandbox->tool_violations = standing->tool_violations;
	for (uint32_t i = 0; i < standing->violation_count; i++) {
		const struct standing_violation *what = &standing->violations[i];

		if (what->reason == REASON_TOOL_DENIED)
			append(sandbox, (struct violation){*what});
		else
			violation_add(sandbox, what);
	}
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
