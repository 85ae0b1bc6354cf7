"""A sandbox learns nothing of a secret from a server that repeats it, however it asks."""

import base64
import gzip
import json
import random
import re
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest

from netns_lab.origin import Response
from netns_lab.origin_routes import accept_websocket, paced, read_websocket_frame, websocket_frame
from netns_lab.proxy_lab import DIRECT_PORT
from proxy.common import HOST, SECRETS, SITE, VERSIONS

SECRET = "sk/real+secret=0123456789~?>abcdef"
BLANK = "*" * len(SECRET)
GRPC_PORT, GRPC_ECHO = 9443, Path(__file__).with_name("grpc_echo.mjs")
RULE = {"host": HOST, "credential": "odd", "ports": [443, DIRECT_PORT, GRPC_PORT]}
# Through nginx with each version of HTTP, and straight to the origin.
WAYS = {
    **{version: (SITE, option) for version, option in VERSIONS.items()},
    "direct": (f"{SITE}:{DIRECT_PORT}", "--http1.1"),
}


def configure(lab):
    lab.add_credential("odd", SECRET, header="x-api-key", hosts=[HOST])


def forms_of(secret):
    data = secret.encode()
    encoded = [
        encode(b"." * before + data).decode()
        for encode in (base64.b64encode, base64.urlsafe_b64encode)
        for before in range(3)
    ]
    return [
        secret,
        quote(secret, safe=""),
        quote(quote(secret, safe="").lower()),
        secret.replace("/", "\\/").replace("+", "\\u002B").replace("=", "%3d"),
        *encoded,
        *(quote(each, safe="") for each in encoded[:3]),
    ]


def is_blank(text):
    """Only what stands for the dots before the secret, and base64's padding, may stay."""
    return re.fullmatch(r"(L|Li)?\*+(=|%3D)*", text)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_chunked", [False, True])
def test_an_echoing_server_returns_no_form_of_the_secret(origin, new_box, way, is_chunked):
    def echo(request):
        forms = forms_of(request.headers["x-api-key"])
        body = " ".join(forms).encode()
        pieces = paced((body[at : at + 11] for at in range(0, len(body), 11)), 0.001)
        fields = {f"Echo-{number}": form for number, form in enumerate(forms)}
        return Response(pieces if is_chunked else body, 401, fields)

    origin.routes["/forms"] = echo
    site, option = WAYS[way]
    reply, forms = new_box(RULE).fetch(f"{site}/forms", option), forms_of(SECRET)
    assert (reply.status, reply.exit_status) == (401, 0)
    in_head = [reply.headers[f"echo-{number}"] for number in range(len(forms))]
    for got in (reply.text.split(" "), in_head):
        assert list(map(len, got)) == list(map(len, forms)) and all(map(is_blank, got))


def test_the_token_of_basic_is_blanked(new_box):
    reply = new_box({"host": HOST, "credential": "basic"}).fetch(f"{SITE}/echo")
    user = base64.b64encode(b"x-access-token:").decode()
    for value in (reply.json["authorization"], reply.headers["echo"]):
        assert re.fullmatch(rf"Basic {user}\*+=*", value)


def test_interim_heads_the_status_line_chunk_extensions_and_trailers_are_blanked(origin, new_box):
    def echo(request):
        key = request.headers["x-api-key"]
        request.connection.sendall(
            f"HTTP/1.1 103 {key}\r\nLink: <{key}>\r\n\r\n"
            f"HTTP/1.1 200 {key}\r\nTransfer-Encoding: chunked\r\n\r\n"
            f'2;a="{key}"\r\nok\r\n0\r\nEcho: {key}\r\n\r\n'.encode()
        )

    origin.routes["/raw"] = echo
    reply = new_box(RULE).fetch(f"{SITE}:{DIRECT_PORT}/raw", "--raw")
    assert reply.status == 200 and b"0123456789" not in reply.head + reply.body
    assert (
        f"<{BLANK}>".encode() in reply.head and f"Echo: {BLANK}".encode() in reply.head + reply.body
    )


