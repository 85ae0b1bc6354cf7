/* Gathers, decodes and reads the body of a request, for the worker's second verdict. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "proxy/body/graphql.h"
#include "proxy/body/lfs.h"
#include "proxy/exchange.h"
#include "proxy/http/decoder.h"
#include "proxy/http/status.h"
#include "proxy/model/request.h"
#include "util/arena.h"

/* A body needs no reservation up to this size, so small calls never wait behind large ones. */
#define UNRESERVED_MAX (128 * KIB)

struct body_reader {
	enum content_coding coding;
	bool has_reserved;
	struct decoder *decoder;
	size_t decoder_offset; /* in the body as it was sent */
	struct buffer decoded;
	bool is_parsed;
	struct model_request model; /* only its `body` is used for other formats */
};

static uint64_t
size_limit(const struct exchange *exchange)
{
	return body_is_model_call(exchange->format) ? MODEL_BODY_MAX : OTHER_BODY_MAX;
}

/* Refuses a body that cannot be read. Monitor mode sends it on as it came. */
static void
give_up(struct exchange *exchange, uint16_t status, enum reason reason, const char *detail)
{
	if (exchange_deny(exchange, status, reason, detail))
		return;
	exchange_body_free(exchange);
	exchange_forward(exchange);
}

static void
give_up_on_size(struct exchange *exchange)
{
	char detail[sizeof(
		"The gateway reads bodies of this kind up to 18446744073709551615 MiB.")];

	snprintf(detail, sizeof(detail),
		 "The gateway reads bodies of this kind up to %" PRIu64 " MiB.",
		 size_limit(exchange) / MIB);
	give_up(exchange, STATUS_CONTENT_TOO_LARGE, REASON_LIMIT_REQUEST_SIZE, detail);
}

void
exchange_body_start(struct exchange *exchange)
{
	struct http_message *request = &exchange->request;
	enum content_coding coding = decoder_coding(&request->head);

	if (coding == CODING_UNKNOWN) {
		give_up(exchange, STATUS_UNSUPPORTED_MEDIA_TYPE, REASON_MALFORMED,
			"The gateway reads this body, so its Content-Encoding must be gzip, "
			"deflate, "
			"zstd or none.");
		return;
	}
	if (request->length != PROXY_SIZE_UNKNOWN && request->length > size_limit(exchange)) {
		give_up_on_size(exchange);
		return;
	}
	exchange->reader = arena_require(calloc(1, sizeof(*exchange->reader)));
	exchange->reader->coding = coding;
	if (http_head_lists(&request->head, "expect", "100-continue")) {
		http_head_remove(&request->head, "expect");
		exchange->owes_continue = !request->is_complete && request->head.version > 10;
	}
	exchange_wake(exchange);
}

bool
exchange_body_wants_more(const struct exchange *exchange)
{
	return exchange->reader->has_reserved || exchange->request.body.length < UNRESERVED_MAX;
}

static bool
reserve(struct exchange *exchange)
{
	struct http_message *request = &exchange->request;
	struct body_reader *reader = exchange->reader;
	uint64_t limit = size_limit(exchange);
	uint64_t size =
		request->is_complete ? request->body.length : min_u64(request->length, limit);

	if (reader->has_reserved)
		return true;
	if (!proxy_quota_reserve_body(exchange,
				      size + (reader->coding == CODING_IDENTITY ? 0 : limit)))
		return false;
	reader->has_reserved = true;
	if (request->length != PROXY_SIZE_UNKNOWN && request->length > request->body.length)
		buffer_reserve(&request->body, request->length - request->body.length);
	exchange_wake(exchange);
	return true;
}

static void
stop_decoding(struct body_reader *reader)
{
	decoder_free(reader->decoder);
	reader->decoder = NULL;
	reader->decoder_offset = 0;
	buffer_free(&reader->decoded);
}

/*
 * One step of decoding; true once the body is plain. The server is then sent the plain bytes, so it
 * reads exactly what was judged.
 */
