/*
 * Builds the records of events, and queues them within each sandbox's quota. Only the worker that
 * owns the shard calls it.
 */
#pragma once

#include "gate/shard.h"

struct record log_event_for_sandbox(const struct shard *shard, const struct sandbox *sandbox,
				    enum record_type type);
/* Also fills in the flow's names among `texts`. */
struct record log_event_for_flow(const struct shard *shard, const struct flow *flow,
				 enum record_type type, struct span texts[TEXT_COUNT]);
struct endpoints log_event_endpoints(const struct packet *packet);

/*
 * The queue is shared like any quota pool, and its last sixteenth is reserved for what cannot wait.
 * So a record of ordinary size fits if this returns true.
 */
bool log_event_has_room(struct shard *shard, struct sandbox *sandbox);
bool log_event_publish(struct shard *shard, struct sandbox *sandbox, const struct record *record,
		       const struct span texts[TEXT_COUNT]);
/*
 * For the event of an inspected request, which must not be lost. If the queue has no room, the
 * event waits in the sandbox's quotas of requests and held bytes, and the caller must queue the
 * sandbox's background work. That is so if this returns false.
 */
bool log_event_publish_or_keep(struct shard *shard, struct sandbox *sandbox,
			       const struct record *record, const struct span texts[TEXT_COUNT]);
/* Queues the oldest event that was kept. False if there is no room. */
bool log_event_publish_kept(struct shard *shard, struct sandbox *sandbox);

struct record log_event_flow_counters(const struct shard *shard, const struct flow *flow,
				      struct span texts[TEXT_COUNT]);
/*
 * Queues the record of log_event_flow_counters(). False, with nothing changed, if there is no room.
 */
bool log_event_publish_flow(struct shard *shard, struct flow *flow);
/*
 * Queues the sandbox's pending lifecycle events, up to and including `last`. False if there is no
 * room.
 */
bool log_event_publish_pending(struct shard *shard, struct sandbox *sandbox,
			       enum sandbox_action last);
