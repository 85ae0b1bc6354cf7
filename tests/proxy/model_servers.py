"""More of the model APIs than the lab's origin starts with, and a client of their WebSocket."""

import gzip
import json
from contextlib import contextmanager
from itertools import count

from netns_lab.origin import Response
from netns_lab.origin_routes import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    WEBSOCKET_CLOSE,
    accept_websocket,
    anthropic_message,
    event_stream,
    json_response,
    openai_chat,
    read_websocket_frame,
    websocket_frame,
)
from netns_lab.wait import until

TEXT, BINARY = 0x81, 0x82  # a whole message's first byte
GEMINI_MODEL = "/v1beta/models/gemini-test"
_numbers = count(1)


def response_events():
    part = {"type": "output_text", "text": "hi", "annotations": []}
    item = {"id": "msg_1", "type": "message", "role": "assistant", "content": [part]}
    response = {"id": f"resp_{next(_numbers)}", "object": "response", "output": [], "usage": None}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    ended = {**response, "status": "completed", "output": [item], "usage": usage}
    return [
        {"type": "response.created", "response": {**response, "status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.completed", "response": ended},
    ]


def responses_websocket(request):
    """Each message is added to the request's `body`, as a line. Answers come in two frames."""
    accept_websocket(request)
    while (frame := read_websocket_frame(request.reader))[0] != WEBSOCKET_CLOSE:
        request.body += frame[1] + b"\n"
        is_valid = "input" in json.loads(frame[1])
        for event in response_events() if is_valid else [{"type": "error", "status": 400}]:
            text = json.dumps(event).encode()
            frames = websocket_frame(0x01, text[:-9]) + websocket_frame(0x80, text[-9:])
            request.connection.sendall(frames)
    request.connection.sendall(websocket_frame(WEBSOCKET_CLOSE, frame[1]))


def responses(request):
    if request.method == "GET":
        return responses_websocket(request)
    events = response_events()
    if request.json.get("stream"):
        return event_stream(*events)
    return json_response(events[-1]["response"])


def gemini(request):
    def chunk(output):
        usage = {"promptTokenCount": INPUT_TOKENS, "totalTokenCount": INPUT_TOKENS + output}
        usage["candidatesTokenCount"] = output
        return {"candidates": [{"content": {"parts": [{"text": "hi"}]}}], "usageMetadata": usage}

    if request.path.endswith(":generateContent"):
        return json_response(chunk(OUTPUT_TOKENS))
    chunks = [chunk(1), chunk(OUTPUT_TOKENS)]
    return event_stream(*chunks) if request.query == "alt=sse" else json_response(chunks)


def calls_a_tool_first(route, change):
    """To the first message of a conversation with tools, the answer is what `change` makes it."""

    def answer(request):
        response = route(request)
        if "tools" not in request.json or len(request.json["messages"]) > 1:
            return response
        change(whole := json.loads(response.body))
        return json_response(whole)

    return answer


def use_tool(message):
    call = {"type": "tool_use", "id": "t", "name": "fetch", "input": {"url": "https://a/"}}
    message.update(content=[call], stop_reason="tool_use")


def call_function(completion):
    call = {"id": "t", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
    completion["choices"][0]["message"]["tool_calls"] = [call]


def gzipped(route):
    """It compresses whatever the request accepts, and sends a few bytes at a time."""

    def answer(request):
        response = route(request)
        body = response.body if isinstance(response.body, bytes) else b"".join(response.body)
        data = gzip.compress(body)
        pieces = (data[at : at + 7] for at in range(0, len(data), 7))
        return Response(pieces, headers={**response.headers, "Content-Encoding": "gzip"})

    return answer


ROUTES = {
    "/v1/messages": calls_a_tool_first(anthropic_message, use_tool),
    "/v1/chat/completions": calls_a_tool_first(openai_chat, call_function),
    "/v1/responses": responses,
    "/v1/messages/count_tokens": lambda _: json_response({"input_tokens": INPUT_TOKENS}),
    "/v1/responses/input_tokens": lambda _: json_response({"input_tokens": INPUT_TOKENS}),
    "/v1/models": lambda _: json_response({"data": [{"id": "listed"}], "has_more": False}),
    f"{GEMINI_MODEL}:generateContent": gemini,
    f"{GEMINI_MODEL}:streamGenerateContent": gemini,
}


def await_usage(box, *totals):
    """Waits until the report's models add up to these requests, input and output."""

    def has_totals():
        models = box.report()["models"]
        keys = ("requests", "input_tokens", "output_tokens")
        return tuple(sum(model[key] for model in models) for key in keys) == totals

    until(has_totals, f"a usage of {totals}")


class ResponsesSocket:
    def __init__(self, connection, reader):
        self.connection, self.reader = connection, reader

    def send(self, message, first_byte=TEXT):
        data = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.connection.sendall(websocket_frame(first_byte, data, b"mask"))

    def receive(self):
        message, first_byte = b"", 0
        while not first_byte & 0x80:
            first_byte, payload = read_websocket_frame(self.reader)
            message += payload
        return json.loads(message)

    def last_event(self):
        """The event that ends the next call."""
        while (event := self.receive())["type"] not in ("response.completed", "error"):
            pass
        return event

    def call(self, message):
        self.send(message)
        return self.last_event()


@contextmanager
def responses_socket(box, host="api.openai.com"):
    fields = [
        f"Host: {host}",
        "Upgrade: websocket",
        "Connection: upgrade",
        "Sec-WebSocket-Version: 13",
        "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==",
        "Sec-WebSocket-Extensions: permessage-deflate",
    ]
    with box.tls(host) as connection, connection.makefile("rb") as reader:
        connection.sendall("\r\n".join(["GET /v1/responses HTTP/1.1", *fields, "", ""]).encode())
        assert b" 101 " in list(iter(reader.readline, b"\r\n"))[0]
        yield ResponsesSocket(connection, reader)
