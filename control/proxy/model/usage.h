/*
 * Reads the usage that a provider reports for one call, as the answer streams past. It keeps none
 * of the answer, so it delays nothing, and takes under 2 kB for an answer of any size. One thread
 * at a time may use a reader.
 */
#pragma once

#include "policy/request_body.h"
#include "proxy/http/head.h"

struct usage_reader;

/*
 * For an HTTP response with this final head. The body must be fed without its content coding. Bytes
 * that are not the API's JSON, compressed ones included, give no final usage.
 */
struct usage_reader *usage_reader_create(enum body_format format, const struct http_head *response);
/*
 * For a call on a WebSocket. Nothing in an error event says which call it ends, so the caller must
 * hold the next call back until usage_reader_end_message() has returned true for this one.
 */
struct usage_reader *usage_reader_create_for_websocket(enum body_format format);

/* The next bytes of the body, or of a message from the server. They may be split anywhere. */
void usage_reader_feed(struct usage_reader *reader, struct span bytes);
/* Ends a message from the server. Returns whether that message ended the call. */
bool usage_reader_end_message(struct usage_reader *reader);

/* Frees the reader. `is_whole` says that the HTTP body reached its proper end. */
struct model_usage usage_reader_finish(struct usage_reader *reader, bool is_whole);
