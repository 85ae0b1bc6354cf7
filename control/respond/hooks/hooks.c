#include "respond/hooks/hooks.h"

struct hooks {
	int unused;
};

struct hooks *
hooks_start(const char *config_path, const struct config *config, struct fault *fault)
{
	static struct hooks hooks;
	(void)config_path, (void)config, (void)fault;
	return &hooks;
}
void
hooks_reload(struct hooks *hooks)
{
	(void)hooks;
}
void
hooks_stop(struct hooks *hooks)
{
	(void)hooks;
}
void
hooks_listen(struct hooks *hooks, void (*take)(void *context, const struct hook_report *report),
	     void *context)
{
	(void)hooks, (void)take, (void)context;
}
bool
hooks_submit(struct hooks *hooks, const struct hook_job *job)
{
	(void)hooks, (void)job;
	return false;
}
