/*
 * Parses HTTP/1 heads (RFC 9112), and rejects whatever two servers could parse differently. Pure.
 */
#pragma once

#include "base/hostname.h"
#include "proto/http_body.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443
#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_METHOD_MAX 24
#define HTTP_STATUS_SWITCHING_PROTOCOLS 101
#define HTTP_STATUS_FINAL_MIN 200 /* a lower status is an interim response */

struct http_request {
	struct span method;
	struct span target;
	struct span path; /* with its query; "/" for an absolute target that has no path */
	struct span version;
	struct span user_agent;
	struct span override_method; /* see proto/http_method_override.h */
	struct span fields; /* the lines after the first */
	bool websocket; /* it offers to upgrade to WebSocket */
	struct http_body body;
	char host[NAME_SIZE]; /* without the port; empty if there is none */
};

struct http_response {
	uint16_t status;
	struct span version;
	struct span phrase; /* after the status; it may hold any bytes */
	struct span fields; /* the lines after the first */
	bool websocket; /* a 101 whose Upgrade is WebSocket alone */
	struct http_body body;
};

/*
 * Looks for the end of a request's head in `stream`, which starts at the request's first byte or at
 * up to two empty lines before it. `*scanned` starts at 0. After PARSE_NEED_MORE, call again with
 * the same start and more bytes: the total work is linear. At PARSE_DONE the head takes `*scanned`
 * bytes.
 *
 * The stream must start with a method (capital letters, '-' and '_') and a space, and its first
 * line must end in an HTTP version. Otherwise the result is PARSE_OTHER_PROTOCOL, from the first
 * byte that shows it.
 */
enum parse_result http_scan_request(uint32_t *scanned, struct span stream);

/*
 * Parses one scanned head. CONNECT and the HTTP/2 preface are PARSE_FORBIDDEN. `host` is filled in
 * whenever it could be parsed, whatever the result.
 */
enum parse_result http_parse_request(struct span head, struct http_request *request);
/* The same for a request that came inside TLS, whose target may also be an https URL. */
enum parse_result http_parse_tls_request(struct span head, struct http_request *request);

/*
 * Parses a host and an optional port (RFC 9110 section 7.2). `name` is unchanged unless they are
 * valid. `*port` is unchanged unless there is one.
 */
bool http_parse_authority(struct span authority, char name[NAME_SIZE], uint16_t *port);
/* Whether a request may have this method: at most HTTP_METHOD_MAX capitals, '-' and '_'. */
bool http_is_method(struct span method);

/* The same two steps for responses, which are parsed as leniently as clients do. */
enum parse_result http_scan_response(uint32_t *scanned, struct span stream);
enum parse_result http_parse_response(struct span head, bool to_head_request,
				      struct http_response *response);
