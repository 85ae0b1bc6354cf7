"""Which keys leave a sandbox, and to which servers the gateway sends its own."""

import base64
import http.client
from contextlib import closing, suppress
from pathlib import Path

import pytest

from netns_lab.origin import Response
from netns_lab.proxy_lab import DIRECT_PORT
from netns_lab.wait import until
from proxy.common import HOST, OTHER, PLACEHOLDER, SECRETS, SITE, VERSIONS, Box, targets

RULE = {"host": HOST, "credential": "key", "ports": [443, DIRECT_PORT]}
ASK = {"model": "claude-test", "max_tokens": 10, "messages": []}
MESSAGES = "https://api.anthropic.com/v1/messages"
STRANGER = "a-strangers-key"


def configure(lab):
    lab.add_credential("custom", "real-custom-13579bdf02468ace", header="X-Corp-Pass", hosts=[HOST])


def headers(*lines):
    return [word for line in lines for word in ("--header", line)]


def everything(request):
    return f"{request.target}\n{request.headers}\n{request.body}"


def keep_alive(box, port=443):
    client = http.client.HTTPConnection(HOST)
    client.sock = box.tls(port=port)
    return client


def get(client, path="/"):
    client.request("GET", path)
    response = client.getresponse()
    return response.status, response.read()


@pytest.mark.parametrize("option", VERSIONS.values())
def test_each_form_of_credential_is_attached_with_or_without_a_placeholder(origin, new_box, option):
    basic = base64.b64encode(f"x-access-token:{SECRETS['basic']}".encode()).decode()
    forms = {
        "key": ("x-api-key", SECRETS["key"]),
        "bearer": ("authorization", f"Bearer {SECRETS['bearer']}"),
        "basic": ("authorization", f"Basic {basic}"),
    }
    box = new_box(
        *({"host": HOST, "paths": [f"/{name}"], "credential": name} for name in forms),
        contain={"violations": 1},
    )
    for name, (header, value) in forms.items():
        for options in (
            [],
            headers(f"{header}: sk-{PLACEHOLDER}-0"),
            ["--user", f"a:{PLACEHOLDER}"],
        ):
            assert box.fetch(f"{SITE}/{name}", option, *options).status == 200
            assert origin.requests[-1].headers.get_all(header) == [value]
            assert everything(origin.requests[-1]).lower().count("authorization") == (name != "key")


def test_every_carrier_is_removed_and_a_body_is_left_alone(origin, new_box):
    box, body = new_box(RULE), PLACEHOLDER.encode()
    names = ("Authorization", "Proxy-Authorization", "X-Goog-Api-Key", "X-Corp-Pass", "X-Other")
    sent = headers(*(f"{name}: {PLACEHOLDER}" for name in names), "Cookie: session=mine")
    reply = box.post(f"{SITE}/a?b=1&key={PLACEHOLDER}&c=%2F", body, *sent)
    (request,) = origin.requests
    assert (reply.status, request.target, request.body) == (200, "/a?b=1&c=%2F", body)
    assert not any(name in request.headers for name in (*names, "Cookie"))


@pytest.mark.parametrize("option", VERSIONS.values())
def test_a_foreign_key_in_any_carrier_goes_nowhere(origin, new_box, option):
    box = new_box(RULE)
    attempts = [
        ("", headers(f"X-Api-Key: {STRANGER}")),
        ("", headers(f"X-Api-Key: {PLACEHOLDER}", f"X-Api-Key: {STRANGER}")),
        ("", headers(f"X_API_KEY: {STRANGER}")),
        ("", headers(f"Authorization: Bearer {STRANGER}")),
        ("", headers(f"Proxy-Authorization: Bearer {STRANGER}")),
        ("", headers(f"X-Corp-Pass: {STRANGER}")),
        ("", headers(f"Sec-WebSocket-Protocol: realtime, openai-insecure-api-key.{STRANGER}")),
        ("", ["--user", f"a:{STRANGER}"]),
        (f"?a=1;%6Bey={STRANGER}", []),
        (f"?access_token={STRANGER}", []),
    ]
    for query, options in attempts:
        reply = box.fetch(f"{SITE}/{query}", option, *options)
        assert (reply.status, reply.json["reason"]) == (403, "foreign_credential"), options
        assert PLACEHOLDER in reply.json["message"]
    assert not origin.requests
    box.await_event(event_type="alert", reason="foreign_credential")
    assert STRANGER not in str(box.events())


