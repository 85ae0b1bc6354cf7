/* What the first sandbox floods its worker with. */
#pragma once

#include "traffic.h"

enum flood_kind {
	FLOOD_SYNS, /* each to another address that no rule opens */
	FLOOD_ALLOWED_SYNS,
	FLOOD_LOOKUPS, /* of an allowed name, each from another port */
	FLOOD_DENIED_LOOKUPS, /* each of another name */
	FLOOD_HELLOS, /* handshakes, each with half a hello */
	FLOOD_INITIALS, /* each with a whole hello, from another port */
	FLOOD_KINDS,
};

extern const char *const flood_names[FLOOD_KINDS];

/*
 * Adds one burst. With `is_cheap` each frame gives way to a datagram of its size, all for one
 * closed port: the cheapest denial that there is.
 */
void flood_add(struct traffic *traffic, enum flood_kind kind, bool is_cheap);
