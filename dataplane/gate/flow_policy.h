/*
 * Evaluates a flow against its sandbox's policy, again after each change, and keeps the verdict in
 * these flags of the flow:
 *
 *   opaque        a `tcp`, `udp` or `icmp` rule allows it, so nothing is held and no name checked
 *   named         a `tls`, `http` or `quic` rule may allow it, once its name is known
 *   needs_label   every matching opaque rule has `apps`. If the flow is `named` too, it is held,
 *                 and becomes opaque only if its bytes turn out to have no name
 *   has_app_rule  some matching rule has `apps`
 *   may_be_inspected  some name at its address is inspected, and it may turn out to be TLS. Its
 *                 hello is held and evaluated even in monitor mode, or if the flow is `opaque`
 *
 * Only the worker that owns the shard calls it.
 */
#pragma once

#include "gate/shard.h"
#include "policy/eval.h"

/*
 * The results of these four are in scratch memory, and valid until the next call into this module.
 */
struct pin_search *flow_policy_search_pins(struct shard *shard, struct sandbox *sandbox,
					   const struct pin_query *query);
/* Sets the pinned names of `to`. `pinned` is one more name that resolves there, or NULL. */
void flow_policy_find_names(struct shard *shard, struct sandbox *sandbox,
			    const struct pin_query *query, const char *pinned,
			    struct destination *to);
struct destination flow_policy_packet_destination(struct shard *shard, struct sandbox *sandbox,
						  const struct packet *packet);
struct destination flow_policy_flow_destination(struct shard *shard, struct flow *flow);

/* These two evaluate a first packet and a request, whether on the wire or proposed by a check. */
struct policy_verdict flow_policy_eval_outbound(struct shard *shard, struct sandbox *sandbox,
						const struct destination *to);
struct policy_verdict flow_policy_eval_request_to(struct shard *shard, struct sandbox *sandbox,
						  struct destination *to, const char *pinned,
						  const struct app_request *request);

/* Evaluates the flow's connection, with nDPI's label if the flow has one. */
struct policy_verdict flow_policy_eval_connection(struct shard *shard, struct flow *flow);
struct policy_verdict flow_policy_eval_request(struct shard *shard, struct flow *flow,
					       const struct app_request *request);
/* The denial of a hello whose name the rules allow, on a connection that is decrypted wrongly. */
struct policy_verdict flow_policy_deny_inspection(struct policy_verdict verdict);
/*
 * Makes the flow depend on the pin of `name`, or on none if that is NULL. False if memory ran out.
 */
bool flow_policy_set_pin(struct shard *shard, struct flow *flow, const char *name);
/*
 * Stores a verdict in the flow, whether it allows or not. False if there was no room, and the flow
 * is aborted.
 */
bool flow_policy_apply(struct shard *shard, struct flow *flow,
		       const struct policy_verdict *verdict);

/*
 * Evaluates the flow again if its sandbox has changed since the last time, and aborts it if it is
 * denied.
 */
void flow_policy_reevaluate(struct shard *shard, struct flow *flow);