def send_with_trailer(box, trailer):
    head = f"POST /a HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: chunked\r\n\r\n"
    with box.tls(port=DIRECT_PORT) as client, suppress(OSError):
        client.sendall(f"{head}1\r\na\r\n0\r\nX-Sum: 1\r\n{trailer}\r\n\r\n".encode())
        return client.recv(12)


def test_trailers_are_judged_for_keys_like_the_head(origin, new_box):
    box = new_box(RULE, contain={"violations": 1})
    assert send_with_trailer(box, f"X-Api-Key: {PLACEHOLDER}") == b"HTTP/1.1 200"
    assert "x-api-key" not in origin.requests.pop().trailers
    assert send_with_trailer(box, f"X-Api-Key: {STRANGER}") != b"HTTP/1.1 200"
    until(box.is_contained, "containment")
    assert not any(request.is_complete for request in origin.requests)


def test_naming_the_credentials_header_in_connection_does_not_take_it_off(origin, new_box):
    box = new_box(RULE)
    box.fetch(f"{SITE}:{DIRECT_PORT}/", *headers("Connection: x-api-key, accept-encoding"))
    (request,) = origin.requests
    assert request.headers["x-api-key"] == SECRETS["key"]
    assert request.headers["accept-encoding"] == "identity"
    assert "x-api-key" not in request.headers.get("connection", "")


def test_pagination_and_signed_urls_are_not_taken_for_keys(origin, new_box):
    box = new_box(RULE, contain={"violations": 1})
    wanted = [
        "/list?token=eyJwYWdlIjoyfQ&pageToken=a",
        "/file?X-Amz-Credential=A%2Fb&X-Amz-Security-Token=t&X-Amz-Signature=0f",
    ]
    for target in wanted:
        assert box.fetch(SITE + target, *headers("Idempotency-Key: 1")).status == 200
    assert targets(origin) == [("GET", target) for target in wanted] and not box.is_contained()


def test_a_credential_goes_to_no_other_host_that_its_rule_or_policy_allows(origin, new_box):
    openai = {"preset": "openai", "credential": "bearer"}
    box = new_box({"host": "*.example.com", "credential": "key"}, openai)
    assert box.fetch(f"https://{OTHER}/", *headers(f"X-Api-Key: {PLACEHOLDER}")).status == 200
    assert box.fetch("https://api.openai.com/v1/models").status == 200
    other, provider = map(everything, origin.requests)
    assert "real-" not in other and PLACEHOLDER not in other
    assert SECRETS["bearer"] in provider and SECRETS["key"] not in provider


def test_one_providers_key_cannot_be_sent_to_another_allowed_host(origin, new_box):
    box = new_box({"preset": "anthropic", "credential": "key"}, {"preset": "npm"})
    reply = box.fetch("https://registry.npmjs.org/a", *headers(f"X-Api-Key: {STRANGER}"))
    assert reply.status == 200 and STRANGER not in everything(origin.requests.pop())
    reply = box.post(MESSAGES, ASK, *headers(f"X-Goog-Api-Key: {STRANGER}"))
    assert reply.status != 200 and not origin.requests


def test_a_redirect_takes_neither_the_credential_nor_a_session_along(origin, new_box):
    origin.routes["/go"] = lambda request: Response(
        status=302,
        headers={
            "Location": f"https://{OTHER}/landed?k={request.headers['x-api-key']}",
            "Set-Cookie": "session=opened; Domain=example.com",
        },
    )
    box = new_box(RULE, {"host": OTHER, "inspect": True})
    options = ("--location-trusted", "--cookie", "", *headers(f"X-Api-Key: {PLACEHOLDER}"))
    assert box.fetch(f"{SITE}/go", *options).status == 200
    landed = origin.requests[-1]
    assert landed.target == "/landed?k=" + "*" * len(SECRETS["key"])
    assert "x-api-key" not in landed.headers and "cookie" not in landed.headers


def test_a_credential_is_never_sent_in_cleartext_or_with_trace(origin, new_box):
    box = new_box(RULE, {"host": HOST, "ports": [80]})
    for options in (["-X", "TRACE"], ["-X", "TRACK"], headers("X-HTTP-Method-Override: trace")):
        assert box.fetch(f"{SITE}:{DIRECT_PORT}/", *options).status == 403
    assert not origin.requests
    box.fetch(f"http://{HOST}/")
    assert not any(SECRETS["key"] in everything(request) for request in origin.requests)


