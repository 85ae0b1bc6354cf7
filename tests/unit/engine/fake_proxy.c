#include "fake_proxy.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static void
make_pair(int type, int *own, int *other)
{
	int fds[2];

	if (socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, fds) != 0)
		abort();
	*own = fds[0];
	*other = fds[1];
}

void
fake_proxy_open(struct fake_proxy *proxy, struct proxy_fds *for_worker)
{
	make_pair(SOCK_DGRAM, &proxy->own.tun, &for_worker->tun);
	make_pair(SOCK_STREAM, &proxy->own.socket, &for_worker->socket);
}

void
fake_proxy_close(struct fake_proxy *proxy, const struct proxy_fds *for_worker)
{
	close(proxy->own.tun);
	close(proxy->own.socket);
	close(for_worker->tun);
	close(for_worker->socket);
}

bool
fake_proxy_is_dismissed(const struct fake_proxy *proxy)
{
	return poll(&(struct pollfd){proxy->own.socket, POLLRDHUP}, 1, 0) == 1;
}

bool
fake_proxy_read_message(struct fake_proxy *proxy, struct proxy_message *message)
{
	int fd = proxy->own.socket;

	if (recv(fd, message, sizeof(*message), MSG_PEEK) != sizeof(*message) ||
	    recv(fd, proxy->text, message->size, MSG_PEEK) != message->size ||
	    recv(fd, proxy->text, message->size, 0) != message->size)
		return false;
	size_t length = message->size - sizeof(*message);

	memmove(proxy->text, proxy->text + sizeof(*message), length);
	proxy->text[length] = '\0';
	return true;
}

static struct tun_path
reverse(const struct tun_path *path)
{
	return (struct tun_path){path->far, path->proxy};
}

bool
fake_proxy_read_segment(struct fake_proxy *proxy, struct packet *segment, struct tun_path *path)
{
	ssize_t length = recv(proxy->own.tun, proxy->packet, sizeof(proxy->packet), 0);

	if (length < 0)
		return false;
	if (!tun_parse(segment, path, proxy->packet, length))
		abort();
	*path = reverse(path);
	return true;
}

bool
fake_proxy_send_bytes(int fd, struct span bytes)
{
	return send(fd, bytes.data, bytes.length, MSG_NOSIGNAL) == (ssize_t)bytes.length;
}

bool
fake_proxy_send_message(const struct fake_proxy *proxy, struct proxy_message message,
			const struct span texts[PROXY_TEXT_COUNT])
{
	static uint8_t bytes[PROXY_MESSAGE_MAX];
	uint8_t *at = bytes + sizeof(message);

	for (int i = 0; texts && i < PROXY_TEXT_COUNT; i++) {
		message.lengths[i] = texts[i].length;
		at = bytes_put(at, texts[i].data, texts[i].length);
	}
	message.size = at - bytes;
	memcpy(bytes, &message, sizeof(message));
	return fake_proxy_send_bytes(proxy->own.socket, (struct span){bytes, message.size});
}

bool
fake_proxy_send_segment(const struct fake_proxy *proxy, const struct tun_path *path,
			const struct tx_segment *segment)
{
	static uint8_t bytes[TUN_PACKET_MAX];
	struct tun_path outgoing = reverse(path);
	uint8_t *at = bytes + tun_build_headers(bytes, &outgoing, segment);

	at = bytes_put(at, segment->data.data, segment->data.length);
	return fake_proxy_send_bytes(proxy->own.tun, (struct span){bytes, at - bytes});
}
