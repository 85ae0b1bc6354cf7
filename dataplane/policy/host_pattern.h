/*
 * Matches host names against wildcard patterns. A first label "*" stands for one label or more; any
 * other '*' is any text within one label. Patterns are in lower case, without a trailing dot. Pure.
 */
#pragma once

#include "base/cursor.h"

/* Whether the text matches a pattern in which each '*' stands for any text, dots included. */
bool wildcard_matches(struct span pattern, struct span text);
/* Of two patterns that match one text, the more specific has the higher value. */
size_t wildcard_specificity(const char *pattern);

/* `depth` is the most labels that a first "*" stands for, or 0 for any number. */
bool host_pattern_matches(const char *pattern, unsigned int depth, const char *name);

/* The labels after the last that has a '*': what every matching name ends in. May be "". */
const char *host_pattern_suffix(const char *pattern);

/*
 * The length of what comes before `domain` at the end of `name`, less the dot between them, or 0 if
 * the name is not below it. Here every '*' stays within one label.
 */
size_t host_pattern_stem(const char *domain, const char *name);
