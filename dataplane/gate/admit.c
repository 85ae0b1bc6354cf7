#include "gate/admit.h"

#include "flow/tcp_track.h"
#include "gate/address_match.h"
#include "gate/conn_limits.h"
#include "gate/cpu_quota.h"
#include "gate/flow_close.h"
#include "gate/flow_lifecycle.h"
#include "gate/flow_policy.h"
#include "gate/forward.h"
#include "gate/header_allowance.h"
#include "gate/inspect/dns_verdict.h"
#include "gate/log/capture.h"
#include "gate/log/event.h"
#include "gate/reject.h"
#include "proto/quic.h"

static bool
is_for_port_53(const struct packet *packet)
{
	return packet->side == SIDE_SANDBOX && !packet_is_icmp(packet) &&
	       packet->dst_port == DNS_PORT;
}

/* If the quota has no room for another flow, this evicts one of the sandbox's own flows. */
static bool
reserve_flow_slot(struct shard *shard, struct sandbox *sandbox)
{
	struct quota_share *share = &sandbox->shares[POOL_FLOWS];
	struct flow *evictable = TAILQ_FIRST(&sandbox->flows[FLOWS_EVICTABLE]);
	uint64_t before = share->used;

	if (quota_charge(share, 1))
		return true;
	if (evictable) {
		flow_close_silently(evictable, FLOW_END_TIMEOUT);
		flow_lifecycle_update(shard, evictable);
	}
	if (share->used == before)
		return false;
	quota_force_charge(share, 1);
	return true;
}

static bool
needs_inspection(const struct packet *packet)
{
	struct span data = packet_data(packet);

	if (packet->side != SIDE_SANDBOX)
		return false;
	if (packet_is_tcp(packet))
		return !(packet->flags & TH_SYN) || tcp_track_is_first_syn(packet);
	return packet_is_udp(packet) && !is_for_port_53(packet) && data.length &&
	       (data.data[0] & QUIC_LONG_HEADER);
}

static struct flow *
create_flow(struct shard *shard, struct sandbox *sandbox, const struct packet *packet)
{
	struct flow_lookup lookup;

	flow_key_of(&lookup, packet);
	struct flow *flow = flow_table_add(&shard->flow_table, &lookup);

	flow->sandbox = sandbox - shard->sandbox_table.slots;
	flow->epoch = sandbox->epoch;
	flow->id = shard->next_flow_id;
	shard->next_flow_id += shard->workers;
	flow->start = flow->last_seen = shard->now;
	flow->state = FLOW_OPEN;
	flow->allowance = ALLOWANCE_INITIAL;
	flow->inbound = packet->side == SIDE_WORLD;
	flow->protocol = is_for_port_53(packet) ? PROTOCOL_DNS : PROTOCOL_NONE;
	flow->parsing_client = needs_inspection(packet);
	flow->counts_as_open = flow->protocol != PROTOCOL_DNS;
	flow->host_counted = flow->inbound;
	memcpy(flow->macs[packet->side], packet_src_mac(packet), MAC_SIZE);
	memcpy(flow->macs[side_opposite(packet->side)], packet->frame, MAC_SIZE);
	if (packet_is_tcp(packet))
		tcp_track_start(flow, packet);
	sandbox->open_connections += flow->counts_as_open;
	TAILQ_INSERT_TAIL(&sandbox->flows[FLOWS_ACTIVE], flow, link);
	shard->stats.flows_opened++;
	cpu_quota_charge(shard, sandbox, CPU_COST_CONNECTION);
	return flow;
}

/* If the packet is a DNS query, answers it with NXDOMAIN or SERVFAIL and returns true. */
static bool
reject_if_dns_query(struct shard *shard, const struct sandbox *sandbox, const struct packet *packet,
		    enum reason reason)
{
	struct dns_query query;

	if (!dns_verdict_applies_to(packet) ||
	    dns_parse_query(packet_data(packet), &query) != PARSE_DONE)
		return false;
	reject_dns_query(shard, sandbox, packet, &query,
			 dns_verdict_rcode(&(struct policy_verdict){.reason = reason}), reason);
	return true;
}

bool
admit_deny(struct shard *shard, struct sandbox *sandbox, const struct denial *denial)
{
	const struct packet *packet = denial->packet;

	if (!deny_record(shard, sandbox, denial))
		return false;
	if (packet->side == SIDE_SANDBOX &&
	    !reject_if_dns_query(shard, sandbox, packet, denial->reason))
		reject_packet(shard, sandbox, packet);
	return true;
}

struct flow *
admit_flow(struct shard *shard, struct sandbox *sandbox, const struct packet *packet,
	   const struct policy_verdict *verdict)
{
	struct denial denial = deny_from_verdict(verdict, packet, NULL);

	if (verdict->allowed && !is_for_port_53(packet)) {
		denial.reason = conn_limits_eval(shard, sandbox);
		if (denial.reason == REASON_NONE)
			token_bucket_charge(&sandbox->connections, 1);
		else if (admit_deny(shard, sandbox, &denial))
			return NULL;
	}
	if (!log_event_has_room(shard, sandbox) || !reserve_flow_slot(shard, sandbox)) {
		denial.reason = REASON_NO_ROOM;
		admit_deny(shard, sandbox, &denial);
		return NULL;
	}
	struct flow *flow = create_flow(shard, sandbox, packet);

	flow->reason = denial.reason;
	flow->alerted = denial.reason != REASON_NONE;
	flow->verdict = flow->alerted ? VERDICT_WOULD_DENY : VERDICT_ALLOW;
	flow->may_be_inspected = verdict->inspected && flow_is_tcp(flow);
	log_capture_set_owner(shard, sandbox, flow);
	flow_policy_apply(shard, flow, verdict);
	return flow;
}

