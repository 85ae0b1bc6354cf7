#include "respond/advice/wildcard.h"

#include <libpsl.h>
#include <string.h>

#include "config/landmarks.h"
#include "policy/pattern.h"

static const char *
last_two_labels(const char *name)
{
	const char *last = strrchr(name, '.');
	const char *dot = last ? memrchr(name, '.', last - name) : NULL;

	return dot ? dot + 1 : name;
}

static bool
matches_any(const char *pattern, const char *const *names)
{
	while (*names != NULL && !pattern_matches(pattern, 1, *names))
		names++;
	return *names != NULL;
}

bool
wildcard_is_safe(const char *pattern, const char *sibling)
{
	const char *parent = pattern + strlen("*.");

	if (psl_builtin() == NULL || psl_is_public_suffix(psl_builtin(), parent) ||
	    psl_is_public_suffix(psl_builtin(), sibling))
		return false;
	for (const char *const *host = landmarks_rented_hosts; *host != NULL; host++)
		if (strcmp(last_two_labels(*host), last_two_labels(parent)) == 0)
			return false;
	return !matches_any(pattern, landmarks_doh_hosts) &&
	       !matches_any(pattern, landmarks_upload_hosts);
}
