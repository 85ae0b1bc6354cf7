#include "registry/sieve.h"

#include <stdlib.h>
#include <unicase.h>

#include "config/address.h"
#include "registry/state.h"

struct word {
	const char *text; /* folded */
	bool is_range;
	struct prefix range;
};

/* It holds the profile's lease. */
struct candidate {
	const char *id;
	const struct profile *profile;
	const struct prefix *addresses;
	uint32_t address_count;
};

struct harvest {
	struct arena *arena;
	struct candidate *all;
	size_t count;
};

/* The caller frees it. */
static char *
fold(const char *text)
{
	size_t length;

	return arena_require(
		u8_casefold((const uint8_t *)text, strlen(text) + 1, NULL, NULL, NULL, &length));
}

static size_t
read_words(struct arena *arena, const char *text, struct word words[SIEVE_WORDS_MAX])
{
	char *rest = fold(text);
	size_t count = 0;

	arena_adopt(arena, rest, free);
	for (const char *at; count < SIEVE_WORDS_MAX && (at = strsep(&rest, SIEVE_SPACES));) {
		if (at[0] == '\0')
			continue;
		struct word *word = &words[count++];

		word->text = at;
		word->is_range = address_parse_prefix(at, &word->range);
		if (word->is_range)
			word->range = prefix_of(&word->range.addr, word->range.length);
	}
	return count;
}

size_t
sieve_count_words(const char *text)
{
	size_t count = 0;

	for (; *(text += strspn(text, SIEVE_SPACES)) != '\0'; text += strcspn(text, SIEVE_SPACES))
		count++;
	return count;
}

/* A network's sandbox has the addresses that it was seen to use, and not the network's range. */
static void
gather(void *object, void *context)
{
	const struct tenant *tenant = object;
	const struct profile *profile = tenant->profile;
	struct harvest *harvest = context;
	struct candidate *candidate = &harvest->all[harvest->count++];

	lease_take(profile->lease);
	*candidate = (struct candidate){profile->id, profile, profile->addresses,
					profile->address_count};
	if (!profile->is_network)
		return;
	const struct standing *standing = &tenant->standing;
	struct prefix *seen = arena_array(harvest->arena, standing->address_count, sizeof(*seen));

	for (uint32_t i = 0; i < standing->address_count; i++)
		seen[i] = (struct prefix){.addr = standing->addresses[i], .length = ADDR_BITS};
	*candidate = (struct candidate){arena_text(harvest->arena, tenant->id), profile, seen,
					standing->address_count};
}

/* Its id, labels and addresses, a line each, folded. The caller frees it. */
static char *
describe(const struct candidate *candidate)
{
	const struct profile *profile = candidate->profile;
	char address[ADDRESS_TEXT_SIZE], *text = NULL;
	size_t length;
	FILE *stream = arena_require(open_memstream(&text, &length));

	fputs(candidate->id, stream);
	for (uint32_t i = 0; i < profile->label_count; i++)
		fprintf(stream, "\n%s=%s", profile->labels[i].key, profile->labels[i].value);
	for (uint32_t i = 0; i < candidate->address_count; i++)
		fprintf(stream, "\n%s", address_format_prefix(&candidate->addresses[i], address));
	fclose(stream);
	char *folded = fold(arena_require(text));

	free(text);
	return folded;
}

static bool
overlaps(const struct candidate *candidate, const struct word *word)
{
	for (uint32_t i = 0; word->is_range && i < candidate->address_count; i++)
		if (prefix_contains(&candidate->addresses[i], &word->range.addr) ||
		    prefix_contains(&word->range, &candidate->addresses[i].addr))
			return true;
	return false;
}

static bool
has_all(const struct candidate *candidate, const struct word *words, size_t count)
{
	char *text = describe(candidate);
	size_t found = 0;

	while (found < count &&
	       (strstr(text, words[found].text) != NULL || overlaps(candidate, &words[found])))
		found++;
	free(text);
	return found == count;
}

struct dictionary *
sieve_search(struct estate *estate, const char *text, struct arena *arena)
{
	struct dictionary *ids = dictionary_create(arena);
	struct harvest harvest = {.arena = arena};
	struct word words[SIEVE_WORDS_MAX];
	size_t count = read_words(arena, text, words);

	pthread_mutex_lock(&estate->lock);
	harvest.all = arena_array(arena, estate->roll.listed, sizeof(*harvest.all));
	roll_each(&estate->roll, gather, &harvest);
	pthread_mutex_unlock(&estate->lock);
	for (const struct candidate *at = harvest.all; at < harvest.all + harvest.count; at++) {
		if (has_all(at, words, count))
			*dictionary_slot(ids, arena_text(arena, at->id)) = at;
		lease_drop(at->profile->lease);
	}
	return ids;
}
