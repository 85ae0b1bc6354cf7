/* Installs seccomp filters permanently, in every thread, with no_new_privs. Any thread. */
#pragma once

#include <seccomp.h>

#include "base/error.h"

/* `add_rules` returns 0, or a negative errno value. */
bool seccomp_install(uint32_t default_action, int (*add_rules)(scmp_filter_ctx filter),
		     struct error *error);
/* Under this filter a process cannot start programs, or reach into other processes. */
bool seccomp_confine_process(struct error *error);
