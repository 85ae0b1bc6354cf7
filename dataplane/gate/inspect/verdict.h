/*
 * Reaches, applies and logs the verdict on a TLS or QUIC hello or an HTTP request, whichever
 * inspector has parsed it. Only the worker that owns the shard calls it.
 */
#pragma once

#include "gate/inspect/state.h"

/* A parsed hello or request, with the fields of its event. */
struct client_message {
	struct app_request request;
	struct span bytes; /* the whole message, for nDPI */
	size_t held; /* payload bytes that are forwarded if it is allowed */
	uint16_t tls_version;
	uint32_t quic_version;
	uint64_t quic_key; /* see sandbox/quic_hello_hash.h */
	struct span texts[TEXT_COUNT];

	/* For a plain HTTP request. */
	bool may_respond; /* as in struct denial */
	uint64_t max_size; /* of its body; set only if a rule that reads requests allows it */
};

/*
 * True if the message may be forwarded, and then it has been logged. If not, the flow has been
 * aborted.
 */
bool inspect_verdict_decide(struct shard *shard, struct flow *flow, struct client_message *message);

/*
 * The client's `bytes` did not parse, as `result` says. The flow is aborted, or no longer
 * inspected.
 */
void inspect_verdict_parse_error(struct shard *shard, struct flow *flow, enum parse_result result,
				 struct span bytes);
/* The same for a TCP inspector. It first forwards the bytes that were allowed. */
struct inspect_step inspect_verdict_tcp_parse_error(struct shard *shard, struct flow *flow,
						    enum parse_result result, struct span bytes);
/* Logs a message that is forwarded without a verdict, unless the flow has been aborted. */
void inspect_verdict_log_unevaluated(struct shard *shard, struct flow *flow, enum record_type type,
				     enum parse_result result, struct span texts[TEXT_COUNT]);
/* Ends the flow's inspection: its held bytes are released, and later ones are forwarded unread. */
void inspect_verdict_bypass(struct shard *shard, struct flow *flow);