/* Why the packet could never start a flow, whatever the rules; REASON_NONE if it could. */
static enum reason
check_first_packet(const struct packet *packet)
{
	if (packet->parse_error)
		return packet->parse_error;
	if (packet_is_tcp(packet))
		return tcp_track_is_first_syn(packet) ? REASON_NONE : REASON_UNSOLICITED;
	if (packet_is_udp(packet) || packet_is_echo_request(packet))
		return REASON_NONE;
	if (packet->side == SIDE_WORLD || packet_is_echo_reply(packet))
		return REASON_UNSOLICITED;
	return packet_is_icmp_error(packet) ? REASON_NOISE : REASON_PROTOCOL_DENIED;
}

static struct policy_verdict
eval_outbound_packet(struct shard *shard, struct sandbox *sandbox, const struct packet *packet)
{
	struct destination to = flow_policy_packet_destination(shard, sandbox, packet);
	enum reason reason = check_first_packet(packet);

	/* The slow path has already denied a packet for another sandbox. */
	if (address_is_own(shard, sandbox, to.addr))
		to.owner = ADDR_OWNER_SELF;
	else if (reason != REASON_NONE)
		return eval_denial(sandbox->def, &to, reason);
	return flow_policy_eval_outbound(shard, sandbox, &to);
}

/*
 * Such a packet starts no flow: the sandbox's replies would be DNS queries that are never
 * evaluated.
 */
static bool
is_from_port_53(const struct packet *packet)
{
	return packet->side == SIDE_WORLD && !packet_is_icmp(packet) &&
	       packet->src_port == DNS_PORT;
}

static struct policy_verdict
eval_inbound_packet(struct shard *shard, struct sandbox *sandbox, const struct packet *packet)
{
	struct policy_verdict verdict = {.reason = check_first_packet(packet)};

	if (verdict.reason != REASON_NONE)
		return verdict;
	if (is_from_port_53(packet))
		return (struct policy_verdict){.reason = REASON_UNSOLICITED};
	struct destination from = flow_policy_packet_destination(shard, sandbox, packet);

	return eval_inbound(sandbox->def, &from);
}

/* Monitor mode also tracks a connection that is already open, once it carries data. */
static bool
can_be_tracked(const struct packet *packet)
{
	if (packet->parse_error || is_from_port_53(packet))
		return false;
	if (packet_is_tcp(packet) && !tcp_track_is_first_syn(packet))
		return packet_data(packet).length && !(packet->flags & (TH_RST | TH_SYN));
	return check_first_packet(packet) == REASON_NONE;
}

struct flow *
admit_packet(struct shard *shard, struct sandbox *sandbox, struct packet *packet)
{
	struct policy_verdict verdict = packet->side == SIDE_SANDBOX
						? eval_outbound_packet(shard, sandbox, packet)
						: eval_inbound_packet(shard, sandbox, packet);
	struct denial denial = deny_from_verdict(&verdict, packet, NULL);

	if (!verdict.allowed && admit_deny(shard, sandbox, &denial))
		return NULL;
	if (can_be_tracked(packet))
		return admit_flow(shard, sandbox, packet, &verdict);
	forward_flowless(shard, sandbox, packet);
	return NULL;
}

static struct policy_verdict
eval_dns_query(struct shard *shard, struct sandbox *sandbox, const struct packet *packet,
	       struct dns_lookup *lookup)
{
	if (dns_parse_query(packet_data(packet), &lookup->query) != PARSE_DONE)
		return (struct policy_verdict){0};
	struct destination server = flow_policy_packet_destination(shard, sandbox, packet);

	dns_verdict_eval(shard, sandbox, &server, lookup);
	return lookup->verdict;
}

/*
 * The rules are evaluated even over the quota. Otherwise a sandbox could use up its quota on
 * purpose, and then commit violations without being contained.
 */
static bool
deny_if_violation(struct shard *shard, struct sandbox *sandbox, const struct packet *packet)
{
	struct dns_lookup lookup;
	struct policy_verdict verdict = dns_verdict_applies_to(packet)
						? eval_dns_query(shard, sandbox, packet, &lookup)
						: eval_outbound_packet(shard, sandbox, packet);

	if (verdict.reason == REASON_NONE || reason_severity(verdict.reason) != SEVERITY_CRITICAL)
		return false;
	struct denial denial = deny_from_verdict(&verdict, packet, NULL);

	deny_record(shard, sandbox, &denial);
	reject_packet(shard, sandbox, packet);
	return true;
}

void
admit_over_quota(struct shard *shard, struct sandbox *sandbox, const struct packet *packet)
{
	struct denial denial = {REASON_NO_ROOM, .packet = packet};

	if (packet->side == SIDE_SANDBOX && sandbox_can_be_contained(sandbox) &&
	    deny_if_violation(shard, sandbox, packet))
		return;
	/* Over the quota, even the answer to a DNS query counts against the rate of rejects. */
	if (!dns_verdict_applies_to(packet) || reject_take_token(shard, sandbox))
		admit_deny(shard, sandbox, &denial);
	else
		deny_record(shard, sandbox, &denial);
}
