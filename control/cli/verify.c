#include "cli/commands.h"
#include "cli/usage.h"

int
command_verify(int argc, char **argv)
{
	(void)argc;
	return usage_fail("%s is not supported by this version", argv[0]);
}
