/*
 * Produces captured packets as one pcap or pcapng file, in order of time and in bounded memory. An
 * export is for one thread, and delays neither capture nor eviction.
 */
#pragma once

#include <sys/types.h>

#include "capture/loss.h"
#include "events/control_event.h"
#include "util/result.h"

#define CAPTURE_EXPORTS_MAX 4 /* open at once */
#define CAPTURE_EXPORT_GENERATIONS_MAX 256
#define CAPTURE_EXPORT_NO_MATCH "it names no such sandbox on this gateway"

enum capture_export_format {
	CAPTURE_EXPORT_PCAPNG,
	CAPTURE_EXPORT_PCAP,
};

/* A zeroed query selects everything. Its strings must outlive the export. */
struct capture_export_query {
	/* Alone: the id's latest generation with packets. With `generations`: those of this id. */
	const char *sandbox;
	uint64_t generations[CAPTURE_EXPORT_GENERATIONS_MAX]; /* 0 is the unknown senders */
	uint32_t generation_count;
	const char *incident; /* only for the audit event and comments */
	uint64_t flow;
	uint64_t since; /* since 1970 */
	uint64_t until; /* the first time that is left out */
	const char *filter; /* in libpcap's language */
	enum capture_export_format format;
	bool omits_own;
	bool takes_server_legs; /* of diverted connections, in place of their client legs */
	/* If set, it is called regularly, and false cancels the export. */
	bool (*is_wanted)(void *context);
	void *context;
};

struct capture_export_stats {
	uint64_t packets; /* read so far */
	uint64_t bytes;
	uint64_t bytes_expected; /* roughly, if no packet were filtered out */
	/* The selected generations' losses that overlap the query. Reading may find more. */
	struct loss losses[LOSS_CAUSE_COUNT];
};

struct capture_export;
struct capture;

/*
 * Narrows a query to the generations that an incident's document names on the incident's own
 * gateway. False if that leaves none.
 */
bool capture_export_select_incident(struct capture_export_query *query, const json_t *incident);

/*
 * The export includes every packet that the workers have queued so far. NULL with `refusal` set:
 * RESULT_INVALID for a bad query, RESULT_NOT_FOUND for an unknown sandbox, RESULT_BUSY if too many
 * are open, or RESULT_UNAVAILABLE.
 */
struct capture_export *capture_export_open(struct capture *capture,
					   const struct capture_export_query *query,
					   struct result *refusal);
/* The same for a stopped gateway. It writes nothing there. */
struct capture_export *capture_export_open_folder(const char *state_dir,
						  const struct capture_export_query *query,
						  struct result *refusal);
void capture_export_close(struct capture_export *export);

/*
 * The file's next bytes: their number, 0 at its end, or -1 with errno set. After a failure, what
 * has been read stops in the middle of a packet, so that it cannot pass for a whole file.
 */
ssize_t capture_export_read(struct capture_export *export, void *bytes, size_t size);
const struct capture_export_stats *capture_export_stats(const struct capture_export *export);
/* Writes the export's `audit` event. False if the event is not on disk yet. */
bool capture_export_audit(const struct capture_export *export, struct journal *journal,
			  const struct actor *actor);
