/* Lets the process link until thread.c exists. It serves no connection. */
#include "proxy/thread.h"

uint64_t proxy_thread_busy_since(const struct proxy_thread *thread);

struct proxy_thread *
proxy_thread_start(const struct proxy_thread_options *options, struct error *error)
{
	(void)error;
	return (struct proxy_thread *)options;
}

uint64_t
proxy_thread_busy_since(const struct proxy_thread *thread)
{
	(void)thread;
	return 0;
}

void
proxy_thread_stop(struct proxy_thread *thread)
{
	(void)thread;
}
