#include "policy/credential.h"

#include <stdlib.h>

#include "policy/host_pattern.h"
#include "policy/limits.h"

static int
compare_name(const void *name, const void *credential)
{
	return strcmp(name, ((const struct credential *)credential)->name);
}

const struct credential *
credential_find(const struct credential *credentials, uint32_t count, const char *name)
{
	return count ? bsearch(name, credentials, count, sizeof(*credentials), compare_name) : NULL;
}

bool
credential_has_host(const struct credential *credential, const char *name)
{
	for (uint32_t i = 0; i < credential->host_count; i++)
		if (host_pattern_matches(credential->hosts[i], 0, name))
			return true;
	return false;
}

bool
credential_has_budget(const struct credential *credential)
{
	return credential->tokens != UNLIMITED || credential->spend != UNLIMITED;
}
