#include "util/fd_message.h"

#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(FD_MESSAGE_FDS_MAX * sizeof(int))];
};

bool
fd_message_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count)
{
	union control control = {.bytes = {0}};
	struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};

	if (fd_count > 0) {
		control.header =
			(struct cmsghdr){CMSG_LEN(fd_count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
		memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

ssize_t
fd_message_receive(int socket, void *data, size_t size, int *fds, size_t fd_count)
{
	union control control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){data, size},
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_LEN(fd_count * sizeof(int)),
	};
	ssize_t received = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	for (size_t i = 0; i < fd_count; i++)
		fds[i] = -1;
	if (received >= 0 && fd_count > 0 && CMSG_FIRSTHDR(&message) != NULL &&
	    control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, control.bytes + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
	return received;
}
