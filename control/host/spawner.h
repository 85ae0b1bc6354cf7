/*
 * The root helper, `sallyport-spawn`. It keeps the privileges that the gateway drops, reads the
 * secrets, and starts the processes that need them. It has one thread and serves requests in order.
 * A request is only a number and a socket, so the gateway cannot name a file or a program. Any of
 * the gateway's threads may send one, and none waits for a reply.
 */
#pragma once

#include <sys/stat.h>

#include "config/config.h"
#include "host/privileges.h"

#define SPAWNER_SERVICES_MAX 2
#define SPAWNER_CHILD_FD (STDERR_FILENO + 1)

/* The root helper keeps these as they were at the gateway's start. */
struct spawner_options {
	const char *config_path;
	const struct config *config;
	struct system_user user; /* the gateway's */
	const struct spawner_service *services[SPAWNER_SERVICES_MAX];
};

/* One kind of process that the root helper starts. Its functions run in the root helper. */
struct spawner_service {
	void (*start)(const struct spawner_options *options);
	/* `socket` came with the request, or is -1. It is closed after the call. */
	void (*serve)(uint8_t request, int socket);
	/* These two may be NULL. The first is called for every child, of any service. */
	void (*on_child_exit)(pid_t child, int status);
	void (*stop)(void);
};

/* All zeros is one that is not running. */
struct spawner {
	struct spawner_options options;
	pid_t process;
	int socket;
};

/* Call it before any thread exists, before DPDK starts, and before privileges are dropped. */
bool spawner_start(struct spawner *spawner, const struct spawner_options *options,
		   struct error *error);
/* Call it once the sockets to its children are closed. It waits a moment for them to end. */
void spawner_stop(struct spawner *spawner);

void spawner_send(const struct spawner *spawner, const struct spawner_service *service,
		  uint8_t request);
/* Sends a request with one end of a new socket pair of that type. Returns the other end, or -1. */
int spawner_connect(const struct spawner *spawner, const struct spawner_service *service,
		    uint8_t request, int type, struct error *error);

/*
 * For a service: parses the configuration file again, and sets `file` to its status. NULL with an
 * error that quotes nothing of the file.
 */
const struct node *spawner_read_config(const char *path, const struct system_user *user,
				       struct reader *reader, struct stat *file,
				       struct error *error);

/*
 * For a child of the root helper. Keeps only standard error, and `fds` from SPAWNER_CHILD_FD on,
 * which are closed on exec. It ends the process on failure.
 */
void spawner_keep_descriptors(const int *fds, int count);
