#include "sandbox/violation.h"

#include <stdlib.h>

#include "base/hash.h"
#include "policy/host_pattern.h"

#define KEYS_MAX (1 + GLOBAL_SEARCH_DOMAINS_MAX)

/*
 * A violation has a key for its whole name, and one for the name without each search domain that it
 * ends in. Two violations are the same if they share a key.
 */
struct violation_key {
	uint64_t hash;
	uint32_t index; /* in the list */
};

static size_t
keys_of(const struct global_config *global, const struct violation *violation,
	uint64_t hashes[KEYS_MAX])
{
	uint64_t reason = violation->reason << 1 | violation->monitored;
	uint64_t seed = (uint64_t)(violation->port + 1) << 16 | reason;
	uint64_t name_seed = violation->reason == REASON_PORT_DENIED ? seed : reason;
	size_t count = 0;

	hashes[count++] = violation->name
				  ? hash_text(name_seed, violation->name)
				  : hash_bytes(seed, &violation->addr, sizeof(violation->addr));
	for (uint32_t i = 0; violation->name && i < global->search_domain_count; i++) {
		size_t stem = host_pattern_stem(global->search_domains[i], violation->name);

		if (stem)
			hashes[count++] = hash_bytes(name_seed, violation->name, stem);
	}
	return count;
}

/* The position of the first key that is not below `hash`. */
static uint32_t
lower_bound(const struct violations *violations, uint64_t hash)
{
	uint32_t low = 0, high = violations->key_count;

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (violations->keys[middle].hash < hash)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct violation *
find(const struct violations *violations, const uint64_t *hashes, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t at = lower_bound(violations, hashes[i]);

		if (at < violations->key_count && violations->keys[at].hash == hashes[i])
			return &violations->list[violations->keys[at].index];
	}
	return NULL;
}

/* False if, for lack of memory, the copy lacks a text. */
static bool
copy_violation(struct violation *copy, const struct violation *violation)
{
	*copy = *violation;
	copy->name = violation->name ? strdup(violation->name) : NULL;
	copy->request = violation->request ? strdup(violation->request) : NULL;
	return (copy->name || !violation->name) && (copy->request || !violation->request);
}

/* If memory runs out, the violation is not listed, and so its repeats count too. */
static void
append(struct sandbox *sandbox, const struct violation *violation, const uint64_t *hashes,
       size_t count)
{
	struct violations *violations = &sandbox->violations;
	void *list =
		reallocarray(violations->list, violations->listed + 1, sizeof(*violations->list));
	void *keys = reallocarray(violations->keys, violations->key_count + KEYS_MAX,
				  sizeof(*violations->keys));

	violations->list = list ?: violations->list;
	violations->keys = keys ?: violations->keys;
	if (!list || !keys)
		return;
	for (size_t i = 0; i < count; i++) {
		uint32_t at = lower_bound(violations, hashes[i]);

		memmove(&violations->keys[at + 1], &violations->keys[at],
			(violations->key_count++ - at) * sizeof(*violations->keys));
		violations->keys[at] = (struct violation_key){hashes[i], violations->listed};
	}
	copy_violation(&violations->list[violations->listed++], violation);
	sandbox_mark_unsaved(sandbox, STATE_PART_VIOLATIONS);
}

static void
count_violation(struct sandbox *sandbox, const struct violation *violation)
{
	uint32_t *counts = sandbox->violations.counts[violation->monitored];
	enum violation_kind kind = violation_kind_of(violation);
	uint64_t hashes[KEYS_MAX];
	/* A tool call has no keys, as its repeats count. */
	size_t count =
		kind == VIOLATION_TOOL_CALL ? 0 : keys_of(sandbox->def->global, violation, hashes);
	struct violation *same = find(&sandbox->violations, hashes, count);

	if (!same) {
		if (counts[kind] < POLICY_VIOLATIONS_MAX)
			append(sandbox, violation, hashes, count);
		counts[kind] += counts[kind] < INT32_MAX;
		sandbox_mark_unsaved(sandbox, 0);
	} else if (violation_kind_of(same) == VIOLATION_LOOKUP && violation->by_deny) {
		/*
		 * Querying a name with a search domain first must not hide that `deny` covers it.
		 */
		free(same->name);
		free(same->request);
		copy_violation(same, violation);
		counts[VIOLATION_LOOKUP]--;
		counts[kind]++;
		sandbox_mark_unsaved(sandbox, STATE_PART_VIOLATIONS);
	}
}

