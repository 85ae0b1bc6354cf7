/* Writes model calls for the tests. In their JSON, a single quote stands for a double one. */
#pragma once

#include "proxy/model/request.h"
#include "util/arena.h"

struct span json_of(struct arena *arena, const char *text);

struct call {
	enum body_format format;
	const char *json;
	const char *target; /* by default, the format's usual one */
	const char *host; /* by default, a self-hosted server */
	const char *fields; /* "name: value\n" lines */
	bool is_message;
};

struct read_call {
	bool is_valid;
	struct model_request request;
	struct error error;
};

struct read_call read_call(struct call call);
/* Whether the call is malformed, with `cause` in its error. If not, it prints the call. */
bool is_malformed(struct call call, const char *cause);
/* The body of a call that must be valid. */
struct request_body body_of(struct call call);
