#include "policy/host_pattern.h"

#include <string.h>

/* A name or pattern that is consumed from its end, a label at a time. */
struct labels {
	const char *text;
	size_t length;
};

static struct span
pop_last_label(struct labels *labels)
{
	const char *dot = memrchr(labels->text, '.', labels->length);
	const char *start = dot ? dot + 1 : labels->text;
	struct span last = {(const uint8_t *)start, labels->text + labels->length - start};

	labels->length = dot ? (size_t)(dot - labels->text) : 0;
	return last;
}

/* Backtracks only to the latest '*', which is enough and keeps the work quadratic at worst. */
bool
wildcard_matches(struct span pattern, struct span text)
{
	size_t in_pattern = 0, in_text = 0, after_star = 0, star_end = 0;

	while (in_text < text.length) {
		bool more = in_pattern < pattern.length;

		if (more && pattern.data[in_pattern] == '*') {
			after_star = ++in_pattern;
			star_end = in_text;
		} else if (more && pattern.data[in_pattern] == text.data[in_text]) {
			in_pattern++;
			in_text++;
		} else if (after_star) {
			in_pattern = after_star;
			in_text = ++star_end;
		} else {
			return false;
		}
	}
	while (in_pattern < pattern.length && pattern.data[in_pattern] == '*')
		in_pattern++;
	return in_pattern == pattern.length;
}

size_t
wildcard_specificity(const char *pattern)
{
	size_t length = strlen(pattern), literals = 0;

	for (size_t i = 0; i < length; i++)
		literals += pattern[i] != '*';
	return 2 * literals + (literals == length);
}

/* Removes from the end of `name` the labels that match those of `pattern`, one for one. */
static bool
strip_matching_suffix(const char *pattern, struct labels *name)
{
	struct labels rest = {pattern, strlen(pattern)};

	/* Most names differ from the pattern in their last byte. */
	if (rest.length && name->length && pattern[rest.length - 1] != '*' &&
	    pattern[rest.length - 1] != name->text[name->length - 1])
		return false;
	while (rest.length)
		if (!name->length || !wildcard_matches(pop_last_label(&rest), pop_last_label(name)))
			return false;
	return true;
}

bool
host_pattern_matches(const char *pattern, unsigned int depth, const char *name)
{
	struct labels rest = {name, strlen(name)};
	unsigned int count = 0;

	if (pattern[0] != '*' || (pattern[1] != '.' && pattern[1] != '\0'))
		return strip_matching_suffix(pattern, &rest) && !rest.length;
	if (!strip_matching_suffix(pattern + (pattern[1] ? 2 : 1), &rest))
		return false;
	for (; rest.length; count++)
		pop_last_label(&rest);
	return count > 0 && (depth == 0 || count <= depth);
}

const char *
host_pattern_suffix(const char *pattern)
{
	const char *star = strrchr(pattern, '*');

	if (!star)
		return pattern;
	const char *end = strchrnul(star, '.');

	return *end ? end + 1 : end;
}

size_t
host_pattern_stem(const char *domain, const char *name)
{
	struct labels rest = {name, strlen(name)};

	return strip_matching_suffix(domain, &rest) ? rest.length : 0;
}
