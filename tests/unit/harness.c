#include "harness.h"

#include <CUnit/Basic.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t seed = 1;
static uint64_t state;

/* SplitMix64. */
uint64_t
random_next(void)
{
	uint64_t value = state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

uint64_t
random_below(uint64_t bound)
{
	return random_next() % bound;
}

void
random_fill(void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = (uint8_t)random_next();
}

static void
reseed(void)
{
	state = seed;
}

void
harness_register(const char *file, const char *name, void (*test)(void))
{
	const char *suite_name = strrchr(file, '/') + 1;

	if (!CU_registry_initialized() && CU_initialize_registry() != CUE_SUCCESS)
		abort();
	CU_pSuite suite = CU_get_suite(suite_name);

	if (!suite)
		suite = CU_add_suite_with_setup_and_teardown(suite_name, NULL, NULL, reseed, NULL);
	if (!CU_add_test(suite, name, test))
		abort();
}

int
main(void)
{
	const char *chosen = getenv("SALLYPORT_SEED");

	if (chosen)
		seed = strtoull(chosen, NULL, 0);
	CU_basic_set_mode(CU_BRM_NORMAL);
	CU_basic_run_tests();
	bool failed = CU_get_number_of_failures() > 0 || CU_get_number_of_tests_run() == 0;

	if (failed)
		printf("SALLYPORT_SEED=%" PRIu64 " repeats this run\n", seed);
	CU_cleanup_registry();
	return failed;
}

bool
harness_show_unless(bool holds, struct span row)
{
	if (holds)
		return true;
	printf("\nfails for: ");
	for (size_t i = 0; i < min_u64(row.length, 400); i++)
		printf(isprint(row.data[i]) ? "%c" : "\\x%02x", row.data[i]);
	return false;
}