@pytest.mark.parametrize("way", WAYS)
def test_compression_does_not_defeat_the_blanking(origin, new_box, way):
    origin.routes["/forced"] = lambda request: Response(
        gzip.compress(request.headers["x-api-key"].encode()),
        headers={"Content-Encoding": request.query},
    )
    box, (site, option) = new_box(RULE, contain={"violations": 1}), WAYS[way]
    assert box.fetch(f"{site}/echo", option, "--compressed").json["x-api-key"] == BLANK
    assert origin.requests[0].headers["accept-encoding"] == "identity"
    assert box.fetch(f"{site}/forced?gzip", option, "--compressed").text == BLANK
    assert box.fetch(f"{site}/forced?gzip", option, "--head").status == 200
    reply = box.fetch(f"{site}/forced?br", option, "--compressed")
    assert reply.status == 502 and "compressed" in reply.json["message"]
    box.await_event(event_type="alert", reason="protocol_denied")
    assert not box.is_contained()


def test_a_transfer_coding_or_a_charset_does_not_defeat_it_either(origin, new_box):
    def transfer_coded(request):
        body = gzip.compress(request.headers["x-api-key"].encode())
        head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n"
        request.connection.sendall(head + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))

    origin.routes["/coded"] = transfer_coded
    origin.routes["/wide"] = lambda request: Response(
        request.headers["x-api-key"].encode("utf-16"),
        headers={"Content-Type": "text/plain; charset=utf-16"},
    )
    box = new_box(RULE)
    for path in ("/coded", "/wide"):
        assert box.fetch(f"{SITE}:{DIRECT_PORT}{path}", "--tr-encoding").status == 502
    assert not any("gzip" in request.headers.get("te", "") for request in origin.requests)


def test_a_sandbox_with_no_credential_for_the_host_keeps_its_compression(new_box):
    reply = new_box({"host": HOST, "inspect": True}).fetch(f"{SITE}/echo", "--compressed")
    assert (reply.status, reply.headers["content-encoding"]) == (200, "gzip")


@pytest.mark.parametrize(
    "more, mode",
    [
        ([{"host": HOST, "paths": ["/log"], "inspect": True}], "enforce"),
        ([{"host": HOST, "paths": ["/log"], "credential": "key"}], "enforce"),
        ([], "monitor"),
    ],
)
def test_a_stored_echo_is_blanked_on_a_request_without_that_credential(origin, new_box, more, mode):
    origin.routes["/log"] = lambda _: Response(origin.requests[0].headers["x-api-key"].encode())
    box = new_box({**RULE, "paths": ["/call"]}, *more, mode=mode)
    assert box.fetch(f"{SITE}/call").status == 200
    assert box.fetch(f"{SITE}/log").text == BLANK
    assert origin.requests[-1].headers["x-api-key"] in (None, SECRETS["key"])


def read_available(client):
    """What comes before a pause."""
    data = client.recv(65536)
    client.settimeout(0.15)
    try:
        while piece := client.recv(65536):
            data += piece
    except TimeoutError:
        pass
    return data


def test_what_arrives_before_a_pause_is_the_same_for_right_and_wrong_guesses(origin, new_box):
    resume = threading.Event()

    def echo_and_pause(request):
        head = b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n"
        request.connection.sendall(head + b"guess\n" + request.headers["guess"].encode())
        resume.wait(30)

    def visible_part(guess):
        with box.tls(port=DIRECT_PORT) as client:
            client.sendall(f"GET /a HTTP/1.1\r\nHost: {HOST}\r\nGuess: {guess}\r\n\r\n".encode())
            data = b""
            while b"guess\n" not in data:
                data += read_available(client)
            return data.partition(b"\r\n\r\n")[2]

    origin.routes["/a"], box = echo_and_pause, new_box(RULE)
    guesses = [SECRET[:right].ljust(12, "z") for right in (0, 1, 11, 12)]
    seen = list(map(visible_part, guesses))
    resume.set()
    assert seen == [b"guess\n"] * len(guesses)


def test_a_response_that_is_cut_off_inside_the_secret_shows_none_of_it(origin, new_box):
    origin.routes["/cut"] = lambda request: request.connection.sendall(
        b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nkey\n" + SECRET[:-1].encode()
    )
    reply = new_box(RULE).fetch(f"{SITE}:{DIRECT_PORT}/cut")
    assert reply.exit_status != 0 and b"sk" not in reply.body


