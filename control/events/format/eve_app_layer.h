/*
 * Formats an event's application-layer members: TLS, QUIC, HTTP, DNS and nDPI's label. For eve.c,
 * on its thread.
 */
#pragma once

#include "channel/record.h"
#include "events/format/json_writer.h"

void eve_app_write_proto(struct json_writer *out, const struct record *record);
void eve_app_write_ndpi(struct json_writer *out, const struct record *record);
void eve_app_write_tls(struct json_writer *out, const struct record *record);
void eve_app_write_quic(struct json_writer *out, const struct record *record);
void eve_app_write_http(struct json_writer *out, const struct record *record);
/* Writes `alpn` into the `sallyport` object, as Suricata's objects have no such field. */
void eve_app_write_alpn(struct json_writer *out, const struct record *record);
/* Writes into the `sallyport` object what inspection, or a request, adds to it. */
void eve_app_write_request(struct json_writer *out, const struct record *record,
			   int64_t clock_offset);
/* Writes an alert's HTTP request, or its name in `dns` or `tls`, where dashboards expect it. */
void eve_app_write_denied(struct json_writer *out, const struct record *record);

/* Writes `dns`, in version 2 of Suricata's format. */
void eve_app_write_dns(struct json_writer *out, const struct record *record);
