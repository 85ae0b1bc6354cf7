#include "api/captures.h"

void
captures_write_metrics(struct exposition *sheet)
{
	(void)sheet;
}
