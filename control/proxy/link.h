/*
 * The proxy's end of the socket to a worker (channel/proxy_message.h). Messages are queued, and go
 * out in one write for each turn of the loop. For one proxy thread.
 */
#pragma once

#include "channel/proxy_message.h"
#include "proto/parse_result.h"
#include "proxy/buffer.h"

/* While the worker has more than this left to read, no connection runs. */
#define LINK_BACKLOG_MAX (256 * KIB)

/* All zeros is a link with nothing queued. */
struct link {
	struct buffer input;
	struct buffer output;
};

void link_free(struct link *link);

/* Each makes at most one system call. False if the socket has ended. */
bool link_read(struct link *link, int fd);
bool link_write(struct link *link, int fd);

/* Finds the first message of `input`, and leaves it there. The texts point into `input`. */
enum parse_result link_peek(const struct link *link, struct proxy_message *message,
			    struct span texts[PROXY_TEXT_COUNT]);
/* Starts a message. All its other bytes are zeros, so that none of the proxy's memory leaks. */
void link_begin(struct proxy_message *message, enum proxy_message_type type, uint32_t connection,
		uint32_t request);
/* Sets the message's size and lengths, and queues it. The last texts are cut if they do not fit. */
void link_send(struct link *link, struct proxy_message *message,
	       const struct span texts[PROXY_TEXT_COUNT]);

static inline bool
link_has_room(const struct link *link)
{
	return link->output.length < LINK_BACKLOG_MAX;
}
