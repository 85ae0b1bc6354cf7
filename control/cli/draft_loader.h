/*
 * Loads a draft policy, its site settings and the saved policies, from the files or the gateway
 * that a command's options name. A call that fails logs why, and exits. For the main thread.
 */
#pragma once

#include "advice/draft_policy.h"
#include "cli/recorded_events.h"

/* Start with zeros. Freeing the draft's arena frees it all. */
struct draft_loader {
	struct draft draft;
	const struct config *config; /* has the site settings */
	const char *path; /* the draft's */
	bool has_saved_file; /* --config holds saved policies, and is not the draft itself */
	struct api_client *client; /* to the gateway with the saved policies, or NULL */
	json_t *unfetched; /* the set of its policies' names that are not fetched yet */
	struct strmap *fetched;
	json_t *fetched_names;
};

/* `name` chooses the policy if the file is a whole configuration, and may be NULL. */
void draft_loader_load(struct draft_loader *loader, const char *path, const char *name);
/*
 * Takes the site settings from --config, else the draft's file, else the gateway. With none of
 * those the site has no resolvers.
 */
void draft_loader_find_site(struct draft_loader *loader, const struct recorded_events *recorded);
/*
 * The `exhausted` rows that the gateway finds for the draft, under each policy that was fetched.
 * NULL if the draft is too large for the API.
 */
json_t *draft_loader_fetch_exhausted(struct draft_loader *loader);
/* Once the site is found: exits if it is known, and lacks a credential that the draft names. */
void draft_loader_check_credentials(const struct draft_loader *loader);
