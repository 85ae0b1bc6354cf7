/* Finds sandboxes by what a person types into a search box. Any thread. */
#pragma once

#include "registry/estate.h"

#define SIEVE_WORDS_MAX 8
#define SIEVE_SPACES " \t\r\n"

/*
 * The ids of the sandboxes that have each of the first SIEVE_WORDS_MAX words, as the keys of a
 * dictionary in the arena. It compares without the estate's lock, which containment needs.
 */
struct dictionary *sieve_search(struct estate *estate, const char *text, struct arena *arena);
size_t sieve_count_words(const char *text);
