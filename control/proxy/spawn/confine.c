#include "proxy/spawn/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "host/seccomp.h"

/* A sanitizer reads /proc and the program's files, and stops the threads as a debugger does. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

#define SOCKET_TYPE_MASK 0xf
#define OOM_SCORE_ADJ "500"

/* clang-format off */
static const int allowed[] = {
	SCMP_SYS(read), SCMP_SYS(readv), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(lseek),
	SCMP_SYS(close), SCMP_SYS(fcntl),

	SCMP_SYS(bind), SCMP_SYS(connect), SCMP_SYS(accept4), SCMP_SYS(shutdown),
	SCMP_SYS(recvfrom), SCMP_SYS(recvmsg), SCMP_SYS(sendto), SCMP_SYS(sendmsg),
	SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(getsockname), SCMP_SYS(getpeername),

	SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(epoll_pwait2),
	SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(futex), SCMP_SYS(sched_yield),
	SCMP_SYS(restart_syscall), SCMP_SYS(getpriority), SCMP_SYS(setpriority),

	SCMP_SYS(brk), SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(madvise),
	SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(time), SCMP_SYS(getrandom),

	/* The C library's own: a thread's start and end, malloc's arenas, and abort(). */
	SCMP_SYS(rseq), SCMP_SYS(set_robust_list), SCMP_SYS(sched_getaffinity), SCMP_SYS(getpid),
	SCMP_SYS(gettid), SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
	SCMP_SYS(exit), SCMP_SYS(exit_group),
};

static const int allowed_for_sanitizers[] = {
	SCMP_SYS(open), SCMP_SYS(openat), SCMP_SYS(stat), SCMP_SYS(fstat), SCMP_SYS(newfstatat),
	SCMP_SYS(readlink), SCMP_SYS(readlinkat), SCMP_SYS(getdents), SCMP_SYS(getdents64),
	SCMP_SYS(pread64), SCMP_SYS(pipe), SCMP_SYS(pipe2), SCMP_SYS(sigaltstack), SCMP_SYS(clone),
	SCMP_SYS(ptrace), SCMP_SYS(wait4), SCMP_SYS(prctl), SCMP_SYS(getppid), SCMP_SYS(getrlimit),
	SCMP_SYS(prlimit64), SCMP_SYS(nanosleep), SCMP_SYS(clock_nanosleep),
};
/* clang-format on */

static int
allow_all(scmp_filter_ctx filter, const int *calls, size_t count)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < count; i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
	return result;
}

static int
allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, condition);
}

static int
allow_tcp_socket(scmp_filter_ctx filter, int protocol)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 3,
				SCMP_A0(SCMP_CMP_EQ, AF_INET),
				SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE_MASK, SOCK_STREAM),
				SCMP_A2(SCMP_CMP_EQ, protocol));
}

static int
add_rules(scmp_filter_ctx filter)
{
	const struct scmp_arg_cmp not_executable = SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0);

	return allow_all(filter, allowed, COUNT_OF(allowed))
		?: allow_all(filter, allowed_for_sanitizers,
			     IS_SANITIZED ? COUNT_OF(allowed_for_sanitizers) : 0)
		?: allow_tcp_socket(filter, 0)
		?: allow_tcp_socket(filter, IPPROTO_TCP)
		?: allow_if(filter, SCMP_SYS(mmap), not_executable)
		?: allow_if(filter, SCMP_SYS(mprotect), not_executable)
		?: allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FIONREAD))
		?: allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, SIOCOUTQ))
		?: allow_if(filter, SCMP_SYS(prctl), SCMP_A0(SCMP_CMP_EQ, PR_SET_NAME))
		?: allow_if(filter, SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, getpid()));
}

/* A call that a library adds in a later version fails, and does not end every connection. */
bool
confine_system_calls(struct error *error)
{
	return seccomp_install(SCMP_ACT_ERRNO(EPERM), add_rules, error);
}

/* A thread's folder in /proc is empty for good once the thread has ended. */
static void *
enter_own_folder(void *cause)
{
	*(int *)cause = chroot("/proc/thread-self/fdinfo") == 0 && chdir("/") == 0 ? 0 : errno;
	return NULL;
}

static bool
leave_file_system(struct error *error)
{
	pthread_t thread;
	int cause = 0;
	int result = pthread_create(&thread, NULL, enter_own_folder, &cause)
			     ?: pthread_join(thread, NULL) ?: cause;

	return result == 0 ||
	       error_set(error, "cannot take the file system from the proxy: %s%s",
			 strerror(result), result == EPERM ? "; that takes CAP_SYS_CHROOT" : "");
}

/* Each connection takes two descriptors. When memory runs out, the proxy goes before the gateway.
 */
static void
set_limits(void)
{
	int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	struct rlimit files;

	if (score >= 0) {
		dprintf(score, OOM_SCORE_ADJ);
		close(score);
	}
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

bool
confine_drop_privileges(const struct system_user *user, struct error *error)
{
	set_limits();
	if (!IS_SANITIZED && !leave_file_system(error))
		return false;
	if (privileges_become(user) && prctl(PR_SET_DUMPABLE, 0) == 0)
		return true;
	return error_set(error, "the proxy cannot become uid %u: %m%s", user->uid,
			 errno == EINVAL ? "; create the user " PRIVILEGES_PROXY_USER : "");
}
