/*
 * Records a denial, and applies what follows from it: the alert, the sandbox's status, the abort of
 * the flow, and containment. Only the worker that owns the shard calls it.
 */
#pragma once

#include "gate/shard.h"
#include "policy/eval.h"

struct denial {
	enum reason reason;
	const struct rule *rule;
	const char *name;
	/* What is denied: a packet, a flow, both, or with neither the sandbox as a whole. */
	const struct packet *packet;
	struct flow *flow;
	const struct span *texts; /* TEXT_COUNT texts of the denied request, or NULL */
	bool always; /* enforce it in monitor mode too, whatever the reason */
	const struct endpoints *endpoints; /* for a check, which has no packet */
	bool by_deny; /* `rule` is a `deny` entry */
	/* A later plain HTTP request gets a response too, as the server has none under way. */
	bool may_respond;
	bool inspected; /* it is about what the proxy has decrypted, or would */
	struct record_judged judged; /* with the texts of a request */
};

bool deny_is_enforced(const struct sandbox *sandbox, const struct denial *denial);

/*
 * This and the three below return whether the denial is enforced. If it is not (monitor mode), the
 * caller goes on as though the traffic were allowed.
 */
bool deny_record(struct shard *shard, struct sandbox *sandbox, const struct denial *denial);
bool deny_packet(struct shard *shard, struct sandbox *sandbox, const struct packet *packet,
		 enum reason reason);
/* Denies `denial->flow` as a whole, and aborts it. */
bool deny_flow_with(struct shard *shard, const struct denial *denial);
bool deny_flow(struct shard *shard, struct flow *flow, enum reason reason);

static inline struct denial
deny_from_verdict(const struct policy_verdict *verdict, const struct packet *packet,
		  struct flow *flow)
{
	return (struct denial){verdict->reason, verdict->rule, verdict->name,
			       packet,          flow,          .by_deny = verdict->by_deny};
}
