"""A hello or request is held until its verdict, and only the evaluated bytes are delivered."""

import pytest

from support import http, tls
from support.case_table import run_cases
from support.frames import ACK, FIN, RST, SYN, URG, patched
from support.lab import ALLOWED, DENIED, SECRET

assert len(ALLOWED) == len(DENIED), "these tests swap one for the other"


@pytest.fixture(params=["tls", "http"])
def opening(request):
    """Makes a hello, or a request head, for a name."""
    return {"tls": tls.hello, "http": http.request}[request.param]


def damaged(connection, data, at):
    packet = connection.client.packet(data, at)
    checksum_at = len(packet) - len(data) - 4
    return connection.client.end.emit(
        patched(packet, checksum_at, bytes([packet[checksum_at] ^ 1]))
    )


def stalled(guest, data):
    """The first 20 bytes of `data`, a pause in which they are acknowledged, and the rest."""
    connection = guest.connect()
    connection.client.send(data[:20])
    guest.lab.wait(0.05)
    connection.client.send(data[20:])
    return connection


def copies_of_the_first_byte(connection):
    first = (connection.client.end.start + 1) % 2**32
    return sum(frame.seq == first and bool(frame.payload) for frame in connection.server.inbox)


@pytest.mark.parametrize(
    "size, record, segment",
    [(0, 1, 1400), (0, 16384, 1), (0, 1, 1), (5000, 1, 1400), (32000, 16384, 16), (30000, 97, 536)],
)
def test_hello_is_read_in_any_number_of_records_and_segments(lab, box, size, record, segment):
    lab.gap, connections = 1, []
    for name in (ALLOWED, DENIED):
        for order in (1, -1):
            connections.append(box.connect())
            client = connections[-1].client
            data = tls.records(tls.client_hello(name, size=size), size=record)
            for piece in client.prepare(data, segment)[::order]:
                client.segment(*piece)
            lab.wait(2)
    assert [each.result for each in connections] == ["intact"] * 2 + ["blocked"] * 2
    assert lab.serious_reasons() == {"name_denied"}


def test_opening_is_read_wherever_it_is_cut(lab, box, opening):
    lab.gap, connections = 5000, {ALLOWED: [], DENIED: []}
    for name, group in connections.items():
        for cut in range(1, len(opening(name))):
            group.append(box.connect())
            group[-1].client.send(opening(name)[:cut])
            group[-1].client.send(opening(name)[cut:])
            group[-1].server.segment(acks=len(opening(name)) if name == ALLOWED else 0)
    assert {each.result for each in connections[ALLOWED]} == {"intact"}
    assert {each.result for each in connections[DENIED]} == {"blocked"}


def test_nothing_leaves_while_one_byte_is_missing(lab, box, opening):
    connections = []
    for missing in (0, 10, len(opening(ALLOWED)) - 1):
        connections.append(box.connect())
        pieces = connections[-1].client.prepare(opening(ALLOWED), 1)
        for piece in pieces[:missing] + pieces[missing + 1 :]:
            connections[-1].client.segment(*piece)
    assert [each.server.payload_bytes for each in connections] == [0, 0, 0]


def test_overlaps_that_agree_are_no_violation(lab, box, opening):
    connection, data = box.connect(), opening(ALLOWED)
    connection.client.prepare(data)
    for start, end in ((20, 30), (5, 25), (5, 25), (22, 24), (28, None), (0, 6), (0, None)):
        connection.client.segment(data[start:end], start)
    assert (connection.result, lab.alerts()) == ("intact", {})


def test_overlaps_that_conflict_are_malformed(lab, opening):
    good, bad = opening(ALLOWED), opening(DENIED)
    scripts = {
        "good then bad": [(good[:-1], 0), (bad, 0)],
        "bad then good": [(bad[:-1], 0), (good, 0)],
        "ahead of a gap": [(good[5:], 5), (bad[5:], 5), (good[:5], 0)],
        "one byte": [(good[:-1], 0), (b"?", len(good) - 8), (good[-1:], len(good) - 1)],
    }

    def act(guest, segments):
        guest.resolve()
        connection = guest.connect()
        connection.client.prepare(good)
        for segment in segments:
            connection.client.segment(*segment)
        return connection

    assert run_cases(lab, scripts, act).other_than("blocked malformed") == {}


