#include "events/bulletin.h"

void
bulletin_write(struct journal *journal, const struct bulletin *bulletin)
{
	journal_append_bulletin(journal, bulletin);
}
