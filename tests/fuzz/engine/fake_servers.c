#include "engine/fake_servers.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "engine/model.h"
#include "target.h"

#define PORTS 64
#define RECORD_HANDSHAKE 22

struct stream {
	bool is_open;
	bool was_wide;
	bool has_offer;
	struct host_packet syn;
	size_t acknowledged;
	size_t length; /* without a gap */
	size_t read; /* where the next message or chunked body begins */
	bool is_in_chunks;
	bool has[FAKE_SERVER_STREAM_MAX];
	bool is_evaluated[FAKE_SERVER_STREAM_MAX];
	uint8_t bytes[FAKE_SERVER_STREAM_MAX];
};

static struct stream streams[PORTS];
static struct {
	uint8_t protocol;
	uint16_t port;
	size_t offset;
} forbidden[PORTS];
static bool may_switch[PORTS];
static bool has_fuzzed_frames;
static bool has_fuzzed_world_frames;

void
fake_server_start(void)
{
	for (int i = 0; i < PORTS; i++)
		streams[i].is_open = may_switch[i] = false;
	memset(forbidden, 0, sizeof(forbidden));
	has_fuzzed_frames = has_fuzzed_world_frames = false;
}

void
fake_server_forbid(uint8_t protocol, uint16_t port, size_t offset)
{
	if (forbidden[port % PORTS].port != port) {
		forbidden[port % PORTS].protocol = protocol;
		forbidden[port % PORTS].port = port;
		forbidden[port % PORTS].offset = offset;
	}
}

void
fake_server_clear_forbidden(uint16_t port)
{
	forbidden[port % PORTS].port = 0;
}

void
fake_server_may_switch(uint16_t port)
{
	may_switch[port % PORTS] = true;
	if (forbidden[port % PORTS].offset > 0)
		fake_server_clear_forbidden(port);
}

void
fake_server_note_fuzzed_frame(bool is_from_world)
{
	has_fuzzed_frames = true;
	has_fuzzed_world_frames |= is_from_world;
}

/* NULL unless its SYN was the last to arrive in that slot. */
static struct stream *
find_stream(const struct addr *client, uint16_t port, const struct addr *server, uint16_t service)
{
	struct stream *stream = &streams[port % PORTS];

	return stream->is_open && stream->syn.src_port == port && stream->syn.dst_port == service &&
			       addr_equal(&stream->syn.src, client) &&
			       addr_equal(&stream->syn.dst, server)
		       ? stream
		       : NULL;
}

void
fake_server_track_ack(const struct host_packet *packet)
{
	struct stream *stream =
		find_stream(&packet->dst, packet->dst_port, &packet->src, packet->src_port);

	if (stream != NULL && (packet->flags & TH_ACK) &&
	    packet->ack - stream->syn.seq - 1 <= FAKE_SERVER_STREAM_MAX)
		stream->acknowledged =
			max_u64(stream->acknowledged, packet->ack - stream->syn.seq - 1);
}

/* Servers differ on which copy of a byte they keep, until they have acknowledged it. */
static void
store(struct stream *stream, size_t offset, struct span data)
{
	for (size_t i = 0, at = offset; i < data.length && at < FAKE_SERVER_STREAM_MAX; i++, at++) {
		if (stream->is_evaluated[at] && at >= stream->acknowledged)
			REQUIRE(stream->bytes[at] == data.data[i]);
		if (!stream->has[at])
			stream->bytes[at] = data.data[i];
		stream->has[at] = true;
	}
	while (stream->length < FAKE_SERVER_STREAM_MAX && stream->has[stream->length])
		stream->length++;
}

/* The next three functions return how many bytes they consumed, or 0 to wait for more. */
static size_t
read_query(struct stream *stream, enum machine machine, struct span rest)
{
	struct cursor at = cursor_over(rest);
	struct span message = cursor_sized(&at, 2);

	if (at.failed)
		return 0;
	model_check_query(machine, message, stream->was_wide);
	return 2 + message.length;
}

static size_t
check_message(struct stream *stream, enum machine machine, enum peer peer,
	      const struct host_message *parsed)
{
	if (parsed->length == 0)
		return 0;
	REQUIRE(parsed->name_count > 0);
	for (size_t i = 0; i < COUNT_OF(parsed->names); i++)
		model_check_name(machine, peer, parsed->names[i], stream->was_wide);
	if (stream->bytes[0] == RECORD_HANDSHAKE && stream->syn.dst_port == 443)
		model_check_hello(parsed->names[0]);
	memset(stream->is_evaluated + stream->read, true, parsed->length);
	stream->is_in_chunks = parsed->is_chunked;
	stream->has_offer |= parsed->offers_upgrade;
	return parsed->length + min_u64(parsed->body, FAKE_SERVER_STREAM_MAX);
}

static size_t
read_message(struct stream *stream, enum machine machine, enum peer peer, struct span rest)
{
	bool is_tls = stream->bytes[0] == RECORD_HANDSHAKE;
	struct cursor at = cursor_over(rest);

	if (peer == PEER_RESOLVER && stream->syn.dst_port == 53)
		return read_query(stream, machine, rest);
	if (stream->is_in_chunks) {
		size_t length = host_parse_chunks(rest);

		stream->is_in_chunks = length == 0;
		return length;
	}
	if (is_tls && rest.data[0] != RECORD_HANDSHAKE) {
		cursor_take(&at, 3);
		size_t length = 5 + cursor_u16(&at);

		return at.failed ? 0 : length;
	}
	const struct host_message parsed =
		is_tls ? host_parse_hello(rest) : host_parse_request(rest);

	return check_message(stream, machine, peer, &parsed);
}

static bool
has_switched(const struct stream *stream)
{
	return (may_switch[stream->syn.src_port % PORTS] || has_fuzzed_world_frames) &&
	       stream->read > 0 && (stream->has_offer || stream->bytes[0] == RECORD_HANDSHAKE);
}

static void
receive_segment(enum machine machine, enum peer peer, const struct host_packet *packet)
{
	struct stream *stream =
		find_stream(&packet->src, packet->src_port, &packet->dst, packet->dst_port);

	if ((packet->flags & TH_SYN) && (stream == NULL || stream->syn.seq != packet->seq))
		streams[packet->src_port % PORTS] =
			(struct stream){.is_open = true, .syn = *packet};
	if (stream == NULL || (packet->flags & (TH_SYN | TH_RST)) || has_switched(stream))
		return;
	stream->was_wide |= model.is_wide;
	store(stream, packet->seq - stream->syn.seq - 1, packet->data);
	for (size_t taken = 1; taken > 0 && stream->read < stream->length && !has_switched(stream);
	     stream->read += taken)
		taken = read_message(
			stream, machine, peer,
			span_after((struct span){stream->bytes, stream->length}, stream->read));
}

void
fake_server_receive(enum machine machine, enum peer peer, const struct host_packet *packet)
{
	const struct stream *stream =
		find_stream(&packet->src, packet->src_port, &packet->dst, packet->dst_port);
	bool is_tcp = packet->protocol == IPPROTO_TCP;
	uint32_t offset = is_tcp && stream != NULL ? packet->seq - stream->syn.seq - 1 : 0;

	if (forbidden[packet->src_port % PORTS].port == packet->src_port && !has_fuzzed_frames &&
	    packet->data.length > 0 &&
	    forbidden[packet->src_port % PORTS].protocol == packet->protocol)
		REQUIRE(offset + packet->data.length <= forbidden[packet->src_port % PORTS].offset);
	if (is_tcp)
		receive_segment(machine, peer, packet);
}