def test_opening_that_was_lost_may_be_sent_again_cut_differently(lab, box, opening):
    connection, data = box.request(opening(ALLOWED)), opening(ALLOWED)
    lab.wait(15)
    connection.client.segment(data[:30], 0)
    connection.client.segment(data[30:], 30)
    assert (connection.result, connection.server.payload_bytes) == ("intact", 2 * len(data))


def test_retransmission_cannot_change_what_was_evaluated(lab, box, opening):
    good, bad = opening(ALLOWED), opening(DENIED)
    at = bad.index(DENIED.encode())
    changes = [(bad, 0), (b"o", at), (bad[at:] + good, at), (bytes(10) + bad, -10)]
    connections = []
    for pause in (0, 15):
        for change in changes:
            connections.append(box.request(good))
            lab.wait(pause + 0.001)
            connections[-1].client.segment(*change)
    assert [each for each in connections if each.server.receiver.ambiguous] == []
    assert not lab.leaked(DENIED.encode())


def test_acknowledgement_of_part_frees_only_that_part(lab, box, opening):
    connection = box.request(opening(ALLOWED))
    connection.server.segment(acks=10)
    connection.client.segment(opening(DENIED)[10:], 10)
    assert not lab.leaked(DENIED.encode())


def test_segment_with_a_bad_checksum_counts_for_nothing(lab, box, opening):
    decoy, unlucky = box.connect(), box.connect()
    damaged(decoy, opening(ALLOWED), 0)
    decoy.client.send(opening(DENIED))
    damaged(unlucky, opening(DENIED), 0)
    unlucky.client.send(opening(ALLOWED))
    assert (decoy.result, unlucky.result) == ("blocked", "intact")
    assert not lab.leaked(DENIED.encode())


def test_urgent_pointer_never_reaches_the_server_with_an_opening(lab, box, opening):
    """A receiver takes the urgent byte out of the stream, even one that a later segment brings."""
    data = opening(ALLOWED)
    inside, ahead, again = box.connect(), box.connect(), box.request(data)
    for connection, part in ((inside, data), (ahead, b""), (again, data)):
        packet = connection.client.packet(part, 0, ACK | URG, urgent=len(data) - 8)
        box.emit(packet)
    ahead.client.send(data)
    assert [frame for frame in lab.to_world if frame.flags & URG and frame.urgent] == []


def test_stalled_client_is_acknowledged_after_20_ms(lab, box, opening):
    connection, data = box.connect(), opening(ALLOWED)
    connection.client.send(data[:10])
    connection.client.segment(data[15:20], 15)
    lab.wait(0.015)
    assert connection.client.receiver.acknowledged == 0
    lab.wait(0.01)
    assert connection.client.receiver.acknowledged == 10
    assert connection.client.inbox[-1].window > 0
    assert (connection.server.payload_bytes, lab.alerts()) == (0, {})


def test_client_that_waits_after_every_write_gets_through(lab, box, opening):
    connection = box.connect()
    for piece in connection.client.prepare(opening(ALLOWED), 8):
        connection.client.segment(*piece)
        lab.wait(0.025)
    connection.server.segment()
    written = len(connection.client.written)
    acknowledged = {
        frame.ack - connection.client.end.start - 1 for frame in connection.client.inbox
    }
    assert set(range(8, written, 8)) <= acknowledged
    assert connection.result == "intact"


def test_acknowledged_bytes_are_resent_within_a_second_until_the_server_has_them(lab, box, opening):
    connection = stalled(box, opening(ALLOWED))
    lab.wait(1, steps=20)
    connection.server.segment(acks=10)
    lab.wait(5, steps=20)
    copies = len(connection.server.inbox)
    assert copies_of_the_first_byte(connection) >= 2
    connection.server.segment()
    lab.wait(20, steps=20)
    assert (connection.result, len(connection.server.inbox)) == ("intact", copies)


def test_resends_go_on_after_a_partial_acknowledgement(lab, box, opening):
    connection = stalled(box, opening(ALLOWED))
    connection.server.segment(acks=10)
    lab.wait(5, steps=50)
    assert connection.server.payload_bytes >= len(connection.client.written) + 10


def test_bytes_that_the_gateway_never_acknowledged_are_the_clients_to_resend(lab, box, opening):
    connection = box.request(opening(ALLOWED))
    lab.wait(20, steps=20)
    assert (connection.result, copies_of_the_first_byte(connection)) == ("intact", 1)


