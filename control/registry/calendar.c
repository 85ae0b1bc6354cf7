#include "registry/calendar.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "io/clock.h"
#include "store/ledger.h"

static _Atomic int64_t offset;

/* It follows a change of the date, but not the jitter of reading two clocks. */
int64_t
calendar_offset(void)
{
	uint64_t before = clock_now();
	int64_t seen = (int64_t)(clock_read(CLOCK_REALTIME) - before);
	int64_t doubt = (int64_t)(clock_now() - before + MILLISECOND);

	if (llabs(seen - offset) > doubt)
		offset = seen;
	return offset;
}

void
calendar_resume(struct store *store)
{
	store_begin(store);
	json_t *run = ledger_fact(store, "run");
	uint64_t at = json_integer_value(json_object_get(run, "at"));
	uint64_t stored_offset = json_integer_value(json_object_get(run, "offset"));
	uint64_t date = clock_now();

	/* Only the date says how long the gateway was down. If it has gone back, no time passed. */
	uint64_t shift = most(at, date) - date - stored_offset;

	clock_origin += shift;
	offset = (int64_t)-shift;
	json_decref(run);
	store_commit(store); /* what cannot be read is reported as the estate opens */
}
