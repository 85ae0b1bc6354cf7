#include "proxy/credential/message_stream.h"

#include "base/bytes.h"
#include "proto/http_syntax.h"

#define FLAG_CONNECT_END 0x02
#define FLAG_GRPC_WEB_TRAILERS 0x80
#define AWS_MESSAGE_MIN 16 /* two lengths and two checksums */

enum message_framing
message_framing_of(struct span content_type)
{
	if (http_syntax_starts_with(content_type, "application/grpc-web-text"))
		return MESSAGE_FRAMING_NONE;
	if (http_syntax_starts_with(content_type, "application/grpc") ||
	    http_syntax_starts_with(content_type, "application/connect+"))
		return MESSAGE_FRAMING_GRPC;
	if (http_syntax_starts_with(content_type, "application/vnd.amazon.eventstream"))
		return MESSAGE_FRAMING_AWS;
	return MESSAGE_FRAMING_NONE;
}

static bool
start_message(struct message_stream *stream)
{
	const uint8_t *prefix = stream->prefix;

	stream->prefix_length = 0;
	if (stream->framing == MESSAGE_FRAMING_AWS) {
		stream->left = bytes_u32(prefix) - sizeof(stream->prefix);
		return bytes_u32(prefix) >= AWS_MESSAGE_MIN;
	}
	stream->left = bytes_u32(prefix + 1);
	return (prefix[0] & ~(FLAG_CONNECT_END | FLAG_GRPC_WEB_TRAILERS)) == 0;
}

bool
message_stream_read(struct message_stream *stream, struct span bytes)
{
	while (stream->framing != MESSAGE_FRAMING_NONE && bytes.length > 0) {
		size_t taken = min_u64(stream->left, bytes.length);

		stream->left -= taken;
		if (taken == 0)
			stream->prefix[stream->prefix_length++] = bytes.data[taken++];
		if (stream->prefix_length == sizeof(stream->prefix) && !start_message(stream))
			return false;
		bytes = span_after(bytes, taken);
	}
	return true;
}

bool
message_stream_is_between_messages(const struct message_stream *stream)
{
	return stream->framing != MESSAGE_FRAMING_NONE && stream->left == 0 &&
	       stream->prefix_length == 0;
}
