#include "config/capture.h"

#include "config/quantity.h"

#define SIZE_MIN UINT64_C(1000000)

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
	const struct quantity size = {QUANTITY_SIZE, SIZE_MIN, QUANTITY_SIZE_MAX};
	struct config_capture capture;

	reader_map(reader, node,
		   &(struct shape){.optional = WORDS("scope", "max_size", "max_age")});
	capture.scope = read_scope(reader, node, CAPTURE_OPENINGS);
	capture.max_size = quantity_read(reader, node_get(node, "max_size"), size, 20 * GB);
	capture.max_age = quantity_duration(reader, node_get(node, "max_age"), 7 * DAY);
	return capture;
}

enum capture_scope
capture_read_policy(struct reader *reader, const struct node *node)
{
	reader_map(reader, node, &(struct shape){.optional = WORDS("scope")});
	return read_scope(reader, node, CAPTURE_UNSET);
}
