"""First inputs for the targets of parsers/models.c. Their first byte chooses the API."""

import json
import struct
from base64 import b64encode

MESSAGES, CHAT, COMPLETIONS, RESPONSES, GEMINI = 0, 2, 3, 5, 7
WEBSOCKET, WHOLE = 0x40, 0x80

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\1\0\0\0\1\0"
JPEG = b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08\1\0\1\0"
PDF = b"%PDF-1.7"


def text(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"


def call(choice: int, body: object, target: str = "/v1/a?alt=sse") -> bytes:
    return bytes([choice, len(target)]) + target.encode() + text(body)


def calls() -> list[bytes]:
    source = {"type": "base64", "media_type": "image/png", "data": b64encode(PNG).decode()}
    blocks = [{"type": "image", "source": source}, {"type": "tool_use", "input": {"url": "a:b"}}]
    tools = [{"type": "web_search_20250305", "max_uses": 2}, {"type": "bash_20250124"}]
    parts = [
        {"image_url": {"url": data_url("image/jpeg", JPEG)}},
        {"file": {"file_data": data_url("application/pdf", PDF), "file_id": "f"}},
        {"input_audio": {"data": "AAAA"}, "audio": {"id": "a"}},
    ]
    items = [{"id": "a"}, {"type": "reasoning", "id": "b"}, {"type": "a", "url": "https://a"}]
    shell = {"type": "shell", "environment": {"type": "local"}}
    linked = {"fileData": {"fileUri": "files/a", "mimeType": "image/png"}}
    return [
        call(MESSAGES, {"model": "é\ud800", "messages": [{"content": blocks}], "tools": tools}),
        call(MESSAGES, {"fallbacks": [{"model": "b", "max_tokens": 5}]}, "/model/a%3A0/invoke"),
        call(MESSAGES, {"context_management": {"edits": [{"type": "compact"}]}, "tools": tools}),
        call(MESSAGES, {"thread": {"previous_message_id": "m"}, "messages": blocks}),
        call(CHAT, {"model": "a:online", "models": ["b"], "messages": parts, "stream": True}),
        call(CHAT, {"stream": True, "stream_options": {"include_usage": False}, "n_predict": -1}),
        call(CHAT, {"plugins": [{"id": "web", "enabled": True}], "extra_body": {"n": 2.0}}),
        call(COMPLETIONS, {"prompt": ["a", [1]], "best_of": 2, "max_tokens": None}),
        call(RESPONSES, {"input": items, "prompt": {"variables": {"a": parts[0]}}}),
        call(RESPONSES, {"tools": [{"type": "namespace", "tools": [shell]}]}, "/responses/compact"),
        call(RESPONSES | WEBSOCKET, {"type": "response.create", "previous_response_id": "r"}),
        call(GEMINI, {"contents": linked, "tools": {"googleSearch": {}}}, "/models/a:b"),
        call(GEMINI, {"generationConfig": {"candidateCount": 2, "max_output_tokens": 0}}),
    ]


def answers() -> list[bytes]:
    def stream(*events: object) -> bytes:
        return b"".join(b"event: e\r\ndata: " + text(event) + b"\n\n" for event in events)

    usage = {"input_tokens": 1, "output_tokens": 2, "iterations": [{"input_tokens": 3}]}
    chat = {"prompt_tokens": 9, "total_tokens": 12, "prompt_tokens_details": {"cached_tokens": 4}}
    start = {"type": "message_start", "message": {"id": "m", "usage": usage}}
    ended = {"type": "response.completed", "response": {"id": "r", "usage": usage}}
    gemini = {"usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 5}}
    payload = text({"bytes": b64encode(text(start)).decode()})
    return [
        bytes([MESSAGES]) + struct.pack(">II5x", len(payload) + 17, 1) + payload + bytes(4),
        bytes([MESSAGES | WHOLE]) + stream(start, {"type": "message_delta", "usage": usage}),
        bytes([CHAT]) + stream({"a": [[[[[[['\\"]']]]]]]], "usage": chat}) + b"data: [DONE]",
        bytes([RESPONSES]) + text({"id": "r", "status": "queued", "usage": usage}),
        bytes([RESPONSES | WEBSOCKET]) + text(ended) + text({"type": "error"}),
        bytes([GEMINI | WHOLE]) + text([gemini, {"error": {"message": "m"}}]),
    ]


def seeds() -> dict[str, list[bytes]]:
    return {
        "strict_json": [
            text({"a": [1.5e30, -1, None, True], "é😀\n": {"": "\0"}}),
            '["é"]'.encode(),
        ],
        "model_request": calls(),
        "model_usage": answers(),
        "image_size": [PNG, JPEG],
    }
