/*
 * Evaluates a hypothetical connection, in the steps that a real client takes: lookup, connection,
 * and then hello or request. Checks and `explain` use it. Pure.
 */
#pragma once

#include "base/hostname.h"
#include "policy/eval.h"

struct dry_run_request {
	const char *host; /* a name, or the text of an address */
	bool is_address;
	enum protocol protocol; /* PROTOCOL_NONE for whichever may be allowed over TCP */
	struct span method; /* both empty if no request is proposed */
	struct span path;
	uint64_t size; /* of its body */
	/* These two are for an inspected request, as in struct app_request. */
	uint8_t keys;
	const struct request_body *body;
};

/* The steps. A check supplies the gate's own functions, which use the sandbox's pins and limits. */
struct dry_run_ops {
	const struct sandbox_def *def;
	struct policy_verdict (*lookup)(struct dry_run_ops *ops, const char *name);
	/*
	 * Fills in `to->owner` and `to->names`, and for a name `to->addr` too if that is known.
	 * `name` is NULL for an address.
	 */
	void (*resolve)(struct dry_run_ops *ops, const char *name, struct destination *to);
	struct policy_verdict (*connect)(struct dry_run_ops *ops, const struct destination *to);
	struct policy_verdict (*request)(struct dry_run_ops *ops, struct destination *to,
					 const struct app_request *request);
};

/* This struct points into itself, and so cannot be copied. */
struct dry_run_result {
	struct policy_verdict verdict;
	bool by_lookup; /* the lookup gave the verdict */
	enum protocol request_protocol; /* PROTOCOL_NONE unless a request gave the verdict */
	struct app_request request; /* that one, or the hello; zeros if there was neither */
	struct destination to;
	struct addr addr;
	/* The host with a search domain, if the client would try one that a rule has. */
	char full_name[NAME_SIZE];
};

/* The proposed request as the rules judge it, in plain HTTP or inside TLS. */
struct app_request dry_run_request_over(const struct dry_run_request *proposed,
					enum protocol protocol);
/* `addr` is used only if the host is an address. */
void dry_run_eval(struct dry_run_ops *ops, const struct dry_run_request *proposed,
		  const struct addr *addr, uint16_t port, struct dry_run_result *result);
/*
 * The same by the rules alone, for a sandbox that has looked nothing up and reached no limit. A
 * name is assumed to resolve to a public address. `owner` is that of `addr`.
 */
void dry_run_eval_rules(const struct sandbox_def *def, const struct dry_run_request *proposed,
			const struct addr *addr, uint16_t port, enum addr_owner owner,
			struct dry_run_result *result);
