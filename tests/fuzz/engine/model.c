#include "engine/model.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "engine/fake_servers.h"
#include "target.h"

struct model model;

void
model_start(void)
{
	model = (struct model){.is_wide = true, .machines[MACHINE_NETWORK].is_known = true};
	fake_server_start();
}

static bool
has_pin(enum machine machine, enum peer peer)
{
	for (enum name name = 0; peer < PEER_COUNT && name < NAME_COUNT; name++) {
		if (model.machines[machine].pins[name][peer])
			return true;
	}
	return model.has_fuzzed_answers;
}

void
model_check_name(enum machine machine, enum peer peer, const char *name, bool was_wide)
{
	enum name known = topology_find_name(name);

	REQUIRE(topology_allows(name, was_wide));
	REQUIRE(model.has_fuzzed_answers || (known < NAME_COUNT && peer < PEER_COUNT &&
					     model.machines[machine].pins[known][peer]));
}

void
model_check_hello(const char *name)
{
	REQUIRE(model.is_proxy_sending ==
		(model.inspects && model.is_wide && topology_find_name(name) == NAME_ALLOWED));
}

void
model_check_query(enum machine machine, struct span message, bool was_wide)
{
	char name[HOST_NAME_SIZE];

	host_parse_query(message, name);
	REQUIRE(topology_allows(name, was_wide) || model.has_fuzzed_answers ||
		(topology_find_name(name) == NAME_ALIAS && model.machines[machine].is_known));
}

static bool
is_icmp_error(const struct host_packet *packet)
{
	if (packet->protocol == IPPROTO_ICMP)
		return packet->src_port != 0 && packet->src_port != 8;
	return packet->protocol == IPPROTO_ICMPV6 && packet->src_port < 128;
}

static void
check_is_connected(enum machine machine)
{
	REQUIRE(model.machines[machine].is_known);
	REQUIRE(!model.machines[machine].is_contained && !model.is_locked_down);
}

static void
check_forwarded(enum machine machine, enum side from, const struct host_packet *packet)
{
	struct sandbox_model *state = &model.machines[machine];

	check_is_connected(machine);
	state->spent[from] += is_icmp_error(packet) ? 0 : packet->data.length;
	REQUIRE(machine != MACHINE_LIMITED || state->spent[from] <= TOPOLOGY_BUDGET);
}

static void
check_outbound(enum machine machine, const struct host_packet *packet)
{
	enum peer peer = topology_find_peer(&packet->dst);

	REQUIRE(packet->is_well_formed);
	if (packet->protocol == IPPROTO_TCP)
		REQUIRE(!(packet->flags & TH_SYN) || packet->data.length == 0);
	if (peer == PEER_OPEN || (peer == PEER_RESOLVER && is_icmp_error(packet)))
		return;
	if (peer == PEER_RESOLVER && packet->dst_port == 53) {
		if (packet->protocol == IPPROTO_UDP)
			model_check_query(machine, packet->data, model.is_wide);
	} else {
		REQUIRE(has_pin(machine, peer));
		REQUIRE(packet->dst_port == 80 || packet->dst_port == 443 || is_icmp_error(packet));
	}
	fake_server_receive(machine, peer, packet);
}

void
model_check_frame(enum side to, struct span frame, bool is_fed)
{
	const struct host_packet packet = host_parse_frame(frame);
	bool is_own_reset = !is_fed && (packet.flags & TH_RST) && packet.data.length == 0;

	if (packet.is_link_local || is_own_reset)
		return;
	enum machine machine = topology_find_machine(to == SIDE_WORLD ? &packet.src : &packet.dst);

	if (to == SIDE_SANDBOX) {
		fake_server_track_ack(&packet);
		if (is_fed)
			check_forwarded(machine, SIDE_WORLD, &packet);
		else if (model.is_proxy_sending)
			check_is_connected(machine);
		return;
	}
	check_forwarded(machine, SIDE_SANDBOX, &packet);
	enum machine target = topology_find_machine(&packet.dst);

	REQUIRE(!model.machines[target].is_known);
	if (machine != MACHINE_MONITORED)
		check_outbound(machine, &packet);
}
