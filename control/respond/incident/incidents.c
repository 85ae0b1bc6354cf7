#include "respond/incident/incidents.h"

struct incidents {
	int unused;
};

struct incidents *
incidents_open(const struct incidents_options *options)
{
	static struct incidents incidents;
	(void)options;
	return &incidents;
}
void
incidents_close(struct incidents *incidents)
{
	(void)incidents;
}
