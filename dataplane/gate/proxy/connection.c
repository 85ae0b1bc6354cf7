#include "gate/proxy/connection.h"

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
