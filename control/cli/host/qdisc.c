#include "cli/host/qdisc.h"

#include <netlink/msg.h>
#include <netlink/netlink.h>

#include <linux/pkt_sched.h>

#include "config/arena.h"

#define HANDLE 0x5a110000

/*
 * 0, or libnl's error. Its own qdisc calls abort on this kind. The kernel deletes only a discipline
 * that has this kind and handle.
 */
static int
submit(const char *name, int command, int flags)
{
	struct tcmsg root = {
		.tcm_ifindex = (int)if_nametoindex(name),
		.tcm_handle = HANDLE,
		.tcm_parent = TC_H_ROOT,
	};
	struct nl_sock *netlink = arena_require(nl_socket_alloc());
	int result = nl_connect(netlink, NETLINK_ROUTE);

	if (result == 0) {
		struct nl_msg *message = arena_require(nlmsg_alloc_simple(command, flags));

		nlmsg_append(message, &root, sizeof(root), NLMSG_ALIGNTO);
		nla_put_string(message, TCA_KIND, "blackhole");
		result = nl_send_sync(netlink, message);
	}
	nl_socket_free(netlink);
	return result;
}

bool
qdisc_block(const struct device *device, const char *name, struct fault *fault)
{
	int result = submit(name, RTM_NEWQDISC, NLM_F_CREATE | NLM_F_REPLACE);

	return result == 0 || fault_set(fault, "%s: cannot install the blackhole qdisc on %s: %s",
					device->title, name, nl_geterror(result));
}

void
qdisc_unblock(const char *name)
{
	submit(name, RTM_DELQDISC, 0);
}
