#include "policy/prospect.h"

static struct forecast
judge_as(const struct profile *profile, const struct prospect *prospect,
	 const struct destination *to, enum protocol protocol)
{
	struct opening opening = {.protocol = protocol, .name = ""};

	/* RFC 6066, 3: a hello cannot name an address. */
	if (protocol & (PROTOCOL_TLS | PROTOCOL_QUIC) && !prospect->is_address)
		opening.name = prospect->host;
	if (protocol == PROTOCOL_HTTP) {
		opening.name = prospect->host;
		opening.method = prospect->method;
		opening.path = prospect->path;
	}
	if (span_equal(opening.method, span_of_text("CONNECT")))
		return (struct forecast){{.reason = REASON_PROTOCOL_DENIED}, protocol};
	return (struct forecast){judge_opening(profile, to, &opening), protocol};
}

struct forecast
prospect_judge(const struct profile *profile, const struct prospect *prospect,
	       const struct destination *to)
{
	struct forecast forecast = {.ruling = judge_connection(profile, to)};

	if (!forecast.ruling.allowed || forecast.ruling.opaque)
		return forecast;
	if (prospect->protocol != PROTOCOL_NONE)
		return judge_as(profile, prospect, to, prospect->protocol);
	/* A rule pins this address to its name, which the client is yet to give. */
	if (prospect->is_address)
		return forecast;
	bool tls = forecast.ruling.rule->protocols & PROTOCOL_TLS;

	return judge_as(profile, prospect, to, tls ? PROTOCOL_TLS : PROTOCOL_HTTP);
}
