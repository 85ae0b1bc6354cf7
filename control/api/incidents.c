#include "api/incidents.h"

void
incidents_write_metrics(struct exposition *sheet)
{
	(void)sheet;
}
