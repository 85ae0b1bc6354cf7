/*
 * All that the packet process knows of a credential. Only the proxy has its secret. Immutable; any
 * thread.
 */
#pragma once

#include "base/util.h"

struct credential {
	const char *name;
	const char *const *hosts; /* patterns */
	uint32_t host_count;
	uint64_t tokens; /* budgets for all sandboxes that use it; each may be UNLIMITED */
	uint64_t spend;
	const char *per; /* the label whose values each have those budgets, or NULL */
};

/* `credentials` are in the order of their names. NULL if none has that name. */
const struct credential *credential_find(const struct credential *credentials, uint32_t count,
					 const char *name);
/* Whether the credential may be sent to that name. */
bool credential_has_host(const struct credential *credential, const char *name);
bool credential_has_budget(const struct credential *credential);
