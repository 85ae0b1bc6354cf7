#include "capture/packer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "config/address.h"

#define DRAFTS_ROOM (64 * MIB)
#define DRAFT_ROOM_MIN KIB
#define REEL_SIZE_MAX (16 * MIB)
#define PACED_SIZE MIB
#define AGE_SHARES 8

/* The size of a full parcel, and of the smallest full reel. */
static uint64_t
unit_of(const struct depot *depot)
{
	return most(least(depot->bounds.max_size / 256, PARCEL_FULL), 4 * KIB);
}

/*
 * A reel is what eviction takes at once, so it is a small part of its generation and of the whole.
 * One with a first violation stays small, as it shelters all else that is in it.
 */
static bool
is_full(const struct depot *depot, const struct shelf *shelf, const struct reel *reel)
{
	const struct parcel *next = &shelf->draft.parcel;
	uint64_t limit =
		least(shelf->footprint / 8, least(depot->bounds.max_size / 64, REEL_SIZE_MAX));

	if (reel->has_first || next->has_first)
		limit = 0;
	return reel->size >= most(limit, unit_of(depot)) ||
	       next->range.until > after(reel->range.since, depot->bounds.max_age / AGE_SHARES);
}

/*
 * Waits for the last large reel before it sends this one, so that capture goes no faster than the
 * disk, and the journal's syncs never queue behind more than these two.
 */
static void
pace(struct packer *packer, const struct reel *reel)
{
	if (packer->syncing >= 0) {
		sync_file_range(packer->syncing, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE);
		close(packer->syncing);
	}
	packer->syncing = reel_open(packer->depot->folder, reel, O_WRONLY);
	if (packer->syncing >= 0)
		sync_file_range(packer->syncing, 0, 0, SYNC_FILE_RANGE_WRITE);
}

/* NULL if the draft must begin a new one. */
static struct reel *
find_open_reel(struct packer *packer, struct shelf *shelf)
{
	if (!shelf->is_open)
		return NULL;
	struct reel *reel = &shelf->reels[shelf->facts.reel_count - 1];

	if (!is_full(packer->depot, shelf, reel))
		return reel;
	if (reel->size >= PACED_SIZE)
		pace(packer, reel);
	return NULL;
}

/* If this fails too, readers skip the torn end. */
static void
undo(int folder, int file, const struct reel *reel)
{
	char name[REEL_NAME_SIZE];
	int error = errno;

	if (ftruncate(file, (off_t)reel->size) == 0 && reel->size == 0)
		unlinkat(folder, reel_name(reel, name), 0);
	errno = error;
}

/* Returns the bytes that were written, or 0 with errno set. */
static size_t
append(int folder, const struct shelf *shelf, const struct reel *reel)
{
	struct parcel parcel = shelf->draft.parcel;
	bool is_new = reel->size == 0;
	const struct iovec parts[] = {
		{&parcel, sizeof(parcel)},
		{(void *)shelf->id, is_new ? shelf->facts.id_length : 0},
		{shelf->draft.bytes, parcel.length},
	};
	int file = reel_open(folder, reel, O_WRONLY | (is_new ? O_CREAT | O_EXCL : 0));

	if (file < 0)
		return 0;
	parcel.id_length = parts[1].iov_len;
	parcel.owner_length = is_new ? shelf->facts.owner_length : 0;
	parcel.length += parcel.id_length;
	parcel.generation = shelf->facts.generation;
	parcel.stored_before = shelf->facts.stored;
	parcel.dropped_before = shelf->facts.dropped;
	parcel_seal(&parcel, reel->salt, parts[1].iov_base, parts[2].iov_base);
	size_t size = sizeof(parcel) + parcel.length;

	errno = ENOSPC;
	if (pwritev(file, parts, COUNT_OF(parts), (off_t)reel->size) != (ssize_t)size) {
		undo(folder, file, reel);
		size = 0;
	}
	close(file);
	return size;
}

/* After a failure the next parcel begins a new reel. */
static bool
store(struct packer *packer, struct shelf *shelf)
{
	struct depot *depot = packer->depot;
	const struct parcel *parcel = &shelf->draft.parcel;
	struct reel *reel = find_open_reel(packer, shelf);
	struct reel next = {shelf->facts.generation, shelf->facts.next_number};

	if (reel == NULL)
		next.salt = arc4random();
	size_t size = append(depot->folder, shelf, reel != NULL ? reel : &next);

	shelf->is_open = size > 0;
	if (size == 0) {
		depot->error = errno;
		return false;
	}
	if (reel == NULL)
		reel = shelf_add_reel(shelf, &next);
	depot_grow(depot, shelf, reel, size);
	parcel_widen(&reel->range, &parcel->range);
	reel->has_first |= parcel->has_first;
	reel->packets += parcel->packets;
	shelf->facts.stored += parcel->packets;
	depot->counters.packets += parcel->packets;
	return true;
}

