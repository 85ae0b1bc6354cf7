/*
 * A profile with a permit's rules added. Each sandbox that has a permit gets its own, as those of a
 * network share their profile. Its lease holds those of both parts. For the sandbox's owner.
 */
#pragma once

#include "channel/permit.h"

/* Takes over a lease of `base`. Without a permit, or without memory, it returns `base` itself. */
const struct profile *licence_create(const struct profile *base, const struct permit *permit);

/* These two take any profile. The second returns NULL for one that is no licence. */
const struct profile *licence_base(const struct profile *profile);
const struct permit *licence_permit(const struct profile *profile);
