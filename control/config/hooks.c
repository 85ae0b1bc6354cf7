#include "config/hooks.h"

struct config_hooks
hooks_read(struct reader *reader, const struct node *node)
{
	if (node != NULL)
		reader_fail(reader, node, "is not supported by this version");
	return (struct config_hooks){0};
}
