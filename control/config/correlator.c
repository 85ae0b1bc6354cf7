#include "config/correlator.h"

struct config_correlator
correlator_read(struct reader *reader, const struct node *node)
{
	if (node != NULL)
		reader_fail(reader, node, "is not supported by this version");
	return (struct config_correlator){0};
}
