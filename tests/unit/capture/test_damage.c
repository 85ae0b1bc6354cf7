#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stand.h"

#define BATCH 10
#define SENT 200
#define PARCEL_SIZE (sizeof(struct parcel) + BATCH * (sizeof(struct parcel_packet) + FRAME_SIZE))

/* Leaves reels of several parcels, each of one batch, and a vault that has stopped. */
static struct sender
fill(void)
{
	struct sender sender = {1, "a"};

	stand_begin(ROOMY, WEEK);
	while (sender.serial < SENT) {
		vault_pause(stand_vault);
		stand_send(&sender, BATCH);
		vault_resume(stand_vault);
		stand_settle();
	}
	stand_stop();
	return sender;
}

static off_t
size_of(const char *path)
{
	struct stat status;

	CU_ASSERT_EQUAL_FATAL(stat(path, &status), 0);
	return status.st_size;
}

static void
flip(const char *path, off_t offset)
{
	int file = open(path, O_RDWR);
	uint8_t byte = 0;

	CU_ASSERT_EQUAL(pread(file, &byte, 1, offset), 1);
	byte ^= 0xff;
	CU_ASSERT_EQUAL(pwrite(file, &byte, 1, offset), 1);
	close(file);
}

static void
assert_lost(enum loss_cause cause, uint32_t packets)
{
	const struct haul *haul = stand_export(QUERY(.sandbox = "a"));

	CU_ASSERT_EQUAL(haul->count, SENT - packets);
	CU_ASSERT_EQUAL(haul->stated.losses[cause].packets, packets);
	CU_ASSERT_EQUAL(loss_total(haul->tally.losses), packets);
}

TEST(files_are_private_and_a_restart_goes_on_after_them)
{
	struct sender sender = fill();
	struct stat status;

	CU_ASSERT(stat(stand_file(".", 0), &status) == 0 && (status.st_mode & 0777) == 0700);
	CU_ASSERT(stat(stand_file("*.seg", 0), &status) == 0 && (status.st_mode & 0777) == 0600);
	CU_ASSERT(stat(stand_file("index", 0), &status) == 0 && (status.st_mode & 0777) == 0600);
	stand_restart();
	stand_send(&sender, 5);
	const struct haul *haul = stand_export(QUERY(.sandbox = "a"));

	CU_ASSERT(haul->count == SENT + 5 && haul->serials[SENT + 4] == SENT + 4);
	CU_ASSERT_EQUAL(loss_total(haul->tally.losses), 0);
	stand_end();
}

TEST(any_damaged_byte_costs_its_parcel_alone)
{
	fill();
	for (int i = 0; i < 100; i++) {
		off_t offset = i < 90 ? (off_t)PARCEL_SIZE + i
				      : (off_t)random_below(size_of(stand_file("*.seg", 0)));

		flip(stand_file("*.seg", 0), offset);
		assert_lost(LOSS_DAMAGE, BATCH);
		flip(stand_file("*.seg", 0), offset);
	}
	flip(stand_file("*.seg", 1), 0);
	stand_restart();
	assert_lost(LOSS_DAMAGE, BATCH);
	assert_lost(LOSS_DAMAGE, BATCH);
	CU_ASSERT_EQUAL(vault_counters(stand_vault)->lost[LOSS_DAMAGE], BATCH);
	stand_end();
}

TEST(a_torn_end_is_skipped_and_stated_with_or_without_the_index)
{
	fill();
	const char *last = stand_file("*.seg", SIZE_MAX);

	CU_ASSERT_EQUAL(truncate(last, size_of(last) - 100), 0);
	assert_lost(LOSS_DAMAGE, BATCH);
	unlink(stand_file("index", 0));
	assert_lost(LOSS_DAMAGE, BATCH);
	stand_restart();
	assert_lost(LOSS_DAMAGE, BATCH);
	stand_end();
}

TEST(a_damaged_or_lost_index_is_rebuilt)
{
	fill();
	for (off_t offset = 0; offset < size_of(stand_file("index", 0)); offset += 7) {
		flip(stand_file("index", 0), offset);
		assert_lost(LOSS_DAMAGE, 0);
		flip(stand_file("index", 0), offset);
	}
	unlink(stand_file("index", 0));
	stand_restart();
	assert_lost(LOSS_DAMAGE, 0);
	CU_ASSERT(size_of(stand_file("index", 0)) > 0);
	stand_end();
}

TEST(a_removed_file_is_missed_with_or_without_the_index)
{
	fill();
	uint32_t packets = size_of(stand_file("*.seg", 1)) / PARCEL_SIZE * BATCH;

	unlink(stand_file("*.seg", 1));
	assert_lost(LOSS_UNKNOWN, packets);
	unlink(stand_file("index", 0));
	stand_restart();
	assert_lost(LOSS_UNKNOWN, packets);
	CU_ASSERT_EQUAL(vault_counters(stand_vault)->lost[LOSS_UNKNOWN], packets);
	stand_end();
}

/* A limit on the size of files stands in for a failing disk, and needs no privilege. */
TEST(a_failed_write_is_counted_and_leaves_nothing_torn)
{
	struct sender sender = {1, "a"};
	struct rlimit limit;

	stand_begin(ROOMY, WEEK);
	stand_send(&sender, SENT / 2);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	vault_pause(stand_vault);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * KIB, limit.rlim_max});
	stand_send(&sender, BATCH);
	vault_resume(stand_vault);
	stand_settle();
	setrlimit(RLIMIT_FSIZE, &limit);
	stand_send(&sender, SENT / 2 - BATCH);
	assert_lost(LOSS_DISK, BATCH);
	stand_stop();
	assert_lost(LOSS_DISK, BATCH);
	stand_end();
}
