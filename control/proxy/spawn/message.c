#include "proxy/spawn/message.h"

#include <stdio.h>

#include "util/fd_message.h"

#define HEADER_SIZE offsetof(struct spawn_message, text)

static void
send_text(int socket, struct spawn_message *message, const char *text)
{
	snprintf(message->text, sizeof(message->text), "%s", text);
	fd_message_send(socket, message, HEADER_SIZE + strlen(message->text), NULL, 0);
}

void
spawn_message_send_error(int socket, const char *text)
{
	send_text(socket, &(struct spawn_message){SPAWN_ERROR}, text);
}

void
spawn_message_send_authority(int socket, const char *certificates, uint64_t expires)
{
	send_text(socket, &(struct spawn_message){SPAWN_AUTHORITY, expires}, certificates);
}

bool
spawn_message_send(int socket, enum spawn_message_type type, const int *fds, size_t fd_count)
{
	return fd_message_send(socket, &(struct spawn_message){type}, HEADER_SIZE, fds, fd_count);
}
