"""The routes that the lab's origin starts with. Each model answer reports the usage below."""

import base64
import gzip
import hashlib
import json
import time
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from typing import Any

from .origin import Request, Response, Route

INPUT_TOKENS, OUTPUT_TOKENS = 100, 400
WEBSOCKET_CLOSE = 0x88

_WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455 section 1.3
_EVENTS = {"Content-Type": "text/event-stream"}


def paced(pieces: Iterable[bytes], pause: float) -> Iterator[bytes]:
    for number, piece in enumerate(pieces):
        time.sleep(pause if number else 0)
        yield piece


def json_response(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value).encode(), status, {"Content-Type": "application/json"})


def event_stream(*events: dict[str, Any] | str) -> Response:
    """Server-sent events. One that has a `type` is named for it."""

    def encode(event: dict[str, Any] | str) -> bytes:
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()

    return Response(map(encode, events), headers=_EVENTS)


def echo(request: Request) -> Response:
    """The request's fields as JSON, 7 bytes at a time, and gzipped if that is accepted."""
    data = json.dumps({name.lower(): value for name, value in request.headers.items()}).encode()
    headers = {"Echo": request.headers.get("X-Api-Key", request.headers.get("Authorization", ""))}
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        data, headers["Content-Encoding"] = gzip.compress(data), "gzip"
    return Response(
        paced((data[at : at + 7] for at in range(0, len(data), 7)), 0.001), 200, headers
    )


def drip(request: Request) -> Response:
    """/drip?COUNT,PAUSE sends COUNT events, PAUSE seconds apart."""
    count, _, pause = request.query.partition(",")
    events = (b"data: %d\n\n" % number for number in range(int(count)))
    return Response(paced(events, float(pause or 1)), headers=_EVENTS)


def zeros(request: Request) -> Response:
    """/bytes?SIZE"""
    size, step = int(request.query), 1 << 20
    return Response(bytes(min(step, size - at)) for at in range(0, size, step))


def websocket_frame(first_byte: int, payload: bytes, mask: bytes = b"") -> bytes:
    """`first_byte` has the FIN bit and the opcode. A client gives a mask of four bytes."""
    size = len(payload)
    code, width = (size, 0) if size < 126 else (126, 2) if size < 1 << 16 else (127, 8)
    head = bytes([first_byte, code | (0x80 if mask else 0)]) + size.to_bytes(8)[8 - width :]
    return head + mask + _masked(payload, mask)


def read_websocket_frame(reader: BufferedIOBase) -> tuple[int, bytes]:
    """The first byte and the payload. Raises EOFError at the connection's end."""
    if len(head := reader.read(2)) < 2:
        raise EOFError
    code = head[1] & 0x7F
    size = code if code < 126 else int.from_bytes(reader.read(2 if code == 126 else 8))
    mask = reader.read(4) if head[1] & 0x80 else b""
    return head[0], _masked(reader.read(size), mask)


def _masked(payload: bytes, mask: bytes) -> bytes:
    pad = (mask * (len(payload) // 4 + 1))[: len(payload)]
    return (int.from_bytes(payload) ^ int.from_bytes(pad)).to_bytes(len(payload))


def accept_websocket(request: Request) -> None:
    digest = hashlib.sha1((request.headers["Sec-WebSocket-Key"] + _WEBSOCKET_GUID).encode())
    request.connection.sendall(
        b"HTTP/1.1 101 Lab\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"
        b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(digest.digest())
    )


def websocket_echo(request: Request) -> None:
    """Sends each frame back, and adds its payload to the request's `body`."""
    accept_websocket(request)
    first_byte = 0
    while first_byte != WEBSOCKET_CLOSE:
        first_byte, payload = read_websocket_frame(request.reader)
        request.body += payload
        request.connection.sendall(websocket_frame(first_byte, payload))


def anthropic_message(request: Request) -> Response:
    text = {"type": "text", "text": "hi"}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    end = {"stop_reason": "end_turn", "stop_sequence": None}
    message = {"id": "msg_1", "type": "message", "role": "assistant"}
    message["model"] = request.json.get("model")
    if not request.json.get("stream"):
        return json_response({**message, "content": [text], **end, "usage": usage})
    begun = {**message, "content": [], "usage": {**usage, "output_tokens": 1}}
    return event_stream(
        {"type": "message_start", "message": begun},
        {"type": "content_block_start", "index": 0, "content_block": {**text, "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {**text, "type": "text_delta"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    )


def openai_chat(request: Request) -> Response:
    """As at OpenAI, a stream reports its usage only if it is asked to."""
    asked, message = request.json, {"role": "assistant", "content": "hi"}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    answer = {"id": "chatcmpl-1", "object": "chat.completion", "model": asked.get("model")}
    choice = {"index": 0, "finish_reason": "stop"}
    if not asked.get("stream"):
        return json_response(
            {**answer, "choices": [{**choice, "message": message}], "usage": usage}
        )
    answer["object"] = "chat.completion.chunk"
    chunks: list[dict[str, Any]] = [{**answer, "choices": [{**choice, "delta": message}]}]
    if (asked.get("stream_options") or {}).get("include_usage"):
        chunks.append({**answer, "choices": [], "usage": usage})
    return event_stream(*chunks, "[DONE]")


ROUTES: dict[str, Route] = {
    "/echo": echo,
    "/drip": drip,
    "/bytes": zeros,
    "/digest": lambda request: Response(hashlib.sha256(request.body).hexdigest().encode()),
    "/websocket": websocket_echo,
    "/v1/messages": anthropic_message,
    "/v1/chat/completions": openai_chat,
}