def hang_up_after_key(box, port, version):
    """Stops sending once "key" has come, and returns all that comes."""
    data = b""
    with box.tls(port=port) as client, suppress(OSError):
        client.sendall(f"GET /slow HTTP/{version}\r\nHost: {HOST}\r\n\r\n".encode())
        while piece := client.recv(65536):
            data += piece
            if b"key\n" in piece:
                socket.socket.shutdown(client, socket.SHUT_WR)
    return data


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_client_cannot_end_a_response_inside_the_secret_by_hanging_up(origin, new_box, version):
    """nginx closes when its client does, and in HTTP/1.0 that looks like the body's end."""
    resume = threading.Event()

    def pieces():
        yield b"key\n" + SECRET[:-1].encode()
        resume.wait(30)
        yield SECRET[-1:].encode()

    origin.routes["/slow"] = lambda _: Response(pieces())
    data = hang_up_after_key(new_box(RULE), 443, version)
    resume.set()
    assert b"key\n" in data and b"sk/" not in data


def test_hanging_up_does_not_end_a_body_that_only_the_servers_close_delimits(origin, new_box):
    def answer_until_hangup(request):
        request.connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nkey\n" + SECRET[:-1].encode())
        if not select.select([request.connection], [], [], 0.5)[0]:
            request.connection.sendall(SECRET[-1:].encode())

    origin.routes["/slow"] = answer_until_hangup
    data = hang_up_after_key(new_box(RULE), DIRECT_PORT, "1.1")
    assert data.endswith(f"key\n{BLANK}".encode())


def test_a_client_of_http_1_0_gets_a_streamed_response_whole(new_box):
    reply = new_box(RULE).fetch(f"{SITE}/echo", "--http1.0")
    assert (reply.exit_status, reply.json["x-api-key"]) == (0, BLANK)


@pytest.mark.parametrize("option", VERSIONS.values())
def test_an_event_is_not_held_back_until_the_next(origin, new_box, option):
    resume = threading.Event()

    def events():
        yield f"data: {SECRET[:20]}\n\n".encode()
        resume.wait(60)

    origin.routes["/events"] = lambda _: Response(events())
    client = new_box(RULE).spawn_curl(option, f"{SITE}/events")
    client.await_text(f"data: {SECRET[:20]}\n\n")
    resume.set()


NOISE = random.Random(1).randbytes(150_000)
FILE, BLANKED_FILE = (NOISE + middle.encode() + NOISE for middle in (SECRET, BLANK))


def serve_file(request):
    asked = re.fullmatch(r"bytes=(\d*)-(\d*)", request.headers.get("Range", ""))
    if not asked:
        return Response(FILE)
    first, last = asked.groups()
    start = int(first) if first else max(len(FILE) - int(last), 0)
    part = FILE[start : int(last) + 1 if first and last else None]
    span = f"{start}-{start + len(part) - 1}" if part else "*"
    return Response(part, 206 if part else 416, {"Content-Range": f"bytes {span}/{len(FILE)}"})


@pytest.mark.parametrize("way", WAYS)
def test_a_range_cannot_take_the_secret_in_pieces(origin, new_box, way):
    origin.routes["/file"] = serve_file
    box, (site, option), at = new_box(RULE), WAYS[way], len(NOISE)
    for first, last in ((at, at), (at - 5, at + 9), (at + 10, at + 40), (0, at + 3)):
        reply = box.fetch(f"{site}/file", option, "--range", f"{first}-{last}")
        assert (reply.status, reply.body) == (206, BLANKED_FILE[first : last + 1])
        assert reply.headers["content-range"] == f"bytes {first}-{last}/{len(FILE)}"
    assert (
        box.fetch(f"{site}/file", option, "--range", f"-{at + 9}").body == BLANKED_FILE[-at - 9 :]
    )
    several = box.fetch(f"{site}/file", option, "--range", f"{at}-{at},{at + 2}-{at + 2}")
    assert (several.status, several.body) == (200, BLANKED_FILE)


def test_a_part_that_was_asked_for_in_another_way_is_refused(origin, new_box):
    origin.routes["/part"] = lambda _: Response(b"sk/r", 206, {"Content-Range": "bytes 0-3/34"})
    reply = new_box(RULE).fetch(f"{SITE}/part?bytes=0-3")
    assert reply.status == 502 and "sk/r" not in reply.text


