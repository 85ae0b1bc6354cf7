/*
 * The proxy's ends of a worker's socket and TUN device, for a test that plays the proxy. The device
 * is a pair of datagram sockets. No call waits.
 */
#pragma once

#include "channel/command.h"
#include "tx/tun_leg.h"

struct fake_proxy {
	struct proxy_fds own;
	uint8_t packet[TUN_PACKET_MAX];
	char text[PROXY_MESSAGE_MAX]; /* the texts of the last message read, and a NUL */
};

/* Fills in the worker's ends. fake_proxy_close() closes all four. */
void fake_proxy_open(struct fake_proxy *proxy, struct proxy_fds *for_worker);
void fake_proxy_close(struct fake_proxy *proxy, const struct proxy_fds *for_worker);
/* Whether the worker has shut the socket down. */
bool fake_proxy_is_dismissed(const struct fake_proxy *proxy);

/* Each is false if nothing has come. The segment is valid until the next call. */
bool fake_proxy_read_message(struct fake_proxy *proxy, struct proxy_message *message);
bool fake_proxy_read_segment(struct fake_proxy *proxy, struct packet *segment,
			     struct tun_path *path);

/* Each is false if the worker has left no room. `texts` may be NULL. */
bool fake_proxy_send_message(const struct fake_proxy *proxy, struct proxy_message message,
			     const struct span texts[PROXY_TEXT_COUNT]);
bool fake_proxy_send_segment(const struct fake_proxy *proxy, const struct tun_path *path,
			     const struct tx_segment *segment);
bool fake_proxy_send_bytes(int fd, struct span bytes);
