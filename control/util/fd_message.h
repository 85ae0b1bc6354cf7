/* Messages that carry file descriptors, on a Unix socket that keeps boundaries. Any thread. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

#define FD_MESSAGE_FDS_MAX 253 /* the kernel's SCM_MAX_FD */

/* Never waits. The caller still owns the descriptors. False with errno set. */
bool fd_message_send(int socket, const void *data, size_t size, const int *fds, size_t fd_count);
/*
 * Never waits, and returns as recv() does. Each of the `fd_count` descriptors that did not come is
 * -1, and the kernel closes any beyond that count.
 */
ssize_t fd_message_receive(int socket, void *data, size_t size, int *fds, size_t fd_count);
