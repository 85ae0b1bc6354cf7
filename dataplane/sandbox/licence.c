#include "sandbox/licence.h"

#include <stdlib.h>

struct licence {
	struct lease lease;
	struct profile profile;
	const struct profile *base;
	const struct permit *permit;
};

static void
destroy(struct lease *lease)
{
	struct licence *licence = CONTAINER_OF(lease, struct licence, lease);

	lease_drop(licence->permit->lease);
	lease_drop(licence->base->lease);
	free(licence);
}

const struct profile *
licence_create(const struct profile *base, const struct permit *permit)
{
	struct licence *licence = permit ? malloc(sizeof(*licence)) : NULL;

	if (!licence)
		return base;
	*licence = (struct licence){{.destroy = destroy}, *base, base, permit};
	licence->profile.lease = &licence->lease;
	licence->profile.approved = permit->rules;
	lease_take(&licence->lease);
	lease_take(permit->lease);
	return &licence->profile;
}

const struct profile *
licence_base(const struct profile *profile)
{
	return profile->approved ? CONTAINER_OF(profile, struct licence, profile)->base : profile;
}

const struct permit *
licence_permit(const struct profile *profile)
{
	return profile->approved ? CONTAINER_OF(profile, struct licence, profile)->permit : NULL;
}
