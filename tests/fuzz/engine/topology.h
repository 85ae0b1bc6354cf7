/*
 * The machines, peers and names of the fuzzed network, and its configurations. All of it is
 * constant.
 */
#pragma once

#include "base/addr.h"
#include "base/cursor.h"

#define TOPOLOGY_BUDGET 3000 /* the byte budget of MACHINE_LIMITED, each way */
#define TOPOLOGY_VLAN 42

enum topology_config {
	TOPOLOGY_NARROW, /* it allows one name fewer */
	TOPOLOGY_WIDE,
	TOPOLOGY_INSPECTING, /* as the wide one, but TLS to NAME_ALLOWED is inspected */
	TOPOLOGY_CONFIGS,
};

enum machine {
	MACHINE_PLAIN,
	MACHINE_TAGGED, /* on IPv6 */
	MACHINE_LIMITED,
	MACHINE_STRICT, /* its first violation contains it */
	MACHINE_MONITORED, /* in monitor mode */
	MACHINE_NETWORK, /* those before it are the file's sandboxes, in order */
	MACHINE_UNKNOWN,
	MACHINE_COUNT,
};

enum peer {
	PEER_SERVER, /* DNS answers give this peer or the next */
	PEER_MIRROR,
	PEER_OPEN, /* under a `cidr` rule */
	PEER_RESOLVER,
	PEER_FORBIDDEN,
	PEER_NEIGHBOUR,
	PEER_COUNT,
};

enum name {
	NAME_ALLOWED,
	NAME_WILDCARD,
	NAME_WIDE_ONLY, /* the narrow configuration leaves it out */
	NAME_DENIED,
	NAME_ALIAS, /* a CNAME on the way to the other names' addresses */
	NAME_COUNT,
};

extern const char *const topology_names[NAME_COUNT];

const char *topology_config_text(enum topology_config which);
struct addr topology_machine_addr(enum machine machine);
struct addr topology_peer_addr(enum peer peer, bool ipv6);

/*
 * These three return the enum's COUNT if nothing matches, except that an unknown address is
 * MACHINE_UNKNOWN.
 */
enum machine topology_find_machine(const struct addr *addr);
enum peer topology_find_peer(const struct addr *addr);
enum name topology_find_name(const char *name);
/* `name` is in lower case. */
bool topology_allows(const char *name, bool is_wide);
