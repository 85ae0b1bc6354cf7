/*
 * Keeps the host's own frames off an af_packet port, whose sockets bypass the queueing discipline:
 * with one that drops everything, and outlives the process. An nftables egress chain does the same
 * for other ports, but there it would cost every forwarded frame too. For the control thread.
 */
#pragma once

#include "io/device.h"

/* Before the interface's nftables table is replaced. */
bool qdisc_block(const struct device *device, const char *name, struct fault *fault);
/* After that, for any other port: removes what an earlier run may have left. */
void qdisc_unblock(const char *name);
