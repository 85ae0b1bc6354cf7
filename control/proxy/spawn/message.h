/*
 * What the gateway asks of the root helper for the proxy, and what it hears from those two. Each
 * request comes with a SOCK_SEQPACKET socket for the answers. An ERROR may take the place of any
 * answer, and is the last.
 *
 *   START          ends the last proxy, and starts one   AUTHORITY, READY, then HEARTBEATs
 *   BEGIN_RELOAD   reads the files again                 AUTHORITY, then the socket's end
 *   COMMIT_RELOAD  puts what was read in force           the socket's end
 *   ABORT_RELOAD   forgets what was read                 the socket's end
 *
 * In a reload, the socket ends when the proxy has its settings. Between the reload's two requests
 * it has both the old and the new credentials, since the workers may name either.
 */
#pragma once

#include "base/util.h"

#define SPAWN_TEXT_SIZE (32 * KIB)
#define SPAWN_HEARTBEAT_INTERVAL SECOND

enum spawn_request {
	SPAWN_START,
	SPAWN_BEGIN_RELOAD,
	SPAWN_COMMIT_RELOAD,
	SPAWN_ABORT_RELOAD,
};

enum spawn_message_type {
	SPAWN_ERROR, /* the text says why */
	SPAWN_AUTHORITY, /* from the root helper: the text is the authority's certificates */
	SPAWN_READY, /* it carries a struct proxy_fds for each worker */
	SPAWN_HEARTBEAT, /* no thread of the proxy is stuck */
};

/* It is sent only as far as its text goes. */
struct spawn_message {
	uint64_t type; /* enum spawn_message_type */
	uint64_t expires; /* of the authority, in seconds since 1970 */
	char text[SPAWN_TEXT_SIZE];
};

/* These never wait. Any thread. */
void spawn_message_send_error(int socket, const char *text);
void spawn_message_send_authority(int socket, const char *certificates, uint64_t expires);
/* Sends a message that has no text. False with errno set. */
bool spawn_message_send(int socket, enum spawn_message_type type, const int *fds, size_t fd_count);
