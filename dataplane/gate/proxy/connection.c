#include "gate/proxy/connection.h"

#include <netinet/ip.h>
#include <stdlib.h>

#include "base/pages.h"

struct proxy_link *
proxy_link_create(uint32_t flows)
{
	struct proxy_link *link = pages_reserve(sizeof(*link));

	if (!link)
		return NULL;
	link->flows = flows;
	link->by_flow = pages_reserve(flows * sizeof(struct proxy_connection *));
	if (link->by_flow && map_init(&link->by_id, min_u64(flows, PROXY_CONNECTIONS_MAX) / 4))
		return link;
	proxy_link_destroy(link);
	return NULL;
}

void
proxy_link_destroy(struct proxy_link *link)
{
	if (!link)
		return;
	map_free(&link->by_id);
	pages_release(link->by_flow, link->flows * sizeof(struct proxy_connection *));
	pages_release(link, sizeof(*link));
}

/* Ids are taken in turn, so that the proxy's kernel has long forgotten one that comes again. */
static uint32_t
next_id(struct shard *shard)
{
	uint32_t *id = &shard->proxy->last_id;

	do
		*id = (*id + 1) % PROXY_CONNECTION_IDS;
	while (!(uint16_t)*id || proxy_connection_find(shard, *id));
	return *id;
}

struct proxy_connection *
proxy_connection_create(struct shard *shard, struct flow *flow)
{
	struct quota_share *memory = &shard_sandbox(shard, flow)->shares[POOL_HELD];
	struct proxy_link *link = shard->proxy;
	struct proxy_connection *connection = NULL;

	if (link->count < PROXY_CONNECTIONS_MAX &&
	    quota_pool_admits(memory->pool, memory->used, sizeof(*connection)))
		connection = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*connection));
	if (!connection)
		return NULL;
	quota_force_charge(memory, sizeof(*connection));
	*connection =
		(struct proxy_connection){.flow = flow, .id = next_id(shard), .epoch = flow->epoch};
	map_insert(&link->by_id, &connection->by_id, hash_pair(connection->id, 0));
	LIST_INSERT_HEAD(&link->open, connection, link);
	link->by_flow[flow - shard->flow_table.flows] = connection;
	link->count++;
	return connection;
}

void
proxy_connection_destroy(struct shard *shard, struct proxy_connection *connection)
{
	const struct flow *flow = connection->flow;

	if (!connection->has_ended)
		LIST_REMOVE(connection, link);
	map_remove(&connection->by_id);
	shard->proxy->by_flow[flow - shard->flow_table.flows] = NULL;
	shard->proxy->count--;
	quota_free(&shard_sandbox(shard, flow)->shares[POOL_HELD], connection, sizeof(*connection));
}

struct proxy_connection *
proxy_connection_find(const struct shard *shard, uint32_t id)
{
	struct map_node *node = map_first(&shard->proxy->by_id, hash_pair(id, 0));

	for (; node; node = map_next(node))
		if (CONTAINER_OF(node, struct proxy_connection, by_id)->id == id)
			return CONTAINER_OF(node, struct proxy_connection, by_id);
	return NULL;
}

void
proxy_connection_send(struct shard *shard, const struct proxy_connection *connection,
		      const struct proxy_message *message,
		      const struct span texts[PROXY_TEXT_COUNT])
{
	struct proxy_message addressed = *message;

	addressed.connection = connection->id;
	proxy_socket_send(&shard->proxy->socket, &addressed, texts);
}

static bool
has_met_congestion(const struct packet *packet)
{
	const uint8_t *header = packet->frame + packet->l3;

	return IPTOS_ECN(packet->kind == PACKET_IPV4 ? header[1] : header[1] >> 4) == IPTOS_ECN_CE;
}

/*
 * The two ends may have agreed on ECN, which the proxy does not use. So a mark of congestion
 * becomes the loss that it stands for (RFC 3168 section 5).
 */
void
proxy_connection_transmit(struct shard *shard, const struct flow *leg, struct span frame)
{
	const struct proxy_connection *connection = proxy_connection_of(shard, leg);
	enum proxy_leg which = leg->is_client_leg ? PROXY_LEG_CLIENT : PROXY_LEG_SERVER;
	uint8_t options[TCP_OPTIONS_MAX];
	struct packet packet;

	if (!connection || !connection->legs[which].is_connected)
		return;
	packet_parse(&packet, (uint8_t *)frame.data, frame.length, proxy_leg_far_side(which));
	if ((packet.flags & TH_SYN) || packet_data(&packet).length > TUN_DATA_MAX ||
	    has_met_congestion(&packet))
		return;
	struct tx_segment segment = tun_leg_to_proxy(&connection->legs[which], &packet, options);

	proxy_tun_send(&shard->proxy->tun, &connection->legs[which].path, &segment);
}
