/* The far end of a veth pair, in whichever namespace it is. For the main thread. */
#pragma once

#include <limits.h>
#include <net/if.h>

#include "base/util.h"

enum peer_search {
	PEER_NONE, /* the interface is no veth */
	PEER_HIDDEN, /* its namespace cannot be found or entered */
	PEER_FOUND,
};

struct peer {
	char name[IF_NAMESIZE];
	char namespace[PATH_MAX]; /* "" for this one */
	bool leaves_work; /* checksums or segmentation, which no NIC will do */
	bool keeps_tags_apart;
};

enum peer_search peer_find(const char *interface, struct peer *peer);
