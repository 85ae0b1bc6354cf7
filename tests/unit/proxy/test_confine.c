/* The proxy's seccomp filter, in a child. tests/proxy/test_process.py has the rest of its limits.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"
#include "proxy/spawn/confine.h"

/* The child's exit status is the line of the first check that failed. */
#define REQUIRE(condition)                                 \
	do {                                               \
		if (!(condition))                          \
			syscall(SYS_exit_group, __LINE__); \
	} while (0)
#define REFUSED(call) REQUIRE((long)(call) == -1 && errno == EPERM)

static void
try_calls(pid_t parent)
{
	REQUIRE(confine_system_calls(&(struct error){0}));
	int tcp = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	REQUIRE(tcp >= 0 && ioctl(tcp, FIONREAD, &(int){0}) == 0);
	REQUIRE(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);

	REFUSED(socket(AF_INET, SOCK_DGRAM, 0));
	REFUSED(socket(AF_INET, SOCK_STREAM, IPPROTO_SCTP));
	REFUSED(socket(AF_UNIX, SOCK_STREAM, 0));
	REFUSED(socket(AF_NETLINK, SOCK_RAW, 0));
	REFUSED(ioctl(tcp, FIOCLEX));
	REFUSED(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	REFUSED(execl("/nonexistent", "nonexistent", NULL));
	REFUSED(kill(parent, 0));
	REFUSED(tgkill(parent, parent, 0));
	REFUSED(unshare(0));
	REFUSED(chdir("/"));
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
	REFUSED(open("/dev/null", O_RDONLY));
	REFUSED(fork());
#endif
	syscall(SYS_exit_group, 0);
}

TEST(the_filter_allows_tcp_sockets_and_no_other_way_out)
{
	pid_t parent = getpid(), child = fork();
	int status = -1;

	if (child == 0)
		try_calls(parent);
	waitpid(child, &status, 0);
	if (status != 0)
		printf("the child ended with status %#x, at line %d\n", status,
		       WEXITSTATUS(status));
	CU_ASSERT_EQUAL(status, 0);
}