@pytest.mark.parametrize("way", WAYS)
def test_resumed_and_parallel_downloads_work(origin, new_box, way):
    origin.routes["/file"] = serve_file
    box, (site, option) = new_box(RULE), WAYS[way]
    file = box.machine.home / "download"
    file.write_bytes(FILE[:70_000])
    for status in ("206", "416"):
        options = ("--continue-at", "-", "--output", file, "--write-out", "%{http_code}")
        done = box.machine.curl(option, *options, f"{site}/file")
        assert (done.returncode, done.stdout, file.read_bytes()) == (0, status, BLANKED_FILE)

    def download(first):
        part = box.machine.home / f"part{first}"
        box.machine.curl(option, "--range", f"{first}-{first + 75_004}", "-o", part, f"{site}/file")
        return part.read_bytes()

    with ThreadPoolExecutor() as pool:
        assert b"".join(pool.map(download, range(0, len(FILE), 75_005))) == BLANKED_FILE


def open_websocket(client, reader):
    client.sendall(
        f"GET /socket HTTP/1.1\r\nHost: {HOST}\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"
        "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n".encode()
    )
    assert b" 101 " in list(iter(reader.readline, b"\r\n"))[0]


def test_websocket_messages_are_blanked_across_frames_and_never_compressed(origin, new_box):
    resume = threading.Event()

    def converse(request):
        accept_websocket(request)
        key = request.headers["x-api-key"].encode()
        frames = [(0x81, b"hello"), (0x01, b"key " + key[:9]), (0x89, key), (0x00, key[9:20])]
        for frame in (*frames, (0x80, key[20:])):
            request.connection.sendall(websocket_frame(*frame))
        resume.wait(30)
        request.connection.sendall(websocket_frame(0xC1, b"compressed"))

    origin.routes["/socket"] = converse
    with new_box(RULE).tls(port=DIRECT_PORT) as client, client.makefile("rb") as reader:
        open_websocket(client, reader)
        assert read_websocket_frame(reader) == (0x81, b"hello")
        frames = [read_websocket_frame(reader)]
        while frames[-1][0] not in (0x80, 0x81):
            frames.append(read_websocket_frame(reader))
        assert (0x89, BLANK.encode()) in frames
        message = [frame for frame in frames if frame[0] != 0x89]
        assert message[0][0] & 0x0F == 1 and all(first & 0x0F == 0 for first, _ in message[1:])
        assert b"".join(payload for _, payload in message) == f"key {BLANK}".encode()
        resume.set()
        with pytest.raises((EOFError, ConnectionError)):
            while True:
                assert b"compressed" != read_websocket_frame(reader)[1]
    assert "sec-websocket-extensions" not in origin.requests[0].headers


@pytest.fixture(scope="module")
def grpc_server(shared_lab):
    server = shared_lab.server
    shared_lab.world.spawn(
        "node", GRPC_ECHO, "serve", str(GRPC_PORT), server.certificate, server.key
    )
    shared_lab.world.await_port("tcp", GRPC_PORT)


def call_grpc(box, method):
    url = f"{SITE}:{GRPC_PORT}/echo.Echo/{method}"
    return json.loads(box.machine.run("node", GRPC_ECHO, "call", url, timeout=30))


def test_a_grpc_stream_is_blanked_without_stalling_and_refused_if_compressed(grpc_server, new_box):
    box = new_box(RULE)
    plain, compressed = call_grpc(box, "Plain"), call_grpc(box, "Compressed")
    assert plain["body"][5:] == f"identity {BLANK}"
    trailers = plain["trailers"]
    assert (trailers["grpc-status"], trailers["grpc-message"]) == ("0", BLANK)
    assert re.fullmatch(r"e\*+=*", trailers["key-bin"])
    assert compressed["body"] == "" and compressed["trailers"].get("grpc-status") != "0"


def test_a_grpc_client_is_told_why_it_is_refused(grpc_server, new_box):
    got = call_grpc(new_box({**RULE, "paths": ["/other"]}), "Plain")
    assert got["endsWithHead"] and got["head"]["grpc-status"] == "7"
    assert "path_denied" in got["head"]["grpc-message"]
