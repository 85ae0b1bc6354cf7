/* Finds a draft and its site, as a command's options say. For the main thread. */
#pragma once

#include "cli/advice/archive.h"
#include "respond/advice/draft.h"

/* Start with zeros. */
struct setup {
	struct draft draft;
	struct config *whole; /* if the draft's file is a whole configuration */
	struct config *surroundings; /* which has the site; may be `whole` */
};

/* These two return false after saying why. `name` chooses from a configuration, or is NULL. */
bool setup_load(struct setup *setup, const char *path, const char *name);
/* From --config, the draft's own file or the gateway; failing all, it has no resolvers. */
bool setup_find_site(struct setup *setup, const struct archive *archive);
void setup_free(struct setup *setup);
