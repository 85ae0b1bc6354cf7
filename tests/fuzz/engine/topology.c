#include "engine/topology.h"

#include "../../unit/base/literal.h"

#define WILDCARD_SUFFIX ".wild.example.org"
#define QUOTE(number) #number
#define TEXT(number) QUOTE(number)
#define BUDGET_TEXT TEXT(TOPOLOGY_BUDGET)
#define VLAN_TEXT TEXT(TOPOLOGY_VLAN)
#define ANY "protocols: [tcp, udp, icmp]"
#define FILE_WITH(more)                                                                      \
	"resolvers: [198.51.100.53, '2001:db8:53::53']\n"                                    \
	"routers: [192.0.2.1, 'fe80::1']\n"                                                  \
	"search_domains: []\n"                                                               \
	"dhcp: true\n"                                                                       \
	"policies:\n"                                                                        \
	"  plain: &plain\n"                                                                  \
	"    allow: [{host: pkg.example.org, protocols: [tls, http, quic]}, " more "\n"      \
	"      {host: '*" WILDCARD_SUFFIX "', methods: [GET], paths: [/a/]},\n"              \
	"      {cidr: 203.0.113.9, ports: [5000], protocols: [tcp], apps: [ssh]},\n"         \
	"      {cidr: 203.0.113.9, ports: [80, 443], protocols: [tcp, udp]},\n"              \
	"      {cidr: 203.0.113.9, protocols: [icmp]}, {cidr: '2001:db8:9::9', " ANY "}]\n"  \
	"  limited:\n"                                                                       \
	"    <<: *plain\n"                                                                   \
	"    limits: {total_upload: " BUDGET_TEXT ", total_download: " BUDGET_TEXT ",\n"     \
	"      open_connections: 3, lookups: 2}\n"                                           \
	"  strict: {<<: *plain, contain: {violations: 1}}\n"                                 \
	"  monitored: {<<: *plain, mode: monitor, limits: {flow_upload: 900}}\n"             \
	"networks: [{name: lab, cidr: 198.18.0.0/24, policy: plain, idle: 10m}]\n"           \
	"sandboxes:\n"                                                                       \
	"  - {id: plain, addresses: 192.0.2.10, policy: plain}\n"                            \
	"  - {id: tagged, addresses: '2001:db8:a::a', policy: plain, vlan: " VLAN_TEXT "}\n" \
	"  - {id: limited, addresses: 192.0.2.12, policy: limited}\n"                        \
	"  - {id: strict, addresses: 192.0.2.13, policy: strict}\n"                          \
	"  - {id: monitored, addresses: 192.0.2.14, policy: monitored}\n"

const char *const topology_names[] = {"pkg.example.org", "a.wild.example.org", "old.example.org",
				      "out.example.net", "cdn.example.com"};

static const char *const machines[MACHINE_COUNT] = {
	"192.0.2.10", "2001:db8:a::a", "192.0.2.12", "192.0.2.13",
	"192.0.2.14", "198.18.0.7",    "192.0.2.99",
};
static const char *const peers[PEER_COUNT][2] = {
	{"203.0.113.20", "2001:db8:20::20"},    {"203.0.113.21", "2001:db8:20::21"},
	{"203.0.113.9", "2001:db8:9::9"},       {"198.51.100.53", "2001:db8:53::53"},
	{"203.0.113.200", "2001:db8:200::200"}, {"198.18.0.8", "2001:db8:a::b"},
};

const char *
topology_config_text(enum topology_config which)
{
	static const char *const texts[TOPOLOGY_CONFIGS] = {
		FILE_WITH(""),
		FILE_WITH("old.example.org,"),
		FILE_WITH("old.example.org, {host: pkg.example.org, api: anthropic},"
			  "{host: pkg.example.org, methods: [GET], paths: [/a/],"
			  " inspect: true, limits: {request_size: 100, request_rate: 3}},"),
	};

	return texts[which];
}

struct addr
topology_machine_addr(enum machine machine)
{
	return literal_addr(machines[machine]);
}

struct addr
topology_peer_addr(enum peer peer, bool ipv6)
{
	return literal_addr(peers[peer][ipv6]);
}

enum machine
topology_find_machine(const struct addr *addr)
{
	for (enum machine machine = 0; machine < MACHINE_UNKNOWN; machine++) {
		struct addr own = topology_machine_addr(machine);

		if (memcmp(&own, addr, sizeof(own) - (machine == MACHINE_NETWORK)) == 0)
			return machine;
	}
	return MACHINE_UNKNOWN;
}

enum peer
topology_find_peer(const struct addr *addr)
{
	for (enum peer peer = 0; peer < PEER_COUNT; peer++) {
		struct addr own = topology_peer_addr(peer, !addr_is_v4(addr));

		if (addr_equal(&own, addr))
			return peer;
	}
	return PEER_COUNT;
}

enum name
topology_find_name(const char *name)
{
	enum name found = 0;

	while (found < NAME_COUNT && strcmp(name, topology_names[found]) != 0)
		found++;
	return found;
}

bool
topology_allows(const char *name, bool is_wide)
{
	size_t length = strlen(name);
	enum name known = topology_find_name(name);

	return known == NAME_ALLOWED || (known == NAME_WIDE_ONLY && is_wide) ||
	       (length > strlen(WILDCARD_SUFFIX) &&
		strcmp(name + length - strlen(WILDCARD_SUFFIX), WILDCARD_SUFFIX) == 0);
}
