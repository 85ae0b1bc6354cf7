#include "gate/log/event.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <stdlib.h>

#include "proto/arp_nd.h"

struct kept_event {
	STAILQ_ENTRY(kept_event) link;
	struct record record;
};

struct record
log_event_for_sandbox(const struct shard *shard, const struct sandbox *sandbox,
		      enum record_type type)
{
	return (struct record){
		.type = type,
		.time = shard->now,
		.ident = {sandbox->def, sandbox->generation, sandbox->key},
	};
}

static struct endpoints
flow_endpoints(const struct flow *flow)
{
	enum side client = flow_client(flow), server = side_opposite(client);
	struct endpoints endpoints = {
		.src = flow_addr(flow, client),
		.dst = flow_addr(flow, server),
		.src_port = flow_key_port(&flow->key, client),
		.dst_port = flow_key_port(&flow->key, server),
		.vlan = flow_key_vlan(&flow->key),
		.ip_proto = flow_key_ip_proto(&flow->key),
		.has_addresses = true,
		.has_ports = true,
		.inbound = flow->inbound,
	};

	if (!flow_is_tcp(flow) && !flow_is_udp(flow)) {
		endpoints.src_port = flow_key_is_ipv6(&flow->key) ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
		endpoints.dst_port = 0;
	}
	return endpoints;
}

struct record
log_event_for_flow(const struct shard *shard, const struct flow *flow, enum record_type type,
		   struct span texts[TEXT_COUNT])
{
	struct record record = log_event_for_sandbox(shard, shard_sandbox(shard, flow), type);

	record.flow_id = flow->id;
	record.endpoints = flow_endpoints(flow);
	record.verdict = flow->verdict;
	record.reason = flow->reason;
	record.rule = flow->rule;
	record.protocol = flow->protocol;
	record.has_label = flow->labelled;
	record.inspected = flow->inspected;
	record.label = flow->label;
	texts[TEXT_NAME] = span_of_text(interned_name_text(flow->name ? flow->name : flow->pinned));
	texts[TEXT_NDPI_HOST] = span_of_text(interned_name_text(flow->label_host));
	return record;
}

struct endpoints
log_event_endpoints(const struct packet *packet)
{
	struct endpoints endpoints = {.vlan = packet->vlan, .inbound = packet->side == SIDE_WORLD};
	struct arp_message arp;

	if (packet_is_ip(packet)) {
		endpoints.src = packet_src(packet);
		endpoints.dst = packet_dst(packet);
		endpoints.src_port = packet->src_port;
		endpoints.dst_port = packet->dst_port;
		endpoints.ip_proto = packet->ip_proto;
		endpoints.has_addresses = true;
		endpoints.has_ports = packet->has_transport;
	} else if (packet->kind == PACKET_ARP && arp_parse(packet_link_body(packet), &arp)) {
		endpoints.src = arp.sender;
		endpoints.dst = arp.target;
		endpoints.has_addresses = true;
	}
	return endpoints;
}

bool
log_event_has_room(struct shard *shard, struct sandbox *sandbox)
{
	const struct ring *queue = channel_records(shard->channel);

	channel_drain(shard->channel);
	return quota_ring_admits(queue, queue->size / 16 * 15, shard->sandbox_count,
				 &sandbox->records, sizeof(struct record));
}

bool
log_event_publish(struct shard *shard, struct sandbox *sandbox, const struct record *record,
		  const struct span texts[TEXT_COUNT])
{
	size_t size = channel_publish(shard->channel, record, texts);

	ring_usage_add(&sandbox->records, channel_records(shard->channel), size);
	return size > 0;
}

bool
log_event_publish_or_keep(struct shard *shard, struct sandbox *sandbox, const struct record *record,
			  const struct span texts[TEXT_COUNT])
{
	if (STAILQ_EMPTY(&sandbox->kept_events) && log_event_has_room(shard, sandbox) &&
	    log_event_publish(shard, sandbox, record, texts))
		return true;
	struct kept_event *kept = malloc(offsetof(struct kept_event, record) + record_size(texts));

	/* Without memory, only the part of the queue that is reserved can take it. */
	if (!kept)
		return log_event_publish(shard, sandbox, record, texts);
	record_copy(&kept->record, record, texts);
	STAILQ_INSERT_TAIL(&sandbox->kept_events, kept, link);
	quota_force_charge(&sandbox->shares[POOL_REQUESTS], 1);
	quota_force_charge(&sandbox->shares[POOL_HELD], kept->record.size);
	return false;
}

