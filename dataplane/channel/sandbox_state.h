/*
 * A snapshot of what a sandbox has done and used. A worker produces one for a query, and is given
 * one to resume from after a restart. It has no pointers into the worker's memory, so any one
 * thread may own it. Times are on the engine's clock.
 */
#pragma once

#include "base/hostname.h"
#include "base/side.h"
#include "channel/record.h"

/* The lists in a sandbox's state. QUERY_UNSAVED gives only the counters that have changed. */
enum state_part {
	STATE_PART_COUNTERS = 1 << 0,
	STATE_PART_PINS = 1 << 1,
	STATE_PART_VIOLATIONS = 1 << 2,
	STATE_PART_NEW_PINS = 1 << 3, /* pins that the last whole list lacks */
};

/* A budget of payload bytes in one direction, or of a count. */
struct budget_state {
	uint64_t spent; /* includes `forfeited` */
	/* What may have been spent by the time of a crash. A restored budget starts from here. */
	uint64_t reserved;
	uint64_t limit; /* the limit when the budget was last used; may be UNLIMITED */
	uint64_t wanted; /* what `spent` would have been with the denied packet, or 0 */
	uint64_t forfeited; /* reserved at crashes, and not known to have been used */
};

enum counter_kind {
	COUNTER_RULE_BUDGET, /* a rule's own budget */
	COUNTER_CONNECTIONS, /* connections to one host */
	COUNTER_WILDCARD_NAME,
};

/* What is needed to move a rule's budget when the rule is edited; see
 * sandbox/rule_budget_migrate.h. */
struct rule_budget_state {
	uint64_t scope; /* of its COUNTER_CONNECTIONS; 0 once it has migrated to another rule */
	bool has_destination;
	bool inbound;
	struct addr addr;
	char *name; /* from malloc; may be NULL */
};

struct counter_state {
	uint64_t id; /* from counter_id() */
	enum counter_kind kind;
	bool is_saved; /* so it need not be written */
	struct budget_state budgets[SIDE_COUNT]; /* as many as counter_budget_count() */
	struct rule_budget_state migration; /* for COUNTER_RULE_BUDGET */
};

/* The transfer that a byte budget stopped. */
struct budget_overrun {
	char name[NAME_SIZE]; /* empty if the destination is known by address */
	char rule[NAME_SIZE]; /* empty for the policy's budget */
	struct addr addr;
	uint16_t port;
	uint64_t size; /* of the packet, the held bytes or the check that did not fit */
	struct budget_state budget;
};

/* The texts in this struct and in struct violation are from malloc. */
struct pin_state {
	char *name;
	char *alias; /* NULL for an address's pin */
	struct addr addr;
	char *owner; /* the DNS record's owner; NULL if that is `name` */
};

/* Each has a limit of its own in a policy's `contain`. */
enum violation_kind {
	VIOLATION_OTHER,
	VIOLATION_LOOKUP, /* `lookup_denied`, unless by a `deny` entry */
	VIOLATION_TOOL_CALL,
	VIOLATION_KINDS,
};

#define VIOLATION_REQUEST_MAX 160

struct violation {
	enum reason reason;
	char *name; /* NULL if the destination is known by address and port */
	struct addr addr;
	uint16_t port;
	uint64_t at; /* 0 after a restart */
	bool by_deny;
	bool monitored; /* it happened in monitor mode */
	char *request; /* the method and path of a denied request, or NULL */
};

struct sandbox_state {
	uint64_t generation;
	uint64_t start;
	uint64_t last_seen;
	uint64_t contained_at;
	enum sandbox_status status;
	enum sandbox_cause contained_cause; /* CAUSE_NONE unless the sandbox is contained */
	enum reason contained_reason;
	/* CAUSE_NONE until the sandbox has been removed, and its last event is queued. */
	enum sandbox_cause removed_cause;
	struct budget_state budgets[SIDE_COUNT]; /* by the side that sends */
	struct budget_state lookups; /* of names that only a wildcard allows */
	/* From malloc; NULL unless a budget contained the sandbox. */
	struct budget_overrun *overrun;
	uint32_t snapshot; /* QUERY_UNSAVED: rises by one with each snapshot */
	uint32_t counts[2][VIOLATION_KINDS]; /* of violations, by `monitored` */
	/* These four are not restored, but derived from the rest. */
	uint32_t open_connections;
	uint32_t pinned;
	/* Violations, as the policy in force counts them. */
	uint32_t effective_counts[VIOLATION_KINDS];
	uint32_t denied_lookups_limit; /* of the policy in force */

	bool has_mac; /* the MAC that it last sent from: see sandbox/mac_table.h */
	bool shares_mac;
	uint8_t mac[MAC_SIZE];

	/* Only for a network's sandbox; `network` is NULL for any other. */
	char *network;
	struct addr key; /* as in struct sandbox_ident */
	struct addr *addresses;
	uint32_t address_count;

	unsigned int parts; /* of enum state_part */
	struct counter_state *counters;
	struct pin_state *pins; /* least recently used first */
	struct pin_state *new_pins;
	struct violation *violations;
	uint32_t counter_count;
	uint32_t pin_count;
	uint32_t new_pin_count;
	uint32_t violation_count;
};

static inline enum violation_kind
violation_kind_of(const struct violation *violation)
{
	if (violation->reason == REASON_LOOKUP_DENIED && !violation->by_deny)
		return VIOLATION_LOOKUP;
	return violation->reason == REASON_TOOL_DENIED ? VIOLATION_TOOL_CALL : VIOLATION_OTHER;
}

/* Without `contain.denied_lookups`, a denied lookup counts as any other violation does. */
static inline enum violation_kind
violation_counted_as(const struct violation *violation, uint32_t denied_lookups_limit)
{
	enum violation_kind kind = violation_kind_of(violation);

	return kind == VIOLATION_LOOKUP && !denied_lookups_limit ? VIOLATION_OTHER : kind;
}

static inline uint64_t
budget_state_used(const struct budget_state *budget)
{
	return budget->spent - min_u64(budget->forfeited, budget->spent);
}

/* How many budgets a counter has: one for each side of a rule, and one for a host's connections. */
static inline int
counter_budget_count(enum counter_kind kind)
{
	return kind == COUNTER_RULE_BUDGET ? SIDE_COUNT : kind == COUNTER_CONNECTIONS;
}

/* Returns NULL for NULL, or if memory ran out. */
struct budget_overrun *budget_overrun_copy(const struct budget_overrun *overrun);
/*
 * A counter's id, which is the same in every process. That of a rule's budget is
 * counter_id(COUNTER_RULE_BUDGET, 0, the rule's `budget_key`).
 */
uint64_t counter_id(enum counter_kind kind, uint64_t scope, struct span key);
/* Frees all that the state points to, and zeroes it. */
void sandbox_state_clear(struct sandbox_state *state);
