#include "events/journal/eviction_choice.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/hash_map.h"
#include "config/address.h"

#define REMOVED_PART 3
/* A group with more than 1/HEAVY_PART of the routine events is heavy. */
#define HEAVY_PART 16
/* Times are in milliseconds. Events that all have one time are taken as spread over this many. */
#define SPREAD_MIN 1000

enum rank {
	RANK_ROUTINE,
	RANK_ALERT,
	RANK_CRITICAL,
	RANK_LIFE_CYCLE, /* with audit events and incidents */
	RANK_COUNT
};

enum level {
	LEVEL_OWNER, /* a network, or an id that is in none */
	LEVEL_MAC, /* from the registration, or 0 */
	LEVEL_ID,
	LEVEL_GENERATION,
	LEVEL_COUNT
};

struct usage {
	struct map_node node;
	uint64_t keys[LEVEL_COUNT];
	uint64_t bytes[RANK_COUNT]; /* used; after eviction_assign(), still to remove */
	uint64_t first, last; /* the times of its routine events */
	bool is_cut;
};

/* The generations that have the same key at one level. */
struct group {
	uint64_t size;
	uint64_t first, last;
};

/* What a group loses: its bytes above `limit`, or its events before `until` if that is more. */
struct cut {
	uint64_t limit;
	uint64_t until;
	uint64_t exempt; /* `until` does not apply to groups of this size or less */
};

struct eviction {
	struct map map;
	uint64_t excess;
	size_t count;
	size_t capacity; /* of `usages` and `groups` */
	struct usage *overflow;
	struct usage **usages;
	/* For eviction_assign(). */
	uint64_t heavy_size; /* 0 unless routine events go */
	struct group *groups; /* each at the index of its first usage */
};

/* The arrays grow with use, as a round of compaction stays open while the journal has room. */
static bool
reserve_usage(struct eviction *eviction)
{
	size_t capacity = max_u64(2 * eviction->capacity, 1);

	if (eviction->count < eviction->capacity)
		return true;
	if (capacity > EVICTION_GENERATIONS_MAX)
		return false;
	struct usage **usages = reallocarray(eviction->usages, capacity, sizeof(struct usage *));
	struct group *groups = reallocarray(eviction->groups, capacity, sizeof(*groups));

	eviction->usages = usages ?: eviction->usages;
	eviction->groups = groups ?: eviction->groups;
	if (usages && groups)
		eviction->capacity = capacity;
	return usages && groups;
}

struct eviction *
eviction_create(void)
{
	struct eviction *eviction = calloc(1, sizeof(*eviction));

	if (!eviction)
		return NULL;
	if (reserve_usage(eviction))
		eviction->overflow = eviction->usages[eviction->count++] =
			calloc(1, sizeof(struct usage));
	if (eviction->overflow && map_init(&eviction->map, EVICTION_GENERATIONS_MAX))
		return eviction;
	eviction_destroy(eviction);
	return NULL;
}

void
eviction_destroy(struct eviction *eviction)
{
	if (!eviction)
		return;
	while (eviction->count)
		free(eviction->usages[--eviction->count]);
	free(eviction->usages);
	free(eviction->groups);
	map_free(&eviction->map);
	free(eviction);
}

static enum rank
rank_of(const struct scanned_event *event)
{
	struct span type = event->type;

	if (json_scan_is(type, "alert") ||
	    (event->own.reason.length && json_scan_is(type, "tool_call")))
		return json_scan_is(event->own.severity, "critical") ? RANK_CRITICAL : RANK_ALERT;
	if (json_scan_is(type, "approval"))
		return RANK_ALERT;
	if (json_scan_is(type, "sandbox") || json_scan_is(type, "audit") ||
	    json_scan_is(type, "incident"))
		return RANK_LIFE_CYCLE;
	return RANK_ROUTINE;
}

static uint64_t
id_of(const struct scanned_event *event)
{
	struct span id = event->own.sandbox.length ? event->own.sandbox : event->type;

	return hash_bytes(event->own.sandbox.length != 0, id.data, id.length);
}

