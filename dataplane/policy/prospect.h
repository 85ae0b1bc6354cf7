/* Puts a connection that is only proposed to the judges, in the order that the gates do. Pure. */
#pragma once

#include "policy/judge.h"

struct prospect {
	const char *host; /* a name, or the text of an address */
	bool is_address;
	enum protocol protocol; /* PROTOCOL_NONE for whichever may cross over TCP */
	struct span method; /* both empty if no request is proposed */
	struct span path;
};

struct forecast {
	struct ruling ruling;
	enum protocol opening; /* that decided; PROTOCOL_NONE if the first packet did */
};

/* The lookup, the resolvers and the wall between sandboxes are the caller's. */
struct forecast prospect_judge(const struct profile *profile, const struct prospect *prospect,
			       const struct destination *to);
