/* Registers CUnit tests, one suite for each file, and gives property tests their randomness. */
#pragma once

#include <CUnit/CUnit.h>

#include "base/cursor.h"

void harness_register(const char *file, const char *name, void (*test)(void));

#define TEST(name)                                                     \
	static void name(void);                                        \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		harness_register(__FILE__, #name, name);               \
	}                                                              \
	static void name(void)

bool harness_show_unless(bool holds, struct span row);
/* Checks one row of a table, and shows the row if it fails. */
#define CHECK_CASE(holds, row) CU_ASSERT(harness_show_unless(holds, row))

/* The bytes of a string literal, NULs included. */
#define BYTES(literal) ((struct span){(const uint8_t *)(literal), sizeof(literal) - 1})

/* Every test starts from the same seed: SALLYPORT_SEED, or else 1. */
uint64_t random_next(void);
uint64_t random_below(uint64_t bound);
void random_fill(void *bytes, size_t length);
