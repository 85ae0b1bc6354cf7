"""Conversations through the proxy, in the steps that proxy/connection.c reads."""

import gzip

from support import http

CLIENT, SERVER, CLIENT_REPEATS, SERVER_REPEATS, VERDICT, STALL, END = range(7)
REFUSE, READ_BODY, FORWARD = range(3)
GRAPHQL, MESSAGES, RESPONSES = 1, 3, 8  # enum body_format
KEY, MONITOR, BUDGET, RECORD, REVEAL = 1, 4, 16, 32, 64
DATA, HEADERS, RST_STREAM, SETTINGS, GOAWAY = 0, 1, 3, 4, 7
END_STREAM, END_HEADERS = 1, 4

HOST, SECRET = "api.example.com", b"real-key-0123456789"
CALL = b'{"model":"m","messages":[],"stream":true}'
USAGE = b'{"type":"message","usage":{"input_tokens":1,"output_tokens":2},"a":"%s"}' % SECRET
JSON, CHUNKED = "Content-Type: application/json", "Transfer-Encoding: chunked"


def step(kind: int, data: bytes) -> bytes:
    parts = (data[at : at + 255] for at in range(0, len(data), 255))
    return b"".join(bytes([kind, len(part)]) + part for part in parts)


def verdict(action: int, body_format: int = 0, flags: int = KEY, max_size: int = 0) -> bytes:
    return step(VERDICT, bytes([action, body_format, flags | REVEAL, max_size]))


def message(first_byte: int, payload: bytes, is_masked: bool = False) -> bytes:
    return bytes([first_byte, len(payload) | 128 * is_masked]) + bytes(4 * is_masked) + payload


def http1() -> list[bytes]:
    get = step(CLIENT, http.request(HOST, "/a?key=k", "Range: bytes=1-"))
    packed = gzip.compress(USAGE, mtime=0)
    coded = ("Content-Encoding: gzip", JSON, CHUNKED)
    offer = step(CLIENT, http.websocket_offer(HOST))
    switch = step(SERVER, http.switch())
    create = message(0x81, b'{"type":"response.create","model":"m"}', True)
    return [
        get + verdict(FORWARD) + step(SERVER, http.response(SECRET)) + get + verdict(REFUSE),
        step(CLIENT, http.chunked_post(HOST, b"2\r\nab\r\n0\r\nA: b\r\n\r\n"))
        + verdict(FORWARD, flags=KEY | RECORD, max_size=9)
        + step(SERVER, http.head("HTTP/1.1 103 A", "B: c") + http.head("HTTP/1.0 200 OK"))
        + step(STALL, b"\1")
        + step(SERVER_REPEATS, SECRET * 13)
        + step(STALL, b"\0")
        + step(END, b"\1\1"),
        step(CLIENT, http.request(HOST, "/", "Expect: 100-continue", *coded, method="POST"))
        + verdict(READ_BODY, MESSAGES, MONITOR)
        + step(CLIENT, http.chunks(gzip.compress(CALL, mtime=0)))
        + verdict(FORWARD, MESSAGES, KEY | BUDGET)
        + step(SERVER, http.head("HTTP/1.1 200 OK", *coded) + http.chunks(packed)),
        step(CLIENT, http.request(HOST, "/", JSON, "Content-Length: 120000", method="POST"))
        + step(CLIENT_REPEATS, b" " * 200)
        + verdict(READ_BODY, GRAPHQL),
        offer
        + verdict(FORWARD, max_size=5)
        + switch
        + step(SERVER, message(1, SECRET[:9]) + message(0x89, SECRET) + message(0x80, SECRET[9:]))
        + step(CLIENT, message(0x82, b"abc", True) + message(0x82, b"abcdef", True)),
        offer
        + verdict(FORWARD, RESPONSES)
        + switch
        + step(CLIENT, create * 3 + message(0x88, b"", True))
        + verdict(READ_BODY, RESPONSES)
        + verdict(FORWARD, RESPONSES, KEY | BUDGET)
        + verdict(READ_BODY, RESPONSES)
        + step(SERVER, message(0x81, b'{"type":"response.completed","response":{"usage":{}}}'))
        + verdict(REFUSE),
        offer + verdict(FORWARD, flags=0) + switch + step(CLIENT, create) + step(END, b"\0\2"),
    ]


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def headers(stream: int, flags: int, *fields: str) -> bytes:
    """Each field is "name value", and is written as a literal."""
    texts = (field.encode().partition(b" ") for field in fields)
    block = b"".join(b"\0%c%s%c%s" % (len(a), a, len(b), b) for a, _, b in texts)
    return frame(HEADERS, flags | END_HEADERS, stream, block)


def request(stream: int, method: str, flags: int, *fields: str) -> bytes:
    start = (f":method {method}", ":scheme https", f":authority {HOST}", ":path /a")
    return step(CLIENT, headers(stream, flags, *start, *fields))


def http2() -> list[bytes]:
    one_at_a_time = frame(SETTINGS, 0, 0, b"\0\3\0\0\0\1")
    start = step(CLIENT, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0))
    start += step(SERVER, one_at_a_time)
    gets = start + b"".join(request(n, "GET", END_STREAM) for n in (1, 3, 5))
    answer = headers(1, 0, ":status 103") + headers(1, 0, ":status 200") + frame(DATA, 0, 1, SECRET)
    coded = ("content-type application/json", "content-encoding gzip")
    return [
        gets
        + verdict(FORWARD) * 2
        + verdict(REFUSE)
        + step(SERVER, answer + headers(1, END_STREAM, "grpc-status 0"))
        + step(CLIENT, frame(RST_STREAM, 0, 3, bytes(4))),
        gets
        + verdict(FORWARD) * 2
        + step(SERVER, frame(GOAWAY, 0, 0, bytes(8)))
        + verdict(FORWARD),
        gets + verdict(FORWARD) + step(SERVER, answer) + step(END, b"\1\3"),
        start
        + request(1, "POST", 0, "te trailers")
        + verdict(FORWARD, flags=KEY | RECORD)
        + step(STALL, b"\2")
        + step(CLIENT_REPEATS, frame(DATA, 0, 1, bytes(100)))
        + step(SERVER, answer)
        + step(SERVER_REPEATS, frame(DATA, 0, 1, SECRET * 10))
        + step(STALL, b"\0")
        + step(CLIENT, headers(1, END_STREAM, "x-api-key k")),
        start
        + request(1, "POST", 0, "expect 100-continue", *coded)
        + verdict(READ_BODY, MESSAGES)
        + step(CLIENT, frame(DATA, END_STREAM, 1, gzip.compress(CALL, mtime=0)))
        + verdict(FORWARD, MESSAGES, KEY | BUDGET)
        + step(SERVER, headers(1, 0, ":status 200", *coded))
        + step(SERVER, frame(DATA, END_STREAM, 1, gzip.compress(USAGE, mtime=0))),
    ]


def seeds() -> dict[str, list[bytes]]:
    return {"proxy_http1": http1(), "proxy_http2": http2()}
