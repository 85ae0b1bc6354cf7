/*
 * Scripts a diverted connection for engine/fixture.h: its client, its server and the proxy between
 * them. Every end acknowledges all that has been sent to it.
 */
#pragma once

#include "engine/fake_proxy.h"
#include "engine/fixture.h"

#define DIVERTED_NAME "api.example"
/* The options of the three ends' SYNs. Their window scales differ. */
#define DIVERTED_MSS 1400 /* the server's; the client's is larger */
#define DIVERTED_CLIENT_SCALE 5
#define DIVERTED_SERVER_SCALE 9
#define DIVERTED_PROXY_SCALE 7
#define DIVERTED_CLIENT_TIME 1000000
#define DIVERTED_SERVER_TIME 4000000000
#define DIVERTED_PROXY_TIME 77
#define DIVERTED_PROXY_WINDOW 512

/* Arrays of two are indexed by enum proxy_leg. */
struct diverted {
	/* Each leg as its far end sees it. Until the hello, only the client's is used. */
	struct conn_fixture wire[2];
	struct fake_proxy *proxy;
	uint32_t id;
	struct tun_path paths[2];
	uint32_t next[2]; /* the proxy's own sequence numbers */
};

/* What the proxy has been sent on one leg. */
struct leg_input {
	uint32_t segments;
	uint32_t resets;
	size_t data;
	struct packet last; /* valid until the proxy reads again */
};

/* Gives each worker a new proxy, in the place of any earlier one. */
void diverted_start_proxy(void);
void diverted_stop_proxy(void);
struct fake_proxy *diverted_proxy(uint32_t worker);

/* Resolves the name, and makes the handshake with `server` on port 443. `vlan` may be 0. */
struct diverted diverted_connect(const char *sandbox, const char *name, const char *server,
				 uint16_t vlan);
/* A ClientHello, and a ServerHello or HelloRetryRequest. Each is valid until the next call. */
struct span diverted_hello(const char *name);
struct span diverted_server_hello(bool is_retry);
/* True if the proxy has had an OPEN for the name. The second sends the client's hello first. */
bool diverted_take_open(struct diverted *diverted, const char *name);
bool diverted_send_hello(struct diverted *diverted, const char *name);
/* The proxy connects both legs, and acknowledges the hello. */
void diverted_accept(struct diverted *diverted);
/* All of the above for DIVERTED_NAME at FIXTURE_SERVER. */
struct diverted diverted_open(const char *sandbox);
/* The proxy's hello and the server's answer, after which the server leg takes any bytes. */
void diverted_shake_hands(struct diverted *diverted);

/*
 * The leg's far end sends a segment, or the proxy does. The engines then run, and `fixture.to` has
 * what they sent. `data` may be longer than a frame only for the proxy.
 */
void diverted_from_wire(struct diverted *diverted, enum proxy_leg leg, uint8_t flags,
			struct span data);
void diverted_from_proxy(struct diverted *diverted, enum proxy_leg leg, uint8_t flags,
			 struct span data);
/* Reads all the segments that wait for the proxy, and sums those of this connection's legs. */
void diverted_read(struct diverted *diverted, struct leg_input input[2]);
/* Reads all the messages that wait for the proxy, and counts those of one type. */
uint32_t diverted_count_messages(struct diverted *diverted, enum proxy_message_type type);
/* `length` bytes that are valid until the test ends. */
struct span diverted_bytes(size_t length);
