/*
 * Cuts the host's own network stack off from a data port, with an nftables table that outlives the
 * process. Packet sockets and XDP see frames before its ingress drop, and its egress drop lets only
 * the gateway's frames by. A port that bypasses the qdisc has cli/host/qdisc.h in place of the
 * latter. For the control thread.
 */
#pragma once

#include "io/device.h"

/* Replaces the interface's earlier table, if it has one, with no gap in between. */
bool seal_interface(const struct device *device, const char *name, struct fault *fault);
