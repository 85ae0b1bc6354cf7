/*
 * HTTP/1 on both legs of a connection (RFC 9112). Requests go one at a time: the next head is not
 * even parsed until the response before it is complete. For one proxy thread.
 */
#pragma once

#include "proxy/connection.h"

extern const struct http_version http1_version;
