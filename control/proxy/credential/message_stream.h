/*
 * Follows the boundaries of the messages in a binary stream: that of gRPC, gRPC-Web or Connect, or
 * an AWS event stream. Such a message can end in any byte, and its client may wait for all of it
 * before it sends more. Pure.
 */
#pragma once

#include "base/cursor.h"

enum message_framing {
	MESSAGE_FRAMING_NONE,
	MESSAGE_FRAMING_GRPC, /* a byte of flags, and the length of what follows */
	MESSAGE_FRAMING_AWS, /* the length of the whole message */
};

/* Set `framing`, and leave the other members zero. */
struct message_stream {
	enum message_framing framing;
	uint8_t prefix_length;
	uint8_t prefix[5];
	uint32_t left; /* of the message, after its prefix */
};

enum message_framing message_framing_of(struct span content_type);
/* Takes the next bytes. False if a message is compressed, or the stream is not of that kind. */
bool message_stream_read(struct message_stream *stream, struct span bytes);
/* Whether the bytes so far end with a whole message. */
bool message_stream_is_between_messages(const struct message_stream *stream);