static void
write_draft(struct packer *packer, struct shelf *shelf)
{
	struct parcel *parcel = &shelf->draft.parcel;
	size_t size = sizeof(*parcel) + shelf->facts.id_length + parcel->length;

	if (parcel->packets == 0)
		return;
	if (!depot_admit(packer->depot, shelf, size, parcel->has_first) || !store(packer, shelf))
		depot_drop(packer->depot, shelf,
			   (struct loss){LOSS_DISK, parcel->packets, parcel->range.since,
					 parcel->range.until});
	*parcel = (struct parcel){0};
}

void
packer_flush(struct packer *packer)
{
	for (struct shelf *shelf; (shelf = LIST_FIRST(&packer->drafts)) != NULL;) {
		write_draft(packer, shelf);
		LIST_REMOVE(shelf, draft.link);
		free(shelf->draft.bytes);
		shelf->draft = (struct shelf_draft){0};
	}
	packer->draft_room = 0;
}

static void
enlarge(struct packer *packer, struct shelf *shelf, size_t length)
{
	struct shelf_draft *draft = &shelf->draft;
	size_t room = most(power_of_two_from(length), DRAFT_ROOM_MIN);

	if (draft->bytes == NULL)
		LIST_INSERT_HEAD(&packer->drafts, shelf, draft.link);
	draft->bytes = arena_require(realloc(draft->bytes, room));
	packer->draft_room += room - draft->room;
	draft->room = room;
}

static void
take_packet(struct packer *packer, struct shelf *shelf, const struct tap_entry *entry,
	    int64_t clock_offset)
{
	const struct tap_packet *facts = &entry->packet;
	struct parcel *parcel = &shelf->draft.parcel;
	size_t length = parcel->length + sizeof(struct parcel_packet) + entry->length;

	if (length > shelf->draft.room)
		enlarge(packer, shelf, length);
	/* Unknown senders' packets come from every worker, and one may be a moment late. */
	shelf->clock = most(shelf->clock, entry->time);
	struct parcel_packet *packet = (void *)(shelf->draft.bytes + parcel->length);
	uint64_t time = shelf->clock + clock_offset;

	*packet = (struct parcel_packet){
		time,        facts->flow_id, facts->wire_length, facts->held_for, entry->length,
		facts->from, facts->verdict, facts->reason,      facts->flags,
	};
	memcpy(packet->frame, entry->bytes, entry->length);
	parcel_widen(&parcel->range,
		     &(struct parcel_range){time, time, facts->flow_id, facts->flow_id});
	parcel->has_first |= (facts->flags & TAP_FIRST) != 0;
	parcel->length = length;
	parcel->packets++;
	if (length >= unit_of(packer->depot))
		write_draft(packer, shelf);
	if (packer->draft_room > DRAFTS_ROOM)
		packer_flush(packer);
}

/* As in events. */
static void
take_name(struct shelf *shelf, const struct tap_entry *entry)
{
	char key[ADDRESS_TEXT_SIZE] = "";
	char id[PARCEL_ID_MAX + 1];

	if (entry->sandbox.is_network)
		address_format_key(&entry->sandbox.key, entry->sandbox.by_mac, key);
	int length = snprintf(id, sizeof(id), "%.*s%s%s", entry->length, entry->bytes,
			      entry->sandbox.is_network ? "-" : "", key);

	shelf_name(shelf, id, length, entry->length);
}

/* Its last packets are written first, as no crash will be held against it from here on. */
static void
take_end(struct packer *packer, struct shelf *shelf)
{
	if (shelf == NULL)
		return;
	write_draft(packer, shelf);
	shelf->facts.has_ended = shelf->is_changed = true;
}

void
packer_take(struct packer *packer, const struct tap_entry *entry, int64_t clock_offset)
{
	if (entry->type == TAP_END) {
		take_end(packer, catalogue_find(&packer->depot->catalogue, entry->generation));
		return;
	}
	struct shelf *shelf = catalogue_take(&packer->depot->catalogue, entry->generation);

	if (entry->type == TAP_PACKET)
		take_packet(packer, shelf, entry, clock_offset);
	else if (entry->type == TAP_LOSS)
		depot_drop(packer->depot, shelf,
			   (struct loss){LOSS_TAP, entry->loss.packets,
					 entry->loss.since + clock_offset,
					 entry->time + clock_offset});
	else if (shelf->facts.id_length == 0)
		take_name(shelf, entry);
}

void
packer_close(struct packer *packer)
{
	packer_flush(packer);
	if (packer->syncing >= 0)
		close(packer->syncing);
}
