#include "cli/watch/lever.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/host/account.h"
#include "cli/host/confine.h"

/* A request is one byte: the side, and this bit. So is the answer, which is true or false. */
#define RAISE 2

static bool
put(int socket, uint8_t byte)
{
	return TEMP_FAILURE_RETRY(send(socket, &byte, 1, MSG_NOSIGNAL)) == 1;
}

static bool
get(int socket, uint8_t *byte)
{
	return TEMP_FAILURE_RETRY(recv(socket, byte, 1, 0)) == 1;
}

/* With the gateway's files it would keep the lock on state_dir. Its signals stay blocked. */
static bool
detach(int socket)
{
	prctl(PR_SET_NAME, "sallyport-links");
	if (setsid() < 0 || dup2(socket, STDIN_FILENO) < 0)
		return false;
	closefrom(STDIN_FILENO + 1);
	return account_keep_only(CAP_NET_ADMIN) && confine_process(&(struct fault){0});
}

static void
serve(int socket, struct carrier carriers[SIDE_COUNT])
{
	bool is_lowered[SIDE_COUNT] = {false};

	for (uint8_t request, ok = true; put(socket, ok) && get(socket, &request);) {
		enum side side = request % SIDE_COUNT;

		ok = carrier_set(&carriers[side], request & RAISE);
		is_lowered[side] = !(request & RAISE) || !ok;
	}
	for (int side = 0; side < SIDE_COUNT; side++) {
		if (is_lowered[side])
			carrier_set(&carriers[side], true);
	}
}

bool
lever_start(struct lever *lever, struct carrier carriers[SIDE_COUNT], struct fault *fault)
{
	int ends[2];
	uint8_t greeting;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return fault_set(fault, "cannot start the link helper: %m");
	pid_t process = fork();

	if (process == 0) {
		if (detach(ends[1]))
			serve(STDIN_FILENO, carriers);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	if (process < 0) {
		close(ends[0]);
		return fault_set(fault, "cannot start the link helper: %m");
	}
	*lever = (struct lever){process, ends[0]};
	return get(lever->socket, &greeting) ||
	       fault_set(fault, "the link helper cannot give up its privileges; "
				"`ports.mirror_link: false` does without it");
}

bool
lever_pull(struct lever *lever, enum side side, bool is_up)
{
	uint8_t ok;

	return put(lever->socket, side | (is_up ? RAISE : 0)) && get(lever->socket, &ok) && ok;
}

void
lever_stop(struct lever *lever)
{
	if (lever->process == 0)
		return;
	close(lever->socket);
	TEMP_FAILURE_RETRY(waitpid(lever->process, NULL, 0));
	lever->process = 0;
}
