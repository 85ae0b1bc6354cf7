/* Well-known places that weaken a policy which opens them. Each list ends in NULL. Any thread. */
#pragma once

#include <stdbool.h>

/* Public DNS-over-HTTPS servers: whoever reaches one can look up any name. */
extern const char *const landmarks_doh_hosts[];
extern const char *const landmarks_doh_addresses[];

/* Hosts that take uploads from anyone with an account, beside those of the presets. */
extern const char *const landmarks_upload_hosts[];

/* Names that anyone can rent, below a domain that is not itself a public suffix. */
extern const char *const landmarks_rented_hosts[];

/* Whether anyone can get a name that the host or pattern stands for, by the public suffix list. */
bool landmarks_is_rentable(const char *host);
