/*
 * Reads `inspection`, `credentials` and `prices`. It opens none of the files that they name. One
 * thread for each reader.
 */
#pragma once

#include "config/reader.h"
#include "policy/policy.h"

#define CREDENTIALS_MAX 256
#define CREDENTIAL_HOSTS_MAX 64
#define CREDENTIAL_TEXT_MAX 256 /* of `header`, `prefix` or `basic` */
#define PRICES_MAX 4096

/* Where a credential's secret is, and how it is sent. */
struct config_secret {
	const char *file;
	const char *header; /* in lower case; "authorization" under `basic` */
	const char *prefix; /* "" unless it is set */
	const char *basic; /* the user name for Basic authentication, or NULL */
};

struct config_inspection {
	const char *trust; /* a file of more roots for servers, or NULL */
	const char *ca_certificate; /* these two files are both set, or both NULL */
	const char *ca_key;
	const struct credential *credentials; /* in the order of their names */
	const struct config_secret *secrets; /* one for each credential */
	uint32_t credential_count;
};

/* Reads `inspection` and `credentials` from the file's root. */
struct config_inspection config_read_inspection(struct reader *reader, const struct node *root);
/* The more specific a price's pattern is, the earlier it comes. */
const struct price *config_read_prices(struct reader *reader, const struct node *node,
				       uint32_t *count);
/* A pattern of models, in the reader's arena. */
const char *config_read_model(struct reader *reader, const struct node *node, const char *text);

/* Whether it names a file that the packet process must not be able to read. */
static inline bool
config_has_secrets(const struct config_inspection *inspection)
{
	return inspection->credential_count > 0 || inspection->ca_key != NULL;
}
