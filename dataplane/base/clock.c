#include "base/clock.h"

#define READING_TIME_MAX (100 * MICROSECOND)
#define READINGS_MAX 10

uint64_t clock_origin;

/* A preemption between the two readings would shift every stored date, so it reads them again. */
__attribute__((constructor)) static void
set_origin(void)
{
	for (int i = 0; i < READINGS_MAX; i++) {
		uint64_t before = clock_read(CLOCK_MONOTONIC);

		clock_origin = clock_read(CLOCK_REALTIME) - before;
		if (clock_read(CLOCK_MONOTONIC) - before < READING_TIME_MAX)
			return;
	}
}
