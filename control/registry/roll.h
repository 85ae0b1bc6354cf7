/* Every tenant, and every policy of the API, in trees. registry/state.h has the locks. */
#pragma once

#include "registry/tenant.h"

/* What the API's definitions take up. */
struct weight {
	int64_t rules;
	int64_t bytes; /* of JSON */
};

/* All zeros is an empty one. */
struct roll {
	void *by_id; /* those that are listed: that have not been removed */
	void *by_generation; /* also those whose last standing is yet to be stored */
	void *claims;
	void *statutes;
	uint32_t listed;
	uint32_t registered; /* listed, and no network's */
	uint32_t owned[WORKERS_MAX]; /* registered, by worker */
	uint32_t statute_count;
	struct weight weight;
};

void roll_free(struct roll *roll);

/* Each may return NULL. */
struct tenant *roll_find(const struct roll *roll, const char *id);
struct tenant *roll_find_generation(const struct roll *roll, uint64_t generation);
struct statute *roll_find_statute(const struct roll *roll, const char *name);

/* Takes a lease, and unlists whoever had its id. */
void roll_add(struct roll *roll, struct tenant *tenant);
/* With its first deed, a registered one gets its owner: see sandbox/placement.h. */
void roll_hold_to(struct roll *roll, struct tenant *tenant, const struct deed *deed,
		  uint32_t workers);
/* Frees its id and addresses, unless that has been done. */
void roll_unlist(struct roll *roll, struct tenant *tenant);
void roll_forget(struct roll *roll, struct tenant *tenant);
/* Takes a lease. NULL removes the one of that name. */
void roll_set_statute(struct roll *roll, const char *name, struct statute *statute);

/* The listed tenants by id, and the statutes by name. Neither may be added or removed meanwhile. */
void roll_each(const struct roll *roll, void (*visit)(void *tenant, void *context), void *context);
void roll_each_statute(const struct roll *roll, void (*visit)(void *statute, void *context),
		       void *context);

/* `sign` is 1 or -1. Only what is the API's counts, and `statute` may be NULL. */
void roll_weigh_deed(struct weight *weight, const struct tenant *tenant, const struct deed *deed,
		     int sign);
void roll_weigh_tenant(struct weight *weight, const struct tenant *tenant, int sign);
void roll_weigh_statute(struct weight *weight, const struct statute *statute, int sign);
