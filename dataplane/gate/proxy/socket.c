#include "gate/proxy/socket.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/bytes.h"

void
proxy_socket_set_fd(struct proxy_socket *socket, int fd)
{
	socket->fd = fd;
	socket->is_open = fd >= 0;
	socket->is_blocked = false;
	socket->input_start = socket->input_end = socket->output_end = 0;
}

void
proxy_socket_close(struct proxy_socket *socket)
{
	if (socket->is_open)
		shutdown(socket->fd, SHUT_RDWR);
	proxy_socket_set_fd(socket, -1);
}

void
proxy_socket_send(struct proxy_socket *socket, const struct proxy_message *message,
		  const struct span texts[PROXY_TEXT_COUNT])
{
	struct proxy_message header = *message;

	header.size = sizeof(header);
	for (int i = 0; i < PROXY_TEXT_COUNT; i++) {
		header.lengths[i] = texts ? texts[i].length : 0;
		header.size += header.lengths[i];
	}
	if (header.size > sizeof(socket->output) - socket->output_end)
		proxy_socket_close(socket);
	if (!socket->is_open)
		return;
	uint8_t *at = bytes_put(socket->output + socket->output_end, &header, sizeof(header));

	for (int i = 0; texts && i < PROXY_TEXT_COUNT; i++)
		at = bytes_put(at, texts[i].data, texts[i].length);
	socket->output_end += header.size;
}

/* The bytes that a call has moved. Its failure, or the end of the stream, closes the socket. */
static size_t
transferred(struct proxy_socket *socket, ssize_t result)
{
	if (result > 0)
		return result;
	if (result == 0 || (errno != EAGAIN && errno != EINTR))
		proxy_socket_close(socket);
	return 0;
}

void
proxy_socket_flush(struct proxy_socket *socket)
{
	if (!socket->output_end)
		return;
	size_t sent = transferred(socket, send(socket->fd, socket->output, socket->output_end,
					       MSG_DONTWAIT | MSG_NOSIGNAL));

	socket->output_end -= sent;
	socket->is_blocked = socket->output_end > 0;
	if (sent)
		memmove(socket->output, socket->output + sent, socket->output_end);
}

void
proxy_socket_read(struct proxy_socket *socket)
{
	size_t unread = socket->input_end - socket->input_start;

	if (!socket->is_open || unread >= PROXY_MESSAGE_MAX)
		return;
	memmove(socket->input, socket->input + socket->input_start, unread);
	socket->input_start = 0;
	socket->input_end = unread;
	size_t received = transferred(socket, recv(socket->fd, socket->input + unread,
						   sizeof(socket->input) - unread, MSG_DONTWAIT));

	socket->input_end += received;
}

bool
proxy_socket_next(struct proxy_socket *socket, struct proxy_message *message,
		  struct span texts[PROXY_TEXT_COUNT])
{
	struct span unread = {socket->input + socket->input_start,
			      socket->input_end - socket->input_start};
	uint64_t size = sizeof(*message);

	if (unread.length < size)
		return false;
	memcpy(message, unread.data, size);
	for (int i = 0; i < PROXY_TEXT_COUNT; i++)
		size += message->lengths[i];
	if (size != message->size || size > PROXY_MESSAGE_MAX) {
		proxy_socket_close(socket);
		return false;
	}
	if (unread.length < size)
		return false;
	struct cursor rest = cursor_over(span_after(unread, sizeof(*message)));

	for (int i = 0; i < PROXY_TEXT_COUNT; i++)
		texts[i] = cursor_take(&rest, message->lengths[i]);
	socket->input_start += size;
	return true;
}
