#include "capture/depot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "capture/stocktake.h"
#include "capture/triage.h"

/* Eviction frees this part of the room beyond what it must, as it sorts every file. */
#define BATCHES 32
#define BARE_SHELVES_MAX 50000
/* With so much of `max_size` for each, the shelves without files take a few percent of it. */
#define ROOM_FOR_BARE_SHELF (16 * KIB)

static void
measure(struct depot *depot)
{
	struct statvfs disk;

	/* A file system without a size, such as ramfs, says 0. */
	if (fstatvfs(depot->folder, &disk) != 0 || disk.f_blocks == 0) {
		depot->free = INT64_MAX;
		return;
	}
	depot->free = disk.f_bavail * disk.f_frsize;
	depot->reserve = least(DEPOT_RESERVE, disk.f_blocks * disk.f_frsize / 8);
	/* Each file takes an inode too, and the journal needs those as well. */
	if (disk.f_files > 0 && disk.f_favail < least(disk.f_files / 8, DEPOT_RESERVE / MIB))
		depot->free = least(depot->free, depot->reserve - 1);
}

/* A full disk must not stop the start, so depot_tend() tries again. */
static void
mark(struct depot *depot)
{
	depot->is_marked = depot->is_marked ||
			   mknodat(depot->folder, STOCKTAKE_MARK, S_IFREG | 0600, 0) == 0 ||
			   errno == EEXIST;
}

bool
depot_open(struct depot *depot, const char *path)
{
	catalogue_init(&depot->catalogue);
	pledges_init(&depot->pledges);
	depot->folder = mkdir(path, 0700) == 0 || errno == EEXIST
				? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
				: -1;
	depot->inventory = (struct inventory){depot->folder, -1};
	if (depot->folder < 0 || fchmod(depot->folder, 0700) != 0 ||
	    !stocktake(depot->folder, &depot->catalogue, &depot->inventory.size))
		return false;
	inventory_resume(&depot->inventory);
	for (size_t i = 0; i < depot->catalogue.count; i++) {
		const struct shelf *shelf = depot->catalogue.shelves[i];

		depot->counters.footprint += shelf->footprint;
		depot->counters.files += shelf->facts.reel_count;
		depot->counters.lost[LOSS_UNKNOWN] += shelf->missed;
	}
	depot->peak = depot->counters.footprint;
	depot->files_max = DEPOT_FILES_MAX;
	measure(depot);
	mark(depot);
	return true;
}

void
depot_sign_off(struct depot *depot)
{
	unlinkat(depot->folder, STOCKTAKE_MARK, 0);
}

void
depot_close(struct depot *depot)
{
	if (depot->inventory.file >= 0)
		close(depot->inventory.file);
	if (depot->folder >= 0)
		close(depot->folder);
	pledges_free(&depot->pledges);
	catalogue_free(&depot->catalogue);
}

static bool
remove_reel(struct depot *depot, struct shelf *shelf, struct reel *reel, enum loss_cause cause)
{
	char name[REEL_NAME_SIZE];

	if (unlinkat(depot->folder, reel_name(reel, name), 0) != 0 && errno != ENOENT) {
		depot->error = errno;
		return false;
	}
	depot->free += reel_footprint(reel->size);
	depot->counters.footprint -= reel_footprint(reel->size);
	depot->counters.files--;
	depot->counters.lost[cause] += reel->packets;
	shelf_remove_reel(shelf, reel, cause);
	return true;
}

/* On a disk that is smaller than `max_size`, the shares are of what capture has had there. */
static uint64_t
room_of(const struct depot *depot)
{
	return least(depot->bounds.max_size, most(depot->peak, depot->reserve));
}

struct eviction {
	uint64_t weight;
	enum loss_cause cause;
	enum triage_rank up_to;
	bool by_count;
};

/* False if there was not so much to give. */
static bool
evict(struct depot *depot, struct eviction eviction)
{
	size_t count;
	struct triage_item *items = triage(&depot->catalogue, &depot->pledges,
					   eviction.by_count ? depot->files_max : room_of(depot),
					   eviction.by_count, &count);
	uint64_t freed = 0;

	for (size_t i = 0; i < count && freed < eviction.weight && items[i].rank <= eviction.up_to;
	     i++) {
		struct reel *reel = shelf_find_reel(items[i].shelf, items[i].number);

		if (remove_reel(depot, items[i].shelf, reel, eviction.cause))
			freed += items[i].weight;
	}
	free(items);
	return freed >= eviction.weight;
}

static uint64_t
excess_of(const struct depot *depot, uint64_t size)
{
	uint64_t total = depot->counters.footprint + depot->inventory.size + size;

	return total - least(total, depot->bounds.max_size);
}

