/*
 * The worker's end of the socket to its thread of the proxy, with a buffer of fixed size each way.
 * No call waits. Only the worker that owns it calls it.
 */
#pragma once

#include "channel/proxy_message.h"

#define PROXY_SOCKET_INPUT_SIZE (2 * PROXY_MESSAGE_MAX)
#define PROXY_SOCKET_OUTPUT_SIZE (2 * MIB)

struct proxy_socket {
	int fd;
	bool is_open; /* false before the first proxy, and once the socket has failed */
	bool is_blocked; /* it took only a part of the last write */
	size_t input_start;
	size_t input_end;
	size_t output_end;
	uint8_t input[PROXY_SOCKET_INPUT_SIZE];
	uint8_t output[PROXY_SOCKET_OUTPUT_SIZE];
};

/* Forgets what is buffered, and uses `fd`, which the caller still owns. It is -1 for none. */
void proxy_socket_set_fd(struct proxy_socket *socket, int fd);
/* For a proxy that is at fault. Shuts the socket down, which ends the proxy. */
void proxy_socket_close(struct proxy_socket *socket);

/*
 * Half of the output buffer is kept for answers. While the other half is full, the caller reads no
 * message and sends none that it can do without.
 */
static inline bool
proxy_socket_has_room(const struct proxy_socket *socket)
{
	return socket->is_open && socket->output_end < PROXY_SOCKET_OUTPUT_SIZE / 2;
}

/*
 * Queues a message, whose size and lengths it fills in. `texts` may be NULL. If the message does
 * not fit, the socket is closed.
 */
void proxy_socket_send(struct proxy_socket *socket, const struct proxy_message *message,
		       const struct span texts[PROXY_TEXT_COUNT]);
/* Writes as much of what is queued as the socket takes. */
void proxy_socket_flush(struct proxy_socket *socket);

/* Reads what has arrived. It invalidates the texts of earlier messages. */
void proxy_socket_read(struct proxy_socket *socket);
/* Takes the next whole message that has been read. One with a bad size closes the socket. */
bool proxy_socket_next(struct proxy_socket *socket, struct proxy_message *message,
		       struct span texts[PROXY_TEXT_COUNT]);
