/* A kernel interface that is to carry a data port. For the control thread. */
#pragma once

#include "io/device.h"

/*
 * Refuses one that is missing, is not Ethernet, or shows signs of being the host's own: an address,
 * a bridge or bond above it, or a VLAN or macvlan on it. Fills in `link`, whose MTU only rises,
 * and changes nothing else.
 */
bool interface_inspect(const struct device *device, const char *name, struct device_link *link,
		       struct fault *fault);
/* Keeps other gateways off it, for as long as this process lives. */
bool interface_claim(const struct device *device, const char *name, struct fault *fault);
/* Turns off the offloads that change received frames, sets any `mtu` but 0, and brings it up. */
bool interface_prepare(const struct device *device, const char *name, uint32_t mtu,
		       struct fault *fault);
