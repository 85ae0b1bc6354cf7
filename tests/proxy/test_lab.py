"""The lab's servers, through rules that do not decrypt: other tests rely on what they record."""

import hashlib

import pytest

from netns_lab import address_plan as plan
from netns_lab.origin_routes import read_websocket_frame, websocket_frame
from netns_lab.proxy_lab import DIRECT_PORT, UNCERTIFIED
from proxy.common import HOST, SITE, VERSIONS, targets

CURL_UNVERIFIED = 60


@pytest.mark.parametrize("version", VERSIONS)
def test_a_bare_host_is_not_decrypted_and_reaches_the_origin(lab, origin, new_box, version):
    box = new_box(HOST)
    assert box.fetch(SITE).exit_status == CURL_UNVERIFIED and not origin.requests
    body = b"x" * 100_000
    reply = box.post(f"{SITE}/digest?a", body, VERSIONS[version], "--cacert", lab.root.certificate)
    assert (reply.version, reply.text) == (version, hashlib.sha256(body).hexdigest())
    (request,) = origin.requests
    assert (request.target, request.body, request.headers["host"]) == ("/digest?a", body, HOST)
    assert request.version.startswith(f"HTTP/{version}") and request.client == box.machine.address


def test_the_origin_is_reached_directly_over_ipv6_and_by_websocket(lab, origin, new_box):
    box = new_box({"host": HOST, "ports": [443, DIRECT_PORT]}, plan.SIX, UNCERTIFIED)
    root = lab.root.certificate
    assert box.fetch(f"{SITE}:{DIRECT_PORT}/echo", trust=root).json["accept"] == "*/*"
    assert box.fetch(f"https://{plan.SIX}/bytes?3000000", trust=root).body == bytes(3_000_000)
    assert origin.requests[-1].client == box.machine.address6
    assert box.fetch(f"https://{UNCERTIFIED}/", trust=root).exit_status == CURL_UNVERIFIED
    with box.tls(trust=root) as client, client.makefile("rb") as reader:
        fields = (
            f"Host: {HOST}\r\nUpgrade: websocket\r\nConnection: upgrade\r\nSec-WebSocket-Key: a"
        )
        client.sendall(f"GET /websocket HTTP/1.1\r\n{fields}\r\n\r\n".encode())
        assert b" 101 " in list(iter(reader.readline, b"\r\n"))[0]
        client.sendall(websocket_frame(0x81, b"ping" * 50, b"mask"))
        assert read_websocket_frame(reader) == (0x81, b"ping" * 50)
    assert [target for _, target in targets(origin)] == ["/echo", "/bytes?3000000", "/websocket"]
