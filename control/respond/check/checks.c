#include "respond/check/checks.h"

struct checks {
	int unused;
};

struct checks *
checks_open(const struct checks_options *options)
{
	static struct checks checks;
	(void)options;
	return &checks;
}
void
checks_close(struct checks *checks)
{
	(void)checks;
}