/* A network's sandbox has the id NAME-ADDRESS or NAME-MAC, and can get another by changing that. */
static uint64_t
owner_of(const struct scanned_event *event)
{
	struct span id = event->own.sandbox; /* with its quotes */
	const uint8_t *dash = id.length ? memrchr(id.data, '-', id.length) : NULL;
	size_t name_length = dash ? dash - id.data : 0;
	char key[ADDRESS_TEXT_SIZE] = "";

	if (dash && id.length - name_length - 2 < sizeof(key))
		memcpy(key, dash + 1, id.length - name_length - 2);
	if (address_parse(key, &(struct addr){0}) || address_parse_mac(key, (uint8_t[MAC_SIZE]){0}))
		return hash_bytes(0, id.data, name_length);
	return id_of(event);
}

static struct usage *
find_usage(struct eviction *eviction, const struct scanned_event *event, bool may_add)
{
	uint64_t id = id_of(event), hash = hash_pair(id, event->generation);
	struct map_node *node = map_first(&eviction->map, hash);

	if (node)
		return CONTAINER_OF(node, struct usage, node);
	struct usage *usage = may_add && reserve_usage(eviction) ? malloc(sizeof(*usage)) : NULL;

	if (!usage)
		return eviction->overflow;
	*usage = (struct usage){.keys = {owner_of(event), 0, id, event->generation}};
	map_insert(&eviction->map, &usage->node, hash);
	return eviction->usages[eviction->count++] = usage;
}

void
eviction_count(struct eviction *eviction, const struct scanned_event *event, size_t size)
{
	struct usage *usage = find_usage(eviction, event, true);
	enum rank rank = rank_of(event);
	struct span ether = {0};

	if (rank == RANK_ROUTINE) {
		uint64_t time = event->time / MILLISECOND;

		usage->first = usage->bytes[rank] ? min_u64(usage->first, time) : time;
		usage->last = max_u64(usage->last, time);
	}
	usage->bytes[rank] += size;
	if (rank == RANK_LIFE_CYCLE)
		json_scan_members(event->rest, (const char *const[]){"ether"}, &ether, 1);
	if (ether.length)
		usage->keys[LEVEL_MAC] = hash_bytes(0, ether.data, ether.length);
}

static int
compare_usages(const void *left, const void *right)
{
	const struct usage *const *a = left, *const *b = right;

	return memcmp((*a)->keys, (*b)->keys, sizeof((*a)->keys));
}

static uint64_t
size_of(const struct usage *usage)
{
	uint64_t size = 0;

	for (enum rank rank = 0; rank < RANK_COUNT; rank++)
		size += usage->bytes[rank];
	return size;
}

/* The end of the run of usages that have the same key as the one at `start`. */
static size_t
group_end(const struct eviction *eviction, enum level level, size_t start, size_t end)
{
	uint64_t key = eviction->usages[start]->keys[level];

	while (start < end && eviction->usages[start]->keys[level] == key)
		start++;
	return start;
}

static void
add_usage(struct group *group, const struct usage *usage)
{
	uint64_t size = size_of(usage);

	if (!size)
		return;
	group->first = group->size ? min_u64(group->first, usage->first) : usage->first;
	group->last = max_u64(group->last, usage->last);
	group->size += size;
}

/* A group's events are assumed to be spread evenly between its first and its last. */
static uint64_t
loss_of(const struct group *group, struct cut cut)
{
	uint64_t over = group->size - min_u64(group->size, cut.limit);

	if (group->size <= cut.exempt || cut.until <= group->first)
		return over;
	uint64_t spread = group->last - group->first + SPREAD_MIN;
	double part = (double)min_u64(cut.until - group->first, spread) / (double)spread;

	return max_u64(over, (uint64_t)(part * (double)group->size));
}

static uint64_t
total_loss(const struct group *groups, size_t count, struct cut cut)
{
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += loss_of(&groups[i], cut);
	return total;
}

/* Binary search for the highest limit, up to `high`, that removes `excess` bytes. */
static uint64_t
find_limit(const struct group *groups, size_t count, uint64_t high, uint64_t excess)
{
	uint64_t low = excess ? 0 : high;

	while (low < high) {
		uint64_t limit = high - (high - low) / 2;

		if (total_loss(groups, count, (struct cut){limit}) >= excess)
			low = limit;
		else
			high = limit - 1;
	}
	return low;
}

