"""`request_size` and `request_rate` on plain HTTP. tests/proxy has them inside TLS."""

import pytest

from support.http import chunked_post, chunks, post, request, response, switch, websocket_offer
from support.lab import ALLOWED, SECOND

GET = request(ALLOWED)


def plain(name=ALLOWED, **limits):
    return {"host": name, "protocols": ["http"], **({"limits": limits} if limits else {})}


@pytest.fixture(params=["rule", "policy"])
def limit(request, lab):
    """Sets limits on the rule, or on the policy."""

    def limit(**limits):
        if request.param == "rule":
            lab.allow(plain(**limits), contain={"violations": 1})
        else:
            lab.allow(plain(), limits=limits, contain={"violations": 1})

    return limit


def status_lines(connection):
    lines = connection.client.received.split(b"\r\n")
    return [line[9:12].decode() for line in lines if line.startswith(b"HTTP/1.1 ")]


def test_no_byte_of_a_body_whose_stated_length_is_too_large_crosses(lab, box, limit):
    limit(request_size=3000)
    exact, over = (box.request(post(ALLOWED, bytes(size))) for size in (3000, 3001))
    later = box.connect(port=80).exchange(post(ALLOWED, bytes(3000)), response())
    later.client.send(post(ALLOWED, bytes(3001)))
    assert [each.result for each in (exact, over, later)] == ["intact", "blocked", "cut"]
    assert (status_lines(over), status_lines(later)) == (["413"], ["200", "413"])
    assert later.server.received == post(ALLOWED, bytes(3000))
    assert (lab.alerts(), lab.contained) == ({"limit_request_size": 2}, [])


def test_a_websocket_is_no_way_around_the_size(lab, box, limit):
    limit(request_size=3000)
    connection = box.connect(port=80).exchange(websocket_offer(ALLOWED), switch())
    connection.client.send(bytes(4000))
    assert connection.server.received == websocket_offer(ALLOWED)
    assert (lab.alerts(), lab.contained) == ({"protocol_denied": 1}, [])


@pytest.mark.parametrize("path, result", [("/", "cut"), ("/other", "intact")])
def test_a_websocket_has_the_size_of_the_rule_for_its_path(lab, box, path, result):
    lab.allow(plain(), {**plain(request_size=3000), "paths": [path]})
    connection = box.connect(port=80).exchange(websocket_offer(ALLOWED), switch())
    assert connection.exchange(b"\x81\0", b"\x81\0").result == result


def test_a_chunked_body_is_cut_before_the_chunk_that_passes_the_limit(lab, box, limit):
    limit(request_size=3000)
    exact, over = box.connect(port=80), box.connect(port=80)
    for _ in range(2):
        exact.exchange(chunked_post(ALLOWED, chunks(b"a" * 2000, b"b" * 1000)), response())
    over.client.send(chunked_post(ALLOWED, chunks(b"a" * 2000, b"z" * 1001)), 500)
    assert (exact.result, over.result, status_lines(over)) == ("intact", "cut", ["413"])
    assert b"z" not in over.server.received and lab.alerts() == {"limit_request_size": 1}


def test_a_refusal_never_lands_inside_a_response(lab, box, limit):
    limit(request_size=10)
    begun = response(bytes(100))[:-50]
    early = box.connect(port=80).exchange(chunked_post(ALLOWED, b"1\r\na\r\n"), begun)
    early.client.send(chunks(bytes(10)))
    assert (early.result, early.client.received) == ("cut", begun)


def test_a_request_over_the_rate_gets_429_and_a_later_one_goes(lab, box, limit):
    limit(request_rate=2)
    kept = box.connect(port=80).exchange(GET, response()).exchange(GET, response())
    kept.client.send(GET)
    fresh = box.request(GET)
    lab.wait(1)
    later = box.request(GET)
    assert (status_lines(kept), kept.server.received) == (["200", "200", "429"], GET * 2)
    assert (fresh.result, later.result) == ("blocked", "intact")
    assert b"\r\nRetry-After: 1\r\n" in fresh.client.received
    assert (lab.alerts(), lab.contained) == ({"limit_request_rate": 2}, [])
    assert len(lab.events("http")) == 3


def test_a_pipelined_request_gets_no_429_in_place_of_an_earlier_response(lab, box, limit):
    limit(request_rate=1)
    connection = box.request(GET * 2)
    assert (connection.result, connection.client.payload_bytes) == ("cut", 0)
    assert connection.server.received == GET


def test_without_reveal_a_429_gives_no_reason(lab, box):
    lab.allow(plain(request_rate=1, request_size=1), reveal=False)
    large, _, fast = (box.request(data) for data in (post(ALLOWED, b"ab"), GET, GET))
    assert (large.result, large.client.payload_bytes) == ("blocked", 0)
    assert status_lines(fast) == ["429"] and b"Retry-After" in fast.client.received
    assert b"allyport" not in fast.client.received and b"limit" not in fast.client.received


def test_a_rules_limits_apply_in_place_of_the_policys(lab, box):
    generous = plain(request_rate=3, request_size=100)
    lab.allow(generous, plain(SECOND), limits={"request_rate": 1, "request_size": 10})
    box.resolve(SECOND)
    own = [box.request(post(ALLOWED, bytes(100))) for _ in range(4)]
    others = [box.request(post(SECOND, bytes(size))) for size in (11, 10, 10)]
    assert [status_lines(each) for each in own] == [[], [], [], ["429"]]
    assert [status_lines(each) for each in others] == [["413"], [], ["429"]]


def test_a_denied_request_takes_nothing_from_the_rate(lab, box):
    lab.allow({**plain(request_rate=1), "methods": ["GET"]})
    denied, allowed = box.request(post(ALLOWED, b"a")), box.request(GET)
    assert (status_lines(denied), allowed.result) == (["403"], "intact")


def test_monitor_mode_forwards_and_raises_one_alert_for_each_request(lab, box):
    lab.allow(plain(request_rate=2, request_size=10), mode="monitor")
    body = chunks(*[bytes(8)] * 5)
    sent = [post(ALLOWED, bytes(11)), chunked_post(ALLOWED, body), GET, GET]
    assert {box.request(data).result for data in sent} == {"intact"}
    assert lab.alerts(verdict="would_deny") == {"limit_request_size": 2, "limit_request_rate": 1}