static bool
decode(struct exchange *exchange)
{
	struct http_message *request = &exchange->request;
	struct body_reader *reader = exchange->reader;

	/* A decoder can hold megabytes, so one that must wait starts again afterwards. */
	if ((exchange->awaits_memory || reader->decoded.length >= UNRESERVED_MAX) &&
	    !reserve(exchange)) {
		stop_decoding(reader);
		return false;
	}
	if (!reader->decoder)
		reader->decoder = decoder_create(reader->coding);
	struct span rest = span_after(buffer_bytes(&request->body), reader->decoder_offset);
	enum decoder_result result = decoder_run(reader->decoder, &rest, &reader->decoded);

	reader->decoder_offset = request->body.length - rest.length;
	if (reader->decoded.length > size_limit(exchange)) {
		give_up_on_size(exchange);
	} else if (result == DECODER_HAS_MORE) {
		exchange_wake(exchange);
	} else if (result != DECODER_AT_END) {
		give_up(exchange, STATUS_BAD_REQUEST, REASON_MALFORMED,
			"The request's body is not valid in its Content-Encoding.");
	} else if (reader->decoded.length <= exchange->verdict.max_size ||
		   !exchange_deny(exchange, STATUS_CONTENT_TOO_LARGE, REASON_LIMIT_REQUEST_SIZE,
				  "Once it is decoded, the request's body is larger than the "
				  "rule's request_size.")) {
		buffer_free(&request->body);
		buffer_move(&request->body, &reader->decoded);
		stop_decoding(reader);
		buffer_free(&exchange->recorded_body);
		exchange_record_body(exchange, buffer_bytes(&request->body));
		exchange->done.request_size = request->body.length;
		return true;
	}
	return false;
}

static void
state_length(struct exchange *exchange)
{
	struct http_message *request = &exchange->request;

	if (request->length != request->body.length)
		http_head_set_length(&request->head, request->body.length);
	request->length = request->body.length;
}

static bool
parse(struct exchange *exchange)
{
	struct http_head *head = &exchange->request.head;
	struct span body = buffer_bytes(&exchange->request.body);
	struct model_request *model = &exchange->reader->model;
	struct error error = {0};
	const char *cause = NULL;

	http_head_remove(head, "content-encoding");
	state_length(exchange);
	proxy_quota_release_body(exchange, body.length);
	if (exchange->upgrade)
		model_request_read_message(model, exchange->format,
					   &exchange->upgrade->request.head, body, &error);
	else if (body_is_model_call(exchange->format))
		model_request_read(model, exchange->format, head, body, &error);
	else if (exchange->format == BODY_GRAPHQL)
		cause = graphql_read_request(head, body, &model->body.writes);
	else
		cause = lfs_read_batch(head, body, &model->body.writes);
	if (error_is_set(&error))
		cause = error.text;
	if (cause) {
		give_up(exchange, STATUS_BAD_REQUEST, REASON_MALFORMED, cause);
		return false;
	}
	if (body_is_model_call(exchange->format) && !exchange->upgrade)
		model_request_set_content_type(head);
	exchange->reader->is_parsed = true;
	return true;
}

void
exchange_body_run(struct exchange *exchange)
{
	const struct http_message *request = &exchange->request;
	struct body_reader *reader = exchange->reader;

	if (request->body.length > size_limit(exchange)) {
		give_up_on_size(exchange);
		return;
	}
	if (!request->is_complete) {
		if (request->body.length >= UNRESERVED_MAX)
			reserve(exchange);
		return;
	}
	if (!reader->is_parsed &&
	    !((reader->coding == CODING_IDENTITY || decode(exchange)) && parse(exchange)))
		return;
	if (exchange->holds_call && reader->model.is_call)
		return;

	struct proxy_message message;

	link_begin(&message, PROXY_BODY, exchange->connection->id, exchange->id);
	message.body = reader->model.body;
	link_send(&exchange->connection->context->link, &message,
		  (struct span[PROXY_TEXT_COUNT]){0});
	exchange->state = EXCHANGE_AWAITS_BODY_VERDICT;
}

const struct model_request *
exchange_body_model(const struct exchange *exchange)
{
	return exchange->reader && body_is_model_call(exchange->format) ? &exchange->reader->model
									: NULL;
}

void
exchange_body_rewrite(struct exchange *exchange)
{
	const struct model_request *model = exchange_body_model(exchange);
	struct buffer *body = &exchange->request.body;
	struct buffer changed = {0};

	if (!model || !exchange->verdict.is_budgeted ||
	    !model_request_rewrite(model, buffer_bytes(body), exchange->verdict.max_output,
				   &changed))
		return;
	buffer_free(body);
	*body = changed;
	state_length(exchange);
}

size_t
exchange_body_memory(const struct exchange *exchange)
{
	const struct body_reader *reader = exchange->reader;

	return reader ? sizeof(*reader) + reader->decoded.capacity + decoder_memory(reader->decoder)
		      : 0;
}

void
exchange_body_free(struct exchange *exchange)
{
	if (!exchange->reader)
		return;
	stop_decoding(exchange->reader);
	free(exchange->reader);
	exchange->reader = NULL;
}
