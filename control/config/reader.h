/*
 * Reads typed values out of nodes, for every section of the configuration.
 *
 * A reader continues after an error, so that all errors are found; what it built must then be
 * discarded. A NULL node stands for a key that was left out: that is no error, and the function
 * returns its fallback. One thread at a time.
 */
#pragma once

#include <limits.h>

#include "base/addr.h"
#include "config/diagnostics.h"

#define READER_NAME_MAX 64
/* A list of words for the functions below. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Start with `arena` set and the rest zero. */
struct reader {
	struct arena *arena; /* for what is built */
	struct arena scratch; /* for nodes, and all else that ends with the reading */
	struct diagnostics errors;
	struct diagnostics warnings;
	uint32_t rule_count;
	bool policy_inspects; /* the rules being read are under a policy with `inspect: true` */
	const struct rule_set *policy_rules; /* its `allow`, while a sandbox's own rules are read */
};

/* The keys of a mapping. Each list ends in NULL, or is NULL. */
struct map_keys {
	const char *const *required;
	const char *const *optional;
};

struct node_list {
	const struct node **at;
	uint32_t count;
};

#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

void reader_free(struct reader *reader);
/* Whether the text is not empty, and has only these characters. */
bool consists_of(const char *text, const char *characters);
bool map_keys_include(const struct map_keys *keys, const char *key);
bool reader_is_one_of(const char *word, const char *const *words);
/* The word's index, ignoring letter case, or -1. */
int reader_index_of(const char *word, const char *const *words);

/* Records an error about `node`, and returns false. */
#define reader_fail(reader, node, ...) diagnostics_add(&(reader)->errors, node, __VA_ARGS__)
/* Records that the word is not a known `noun`, and names the nearest one. */
void reader_fail_unknown(struct reader *reader, const struct node *node, const char *noun,
			 const struct spellcheck *spelling);

/*
 * True if the node is a mapping with valid keys, or is null and no key is required. NULL `keys`
 * allows any key.
 */
bool reader_map(struct reader *reader, const struct node *node, const struct map_keys *keys);
/* The entries of a mapping whose keys are the user's. */
struct node_list reader_entries(struct reader *reader, const struct node *node, uint32_t max);
/* The items of a list, without null ones. Null is the empty list, and text is a list of one. */
struct node_list reader_list(struct reader *reader, const struct node *node, uint32_t max);
/* Like reader_list(), but an empty list is an error. */
struct node_list reader_nonempty_list(struct reader *reader, const struct node *node, uint32_t max);

/* The node's own text, or NULL. */
const char *reader_text(struct reader *reader, const struct node *node);
/* Copies text of 1 to `max` bytes to the reader's arena. */
const char *reader_string(struct reader *reader, const struct node *node, size_t max,
			  const char *fallback);
/* A file's path, or NULL. */
#define reader_path(reader, node) reader_string(reader, node, PATH_MAX - 1, NULL)
/* Whether `name` is safe to use in events, URLs and file names. Records an error if not. */
bool reader_validate_name(struct reader *reader, const struct node *node, const char *name,
			  size_t max);
const char *reader_name(struct reader *reader, const struct node *node, size_t max);
/* The index of the word, in any letter case. */
int reader_choice(struct reader *reader, const struct node *node, const char *noun,
		  const char *const *words, int fallback);
bool reader_bool(struct reader *reader, const struct node *node, bool fallback);

/* A host name or pattern, in the reader's arena, or NULL. */
const char *reader_host(struct reader *reader, const struct node *node);
/* A range, or one address. */
bool reader_prefix(struct reader *reader, const struct node *node, struct prefix *prefix);
/* A list of single addresses, with NAT64 ones unwrapped. */
const struct addr *reader_addresses(struct reader *reader, const struct node *node, uint32_t max,
				    uint32_t *count);
