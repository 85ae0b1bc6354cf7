#include "api/checks.h"

void
checks_write_metrics(struct exposition *sheet)
{
	(void)sheet;
}