def test_ten_seconds_of_resending_reset_the_connection(lab, box, opening):
    connection = stalled(box, opening(ALLOWED))
    lab.wait(9.5, steps=19)
    assert connection.result == "intact"
    lab.wait(1, steps=10)
    assert connection.client.was_reset
    assert connection.server.inbox[-1].flags & RST
    assert lab.serious_reasons() == set()


def test_resends_spend_the_upload_budget(lab, box):
    lab.policy["limits"] = {"flow_upload": len(tls.hello(ALLOWED)) + 30}
    connection = stalled(box, tls.hello(ALLOWED))
    lab.wait(9, steps=18)
    assert connection.server.payload_bytes <= lab.policy["limits"]["flow_upload"]


def test_denial_after_a_stall_resets_both_ends(lab, box, opening):
    connection = stalled(box, opening(DENIED))
    lab.wait(3, steps=6)
    assert connection.result == "blocked"


def test_hold_ends_ten_seconds_after_its_first_byte_and_is_no_violation(lab, box, opening):
    connection = box.connect()
    lab.wait(60)
    for piece in connection.client.prepare(opening(ALLOWED)[:10], 1):
        connection.client.segment(*piece)
        lab.wait(0.95)
    assert connection.result == "waiting"
    lab.wait(1)
    assert (connection.result, lab.serious_reasons()) == ("blocked", set())


@pytest.mark.parametrize("pause, crosses", [(119, True), (121, False)])
def test_a_later_head_on_a_lossy_path_outlasts_the_clients_back_off(lab, box, pause, crosses):
    connection = box.connect(port=80).exchange(http.request(ALLOWED), http.response())
    first, second, *rest = connection.client.prepare(http.request(ALLOWED), 10)
    connection.client.segment(*second)
    connection.client.segment(*first)
    lab.wait(pause)
    sent = [connection.client.segment(*piece) for piece in rest]
    assert (sent[-1].crossed, lab.serious_reasons()) == (crosses, set())


def test_closing_without_data_or_in_mid_opening_is_no_violation(lab, box, opening):
    silent, aborted, halfway = box.connect(), box.connect(), box.request(opening(ALLOWED)[:20])
    silent.close()
    aborted.client.abort()
    halfway.client.close()
    lab.wait(11, steps=11)
    assert (silent.result, silent.server.receiver.finished) == ("intact", True)
    assert aborted.server.was_reset
    assert (halfway.server.payload_bytes, lab.serious_reasons()) == (0, set())


def test_fin_that_comes_with_or_ahead_of_the_opening_follows_it(lab, box, opening):
    together, ahead = box.connect(), box.connect()
    together.client.segment(*together.client.prepare(opening(ALLOWED))[0], flags=ACK | FIN)
    pieces = ahead.client.prepare(opening(ALLOWED), 20)
    ahead.client.close()
    for piece in pieces:
        ahead.client.segment(*piece)
    ahead.client.segment(at=len(ahead.client.written), flags=ACK | FIN)
    assert [each.result for each in (together, ahead)] == ["intact"] * 2
    assert together.server.receiver.finished and ahead.server.receiver.finished


def test_keep_alives_before_any_data_are_no_violation(lab, box, opening):
    connection = box.connect()
    probes = []
    for _ in range(3):
        lab.wait(45)
        probes += [connection.client.segment(at=-1), connection.server.segment(at=-1)]
        connection.client.segment(b"\0", at=-1)
    connection.client.send(opening(ALLOWED))
    assert all(each.crossed for each in probes)
    assert (connection.result, lab.serious_reasons()) == ("intact", set())


def test_one_byte_keep_alive_crosses_once_the_server_has_that_byte(lab, box, opening):
    acked, unacked = box.request(opening(ALLOWED)), box.request(opening(ALLOWED))
    acked.server.segment()
    lab.wait(45)
    probes = [each.client.segment(b"\0", len(opening(ALLOWED)) - 1) for each in (acked, unacked)]
    assert [each.crossed for each in probes] == [True, False]
    assert not acked.client.was_reset
    assert lab.serious_reasons(src_port=acked.port) == set()


def test_keep_alive_carries_no_more_than_one_byte(lab, box):
    connection = box.connect(port=80).exchange(http.request(ALLOWED), http.response())
    connection.client.segment(b"\0" + SECRET, len(connection.client.written) - 1)
    assert not lab.leaked()


