#include "config/capture.h"

static enum capture_scope
read_scope(struct reader *reader, const struct node *node, enum capture_scope fallback)
{
	return CAPTURE_NONE + reader_choice(reader, node_get(node, "scope"), "scope",
					    WORDS("none", "openings", "all"),
					    (int)fallback - CAPTURE_NONE);
}

struct config_capture
capture_read(struct reader *reader, const struct node *node)
{
	reader_map(reader, node, &(struct shape){.optional = WORDS("scope")});
	return (struct config_capture){.scope = read_scope(reader, node, CAPTURE_OPENINGS)};
}

enum capture_scope
capture_read_policy(struct reader *reader, const struct node *node)
{
	reader_map(reader, node, &(struct shape){.optional = WORDS("scope")});
	return read_scope(reader, node, CAPTURE_UNSET);
}
