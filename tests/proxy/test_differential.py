"""Given the bytes that the proxy forwarded, nginx and Node read just the requests that were judged.

`SALLYPORT_SEED` chooses other mutants.
"""

import os
import random
import re
import subprocess
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from netns_lab.wait import until
from proxy.peers import RULE
from replay import mutators
from replay.real_servers import Nginx, Node
from support import http
from support.lab import ALLOWED

pytestmark = pytest.mark.slow

SEED = os.environ.get("SALLYPORT_SEED", "1")
CASES = 1000
NAMES = [ALLOWED]


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    pem = folder / "any.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem]
    command = ["openssl", "req", "-x509", *key, "-subj", "/CN=any", "-out", pem]
    subprocess.run(command, check=True, capture_output=True)
    with Nginx(folder, []) as nginx, Node(folder) as node:
        yield {"nginx": nginx, "Node": node}


def answer_all(peer):
    """Answers each request, and returns all the bytes that came."""
    stream, receive = bytearray(), peer.receive

    def record():
        had = len(peer.unread)
        more = receive()
        stream.extend(peer.unread[had:])
        return more

    peer.receive = record
    with suppress(EOFError, ConnectionError):
        while peer.read_message():
            peer.send(http.response(status="204 No Content"))
    peer.read_rest()
    peer.socket.close()
    return bytes(stream)


def forward(server, box, context, messages, pool):
    """The client's port, and the bytes that reached the server."""
    client = server.dial(box, context, ALLOWED).handshake()
    port = client.socket.getsockname()[1]
    forwarded = pool.submit(answer_all, server.accept())
    client.send(b"".join(messages))
    client.finish()
    client.read_rest()
    client.socket.close()
    return port, forwarded.result()


def test_servers_read_the_judged_name_and_path_in_every_forwarded_request(new_box, server, readers):
    limits = {"connections_per_host": 10 * CASES, "connection_rate": 10 * CASES}
    box = new_box({**RULE, "host": ALLOWED}, limits=limits)
    rng, context = random.Random(SEED), server.client_context("http/1.1")
    cases = [
        [
            re.sub(rb"(?i)" + re.escape(mutators.SECOND.encode()), ALLOWED.encode(), each)
            for each in case
        ]
        for case in (mutators.requests(rng) for _ in range(CASES))
    ]
    with ThreadPoolExecutor(1) as pool:
        results = [forward(server, box, context, messages, pool) for messages in cases]
        port, _ = forward(server, box, context, [http.request(ALLOWED, "/end")], pool)
    until(lambda: box.events(event_type="http", src_port=port), "the last event")
    judged, streams = defaultdict(list), defaultdict(list)
    for event in box.events(event_type="http", verdict="allow"):
        judged[event["src_port"]].append(event["http"]["url"])
    for port, stream in results:
        streams[port] += [stream] if stream else []

    counts, disagreements = Counter(), []
    for port, stream in ((port, each) for port in streams for each in streams[port]):
        counts["forwarded"] += 1
        allowed = {(ALLOWED, url.encode("ascii", "ignore")) for url in judged[port]}
        for title, reader in readers.items():
            read = [
                (
                    re.sub(r"\.?(:\d+)?\Z", "", name.lower(), count=1),
                    target.partition("?")[0].encode("ascii", "ignore"),
                )
                for name, target in reader.read_requests(stream)
            ]
            counts[title] += bool(read)
            counts[f"{title}, to the end"] += (ALLOWED, b"/last") in read
            if not set(read) <= allowed:
                disagreements.append((title, read, allowed, stream))
    print(dict(counts), *disagreements[:10], sep="\n")
    assert not disagreements, f"{len(disagreements)} under SALLYPORT_SEED={SEED}"
    assert CASES / 8 < counts["forwarded"] < CASES * 4 / 5
    assert min(counts.values()) > counts["forwarded"] / 4, counts
