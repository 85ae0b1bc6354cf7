/*
 * The rules that ship with Sallyport, from configs/presets. They are parsed at their first use, and
 * last as long as the process. Any thread.
 */
#pragma once

#include "config/preset_routes.h"

/* embed_presets.py generates these. */
extern const struct preset_file {
	const char *name;
	const char *yaml;
} preset_files[];
extern const size_t preset_file_count;

struct preset {
	const char *name;
	/* Each has its host's routes, and none of the options of a list's entry. */
	const struct rule *rules;
	uint32_t rule_count; /* 0 for `background` */
	uint32_t write_rule_count; /* of the rules after those, which `access: write` adds */
	/* Names that its tools ask for and can do without. A preset never opens them. */
	const struct rule *ignore;
	uint32_t ignore_count;
	bool uploads; /* whether its hosts accept uploads, if they are not inspected */
	struct route_features features;
	const struct routes *api; /* for a rule whose `api` is this preset's name, or NULL */
};

/* The preset of preset_files[index]. */
const struct preset *preset_get(size_t index);
/* NULL if there is none of that name. */
const struct preset *preset_find(const char *name);
/* The preset that `node` names, or NULL. */
const struct preset *preset_read(struct reader *reader, const struct node *node);
/* The routes that the value of `api` names, or NULL. */
const struct routes *preset_read_api(struct reader *reader, const struct node *node);