static void
make_room(struct depot *depot, uint64_t size)
{
	uint64_t batch = room_of(depot) / BATCHES;

	if (depot->counters.files >= depot->files_max)
		evict(depot, (struct eviction){depot->files_max / BATCHES, LOSS_EVICTION,
					       TRIAGE_KEPT, .by_count = true});
	if (excess_of(depot, size) > 0)
		evict(depot, (struct eviction){excess_of(depot, size) + batch, LOSS_EVICTION,
					       TRIAGE_KEPT});
	if (depot->free < depot->reserve + size && !depot->is_cornered)
		depot->is_cornered =
			!evict(depot, (struct eviction){depot->reserve + size - depot->free + batch,
							LOSS_DISK, TRIAGE_ORDINARY});
}

/* Evidence may take half of the reserve. */
bool
depot_admit(struct depot *depot, const struct shelf *shelf, uint64_t size, bool has_first)
{
	size = reel_footprint(size);
	if (depot->may_remove)
		make_room(depot, size);
	if (depot->free >= depot->reserve + size ||
	    (depot->free >= depot->reserve / 2 + size &&
	     (has_first || pledges_hold(&depot->pledges, shelf->facts.generation))))
		return true;
	depot->error = ENOSPC;
	return false;
}

void
depot_grow(struct depot *depot, struct shelf *shelf, struct reel *reel, uint64_t size)
{
	uint64_t growth = reel_footprint(reel->size + size) - reel_footprint(reel->size);

	depot->counters.files += reel->size == 0;
	depot->counters.bytes += size;
	depot->counters.footprint += growth;
	depot->peak = most(depot->peak, depot->counters.footprint);
	depot->free -= least(depot->free, growth);
	shelf->footprint += growth;
	reel->size += size;
}

void
depot_drop(struct depot *depot, struct shelf *shelf, struct loss loss)
{
	shelf->facts.dropped += loss.packets;
	depot->counters.lost[loss.cause] += loss.packets;
	shelf_lose(shelf, loss);
}

void
depot_note_damage(struct depot *depot, const struct reel *found)
{
	struct shelf *shelf = catalogue_find(&depot->catalogue, found->generation);
	struct reel *reel = shelf != NULL ? shelf_find_reel(shelf, found->number) : NULL;

	if (reel == NULL || found->damaged <= reel->damaged)
		return;
	depot->counters.lost[LOSS_DAMAGE] += found->damaged - reel->damaged;
	reel->damaged = found->damaged;
	shelf->is_changed = true;
}

/* A quota does not show in the disk's free space. */
static bool
is_over_quota(struct depot *depot)
{
	errno = 0;
	return depot->error == EDQUOT ||
	       (depot->journal != NULL && !journal_is_writable(depot->journal) && errno == EDQUOT);
}

/* Evidence goes too, but only when the journal is about to stop. */
static void
give_way(struct depot *depot)
{
	make_room(depot, 0);
	if (depot->free < depot->reserve / 8)
		evict(depot,
		      (struct eviction){depot->reserve / 4 - depot->free, LOSS_DISK, TRIAGE_KEPT});
	if (is_over_quota(depot))
		evict(depot, (struct eviction){room_of(depot) / BATCHES, LOSS_DISK, TRIAGE_KEPT});
}

static void
report(struct depot *depot, bool is_short)
{
	if (depot->error != 0 && !depot->is_failing)
		fprintf(stderr, "sallyport: capture is losing packets: %s\n",
			depot->error == ENOSPC ? "the disk is nearly full"
					       : strerror(depot->error));
	depot->is_failing = depot->error != 0 || (depot->is_failing && is_short);
	depot->error = 0;
}

void
depot_tend(struct depot *depot)
{
	size_t bare_max = least(BARE_SHELVES_MAX, depot->bounds.max_size / ROOM_FOR_BARE_SHELF);

	measure(depot);
	mark(depot);
	depot->is_cornered = false;
	if (depot->may_remove) {
		give_way(depot);
		depot->inventory.is_stale |= catalogue_forget(&depot->catalogue, bare_max);
	}
	if (!inventory_save(&depot->inventory, &depot->catalogue))
		depot->error = errno;
	report(depot, depot->free < depot->reserve);
}

void
depot_age(struct depot *depot, uint64_t date)
{
	for (size_t i = 0; depot->may_remove && i < depot->catalogue.count; i++) {
		struct shelf *shelf = depot->catalogue.shelves[i];

		for (uint32_t j = shelf->facts.reel_count; j-- > 0;) {
			if (after(shelf->reels[j].range.until, depot->bounds.max_age) <= date &&
			    !pledges_hold(&depot->pledges, shelf->facts.generation))
				remove_reel(depot, shelf, &shelf->reels[j], LOSS_AGE);
		}
	}
}
