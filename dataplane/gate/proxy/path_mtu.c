#include "gate/proxy/path_mtu.h"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include "flow/tcp_track.h"

#define IPV6_MTU_MIN 1280

/* The MSS that fits the MTU which the error reports, or UINT32_MAX if it reports none. */
static uint32_t
reported_mss(const struct packet *error)
{
	const uint8_t *icmp = error->frame + error->l4;
	uint32_t mtu;

	if (error->kind == PACKET_IPV6 && error->src_port == ICMP6_PACKET_TOO_BIG) {
		mtu = bytes_u32(icmp + offsetof(struct icmp6_hdr, icmp6_mtu));
		return max_u64(mtu, IPV6_MTU_MIN) - PACKET_IPV6_SIZE - PACKET_TCP_SIZE;
	}
	if (error->kind == PACKET_IPV4 && error->src_port == ICMP_DEST_UNREACH &&
	    error->dst_port == ICMP_FRAG_NEEDED) {
		mtu = bytes_u16(icmp + offsetof(struct icmphdr, un.frag.mtu));
		return max_u64(mtu, PROXY_MSS_MIN + PACKET_IPV4_SIZE + PACKET_TCP_SIZE) -
		       PACKET_IPV4_SIZE - PACKET_TCP_SIZE;
	}
	return UINT32_MAX;
}

/* Only an error about bytes in flight counts (RFC 5927 section 4.1). */
void
proxy_path_mtu_input(struct proxy_connection *connection, const struct packet *error, uint32_t seq)
{
	enum proxy_leg which = error->side == SIDE_WORLD ? PROXY_LEG_SERVER : PROXY_LEG_CLIENT;
	const struct flow *flow = proxy_connection_flow(connection, which);
	struct tun_leg *leg = &connection->legs[which];
	enum side proxy = side_opposite(error->side);

	if (!seq_before(seq, flow->acked[proxy]) && seq_before(seq, flow->sent[proxy]))
		leg->mss = min_u64(leg->mss, reported_mss(error));
}
