/*
 * An HTTP/1 connection that has been upgraded to WebSocket (RFC 6455). Its frames are read only if
 * something needs them: a secret to blank, `request_size`, which bounds each message, or a model
 * API, whose every message is judged as a request. For one proxy thread.
 */
#pragma once

#include "proxy/exchange.h"

struct websocket;

/* Removes from the offer any extension, if that would hide bytes that must be read. */
void websocket_prepare_offer(struct exchange *upgrade);

/* The exchange has had its 101, and stays open until the WebSocket has been freed. */
struct websocket *websocket_create(struct exchange *upgrade);
/* `websocket` may be NULL. */
void websocket_free(struct websocket *websocket);
void websocket_run(struct websocket *websocket);