def stamp(value, echo=0):
    return b"\1\1\x08\x0a" + value.to_bytes(4, "big") + echo.to_bytes(4, "big")


def test_acknowledgement_is_stamped_no_earlier_than_what_the_client_echoes(lab, box):
    """The server's segment stamped 502 was still on its way when the request began."""
    connection = box.request(http.request(ALLOWED))
    connection.server.send(http.response())
    first, second, _ = connection.client.prepare(http.request(ALLOWED, "/" + "x" * 2000), 1000)
    box.emit(connection.client.packet(*first, options=stamp(100, echo=500)))
    box.emit(connection.client.packet(*second, options=stamp(101, echo=502)))
    lab.wait(0.05)
    assert stamp(502, echo=101) in connection.client.inbox[-1].options


def test_segment_that_waited_for_a_gap_leaves_with_a_fresh_timestamp(lab):
    lab.box.resolve()
    connection = lab.box.connect()
    first, second = connection.client.prepare(tls.hello(ALLOWED, size=2000))
    for piece, value in ((second, 100), (first, 300)):
        lab.box.emit(connection.client.packet(*piece, options=stamp(value)))
    delivered = [frame for frame in connection.server.inbox if frame.payload]
    assert [stamp(300) in frame.raw for frame in delivered] == [True, True]
    assert connection.result == "intact"


def behind_a_closed_window(guest):
    """A second request is cut short where the server's window closes, and is acknowledged."""
    connection, request = guest.request(http.request(ALLOWED)), http.request(ALLOWED, "/second")
    connection.client.send(request[:20])
    advertise(connection, 0)
    guest.lab.wait(0.05)
    return connection, request[20:]


def advertise(connection, window, acks=len(http.request(ALLOWED))):
    connection.server.end.emit(connection.server.packet(acks=acks, window=window))


def test_window_that_opens_behind_acknowledged_bytes_is_passed_on(lab, box):
    connection, rest = behind_a_closed_window(box)
    acknowledged = connection.client.end.start + 1 + len(connection.client.written)

    def window():
        return [frame.window for frame in connection.client.inbox if frame.ack == acknowledged]

    lab.wait(60, steps=60)
    advertise(connection, 500)
    assert window() == [0, 500]
    connection.client.segment(at=len(connection.client.written) - 1)
    assert window() == [0, 500, 500]
    connection.client.send(rest)
    assert (connection.result, lab.alerts()) == ("intact", {})


def test_closed_window_is_probed_and_owed_bytes_follow_when_it_opens(lab, box):
    connection, rest = behind_a_closed_window(box)
    connection.client.send(rest)
    before = len(connection.server.inbox)
    lab.wait(60, steps=60)
    behind = connection.client.end.start + len(http.request(ALLOWED))
    assert {(frame.seq, frame.payload) for frame in connection.server.inbox[before:]} == {
        (behind, b"")
    }
    advertise(connection, 500)
    assert connection.server.inbox[-1].payload == http.request(ALLOWED, "/second")[:20]
    assert connection.result == "intact"


def test_hold_runs_again_once_the_window_opens(lab, box):
    connection, _ = behind_a_closed_window(box)
    lab.wait(60)
    advertise(connection, 500)
    lab.wait(9.5)
    assert not connection.client.was_reset
    lab.wait(1)
    assert connection.client.was_reset


def test_server_that_falls_silent_behind_a_closed_window_is_given_up(lab, box):
    connection, _ = behind_a_closed_window(box)
    lab.wait(14 * 60, steps=14)
    assert not connection.client.was_reset
    lab.wait(2 * 60, steps=2)
    assert (connection.client.was_reset, lab.serious_reasons()) == (True, set())


def test_resends_fit_any_path_and_the_servers_window(lab, box):
    connection, data = box.connect(), http.request(ALLOWED, "/" + "x" * 6000)
    advertise(connection, 3200 >> 7, acks=0)
    connection.client.send(data[:-2])
    lab.wait(0.05)
    connection.client.send(data[-2:])
    before = len(connection.server.inbox)
    lab.wait(0.3)
    resent = connection.server.inbox[before:]
    assert b"".join(frame.payload for frame in resent) == data[:3200]
    assert max(len(frame.packet) for frame in resent) == (1280 if lab.ipv6 else 552)


