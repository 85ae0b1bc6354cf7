"""`replay` cannot decrypt. It judges the hello of an inspected name, and forwards the rest."""

import pytest

from support import tls
from support.lab import ALLOWED, DENIED, SECOND

INSPECTED = {"host": ALLOWED, "inspect": True}


def marks(lab, event_type):
    notes = (event["sallyport"] for event in lab.events(event_type))
    return {(note["name"], note.get("inspected", False)) for note in notes}


@pytest.mark.parametrize("mode", ["enforce", "monitor"])
def test_an_inspected_name_crosses_whole_and_only_its_events_are_marked(lab, mode):
    lab.allow(INSPECTED, SECOND, mode=mode)
    sessions = []
    for name in (ALLOWED, SECOND):
        lab.box.resolve(name)
        sessions.append(lab.box.session(name).exchange(tls.data(b"up"), tls.data(b"down")))
    assert [each.result for each in sessions] == ["intact", "intact"]
    assert marks(lab, "tls") == {(ALLOWED, True), (SECOND, False)}
    assert {name for name, marked in marks(lab, "flow") if marked} == {ALLOWED}
    assert lab.reasons() == set()


def test_a_denied_hello_at_an_inspected_address_is_blocked(lab):
    lab.allow(INSPECTED)
    lab.box.resolve()
    assert (lab.box.hello(DENIED).result, lab.reasons()) == ("blocked", {"name_denied"})


def test_an_inspected_name_is_marked_beside_an_opaque_rule(lab):
    lab.allow(INSPECTED, {"cidr": lab.server})
    lab.box.resolve()
    assert [lab.box.hello(name).result for name in (ALLOWED, SECOND)] == ["intact", "intact"]
    assert marks(lab, "tls") == {(ALLOWED, True), (SECOND, False)}


def test_a_second_hello_cannot_turn_to_an_inspected_name(lab):
    lab.allow(INSPECTED, SECOND)
    for name in (ALLOWED, SECOND):
        lab.box.resolve(name)
    first = tls.hello(SECOND)
    connection = lab.box.connect().exchange(first, tls.records(tls.server_hello(retry=True)))
    connection.client.send(tls.hello(ALLOWED))
    assert connection.server.received == first and connection.server.was_reset
    assert lab.reasons() == {"noise"}


def test_budgets_count_what_an_inspected_name_forwards(lab):
    lab.allow(INSPECTED, limits={"total_upload": 3000})
    lab.box.resolve()
    connection = lab.box.session()
    connection.client.send(tls.data(bytes(5000)))
    assert connection.server.payload_bytes <= 3000 and lab.contained == ["box"]
