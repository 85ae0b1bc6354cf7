/* A model of what the gateway may forward, checked on every frame that leaves. For one thread. */
#pragma once

#include "base/side.h"
#include "engine/host_parser.h"
#include "engine/topology.h"

struct sandbox_model {
	bool is_known;
	bool is_contained;
	uint64_t spent[SIDE_COUNT];
	bool pins[NAME_COUNT][PEER_COUNT];
};

/* The state that the input's steps have put the gateway in. */
struct model {
	struct sandbox_model machines[MACHINE_COUNT];
	bool is_wide;
	bool inspects; /* while it is wide */
	bool is_proxy_sending; /* what leaves now comes from the proxy */
	bool is_locked_down;
	bool has_fuzzed_answers; /* a DNS answer was fuzzed, so any pin may exist */
};

extern struct model model;

void model_start(void);
/* `is_fed` means that the frame came in, and is not one that the gateway copied or generated. */
void model_check_frame(enum side to, struct span frame, bool is_fed);
/* Checks a name that has reached `peer` in a hello or a request. */
void model_check_name(enum machine machine, enum peer peer, const char *name, bool was_wide);
/* Checks that a hello which has reached a server is the proxy's if, and only if, it must be. */
void model_check_hello(const char *name);
/* Checks the name of a query that has reached the resolver. */
void model_check_query(enum machine machine, struct span message, bool was_wide);
