#include "channel/sandbox_state.h"

#include <nettle/sha2.h>
#include <stdlib.h>

#include "base/bytes.h"

uint64_t
counter_id(enum counter_kind kind, uint64_t scope, struct span key)
{
	uint8_t head[3 * sizeof(uint32_t)], digest[sizeof(uint64_t)];
	struct sha256_ctx sha;

	bytes_put_u32(bytes_put_u32(bytes_put_u32(head, kind), scope >> 32), scope);
	sha256_init(&sha);
	sha256_update(&sha, sizeof(head), head);
	sha256_update(&sha, key.length, key.data);
	sha256_digest(&sha, sizeof(digest), digest);
	return (uint64_t)bytes_u32(digest) << 32 | bytes_u32(digest + 4);
}

struct budget_overrun *
budget_overrun_copy(const struct budget_overrun *overrun)
{
	struct budget_overrun *copy = overrun ? malloc(sizeof(*copy)) : NULL;

	if (copy)
		*copy = *overrun;
	return copy;
}

static void
free_pins(struct pin_state *pins, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		free(pins[i].name);
		free(pins[i].alias);
		free(pins[i].owner);
	}
	free(pins);
}

void
sandbox_state_clear(struct sandbox_state *state)
{
	free_pins(state->pins, state->pin_count);
	free_pins(state->new_pins, state->new_pin_count);
	for (uint32_t i = 0; i < state->violation_count; i++) {
		free(state->violations[i].name);
		free(state->violations[i].request);
	}
	for (uint32_t i = 0; i < state->counter_count; i++)
		free(state->counters[i].migration.name);
	free(state->overrun);
	free(state->network);
	free(state->addresses);
	free(state->counters);
	free(state->violations);
	*state = (struct sandbox_state){0};
}