def test_gateways_own_segments_have_the_latest_numbers_of_the_end_that_they_speak_for(lab, box):
    def stamped(peer, value, data=b"", **fields):
        options = b"\1\1\x08\x0a" + value.to_bytes(4, "big") + bytes(4)
        peer.end.emit(peer.packet(data, options=options, **fields))
        peer.written += data
        return options[:8]

    connection, request = box.connect(port=80), http.request(ALLOWED)
    client, server = connection.client, connection.server
    stamped(client, 100, request + request[:20])
    latest = stamped(server, 7000, http.response(), acks=len(request))
    lab.wait(0.05)
    assert client.inbox[-1].options[:8] == latest
    latest = stamped(client, 200, request[20:], window=777)
    lab.wait(0.3)
    resent = server.inbox[-1]
    assert (resent.payload, resent.options[:8], resent.window) == (request[:20], latest, 777)
    assert resent.ack == server.end.start + 1 + len(server.written)


def test_held_bytes_are_acknowledged_only_once_the_server_has_all_before_them(lab, box):
    first = http.request(ALLOWED)
    connection = box.request(first + first[:20])
    lab.wait(0.05)
    assert connection.client.receiver.acknowledged == 0
    connection.server.segment(acks=len(first))
    lab.wait(0.05)
    assert connection.client.receiver.acknowledged == len(first) + 20


def test_response_and_its_ack_are_acceptable_while_the_gateway_is_ahead_of_the_server(lab, box):
    connection, _ = behind_a_closed_window(box)
    client, server, first = connection.client, connection.server, len(http.request(ALLOWED))
    box.deliver(server.packet(http.response(), acks=first, window=0))
    server.prepare(http.response())
    client.segment()
    (response,) = (frame for frame in client.inbox if frame.payload)
    assert response.ack == client.end.start + 1 + len(client.written)
    assert server.inbox[-1].seq == client.end.start + 1 + first
    assert server.receiver.acknowledged == len(server.written)


def test_gap_in_a_connection_under_way_may_take_long_to_fill(lab, box):
    connection = box.connect(port=80).exchange(http.request(ALLOWED), http.response())
    first, *rest = connection.client.prepare(http.chunked_post(ALLOWED, http.chunks(bytes(3000))))
    for piece in rest:
        connection.client.segment(*piece)
    lab.wait(60, steps=6)
    connection.client.segment(*first)
    assert (connection.result, lab.alerts()) == ("intact", {})


def test_large_head_may_take_long_while_it_keeps_coming(lab, box):
    connection = box.connect(port=80)
    for piece in connection.client.prepare(http.request(ALLOWED, "/" + "x" * 8000)):
        lab.wait(6)
        connection.client.segment(*piece)
    assert (connection.result, lab.alerts()) == ("intact", {})


def test_held_segment_leaves_with_the_clients_latest_ack(lab, box):
    first, second = http.request(ALLOWED), http.request(ALLOWED, "/second")
    connection = box.request(first + second[:20])
    connection.server.send(http.response(bytes(5000)), acks=len(first))
    latest = connection.client.segment().frame.ack
    connection.client.send(second[20:])
    assert [frame.ack for frame in connection.server.inbox[-2:]] == [latest] * 2


def test_hold_does_not_run_while_the_server_takes_no_more(lab, box):
    first = http.request(ALLOWED)
    unacked, small_window = (box.request(first + first[:20]) for _ in range(2))
    advertise(unacked, 500, acks=5)
    advertise(small_window, 1)
    lab.wait(60, steps=6)
    for each in (unacked, small_window):
        each.client.send(first[20:])
    assert (unacked.result, small_window.result) == ("intact", "intact")


def test_ack_of_held_bytes_is_repeated_in_case_it_was_lost(lab, box, opening):
    connection = box.request(opening(ALLOWED)[:20])
    lab.wait(2.5, steps=25)
    assert [frame.ack - connection.client.end.start for frame in connection.client.inbox[1:]] == [
        21
    ] * 3


def test_client_without_sack_gets_a_duplicate_ack_for_each_segment_beyond_a_gap(lab, box):
    connection = box.plan()
    connection.client.syn(options=b"")
    connection.server.syn(flags=SYN | ACK, options=b"")
    for piece in connection.client.prepare(tls.hello(ALLOWED, size=2000), 500)[1:4]:
        connection.client.segment(*piece)
    first = connection.client.end.start + 1
    assert [(each.ack, each.options) for each in connection.client.inbox[1:]] == [(first, b"")] * 3
