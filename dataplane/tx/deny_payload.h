/* Builds the DNS answer or the HTTP response that tells a client of a denial. Pure. */
#pragma once

#include "base/reason.h"
#include "proto/dns.h"
#include "tx/build.h"

/* In seconds. `request_rate` is at least 1, so it has room for a request again by then. */
#define DENY_RETRY_AFTER 1

enum deny_status {
	DENY_STATUS_PAYMENT_REQUIRED = 402,
	DENY_STATUS_FORBIDDEN = 403,
	DENY_STATUS_TOO_LARGE = 413,
	DENY_STATUS_MISDIRECTED = 421,
	DENY_STATUS_TOO_MANY_REQUESTS = 429,
	DENY_STATUS_BAD_GATEWAY = 502,
	DENY_STATUS_UNAVAILABLE = 503,
};

/*
 * The answer to `query`, whose bytes are `message`. It states `reason`, unless that is REASON_NONE.
 */
struct span deny_payload_dns(uint8_t buf[TX_DATA_MAX], struct span message,
			     const struct dns_query *query, enum dns_rcode rcode,
			     enum reason reason);
/* The status with which an inspected request is refused. */
enum deny_status deny_payload_status(enum reason reason);
/* The response to a plain HTTP request. It states `reason` only if it `reveals`. */
struct span deny_payload_http(uint8_t buf[TX_DATA_MAX], enum reason reason, bool reveals);