def test_without_a_credential_reads_lose_their_keys_and_calls_are_told_what_to_set(origin, new_box):
    box = new_box({"preset": "npm"}, {"preset": "anthropic"}, contain={"violations": 1})
    sent = headers(f"Authorization: Bearer {STRANGER}", f"Cookie: a={STRANGER}")
    assert box.fetch(f"https://registry.npmjs.org/a?api_key={STRANGER}", *sent).status == 200
    assert STRANGER not in everything(origin.requests.pop())
    for key, advice in ((STRANGER, "sandbox_keys: true"), (PLACEHOLDER, "'credential'")):
        reply = box.post(MESSAGES, ASK, *headers(f"X-Api-Key: {key}"))
        assert (reply.status, reply.headers["sallyport-reason"]) == (403, "credential_missing")
        assert advice in reply.json["error"]["message"]
    assert not origin.requests and not box.is_contained()


def test_sandbox_keys_lets_a_sandboxs_own_key_out(origin, new_box):
    box = new_box({"preset": "anthropic", "sandbox_keys": True})
    assert box.post(MESSAGES, ASK, *headers(f"X-Api-Key: {STRANGER}")).status == 200
    assert origin.requests[0].headers["x-api-key"] == STRANGER


@pytest.mark.parametrize("mode", ["enforce", "monitor"])
def test_the_placeholder_never_goes_out(origin, new_box, mode):
    rules = ({"preset": "anthropic", "sandbox_keys": True}, {"host": OTHER, "inspect": True})
    box = new_box(*rules, {**RULE, "paths": ["/a"]}, mode=mode)
    sent = headers(f"X-Api-Key: {PLACEHOLDER}")
    box.post(f"{MESSAGES}?key={PLACEHOLDER}", ASK, *sent)
    for url in (f"https://{OTHER}/", f"{SITE}/a", f"{SITE}/denied"):
        box.fetch(f"{url}?key={PLACEHOLDER}", *sent)
    assert len(origin.requests) == {"enforce": 2, "monitor": 4}[mode]
    assert not any(PLACEHOLDER in everything(request) for request in origin.requests)


def test_monitor_mode_never_sends_the_credential_beside_a_foreign_key_or_with_trace(
    origin, new_box
):
    box = new_box(RULE, mode="monitor")
    assert box.fetch(f"{SITE}/", *headers(f"X-Api-Key: {STRANGER}")).status == 200
    assert origin.requests[0].headers.get_all("x-api-key") == [STRANGER]
    box.fetch(f"{SITE}:{DIRECT_PORT}/", "-X", "TRACE")
    assert not any(SECRETS["key"] in everything(request) for request in origin.requests)


def test_containment_ends_the_use_of_a_credential_on_an_open_connection(origin, new_box):
    box = new_box(RULE, contain={"violations": 1})
    with closing(keep_alive(box)) as client:
        assert get(client)[0] == 200
        box.fetch(f"{SITE}/", *headers(f"X-Api-Key: {STRANGER}"))
        until(box.is_contained, "containment")
        with pytest.raises(OSError):
            get(client)
    assert len(origin.requests) == 1


def test_a_reload_rotates_the_secret_and_a_missing_file_changes_nothing(own_lab):
    gateway, origin = own_lab.gateway, own_lab.origin
    gateway.start()
    rotated, box = "rotated-key-fedcba9876543210", Box(own_lab, RULE)
    with closing(keep_alive(box)) as client:
        get(client)
        file = own_lab.add_credential("key", rotated, header="x-api-key", hosts=[HOST])
        assert "reloaded" in gateway.reload()
        assert rotated.encode() not in get(client, "/echo")[1]
        file.unlink()
        assert "refused" in gateway.reload()
        get(client)
    sent = [request.headers["x-api-key"] for request in origin.requests]
    assert sent == [SECRETS["key"], rotated, rotated]


def test_no_file_log_or_answer_of_the_gateway_holds_a_secret(own_lab):
    gateway = own_lab.gateway
    gateway.start()
    box = Box(own_lab, RULE, record=["queries", "headers", "bodies"])
    assert box.post(f"{SITE}/echo?a=b", {"c": "d"}).status == 200
    box.await_event(event_type="http", credential="key")
    paths = ("status", f"policies/{box.name}", f"sandboxes/{box.name}/report", "events")
    seen = [str(box.api.get(f"/v1/{path}")).encode() for path in paths]
    assert gateway.stop() == 0
    seen += [f.read_bytes() for f in Path(gateway.config["state_dir"]).rglob("*") if f.is_file()]
    seen.append(gateway.daemon.output.encode())
    assert not any(SECRETS["key"].encode() in each for each in seen)