/*
 * Cutting all the larger groups to one size would remove the beginning of every ordinary run, the
 * newest too. So that size only decides which groups are exempt. Heavy groups lose events first,
 * and only they do if that frees enough to be worth a round. The rest comes from the oldest events
 * of all groups that are not exempt.
 */
static struct cut
find_cut(const struct group *groups, size_t count, const struct group *all, uint64_t heavy_size,
	 uint64_t excess)
{
	uint64_t limit = find_limit(groups, count, all->size, excess);
	struct cut cut = {max_u64(limit, heavy_size), .exempt = limit};
	uint64_t enough = min_u64(excess, heavy_size * HEAVY_PART / REMOVED_PART / 2);

	if (limit >= heavy_size || total_loss(groups, count, cut) >= enough)
		return cut;
	for (uint64_t low = all->first, high = all->last + SPREAD_MIN; low < high;) {
		cut.until = low + (high - low) / 2;
		if (total_loss(groups, count, cut) >= excess)
			high = cut.until;
		else
			low = cut.until + 1;
		cut.until = high;
	}
	return cut;
}

/* Divides `excess` among the usages from `start` to `end`, whose keys differ from `level` on. */
static void /* NOLINTNEXTLINE(misc-no-recursion): it goes LEVEL_COUNT deep */
divide(struct eviction *eviction, enum level level, size_t start, size_t end, uint64_t excess)
{
	struct group all = {0};

	if (end - start == 1 || level == LEVEL_COUNT) {
		struct usage *usage = eviction->usages[start];

		usage->is_cut = excess > 0;
		for (enum rank rank = 0; rank < RANK_COUNT; rank++) {
			usage->bytes[rank] = min_u64(usage->bytes[rank], excess);
			excess -= usage->bytes[rank];
			eviction->excess += usage->bytes[rank];
		}
		return;
	}
	for (size_t first = start, next; first < end; first = next) {
		next = group_end(eviction, level, first, end);
		for (size_t i = first; i < next; i++) {
			eviction->groups[i] = (struct group){0};
			add_usage(&eviction->groups[first], eviction->usages[i]);
			add_usage(&all, eviction->usages[i]);
		}
	}
	struct cut cut =
		find_cut(eviction->groups + start, end - start, &all, eviction->heavy_size, excess);

	for (size_t first = start, next; first < end; first = next) {
		next = group_end(eviction, level, first, end);
		divide(eviction, level + 1, first, next, loss_of(&eviction->groups[first], cut));
	}
}

void
eviction_assign(struct eviction *eviction)
{
	uint64_t routine = 0, others = 0;

	for (size_t i = 0; i < eviction->count; i++) {
		routine += eviction->usages[i]->bytes[RANK_ROUTINE];
		others += size_of(eviction->usages[i]) - eviction->usages[i]->bytes[RANK_ROUTINE];
	}
	for (size_t i = 0; i < eviction->count; i++)
		for (enum rank rank = 0; rank < RANK_COUNT; rank++)
			if ((rank == RANK_ROUTINE) != (routine >= others))
				eviction->usages[i]->bytes[rank] = 0;
	eviction->heavy_size = routine >= others ? routine / HEAVY_PART : 0;
	qsort(eviction->usages, eviction->count, sizeof(struct usage *), compare_usages);
	divide(eviction, LEVEL_OWNER, 0, eviction->count, max_u64(routine, others) / REMOVED_PART);
}

enum eviction_verdict
eviction_eval(struct eviction *eviction, const struct scanned_event *event, size_t size)
{
	struct usage *usage = find_usage(eviction, event, false);

	if (!usage->is_cut)
		return EVICTION_KEEP;
	uint64_t *excess = &usage->bytes[rank_of(event)];
	uint64_t removed = min_u64(*excess, size);

	*excess -= removed;
	eviction->excess -= removed;
	return removed ? EVICTION_REMOVE : EVICTION_KEEP_SOME;
}

uint64_t
eviction_excess(const struct eviction *eviction)
{
	return eviction->excess;
}
