#include "channel/tap.h"

#include "base/pages.h"
#include "channel/ring.h"

struct tap {
	struct ring ring;
};

struct tap *
tap_create(size_t bytes)
{
	struct tap *tap = pages_reserve(sizeof(*tap));

	if (!tap)
		return NULL;
	tap->ring.size = bytes;
	tap->ring.bytes = pages_reserve(bytes);
	if (!tap->ring.bytes) {
		tap_destroy(tap);
		return NULL;
	}
	return tap;
}

void
tap_destroy(struct tap *tap)
{
	if (tap)
		pages_release(tap->ring.bytes, tap->ring.size);
	pages_release(tap, sizeof(*tap));
}

void
tap_warm(struct tap *tap)
{
	pages_back(tap->ring.bytes, tap->ring.size);
}

const struct tap_entry *
tap_peek(struct tap *tap)
{
	return ring_peek(&tap->ring);
}

void
tap_consume(struct tap *tap)
{
	ring_consume(&tap->ring);
}

size_t
tap_publish(struct tap *tap, const struct tap_entry *entry, const void *bytes)
{
	size_t size = RTE_ALIGN_CEIL(sizeof(*entry) + entry->length, sizeof(uint64_t));
	struct tap_entry *copy = ring_claim(&tap->ring, size);

	if (!copy)
		return 0;
	*copy = *entry;
	copy->size = size;
	if (entry->length)
		memcpy(copy->bytes, bytes, entry->length);
	ring_commit(&tap->ring, size);
	return size;
}

size_t
tap_size(const struct tap *tap)
{
	return tap->ring.size;
}

size_t
tap_backlog(struct tap *tap)
{
	return ring_backlog(&tap->ring);
}

uint64_t
tap_position(const struct tap *tap)
{
	return ring_observe(&tap->ring.head);
}

uint64_t
tap_consumed(const struct tap *tap)
{
	return ring_observe(&tap->ring.tail);
}
