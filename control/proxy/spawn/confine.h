/* Takes from the proxy all that it does not need to serve connections. For its main thread. */
#pragma once

#include "host/privileges.h"

/*
 * While it is the only thread: leaves the file system, and becomes `user` with no capabilities. No
 * core dump or debugger can read the process afterwards.
 */
bool confine_drop_privileges(const struct system_user *user, struct error *error);
/* Once all threads exist: makes every system call that is not on a short list fail with EPERM. */
bool confine_system_calls(struct error *error);
