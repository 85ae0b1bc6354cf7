/* Rebuilds a request from its event or alert, for the rules to judge again. Pure. */
#pragma once

#include "base/hostname.h"
#include "channel/model_call.h"
#include "events/parse.h"
#include "proto/http.h"

#define RECORDED_QUERY_SIZE 256

struct recorded_request {
	uint64_t size;
	uint8_t keys; /* enum request_keys */
	bool has_body;
	bool websocket;
	bool by_rules; /* the rules gave the event's reason */
	bool is_size_known;
	bool is_query_known; /* as far as any preset's route looks at it */
	bool is_body_read;
	struct request_body body;
	char target[JSON_SCAN_TEXT_SIZE + RECORDED_QUERY_SIZE];
	char override_method[HTTP_METHOD_MAX + 1];
	char credential[NAME_SIZE]; /* the name of the one that was attached, or "" */

	/* The rest is for a model call that was sent. */
	bool has_usage;
	bool has_spend;
	struct model_usage usage;
	uint64_t spend;
};

/* What a model call had to find left in a budget, and what it then used. */
struct recorded_cost {
	struct model_cost estimate;
	struct model_cost used;
};

/* `path` is that of the event's URL, which the query follows if it was recorded. */
void recorded_request_read(struct recorded_request *request, const struct parsed_event *parsed,
			   struct span path);
/* Fills in all but the protocol, name and method of `judged`, which then points into `request`. */
void recorded_request_apply(const struct recorded_request *request, struct app_request *judged);
/* Whether a budget would count it, if the rule that allows it reads model calls. */
bool recorded_request_is_counted(const struct recorded_request *request);
/* `max_output` is the rule's. Without a price, the money is what the event says. */
struct recorded_cost recorded_request_cost(const struct recorded_request *request,
					   const struct price *price, uint64_t max_output);