/* What the policy's limit for one kind is compared with. */
static uint32_t
effective_count(const struct sandbox *sandbox, enum violation_kind kind)
{
	const struct policy *policy = sandbox_policy(sandbox);
	uint64_t total = 0;

	for (int monitored = 0; monitored <= policy->monitor; monitored++) {
		const uint32_t *counts = sandbox->violations.counts[monitored];

		total += counts[kind];
		if (kind == VIOLATION_OTHER && !policy->denied_lookups)
			total += counts[VIOLATION_LOOKUP];
	}
	return min_u64(total, INT32_MAX);
}

static bool
is_at_limit(const struct sandbox *sandbox, enum violation_kind kind)
{
	const struct policy *policy = sandbox_policy(sandbox);
	const uint32_t limits[VIOLATION_KINDS] = {
		[VIOLATION_OTHER] = policy->violations,
		[VIOLATION_LOOKUP] = policy->denied_lookups,
		[VIOLATION_TOOL_CALL] = policy->tool_violations,
	};

	return !policy->monitor && limits[kind] && effective_count(sandbox, kind) >= limits[kind];
}

bool
violation_add(struct sandbox *sandbox, const struct violation *violation)
{
	uint32_t listed = sandbox->violations.listed;

	count_violation(sandbox, violation);
	if (!is_at_limit(sandbox,
			 violation_counted_as(violation, sandbox_policy(sandbox)->denied_lookups)))
		return false;
	/* An incident reports the list's last entry as its cause, so a repeat is listed too. */
	if (sandbox->violations.listed == listed)
		append(sandbox, violation, NULL, 0);
	return true;
}

void
violation_copy_counts(const struct sandbox *sandbox, struct sandbox_state *state)
{
	memcpy(state->counts, sandbox->violations.counts, sizeof(state->counts));
	for (enum violation_kind kind = 0; kind < VIOLATION_KINDS; kind++)
		state->effective_counts[kind] = effective_count(sandbox, kind);
	state->denied_lookups_limit = sandbox_policy(sandbox)->denied_lookups;
}

bool
violation_copy_list(const struct sandbox *sandbox, struct sandbox_state *state)
{
	const struct violations *violations = &sandbox->violations;
	bool complete = true;

	state->violations = calloc(violations->listed + 1, sizeof(*state->violations));
	for (uint32_t i = 0; state->violations && i < violations->listed; i++)
		complete &= copy_violation(&state->violations[state->violation_count++],
					   &violations->list[i]);
	return complete && state->violations;
}

void
violation_restore(struct sandbox *sandbox, const struct sandbox_state *state)
{
	for (uint32_t i = 0; i < state->violation_count; i++)
		count_violation(sandbox, &state->violations[i]);
	for (int monitored = 0; monitored < 2; monitored++) {
		uint32_t *counts = sandbox->violations.counts[monitored];

		for (enum violation_kind kind = 0; kind < VIOLATION_KINDS; kind++)
			counts[kind] = max_u64(counts[kind], state->counts[monitored][kind]);
	}
}

void
violation_clear(struct sandbox *sandbox)
{
	struct violations *violations = &sandbox->violations;

	for (uint32_t i = 0; i < violations->listed; i++) {
		free(violations->list[i].name);
		free(violations->list[i].request);
	}
	free(violations->list);
	free(violations->keys);
	*violations = (struct violations){0};
	free(sandbox->overrun);
	sandbox->overrun = NULL;
	sandbox_mark_unsaved(sandbox, STATE_PART_VIOLATIONS);
}
