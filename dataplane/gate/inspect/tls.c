#include "gate/inspect/tls.h"

#include "gate/inspect/tcp_hold.h"
#include "gate/proxy/divert.h"

bool
inspect_tls_hello(struct shard *shard, struct flow *flow, struct client_message message)
{
	struct tls_hello hello;

	flow->protocol = message.request.protocol;
	if (tls_parse_hello(message.bytes, &hello) != PARSE_DONE) {
		inspect_verdict_parse_error(shard, flow, PARSE_MALFORMED, message.bytes);
		return false;
	}
	message.request.name = hello.name;
	message.tls_version = hello.version;
	message.texts[TEXT_DETAIL] = hello.alpn;
	return flow->is_server_leg ? proxy_divert_check_hello(shard, flow, hello.name, message.held)
				   : inspect_verdict_decide(shard, flow, &message);
}

static struct inspect_step
read_hello(struct shard *shard, struct flow *flow, struct span bytes)
{
	struct tls_scan *scan = &flow->inspection->hello;
	enum parse_result result = tls_scan_hello(scan, bytes);

	if (result == PARSE_NEED_MORE)
		return (struct inspect_step){STEP_MORE, 0};
	if (result != PARSE_DONE)
		return inspect_verdict_tcp_parse_error(
			shard, flow, flow->has_request ? PARSE_MALFORMED : result, bytes);
	struct span records = span_first(bytes, scan->at);
	struct client_message message = {
		{PROTOCOL_TLS}, tls_join(records, shard->scratch.hello), records.length};
	bool was_diverted = flow->is_server_leg;

	*scan = (struct tls_scan){0};
	if (!tcp_hold_release_allowed(shard, flow) || !inspect_tls_hello(shard, flow, message))
		return (struct inspect_step){STEP_STOP, 0};
	if (flow->is_server_leg == was_diverted)
		return (struct inspect_step){STEP_ALLOW, records.length};
	proxy_divert_restart_inspection(flow);
	return (struct inspect_step){STEP_STOP, 0};
}

struct inspect_step
inspect_tls_client(struct shard *shard, struct flow *flow, struct span bytes)
{
	uint32_t body;

	if (bytes.data[0] == TLS_RECORD_HANDSHAKE || !flow->has_request)
		return read_hello(shard, flow, bytes);
	enum parse_result result = tls_parse_other_record(bytes, &body);

	if (result == PARSE_NEED_MORE)
		return (struct inspect_step){STEP_MORE, 0};
	if (result != PARSE_DONE)
		return inspect_verdict_tcp_parse_error(shard, flow, PARSE_MALFORMED, bytes);
	return (struct inspect_step){STEP_ALLOW, TLS_RECORD_HEADER_SIZE + body};
}

struct inspect_step
inspect_tls_server(struct shard *shard, struct flow *flow, struct span bytes)
{
	bool final = false;
	uint32_t skip;
	enum parse_result result = tls_parse_reply(bytes, &final, &skip);

	if (result == PARSE_NEED_MORE && flow->has_request)
		return (struct inspect_step){STEP_MORE, 0};
	/* On a server leg, a reply could come before the proxy's hello has been checked. */
	if (result != PARSE_DONE || !flow->has_request)
		return inspection_ignore_server(flow);
	if (!final)
		return (struct inspect_step){STEP_ALLOW, skip};
	flow->is_tunnel = true;
	inspect_verdict_bypass(shard, flow);
	return (struct inspect_step){STEP_STOP, 0};
}
