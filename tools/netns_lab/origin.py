"""An HTTP/1.1 server that records what it receives, and answers as a test tells it to.

It runs in threads of the calling process, on listeners of the lab's world. `Origin.routes` maps a
path to a function from a Request to a Response; origin_routes.py has those that it starts with.
"""

import json
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.client import parse_headers
from io import BufferedReader
from typing import Any


@dataclass
class Request:
    """It is recorded when its head has come, and `body` grows as that arrives."""

    method: str
    target: str
    headers: Message  # any letter case finds a field; get_all() finds repeated ones
    version: str  # as the first server got it: HTTP/1.1 or HTTP/2.0
    client: str  # the address that the first server saw
    connection: socket.socket = field(repr=False)
    reader: BufferedReader = field(repr=False)
    body: bytearray = field(default_factory=bytearray, repr=False)
    is_complete: bool = False
    trailers: Message = field(default_factory=Message)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Response:
    """Bytes are sent with a length, and an iterable's items as chunks, each when it is made."""

    body: bytes | Iterable[bytes] = b""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


# A route that returns None has used the request's `connection` itself, which is then closed.
Route = Callable[[Request], Response | None]


def _read_into(request: Request, size: int) -> None:
    while size > 0:
        if not (piece := request.reader.read1(min(size, 1 << 20))):
            raise EOFError
        request.body += piece
        size -= len(piece)


def _read_body(request: Request) -> None:
    if request.headers.get("Expect", "").lower() == "100-continue":
        request.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    if "chunked" in request.headers.get("Transfer-Encoding", "").lower():
        while size := int(request.reader.readline().partition(b";")[0], 16):
            _read_into(request, size)
            request.reader.readline()
        request.trailers = parse_headers(request.reader)
    else:
        _read_into(request, int(request.headers.get("Content-Length", 0)))
    request.is_complete = True


def _encode(request: Request, response: Response) -> Iterator[bytes]:
    body = response.body
    framing = (
        f"Content-Length: {len(body)}" if isinstance(body, bytes) else "Transfer-Encoding: chunked"
    )
    fields = (f"{name}: {value}" for name, value in response.headers.items())
    yield "\r\n".join((f"HTTP/1.1 {response.status} Lab", *fields, framing, "", "")).encode()
    if request.method == "HEAD":
        return
    if isinstance(body, bytes):
        yield body
    else:
        yield from (b"%x\r\n%s\r\n" % (len(piece), piece) for piece in body if piece)
        yield b"0\r\n\r\n"


class Origin:
    def __init__(self, routes: Mapping[str, Route]) -> None:
        self.routes = dict(routes)  # any other path is answered with 200 and "hello"
        self.requests: list[Request] = []
        self._listeners: list[socket.socket] = []

    def serve(self, listener: socket.socket, tls: ssl.SSLContext | None = None) -> None:
        listener.settimeout(None)
        listener.listen(1024)
        self._listeners.append(listener)
        threading.Thread(target=self._accept, args=(listener, tls), daemon=True).start()

    def close(self) -> None:
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def _accept(self, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        with suppress(OSError):
            while True:
                connection, (client, *_) = listener.accept()
                arguments = (connection, client, tls)
                threading.Thread(target=self._converse, args=arguments, daemon=True).start()

    def _converse(self, connection: socket.socket, client: str, tls: ssl.SSLContext | None) -> None:
        with suppress(OSError, EOFError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection = tls.wrap_socket(connection, server_side=True) if tls else connection
            with connection, connection.makefile("rb") as reader:
                while self._answer(connection, reader, client):
                    pass

    def _answer(self, connection: socket.socket, reader: BufferedReader, client: str) -> bool:
        if not (line := reader.readline()):
            return False
        method, target, version = line.decode("latin-1").split()
        headers = parse_headers(reader)
        version, client = headers.get("Lab-Version", version), headers.get("Lab-Client", client)
        del headers["Lab-Version"], headers["Lab-Client"]
        request = Request(method, target, headers, version, client, connection, reader)
        self.requests.append(request)
        try:
            _read_body(request)
        except ValueError:  # the connection ended inside a chunked body
            return False
        response = self.routes.get(request.path, lambda _: Response(b"hello"))(request)
        for piece in _encode(request, response) if response else ():
            connection.sendall(piece)
        return response is not None and headers.get("Connection", "").lower() != "close"
