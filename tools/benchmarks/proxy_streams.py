"""The delay of a streamed event through the proxy, and the memory of an idle connection.

The events answer a model call that has a credential, so the proxy reads and searches each. One
thread has both ends. An event's time runs from the server's write until the client has read it,
after a pause in which every program has gone to sleep. That includes both ends' own TLS, so the
proxy adds less. No sample is left out.

An idle connection has had one request and answer, with many headers each. Its memory is what a new
proxy's resident set gains, what the worker says that it holds besides the flow, and what the
kernel's slabs gain. The slabs also have the sockets of the client and the server.
"""

import json
import random
import re
import socket
import ssl
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import quantiles

from h2.connection import H2Connection
from h2.events import ResponseReceived, StreamEnded

from netns_lab.api_client import Api
from netns_lab.metrics import metric

from .common import Ratio
from .forwarding_path import unavailable_reason
from .proxy_path import HAPROXY, MANY_HEADERS, MODEL_HOST, MODEL_PORT, PLAIN_HOST, SALLYPORT
from .proxy_path import SECRET, ProxyPath, proxy_paths

DELAY_MAX = 1000  # microseconds
MEMORY_MAX = 100_000
EVENTS = 500  # in each round
PAUSE_SECONDS = (0.001, 0.01)
IDLE_CONNECTIONS = 500  # of each version
HOLDERS = ("proxy", "worker", "kernel")

_CALL = json.dumps({"model": "claude", "max_tokens": 1000, "stream": True, "messages": []})
_REQUEST = (
    f"POST /v1/messages HTTP/1.1\r\nHost: {MODEL_HOST}:{MODEL_PORT}\r\n"
    f"Content-Length: {len(_CALL)}\r\n\r\n{_CALL}"
)
_RESPONSE = (
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
)


def read_until(end: ssl.SSLSocket, text: str) -> str:
    received = ""
    while text not in received:
        if not (more := end.recv(65536)):
            raise SystemExit(f"A connection ended after {received!r}, before {text!r}.")
        received += more.decode()
    return received


def accept_call(path: ProxyPath, listener: socket.socket) -> ssl.SSLSocket:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path.server.certificate, path.server.key)
    server = context.wrap_socket(listener.accept()[0], server_side=True)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if SECRET not in read_until(server, _CALL):
        raise SystemExit("The model call came without its credential.")
    server.sendall(_RESPONSE.encode())
    return server


def time_events(path: ProxyPath) -> list[float]:
    """In microseconds."""
    times = []
    with path.world.listen("0.0.0.0", MODEL_PORT) as listener, ThreadPoolExecutor() as pool:
        accepting = pool.submit(accept_call, path, listener)
        with path.connect(MODEL_HOST, MODEL_PORT, "http/1.1") as client:
            client.sendall(_REQUEST.encode())
            with accepting.result() as server:
                read_until(client, "\r\n\r\n")
                for number in range(EVENTS):
                    delta = {"type": "text_delta", "text": f" word {number}"}
                    data = json.dumps({"type": "content_block_delta", "index": 0, "delta": delta})
                    event = f"event: content_block_delta\ndata: {data}\n\n"
                    time.sleep(random.uniform(*PAUSE_SECONDS))
                    start = time.perf_counter()
                    server.sendall(f"{len(event):x}\r\n{event}\r\n".encode())
                    read_until(client, event)
                    times.append((time.perf_counter() - start) * 1e6)
    return times


def get_by_http1(client: ssl.SSLSocket) -> bool:
    fields = "".join(f"{name}: {value}\r\n" for name, value in MANY_HEADERS.items())
    client.sendall(f"GET /v1/headers HTTP/1.1\r\nHost: {PLAIN_HOST}\r\n{fields}\r\n".encode())
    return read_until(client, "\r\n\r\nend").startswith("HTTP/1.1 200")


def get_by_http2(client: ssl.SSLSocket) -> bool:
    head = {":method": "GET", ":scheme": "https", ":authority": PLAIN_HOST, ":path": "/v1/headers"}
    session = H2Connection()
    session.initiate_connection()
    session.send_headers(1, list((head | MANY_HEADERS).items()), end_stream=True)
    events: list[object] = []
    while not any(isinstance(event, StreamEnded) for event in events):
        client.sendall(session.data_to_send())
        if not (more := client.recv(65536)):
            return False
        events += session.receive_data(more)
    return any(
        isinstance(e, ResponseReceived) and (b":status", b"200") in e.headers for e in events
    )


def bytes_of(file: str, field: str) -> int:
    [kibibytes] = re.findall(rf"^{field}:\s*(\d+) kB", Path(file).read_text(), re.M)
    return int(kibibytes) * 1024


def memory_used(path: ProxyPath) -> tuple[float, ...]:
    """By each of HOLDERS."""
    return (
        bytes_of(f"/proc/{path.gateway.proxy_pid}/smaps_rollup", "Rss"),
        metric(Api(path.gateway), "pool_used", pool="held_bytes"),
        bytes_of("/proc/meminfo", "Slab"),
    )


def idle_memory(path: ProxyPath) -> dict[str, list[float]]:
    """By protocol, the bytes that one connection takes in each of HOLDERS."""
    sizes = {}
    with ExitStack() as clients:
        for protocol, get in (("http/1.1", get_by_http1), ("h2", get_by_http2)):
            before = memory_used(path)
            for _ in range(IDLE_CONNECTIONS):
                client = clients.enter_context(path.connect(PLAIN_HOST, 443, protocol))
                if not get(client):
                    raise SystemExit(f"A request by {protocol} failed.")
            sizes[protocol] = [
                (b - a) / IDLE_CONNECTIONS for a, b in zip(before, memory_used(path))
            ]
        if (count := path.served()["open"]) != IDLE_CONNECTIONS * len(sizes):
            raise SystemExit(f"The server has {count} of the idle connections.")
    return sizes


def measure(program: Path, rounds: int) -> list[Ratio]:
    if why := unavailable_reason():
        print(f"THE PROXY'S STREAMS NOT TIMED: {why}")
        return []
    times: dict[str, list[float]] = defaultdict(list)
    with proxy_paths(program) as paths:
        for proxy in (HAPROXY, SALLYPORT) * rounds:
            times[proxy] += time_events(paths[proxy])
        sizes = idle_memory(paths[SALLYPORT])

    print(f"{'an event, microseconds':<28}{'median':>10}{'99th':>10}{'longest':>10}")
    for proxy, each in times.items():
        cuts = quantiles(each, n=100)
        print(f"{proxy:<28}{cuts[49]:>10.0f}{cuts[98]:>10.0f}{max(each):>10.0f}")
    print(f"{'an idle connection, kB':<28}" + "".join(f"{holder:>10}" for holder in HOLDERS))
    for protocol, each in sizes.items():
        print(f"{protocol:<28}" + "".join(f"{size / 1e3:>10.1f}" for size in each))
    delay = quantiles(times[SALLYPORT], n=100)[98]
    size = max(sum(each) for each in sizes.values())
    return [
        Ratio("1 ms, against a streamed event's delay (99th)", DELAY_MAX / delay, 1),
        Ratio("100 kB, against an idle connection's memory", MEMORY_MAX / size, 1),
    ]
