/*
 * HTTP/2 on both legs of a connection (RFC 9113), through a session of nghttp2 for each. Only
 * requests, responses, resets and GOAWAY pass from one leg to the other: PING, SETTINGS,
 * priorities, push, ALTSVC and ORIGIN end at the proxy. For one proxy thread.
 */
#pragma once

#include "proxy/connection.h"

/* That a client may have open on one connection. Those beyond the server's own limit wait. */
#define HTTP2_STREAMS_MAX 256

extern const struct http_version http2_version;