bool
log_event_publish_kept(struct shard *shard, struct sandbox *sandbox)
{
	struct kept_event *kept = STAILQ_FIRST(&sandbox->kept_events);
	struct span texts[TEXT_COUNT];

	for (int i = 0; i < TEXT_COUNT; i++)
		texts[i] = record_text(&kept->record, i);
	if (!log_event_has_room(shard, sandbox) ||
	    !log_event_publish(shard, sandbox, &kept->record, texts))
		return false;
	STAILQ_REMOVE_HEAD(&sandbox->kept_events, link);
	quota_release(&sandbox->shares[POOL_REQUESTS], 1);
	quota_release(&sandbox->shares[POOL_HELD], kept->record.size);
	free(kept);
	return true;
}

static struct record_flow
counters_of(const struct flow *flow, uint64_t now)
{
	uint64_t until = flow->end ? flow->last_seen : now;
	uint64_t since = flow->start + flow->reported_age * SECOND;
	struct record_flow counters = {
		.start = flow->start,
		.last_seen = flow->last_seen,
		.recent_time = until - min_u64(since, until),
		.uploaded = flow_uploaded(flow),
		.end = flow->end,
		.alerted = flow->alerted,
		.websocket = flow->is_tunnel && flow->protocol == PROTOCOL_HTTP,
	};

	for (int side = 0; side < SIDE_COUNT; side++) {
		int direction = side != (int)flow_client(flow);

		counters.packets[direction] = flow_packets(flow, side);
		counters.bytes[direction] = flow_bytes(flow, side);
		counters.recent_packets[direction] =
			(uint32_t)(counters.packets[direction] - flow->reported_packets[side]);
		counters.recent_bytes[direction] =
			counters.bytes[direction] - flow->reported_bytes[side];
	}
	counters.answered = counters.packets[1] > 0;
	return counters;
}

struct record
log_event_flow_counters(const struct shard *shard, const struct flow *flow,
			struct span texts[TEXT_COUNT])
{
	struct record record = log_event_for_flow(shard, flow, RECORD_FLOW, texts);

	record.has_label = true;
	record.flow = counters_of(flow, shard->now);
	return record;
}

bool
log_event_publish_flow(struct shard *shard, struct flow *flow)
{
	struct sandbox *sandbox = shard_sandbox(shard, flow);
	struct span texts[TEXT_COUNT] = {0};

	if (!log_event_has_room(shard, sandbox))
		return false;
	struct record record = log_event_flow_counters(shard, flow, texts);

	if (!log_event_publish(shard, sandbox, &record, texts))
		return false;
	for (int side = 0; side < SIDE_COUNT; side++) {
		flow->reported_packets[side] = flow_packets(flow, side);
		flow->reported_bytes[side] = flow_bytes(flow, side);
	}
	return true;
}

bool
log_event_publish_pending(struct shard *shard, struct sandbox *sandbox, enum sandbox_action last)
{
	for (unsigned int action = 0; action <= last; action++) {
		if (!(sandbox->pending_events & 1U << action))
			continue;
		struct record record = log_event_for_sandbox(shard, sandbox, RECORD_SANDBOX);

		record.sandbox = (struct record_sandbox){action, CAUSE_NONE, sandbox->status,
							 sandbox->contained};
		if (action == ACTION_REGISTERED && sandbox->def->is_network) {
			record.sandbox.has_mac = true;
			memcpy(record.sandbox.mac, sandbox->mac, MAC_SIZE);
		} else if (action == ACTION_CONTAINED) {
			record.time = sandbox->contained_at;
			record.reason = sandbox->contained_reason;
			record.sandbox.cause = sandbox->contained_cause;
		} else if (action == ACTION_REMOVED) {
			record.sandbox.cause = sandbox->removed_cause;
		}
		if (!log_event_publish(shard, sandbox, &record, NULL))
			return false;
		sandbox->pending_events &= ~(1U << action);
	}
	return true;
}
