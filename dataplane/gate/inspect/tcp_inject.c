#include "gate/inspect/tcp_inject.h"

#include "gate/reject.h"
#include "tx/deny_payload.h"

#define SACK_SIZE 10

static uint8_t *
put_option(uint8_t *at, uint8_t kind, uint8_t length, uint32_t first, uint32_t second)
{
	at = bytes_put(at, (uint8_t[]){TCPOPT_NOP, TCPOPT_NOP, kind, length}, 4);
	return bytes_put_u32(bytes_put_u32(at, first), second);
}

static void
send_to_client(struct shard *shard, const struct flow *flow, const struct packet *arrived,
	       struct span data)
{
	const struct tcp_hold *hold = &flow->inspection->hold;
	struct tx_path path = reject_path_to(flow, SIDE_SANDBOX);
	uint8_t options[2 * TCPOLEN_TSTAMP_APPA], *at = options;
	struct tx_frame buffer;

	if (hold->has_timestamps)
		at = put_option(at, TCPOPT_TIMESTAMP, TCPOLEN_TIMESTAMP,
				hold->timestamps[SIDE_WORLD], hold->timestamps[SIDE_SANDBOX]);
	if (arrived)
		at = put_option(at, TCPOPT_SACK, SACK_SIZE, arrived->seq,
				arrived->seq + packet_data(arrived).length);
	struct tx_segment segment = {
		.seq = flow->sent[SIDE_WORLD],
		.ack = max_u64(hold->gateway_acked, flow->inspection->streams[SIDE_SANDBOX].acked),
		.flags = TH_ACK | (data.length ? TH_PUSH : 0),
		.window = flow->world_window,
		.options = {options, at - options},
		.data = data,
	};

	reject_send_frame(shard, flow, SIDE_SANDBOX, tx_build_tcp(&buffer, &path, &segment));
}

void
tcp_inject_ack(struct shard *shard, const struct flow *flow, const struct packet *segment)
{
	send_to_client(shard, flow, flow->has_sack ? segment : NULL, (struct span){0});
}

void
tcp_inject_data(struct shard *shard, struct flow *flow, struct span data)
{
	if (!flow->inspection || flow->state >= FLOW_CLOSED)
		return;
	send_to_client(shard, flow, NULL, data);
	flow->sent[SIDE_WORLD] += data.length;
}

void
tcp_inject_http_refusal(struct shard *shard, struct flow *flow, enum reason reason)
{
	uint8_t buffer[TX_DATA_MAX];
	bool reveals = shard_policy(shard, flow)->reveal;

	if (reveals || reason == REASON_LIMIT_REQUEST_RATE)
		tcp_inject_data(shard, flow, deny_payload_http(buffer, reason, reveals));
}
