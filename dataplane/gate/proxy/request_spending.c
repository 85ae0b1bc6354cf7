#include "gate/proxy/request_spending.h"

#include <stdio.h>
#include <stdlib.h>

/* Messages that the state thread has yet to take. Only a disk that hangs lets so many gather. */
#define QUEUED_MAX 32768

uint64_t
request_spending_max_output(const struct policy_verdict *verdict)
{
	return verdict->rule ? verdict->rule->max_output : 0;
}

static uint64_t
output_estimate(const struct request_body *body, const struct policy_verdict *verdict)
{
	uint64_t output;

	if (__builtin_mul_overflow(body->max_output ?: request_spending_max_output(verdict),
				   body->choices, &output))
		return UINT64_MAX;
	return output;
}

enum spending_begin
request_spending_begin(struct shard *shard, struct proxy_request *request,
		       const struct policy_verdict *verdict, bool is_allowed)
{
	const struct sandbox *sandbox = request_sandbox(shard, request);
	const struct request_body *body = request->body;
	struct request_call *call = &request->call;
	bool is_awaited = is_allowed &&
			  ((verdict->is_budgeted && !body->is_free) || body->previous_response[0]);

	if (body->is_free && !is_awaited)
		return SPENDING_MAY_GO;
	struct model_call_message *message = malloc(sizeof(*message));
	struct model_call_message *end = malloc(sizeof(*end));

	if (!message || !end || channel_model_calls_waiting(shard->channel) >= QUEUED_MAX) {
		free(message);
		free(end);
		return SPENDING_NO_ROOM;
	}
	uint64_t number = channel_model_calls_sent(shard->channel) * shard->workers + shard->worker;

	*end = (struct model_call_message){
		.type = MODEL_CALL_END, .number = number, .end.generation = sandbox->generation};
	*call = (struct request_call){.end = end, .has_price = verdict->price != NULL};
	if (is_allowed && verdict->is_budgeted)
		call->input_margin = min_u64(body->input_margin, UINT32_MAX);
	if (verdict->price)
		call->price = *verdict->price;
	call->estimate = model_cost_estimate(&call->price, body->input_estimate,
					     output_estimate(body, verdict));

	*message = (struct model_call_message){.type = MODEL_CALL_BEGIN, .number = number};
	struct model_call_begin *begin = &message->begin;

	*begin = (struct model_call_begin){
		.account = spending_account_of(sandbox->def, sandbox->generation, verdict),
		.connection = request->connection->id,
		.request = request->id,
		.is_awaited = is_awaited,
		.is_free = body->is_free,
		.input = call->estimate.input,
		.output = call->estimate.output,
		.input_margin = call->input_margin,
		.price = call->price,
	};
	if (!is_allowed)
		begin->account.credential = NULL;
	snprintf(begin->host, sizeof(begin->host), "%s", verdict->name ?: request->name);
	memcpy(begin->model, body->model, sizeof(begin->model));
	memcpy(begin->previous_response, body->previous_response, sizeof(begin->previous_response));
	ref_get(sandbox->def->ref);
	channel_send_model_call(shard->channel, message);
	return is_awaited ? SPENDING_AWAITS_ANSWER : SPENDING_MAY_GO;
}

/*
 * Whether the provider turned the call down before any model ran. A timeout (408), a cancellation
 * (499) or another error of the server can come after the work is done.
 */
static bool
is_refused_by_provider(const struct proxy_done *done)
{
	uint16_t status = done->status;

	if (done->was_refused)
		return false;
	return (status >= 300 && status < 499 && status != 408) || status == 503 || status == 529;
}

/* The margin stands if the provider has said nothing of the input, or hanging up would hide it. */
static uint64_t
input_that_stands(const struct request_call *call, const struct proxy_done *done, uint64_t reported)
{
	if (!reported && done->status < 300)
		return call->estimate.input + call->input_margin;
	return max_u64(call->estimate.input, reported);
}

static void
work_out_cost(const struct request_call *call, const struct proxy_done *done,
	      struct record_request *outcome)
{
	const struct model_cost reported = model_cost_of_usage(&call->price, &done->usage);

	outcome->has_cost = true;
	outcome->has_price = call->has_price;
	outcome->is_estimate = !done->usage.is_final && !is_refused_by_provider(done);
	if (outcome->is_estimate) {
		outcome->cost = model_cost_estimate(
			&call->price, input_that_stands(call, done, reported.input),
			max_u64(call->estimate.output, reported.output));
		return;
	}
	outcome->cost = reported;
	outcome->cache_read = min_u64(done->usage.cache_read, reported.input);
	outcome->cache_write = min_u64(done->usage.cache_write, reported.input);
}

void
request_spending_end(struct shard *shard, struct proxy_request *request,
		     const struct proxy_done *done, struct record_request *outcome)
{
	struct model_call_message *message = request->call.end;

	if (!message)
		return;
	request->call.end = NULL;
	if (done->was_sent && !request->body->is_free) {
		work_out_cost(&request->call, done, outcome);
		message->end.was_sent = true;
		message->end.is_estimate = outcome->is_estimate;
		message->end.cost = outcome->cost;
		memcpy(message->end.response, done->usage.response, RESPONSE_ID_SIZE);
	}
	channel_send_model_call(shard->channel, message);
}

void
request_spending_cancel(struct shard *shard, struct proxy_request *request)
{
	request_spending_end(shard, request, &(struct proxy_done){0}, &(struct record_request){0});
}
