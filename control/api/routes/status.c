/* GET /healthz and GET /v1/status. */
#include "api/routes/handlers.h"
#include "util/json.h"
#include "util/time.h"

const char *const status_pool_names[POOL_COUNT + 1] = {
	[POOL_FLOWS] = "flows",      [POOL_PINS] = "pins",     [POOL_HELD] = "held_bytes",
	[POOL_COUNTERS] = "tallies", [POOL_PROBES] = "probes", [POOL_REQUESTS] = "requests",
};

struct worker_stats
status_total(const struct worker_stats *stats, uint32_t workers)
{
	struct worker_stats total = {0};

	for (const struct worker_stats *at = stats; at < stats + workers; at++) {
		for (int reason = 0; reason < REASON_COUNT; reason++) {
			total.denials[reason] += at->denials[reason];
			total.would_be_denials[reason] += at->would_be_denials[reason];
		}
		for (int pool = 0; pool < POOL_COUNT; pool++) {
			total.pool_used[pool] += at->pool_used[pool];
			total.pool_size[pool] += at->pool_size[pool];
		}
		for (size_t status = 0; status < COUNT_OF(total.sandboxes); status++)
			total.sandboxes[status] += at->sandboxes[status];
		for (size_t verdict = 0; verdict < COUNT_OF(total.requests); verdict++)
			total.requests[verdict] += at->requests[verdict];
		total.contained += at->contained;
		total.model_calls += at->model_calls;
		total.model_cost.input += at->model_cost.input;
		total.model_cost.output += at->model_cost.output;
		total.model_cost.spend += at->model_cost.spend;
	}
	return total;
}

/* The index of the first stuck worker, or the number of workers if none is stuck. */
static uint32_t
first_stuck(const struct services *services)
{
	uint32_t worker = 0;

	while (worker < services->workers &&
	       io_workers_status(services->io_workers, worker).is_polling)
		worker++;
	return worker;
}

/* Asking a worker that is known to be stuck would only make the client wait. */
const struct worker_stats *
status_worker_stats(struct request *request)
{
	const struct services *services = request->services;
	struct worker_stats *stats =
		arena_array(&request->arena, services->workers, sizeof(*stats));
	bool answered = first_stuck(services) == services->workers &&
			registry_worker_stats(services->registry, stats);

	return answered ? stats : NULL;
}

struct result
route_get_health(struct request *request)
{
	uint32_t stuck = first_stuck(request->services);

	if (stuck < request->services->workers)
		return result_error(RESULT_UNAVAILABLE, NULL, "worker %u is not polling", stuck);
	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct port *port = &request->services->ports[side];

		if (port->is_unsealed || port->is_gone)
			return result_error(
				RESULT_UNAVAILABLE, NULL, "ports.%s: %s", side_names[side],
				port->is_unsealed ? "the host's seal cannot be checked or restored"
						  : "its interface has been deleted");
	}
	if (!hooks_is_alive(request->services->hooks))
		return result_error(RESULT_UNAVAILABLE, NULL,
				    "no hook can run, as their helper has died");
	const struct proxy_status proxy = supervisor_status(request->services->supervisor);
	struct error fault = {0};

	if (!status_proxy_works(&proxy, &fault) && registry_inspects(request->services->registry))
		return result_error(RESULT_UNAVAILABLE, NULL, "inspected rules pass nothing, as %s",
				    proxy.is_up ? fault.text : "the proxy is down");
	return (struct result){RESULT_OK, json_pack("{ss}", "status", "ok")};
}

static json_t *
sandboxes_to_json(const struct worker_stats *total)
{
	json_t *counts = json_object();
	json_int_t sum = 0;

	for (size_t status = 0; status < COUNT_OF(total->sandboxes); status++) {
		json_object_set_new(counts, sandbox_status_names[status],
				    json_integer(total->sandboxes[status]));
		sum += total->sandboxes[status];
	}
	json_object_set_new(counts, "contained", json_integer(total->contained));
	json_object_set_new(counts, "total", json_integer(sum));
	return counts;
}

static json_t *
pools_to_json(const struct worker_stats *total)
{
	json_t *pools = json_object();

	for (int pool = 0; pool < POOL_COUNT; pool++)
		json_object_set_new(pools, status_pool_names[pool],
				    json_pack("{sI sI}", "used", (json_int_t)total->pool_used[pool],
					      "size", (json_int_t)total->pool_size[pool]));
	return pools;
}

static json_t *
ports_to_json(const struct port *ports)
{
	json_t *all = json_object();

	for (int side = 0; side < SIDE_COUNT; side++) {
		struct port_counters port = port_counters(&ports[side]);
		json_int_t dropped = port.missed + port.damaged + port.no_buffer + port.unsent +
				     port.send_errors;

		json_object_set_new(all, side_names[side],
				    json_pack("{sb sI sI sI}", "link", port.has_link, "received",
					      (json_int_t)port.received, "sent",
					      (json_int_t)port.sent, "dropped", dropped));
	}
	return all;
}

static json_t *
feed_to_json(struct redis_feed *feed)
{
	if (feed == NULL)
		return json_null();
	struct redis_feed_state state = redis_feed_state(feed);

	return json_pack("{so sb sI}", "error",
			 json_safe_string(state.error[0] ? state.error : NULL), "connected",
			 state.connected, "lag", (json_int_t)state.lag);
}

struct result
route_get_status(struct request *request)
{
	const struct services *services = request->services;
	const struct worker_stats *stats = status_worker_stats(request);

	if (stats == NULL)
		return result_error(RESULT_UNAVAILABLE, NULL, "a worker does not answer");
	struct worker_stats total = status_total(stats, services->workers);
	struct registry_status state = registry_status(services->registry);
	struct journal_pos latest = tail_latest(services->journal);
	json_t *status = json_pack(
		"{ss ss so si sb sb si}", "name", services->name, "version", SALLYPORT_VERSION,
		"started_at", time_to_json(request->server->started), "workers", services->workers,
		"lockdown", state.lockdown, "stored", state.is_stored, "policies", state.policies);

	json_object_set_new(status, "sandboxes", sandboxes_to_json(&total));
	json_object_set_new(status, "pools", pools_to_json(&total));
	json_object_set_new(status, "ports", ports_to_json(services->ports));
	json_object_set_new(status, "journal",
			    json_pack("{sI sI sb}", "epoch", (json_int_t)latest.epoch, "seq",
				      (json_int_t)latest.seq, "writable",
				      journal_is_responsive(services->journal)));
	json_object_set_new(status, "feed", feed_to_json(services->feed));
	json_object_set_new(status, "proxy", status_proxy_to_json(services));
	json_object_set_new(status, "site", registry_site(services->registry));
	return (struct result){RESULT_OK, status};
}
