/* What incidents.h offers to readers. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "respond/incident/keeper.h"
#include "respond/incident/papers.h"
#include "store/encoding.h"

#define PAGE_BYTES_MAX (16 * MIB)
/* So many are passed over each time that the lock is held. */
#define STRIDE 2048

/* A paper whose incident may be forgotten meanwhile. Its number is 0 if there is none. */
struct glimpse {
	uint64_t number;
	struct paper paper;
};

static struct glimpse
glimpse_of(struct incident *incident)
{
	return incident ? (struct glimpse){incident->number, papers_copy(incident)}
			: (struct glimpse){0};
}

static struct glimpse
look_up(struct incidents *incidents, const char *id)
{
	pthread_mutex_lock(&incidents->lock);
	struct glimpse glimpse = glimpse_of(docket_find(&incidents->docket, id));

	pthread_mutex_unlock(&incidents->lock);
	return glimpse;
}

static struct outcome
refuse_unknown(const char *id)
{
	return outcome_refusal(404, NULL, "there is no incident '%.200s'", id);
}

/* Ends the transaction that read `json`. A good outcome may have no body. */
static struct outcome
finish_reading(struct store *store, json_t *json)
{
	if (store_commit(store))
		return (struct outcome){200, json};
	json_decref(json);
	return outcome_refusal(503, NULL, "cannot read the incident: %s", store_error());
}

/* Frees the glimpse. */
static struct outcome
show(struct incidents *incidents, struct glimpse *glimpse, size_t *bytes)
{
	struct store *store = incidents->with.store;
	struct outcome outcome = {200, json_incref(glimpse->paper.document)};

	if (outcome.body != NULL) {
		*bytes += json_dumpb(outcome.body, NULL, 0, JSON_COMPACT);
	} else if (glimpse->number != 0) {
		store_begin(store);
		outcome = finish_reading(store, papers_document(store, glimpse->number, bytes));
	}
	if (outcome_is_good(outcome) && outcome.body != NULL) {
		*bytes += strlen(glimpse->paper.sequel);
		story_tell(outcome.body, glimpse->paper.sequel);
	}
	papers_free(&glimpse->paper);
	return outcome;
}

struct outcome
incidents_get(struct incidents *incidents, const char *id)
{
	struct glimpse glimpse = look_up(incidents, id);
	struct outcome outcome = show(incidents, &glimpse, &(size_t){0});

	return outcome.body != NULL ? outcome : refuse_unknown(id);
}

static bool
fits(const struct incidents_filter *filter, const struct incident *incident)
{
	return (filter->is_open < 0 || filter->is_open == !!(incident->flags & INCIDENT_OPEN)) &&
	       (filter->cause == NULL ||
		strcmp(filter->cause, encoding_cause(incident->cause)) == 0) &&
	       (filter->sandbox == NULL || strcmp(filter->sandbox, incident->sandbox) == 0);
}

/* The newest that fits, below that number. */
static struct glimpse
find_next(struct incidents *incidents, const struct incidents_filter *filter, uint64_t below)
{
	struct glimpse glimpse = {0};

	for (size_t rank = 1; rank > 0 && glimpse.number == 0;) {
		pthread_mutex_lock(&incidents->lock);
		rank = docket_rank(&incidents->docket, below);
		for (int i = 0; i < STRIDE && rank > 0 && glimpse.number == 0; i++) {
			struct incident *incident = incidents->docket.all[--rank];

			below = incident->number;
			if (fits(filter, incident))
				glimpse = glimpse_of(incident);
		}
		pthread_mutex_unlock(&incidents->lock);
	}
	return glimpse;
}

struct outcome
incidents_list(struct incidents *incidents, const struct incidents_filter *filter)
{
	json_t *list = json_array();
	uint64_t reached = filter->cursor ?: NEVER;
	struct glimpse glimpse;
	size_t bytes = 0;

	while ((glimpse = find_next(incidents, filter, reached)).number != 0 &&
	       json_array_size(list) < filter->limit && bytes < PAGE_BYTES_MAX) {
		struct outcome outcome = show(incidents, &glimpse, &bytes);

		if (!outcome_is_good(outcome)) {
			json_decref(list);
			return outcome;
		}
		json_array_append_new(list, outcome.body);
		reached = glimpse.number;
	}
	papers_free(&glimpse.paper);
	return (struct outcome){
		200, json_pack("{so so?}", "incidents", list, "next_cursor",
			       glimpse.number != 0 ? json_sprintf("%" PRIu64, reached) : NULL)};
}

struct outcome
incidents_definitions(struct incidents *incidents, const char *id)
{
	struct store *store = incidents->with.store;
	struct glimpse glimpse = look_up(incidents, id);
	struct outcome outcome = {200, NULL};

	if (glimpse.paper.is_new) {
		outcome.body = papers_define(incidents->with.estate, &glimpse.paper);
	} else if (glimpse.number != 0) {
		store_begin(store);
		outcome = finish_reading(store, papers_definitions(store, glimpse.number));
	}
	papers_free(&glimpse.paper);
	return outcome.body != NULL ? outcome : refuse_unknown(id);
}

struct outcome
incidents_events(struct incidents *incidents, const char *id, const struct history_search *search,
		 struct place *next)
{
	struct glimpse glimpse = look_up(incidents, id);
	uint64_t generation = glimpse.paper.generation;

	papers_free(&glimpse.paper);
	if (glimpse.number == 0)
		return refuse_unknown(id);
	keeper_await(incidents);
	estate_catch_up(incidents->with.estate);
	if (!reserve_search(incidents->reserve, generation, search, next))
		return outcome_refusal(503, NULL, "cannot read the events: %s", strerror(errno));
	return (struct outcome){200, NULL};
}
