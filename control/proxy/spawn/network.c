#include "proxy/spawn/network.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "channel/proxy_message.h"
#include "util/log.h"

#define QUEUE_LENGTH 4096 /* of packets for a worker, and of connections to accept */
/*
 * The worker answers the proxy's SYN itself, and BBR would take that for the round trip. A route
 * names the algorithm, since a namespace's default must be one that the host allows everybody.
 */
#define CONGESTION_CONTROL "cubic"

static const struct {
	const char *name;
	const char *value;
} sysctls[] = {
	{"ipv6/conf/default/disable_ipv6", "1"},
	/* A new namespace may inherit the host's forwarding, which would join the workers. */
	{"ipv4/conf/all/forwarding", "0"},
	/* Connections to different servers share the far addresses. */
	{"ipv4/tcp_no_metrics_save", "1"},
	/* A socket holds at most this, and grows to it only while its data moves that fast. */
	{"ipv4/tcp_rmem", "4096 65536 4194304"},
	{"ipv4/tcp_wmem", "4096 16384 4194304"},
	/* For a peer that does not read, a socket queues little beyond what is in flight. */
	{"ipv4/tcp_notsent_lowat", "131072"},
	/* A closed socket counts against no quota, so it must not linger. */
	{"ipv4/tcp_fin_timeout", "15"},
	{"ipv4/tcp_orphan_retries", "5"},
	{"ipv4/tcp_max_tw_buckets", "16384"},
	/* Kept-alive connections and model streams are idle most of the time. */
	{"ipv4/tcp_slow_start_after_idle", "0"},
	/* A path that drops large packets in silence must not stall a connection. */
	{"ipv4/tcp_mtu_probing", "1"},
};

static bool
write_sysctl(const char *name, const char *value)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/sys/net/%s", name);
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT; /* such as in a kernel without IPv6 */
	bool is_written = write(fd, value, strlen(value)) > 0;

	close(fd);
	return is_written;
}

/* A container's /proc/sys is read-only, and the proxy also works with the kernel's defaults. */
bool
network_create(struct error *error)
{
	if (unshare(CLONE_NEWNET) != 0)
		return error_set(error, "cannot make the proxy's network namespace: %m%s",
				 errno == EPERM ? "; that takes CAP_SYS_ADMIN" : "");
	for (size_t i = 0; i < COUNT_OF(sysctls); i++) {
		if (write_sysctl(sysctls[i].name, sysctls[i].value))
			continue;
		log_message("warning: cannot tune the proxy's TCP: /proc/sys/net/%s: %m",
			    sysctls[i].name);
		break;
	}
	return true;
}

static struct sockaddr_in
listener_address(uint32_t worker)
{
	struct proxy_endpoint listener = proxy_listener(worker);

	return (struct sockaddr_in){AF_INET, htons(listener.port), {htonl(listener.addr)}};
}

/* Gives the device its address and raises it. Returns its index, or 0 with errno set. */
static unsigned int
raise_device(const char *name, uint32_t worker)
{
	const struct sockaddr_in local = listener_address(worker);
	struct ifreq address = {0}, queue = {.ifr_qlen = QUEUE_LENGTH},
		     flags = {.ifr_flags = IFF_UP};
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	memcpy(&address.ifr_addr, &local, sizeof(local));
	memcpy(address.ifr_name, name, IFNAMSIZ);
	memcpy(queue.ifr_name, name, IFNAMSIZ);
	memcpy(flags.ifr_name, name, IFNAMSIZ);
	bool is_up = ioctl(fd, SIOCSIFADDR, &address) == 0 &&
		     ioctl(fd, SIOCSIFTXQLEN, &queue) == 0 && ioctl(fd, SIOCSIFFLAGS, &flags) == 0;

	close(fd);
	return is_up ? if_nametoindex(name) : 0;
}

/* libnl's own routes have no congestion control. Returns a libnl error code. */
static int
add_route(unsigned int device, uint32_t worker)
{
	const uint32_t prefix = proxy_listener(worker).addr & UINT32_MAX
								      << (32 - PROXY_PREFIX_LENGTH);
	struct rtmsg route = {
		.rtm_family = AF_INET,
		.rtm_dst_len = PROXY_PREFIX_LENGTH,
		.rtm_table = RT_TABLE_MAIN,
		.rtm_protocol = RTPROT_STATIC,
		.rtm_scope = RT_SCOPE_LINK,
		.rtm_type = RTN_UNICAST,
	};
	struct nl_sock *socket = nl_socket_alloc();
	struct nl_msg *message = nlmsg_alloc_simple(RTM_NEWROUTE, NLM_F_CREATE);
	struct nl_msg *metrics = nlmsg_alloc();
	int result = -NLE_NOMEM;

	if (socket != NULL && message != NULL && metrics != NULL)
		result = nla_put_string(metrics, RTAX_CC_ALGO, CONGESTION_CONTROL)
			?: nlmsg_append(message, &route, sizeof(route), NLMSG_ALIGNTO)
			?: nla_put_u32(message, RTA_DST, htonl(prefix))
			?: nla_put_u32(message, RTA_OIF, device)
			?: nla_put_nested(message, RTA_METRICS, metrics)
			?: nl_connect(socket, NETLINK_ROUTE);
	if (result == 0 && (result = nl_send_auto(socket, message)) >= 0)
		result = nl_wait_for_ack(socket);
	nlmsg_free(metrics);
	nlmsg_free(message);
	nl_socket_free(socket);
	return result;
}

/* A persistent device goes with the namespace, in the background, and not with its last close. */
int
network_open_tun(uint32_t worker, struct error *error)
{
	struct ifreq tun = {.ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR};
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	unsigned int device;
	int result;

	snprintf(tun.ifr_name, sizeof(tun.ifr_name), "worker%u", (uint8_t)worker);
	if (fd < 0)
		error_set(error, "the proxy cannot open /dev/net/tun: %m");
	else if (ioctl(fd, TUNSETIFF, &tun) != 0 ||
		 ioctl(fd, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4) != 0 ||
		 ioctl(fd, TUNSETPERSIST, 1) != 0 ||
		 (device = raise_device(tun.ifr_name, worker)) == 0)
		error_set(error, "cannot make the proxy's TUN device: %m");
	else if ((result = add_route(device, worker)) != 0)
		error_set(error, "cannot add the proxy's route: %s", nl_geterror(result));
	else
		return fd;
	close(fd);
	return -1;
}

int
network_listen(uint32_t worker, struct error *error)
{
	const struct sockaddr_in local = listener_address(worker);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0 && bind(fd, (const struct sockaddr *)&local, sizeof(local)) == 0 &&
	    listen(fd, QUEUE_LENGTH) == 0)
		return fd;
	error_set(error, "the proxy cannot listen: %m");
	close(fd);
	return -1;
}
