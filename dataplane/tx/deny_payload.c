#include "tx/deny_payload.h"

#define EDNS_EXTENDED_ERROR 15 /* RFC 8914 */
#define EXTENDED_ERROR_BLOCKED 15
/* Seconds for which a denial is cached: short, as the policy may change. */
#define NEGATIVE_TTL 5

static uint8_t *
put_text(uint8_t *at, const char *text)
{
	return bytes_put(at, text, strlen(text));
}

/* The SOA's owner is the root, which is above every name (RFC 2308 section 3). */
static uint8_t *
put_soa(uint8_t *at)
{
	static const char server[] = "\011sallyport\007invalid";
	static const uint32_t numbers[] = {1, NEGATIVE_TTL, NEGATIVE_TTL, NEGATIVE_TTL,
					   NEGATIVE_TTL};

	*at++ = 0;
	at = bytes_put_u16(bytes_put_u16(at, DNS_TYPE_SOA), DNS_CLASS_IN);
	at = bytes_put_u32(at, NEGATIVE_TTL);
	at = bytes_put_u16(at, sizeof(server) + 1 + sizeof(numbers));
	at = bytes_put(at, server, sizeof(server));
	*at++ = 0;
	for (size_t i = 0; i < COUNT_OF(numbers); i++)
		at = bytes_put_u32(at, numbers[i]);
	return at;
}

static uint8_t *
put_opt(uint8_t *at, enum reason reason)
{
	size_t error_size = sizeof(uint16_t) + strlen(reason_name(reason));

	*at++ = 0;
	at = bytes_put_u16(bytes_put_u16(at, DNS_TYPE_OPT), DNS_UDP_SIZE_MAX);
	at = bytes_put_u32(at, 0);
	if (reason == REASON_NONE)
		return bytes_put_u16(at, 0);
	at = bytes_put_u16(at, 2 * sizeof(uint16_t) + error_size);
	at = bytes_put_u16(bytes_put_u16(at, EDNS_EXTENDED_ERROR), error_size);
	return put_text(bytes_put_u16(at, EXTENDED_ERROR_BLOCKED), reason_name(reason));
}

struct span
deny_payload_dns(uint8_t buf[TX_DATA_MAX], struct span message, const struct dns_query *query,
		 enum dns_rcode rcode, enum reason reason)
{
	const struct dns_head *head = &query->head;
	bool has_soa = rcode != DNS_SERVFAIL;
	bool has_opt = query->udp_size_at != 0;
	uint8_t *at = bytes_put_u16(buf, head->id);

	at = bytes_put_u16(at, DNS_FLAG_RESPONSE | DNS_FLAG_RECURSION_AVAILABLE |
				       (head->flags & DNS_FLAG_RECURSION_DESIRED) | rcode);
	at = bytes_put_u16(bytes_put_u16(at, 1), 0);
	at = bytes_put_u16(bytes_put_u16(at, has_soa), has_opt);
	at = bytes_put(at, message.data + DNS_HEADER_SIZE, head->end - DNS_HEADER_SIZE);
	if (has_soa)
		at = put_soa(at);
	if (has_opt)
		at = put_opt(at, reason);
	return (struct span){buf, at - buf};
}

enum deny_status
deny_payload_status(enum reason reason)
{
	switch (reason) {
	case REASON_LIMIT_TOKENS:
	case REASON_LIMIT_SPEND:
		return DENY_STATUS_PAYMENT_REQUIRED;
	case REASON_LIMIT_REQUEST_SIZE:
		return DENY_STATUS_TOO_LARGE;
	case REASON_LIMIT_REQUEST_RATE:
		return DENY_STATUS_TOO_MANY_REQUESTS;
	case REASON_UPSTREAM_UNTRUSTED:
		return DENY_STATUS_BAD_GATEWAY;
	case REASON_NO_ROOM:
		return DENY_STATUS_UNAVAILABLE;
	default:
		return DENY_STATUS_FORBIDDEN;
	}
}

static uint8_t *
put_status(uint8_t *at, enum reason reason)
{
	if (reason == REASON_LIMIT_REQUEST_SIZE)
		return put_text(at, "HTTP/1.1 413 Content Too Large");
	if (reason != REASON_LIMIT_REQUEST_RATE)
		return put_text(at, "HTTP/1.1 403 Forbidden");
	at = put_text(at, "HTTP/1.1 429 Too Many Requests\r\nRetry-After: ");
	*at++ = '0' + DENY_RETRY_AFTER;
	return at;
}

struct span
deny_payload_http(uint8_t buf[TX_DATA_MAX], enum reason reason, bool reveals)
{
	static const char prefix[] = "Sallyport denied this request: ";
	size_t length = strlen(prefix) + strlen(reason_name(reason)) + 1;
	uint8_t *at = put_text(put_status(buf, reason), "\r\nConnection: close\r\n");

	if (!reveals)
		return (struct span){buf, put_text(at, "Content-Length: 0\r\n\r\n") - buf};
	at = put_text(put_text(at, "Sallyport-Reason: "), reason_name(reason));
	at = put_text(at, "\r\nContent-Type: text/plain\r\nContent-Length: ");
	*at++ = '0' + length / 10;
	*at++ = '0' + length % 10;
	at = put_text(at, "\r\n\r\n");
	at = put_text(put_text(put_text(at, prefix), reason_name(reason)), "\n");
	return (struct span){buf, at - buf};
}
