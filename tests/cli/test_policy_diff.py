"""`policy diff` on the events of real replays."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from support import dns, http, quic
from support.lab import ALLOWED, DENIED, SECOND, Lab
from support.replay import sallyport

SSH = b"SSH-2.0-OpenSSH_9.2\r\n"
FILES = ("--events", "events.jsonl", "--config", "config.yaml")


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def run(lab, draft, *arguments):
    assert lab.output.events
    (lab.folder / "draft").write_text(draft if isinstance(draft, str) else json.dumps(draft))
    return sallyport(lab.folder, "policy", "diff", "draft", *arguments)


def diff(lab, draft, *arguments):
    done = run(lab, draft, "--json", *(arguments or FILES))
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def changes(result):
    """Each as sign, destination, kind, and the reason or the rule."""
    return {
        (sign, row["destination"], row["kind"], row.get("reason") or row.get("rule"))
        for sign, key in (("-", "newly_denied"), ("+", "newly_allowed"), ("0", "emptied"))
        for row in result[key]
    }


def send_everything(lab):
    box = lab.box
    lab.allow(
        {"host": ALLOWED, "ports": [443], "protocols": ["tls", "quic"]},
        {"host": ALLOWED, "ports": [80], "methods": ["GET"], "paths": ["/a"]},
        {"host": ALLOWED, "ports": [22], "protocols": ["tcp"], "apps": ["ssh"]},
        {"cidr": lab.remote(1), "protocols": ["udp", "icmp"]},
        inbound=[{"cidr": lab.remote(2), "ports": [22]}],
    )
    box.ask().answer(dns.cname(ALLOWED, "edge.cdn.example"))
    box.resolve("edge.cdn.example")
    box.session()
    box.connect().close()
    box.channel(port=443).send(quic.initial(quic.crypto(quic.client_hello(ALLOWED)), b"first-id"))
    box.request(http.request(ALLOWED, "/a?b"))
    box.request(http.request(ALLOWED, f"http://{ALLOWED}/a/b"))
    box.request(http.request(ALLOWED, "/b"))
    box.connect(port=22).exchange(SSH, SSH)
    box.connect(port=22).exchange(http.request(ALLOWED), http.response())
    box.channel(lab.remote(1)).send(b"datagram")
    box.ping(lab.remote(1))
    box.called(lab.remote(2), 22).accept().exchange(SSH, SSH)
    box.ask(DENIED)
    box.ask(server=lab.stranger)
    box.hello(DENIED)
    box.hello(None)
    box.dial(lab.stranger)
    box.dial(lab.neighbour.address)


@pytest.mark.parametrize("mode", ["enforce", "monitor"])
def test_the_policy_in_force_differs_in_nothing(lab, mode):
    send_everything(lab)
    lab.policy["mode"] = mode
    result = diff(lab, lab.policy)
    assert changes(result) == set() and result["judged"] == 19 and result["unchanged"]
    assert run(lab, lab.policy, *FILES).stdout.startswith("No differences.\n")
    assert diff(lab, lab.policy, "--events", "events.jsonl")["newly_denied"] == []


def test_what_crosses_in_monitor_mode_counts_as_allowed(lab):
    send_everything(lab)
    lab.policy["mode"] = "monitor"
    result = diff(lab, {**lab.policy, "mode": "enforce", "contain": {"violations": 1}})
    assert changes(result) == {
        ("-", ALLOWED, "http", "path_denied"),
        ("-", ALLOWED, "http", "app_denied"),
        ("-", ALLOWED, "lookup", "resolver_denied"),
        ("-", ALLOWED, "tls", "no_name"),
        ("-", DENIED, "lookup", "lookup_denied"),
        ("-", DENIED, "tls", "name_denied"),
        ("-", lab.stranger, "tcp", "address_denied"),
    }
    (row,) = result["newly_contained"]
    assert (row["sandbox"], row["cause"], row["reason"]) == ("box", "violation", "path_denied")


def test_a_monitored_draft_contains_nothing_and_shows_its_new_verdicts(lab):
    lab.allow(ALLOWED, mode="monitor")
    lab.box.resolve()
    result = diff(lab, {"mode": "monitor", "contain": {"violations": 1}})
    assert not result["newly_contained"] and not result["unchanged"]
    assert [(r["was"], r["verdict"]) for r in result["newly_denied"]] == [("allow", "would_deny")]


@pytest.mark.parametrize("source", [FILES, FILES[:2]], ids=["saved", "recorded"])
@pytest.mark.parametrize("mode", ["enforce", "monitor"])
def test_what_a_draft_allows_after_a_monitor_run_is_newly_allowed(lab, mode, source):
    lab.allow(mode="monitor")
    lab.box.resolve()
    result = diff(lab, {"mode": mode, "allow": [ALLOWED]}, *source)
    assert changes(result) == {("+", ALLOWED, "lookup", ALLOWED)}
    assert "would_deny  allow" in run(lab, {"mode": mode, "allow": [ALLOWED]}, *source).stdout


def test_an_alias_is_forwarded_if_any_name_that_led_to_it_lists_the_type(lab):
    lab.allow(ALLOWED, {"host": SECOND, "dns_types": ["TXT"]})
    for name in (ALLOWED, SECOND):
        lab.box.ask(name).answer(dns.cname(name, "edge.cdn.example"))
    lookup = lab.box.ask("edge.cdn.example", dns.TXT)
    assert lookup.query.crossed
    (row,) = diff(lab, {"allow": [ALLOWED, SECOND]})["emptied"]
    assert row["destination"] == "edge.cdn.example"


def test_each_kind_of_attempt_is_evaluated_again(lab):
    send_everything(lab)
    draft = {"allow": [f"https://{ALLOWED}", f"http://{ALLOWED}/b", DENIED, {"cidr": lab.stranger}]}
    assert changes(diff(lab, draft)) == {
        ("-", ALLOWED, "quic", "noise"),
        ("-", ALLOWED, "http", "path_denied"),
        ("-", ALLOWED, "tcp", "port_denied"),
        ("-", lab.remote(1), "udp", "address_denied"),
        ("-", lab.remote(1), "icmp", "address_denied"),
        ("-", lab.remote(2), "inbound", "unsolicited"),
        ("+", ALLOWED, "http", ALLOWED),
        ("+", DENIED, "lookup", DENIED),
        ("+", lab.stranger, "tcp", lab.stranger),
    }


def test_rows_count_events_and_sandboxes_and_say_what_is_a_violation(lab):
    for guest in (lab.box, lab.box, lab.neighbour):
        guest.resolve()
        guest.request(http.post(ALLOWED, b"data", "/up"))
        for _ in range(5):
            guest.ask(DENIED)
    result = diff(lab, {"allow": [{"host": ALLOWED, "methods": ["GET"]}, DENIED]})
    (denied,), (allowed,) = result["newly_denied"], result["newly_allowed"]
    assert (denied["events"], denied["sandboxes"], denied["violation"]) == (3, 2, True)
    assert (denied["reason"], denied["requests"]) == ("method_denied", ["POST /up"])
    assert (allowed["events"], allowed["sandboxes"]) == (15, 2)
    ignored = diff(lab, {"ignore": [ALLOWED]})["newly_denied"]
    assert [row["violation"] for row in ignored] == [False, False]


def test_pins_are_each_sandboxs_own_and_do_not_lead_through_deny(lab):
    lab.allow(mode="monitor")
    lab.box.ask().answer(dns.cname(ALLOWED, SECOND), dns.address(SECOND, lab.server))
    lab.box.session()
    lab.neighbour.session()
    rows = diff(lab, {"allow": [ALLOWED]})["newly_denied"]
    assert [(row["kind"], row["events"]) for row in rows] == [("tls", 1)]
    rows = diff(lab, {"allow": [ALLOWED], "deny": [SECOND]})["newly_denied"]
    assert [(row["kind"], row["events"]) for row in rows] == [("tls", 2)]


def test_a_lookup_before_the_first_event_is_taken_for_granted_and_said(lab):
    lab.box.resolve()
    lab.wait(5)
    lab.box.session()
    result = diff(lab, lab.policy, *FILES, "--since", lab.events("tls")[0]["timestamp"])
    assert changes(result) == set()
    assert "attempts with no recorded lookup, taken to have had one: 1" in result["unknown"]
    assert result["gaps"] == ["sandboxes whose earlier events are missing: 1"]
    assert result["gaps"][0] in result["unknown"]
    assert not result["unchanged"] and not result["complete"]


@pytest.mark.parametrize(
    "keys, reason",
    [
        ({"limits": {"total_upload": "2kB"}}, "limit_total_upload"),
        ({"limits": {"total_download": "2kB"}}, "limit_total_download"),
        ({"limits": {"runtime": "4s"}}, "limit_runtime"),
        ({"contain": {"violations": 1, "denied_lookups": 2}}, "lookup_denied"),
    ],
)
def test_a_draft_that_only_contains_names_the_sandbox(lab, keys, reason):
    lab.box.resolve()
    lab.box.session().exchange(bytes(3000), bytes(3000))
    lab.wait(5)
    for name in (DENIED, SECOND):
        lab.box.ask(name)
    result = diff(lab, lab.policy | keys)
    assert [(r["sandbox"], r["reason"]) for r in result["newly_contained"]] == [("box", reason)]
    assert run(lab, lab.policy | keys, *FILES).stdout.startswith("Would have been contained\n")


def test_raising_a_limit_that_stopped_the_run_is_a_change_and_is_not_complete(lab):
    lab.policy["limits"] = {"total_upload": "2kB"}
    lab.box.resolve()
    lab.box.session().client.send(bytes(5000))
    assert diff(lab, lab.policy)["unchanged"]
    result = diff(lab, lab.policy | {"limits": {"total_upload": "1MB"}})
    assert changes(result) == {("+", ALLOWED, "tls", None)} and not result["complete"]
    assert [row["sandbox"] for row in result["no_longer_contained"]] == ["box"]


def test_a_websocket_and_a_refused_caller_are_evaluated(lab):
    lab.box.resolve()
    lab.box.connect(port=80).exchange(http.websocket_offer(ALLOWED), http.switch())
    lab.box.called(lab.remote(2), 22)
    draft = {"allow": [{"host": ALLOWED, "methods": ["GET"]}], "inbound": [{"cidr": lab.remote(2)}]}
    assert changes(diff(lab, draft)) == {
        ("-", ALLOWED, "http", "protocol_denied"),
        ("+", lab.remote(2), "inbound", lab.remote(2)),
    }


def test_a_websocket_that_no_rule_allowed_in_monitor_mode_is_evaluated(lab):
    lab.allow(mode="monitor")
    lab.box.resolve()
    lab.box.connect(port=80).exchange(http.websocket_offer(ALLOWED), http.switch())
    draft = {"allow": [{"host": ALLOWED, "methods": ["GET"]}]}
    assert [row["reason"] for row in diff(lab, draft)["newly_denied"]] == ["protocol_denied"]


def test_no_events_are_no_ground_for_saying_that_nothing_differs(lab):
    lab.box.resolve()
    done = run(lab, {}, *FILES, "--sandbox", "absent")
    assert "nothing was compared" in done.stderr and "No differences" not in done.stdout


def test_a_few_bytes_are_told_from_none(lab):
    lab.allow({"host": ALLOWED, "ports": [5432], "protocols": ["tcp"]})
    lab.box.resolve()
    lab.box.connect(port=5432).close()
    lab.box.connect(port=5432).exchange(b"\0\0\0\x08\4\xd2\x16\x2f", b"").close()
    (row,) = diff(lab, {"allow": [{"host": ALLOWED, "ports": [5432]}]})["newly_denied"]
    assert (row["reason"], row["events"]) == ("no_name", 1)


def test_what_no_rule_admits_is_newly_denied_when_monitoring_ends(lab):
    lab.policy["mode"] = "monitor"
    lab.box.resolve()
    lab.box.request(http.request(ALLOWED, "/", "Host: a.example"))
    rows = diff(lab, {"allow": [ALLOWED]})["newly_denied"]
    assert {row["reason"] for row in rows} == {"malformed"}


def test_a_configuration_that_is_its_own_draft_is_compared_with_the_record(lab):
    lab.box.resolve()
    whole = {**lab.config, "policies": {"test": {}}}
    assert len(changes(diff(lab, whole, "--events", "events.jsonl", "--config", "draft"))) == 1


def test_a_query_type_that_is_no_longer_forwarded_is_shown_apart(lab):
    lab.allow({"host": ALLOWED, "dns_types": ["TXT"]})
    lab.box.ask(ALLOWED, dns.TXT).answer()
    assert changes(diff(lab, {"allow": [ALLOWED]})) == {("0", ALLOWED, "lookup", ALLOWED)}


def test_a_whole_configuration_gives_the_policy_the_site_and_own_rules(lab):
    lab.entry("box")["allow"] = [SECOND]
    lab.box.resolve()
    lab.box.resolve(SECOND)
    whole = {**lab.config, "policies": {"test": lab.policy, "strict": {}}}
    events = ("--events", "events.jsonl")
    assert changes(diff(lab, whole, *events, "--policy", "test")) == set()
    assert changes(diff(lab, whole, *events, "--policy", "test", "--use", "strict")) == {
        ("-", ALLOWED, "lookup", "lookup_denied")
    }


def test_an_answer_of_the_api_is_a_draft_too(lab):
    lab.box.resolve()
    answer = {"name": "test", "source": "api", "sandboxes": 2, **lab.policy}
    assert changes(diff(lab, answer)) == set()


def test_hostile_text_is_harmless_in_the_table(lab):
    lab.allow({"cidr": lab.server})
    lab.box.hello("a\x1b[2j\nb.example")
    done = run(lab, "allow: []", *FILES)
    assert "a\\x1b[2j\\x0ab.example:443" in done.stdout and "\x1b" not in done.stdout


@pytest.mark.parametrize(
    "name, gap",
    [(b"\xff", "could not be read: 1"), ("é".encode() * 1100, None)],
    ids=["bad", "cut"],
)
def test_a_name_that_is_not_utf8_or_is_cut_within_a_character_is_survived(lab, name, gap):
    lab.box.resolve()
    line = json.dumps(lab.events("dns")[0], separators=(",", ":")).encode() + b"\n"
    (lab.folder / "odd.jsonl").write_bytes(line + line.replace(ALLOWED.encode(), name))
    done = run(lab, {}, "--json", "--events", "odd.jsonl")
    assert done.returncode == 0
    result = json.loads(done.stdout)
    assert len(result["newly_denied"]) == (1 if gap else 2)
    assert gap is None or gap in result["gaps"][-1]


def test_a_gateway_gives_its_site_and_every_page(lab):
    lab.box.resolve()
    lab.box.session()
    events, queries = lab.output.events, []

    class Gateway(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            answer = {
                "/v1/status": {"site": {"resolvers": [lab.resolver], "search_domains": []}},
                "/v1/credentials": {"credentials": []},
                "/v1/prices": {"prices": []},
                "/v1/policies": {"policies": []},
                "/v1/flows": {"flows": [], "next_cursor": None},
            }.get(url.path)
            if url.path == "/v1/events":
                queries.append(parse_qs(url.query))
                end = len(queries)
                cursor = f"1-{end}" if end < len(events) else None
                answer = {"events": events[end - 1 : end], "next_cursor": cursor}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    (lab.folder / "token").write_text("secret\n")
    with HTTPServer(("127.0.0.1", 0), Gateway) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        api = f"http://127.0.0.1:{server.server_port}"
        result = diff(lab, {}, "--api", api, "--token-file", "token", "--label", "run=a&b")
        server.shutdown()
    assert changes(result) == changes(diff(lab, {})) and len(result["newly_denied"]) == 2
    assert "the saved policy 'test'" in result["unknown"][0]
    assert [query["label"] for query in queries] == [["run=a&b"]] * len(events)


@pytest.mark.parametrize(
    "draft, arguments, cause",
    [
        ("", [], "the file is empty"),
        ("allow: [", [], "bad YAML"),
        ("alow: []", [], "did you mean 'allow'"),
        ("[a.example]", [], "mapping"),
        ("policies: {a: {}, b: {}}", [], "choose one with --policy NAME"),
        ("policies: {coding: {}}", ["--policy", "codin"], "did you mean 'coding'"),
    ],
)
def test_a_bad_draft_gets_one_line(lab, draft, arguments, cause):
    lab.box.resolve()
    done = run(lab, draft, *FILES, *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_more_than_can_be_remembered_is_refused(lab):
    lab.box.resolve()
    template = lab.events("dns")[1]

    def answer(name, kind, values):
        records = [{"rrname": name, "rrtype": kind, "rdata": value} for value in values]
        event = {**template, "dns": {**template["dns"], "rrname": name, "answers": records}}
        return json.dumps({**event, "sallyport": {**template["sallyport"], "name": name}}) + "\n"

    lines = [answer(f"n{number}.example", "CNAME", [ALLOWED]) for number in range(250)]
    lines += [
        answer(ALLOWED, "A", [lab.remote(250 * a + b) for b in range(250)]) for a in range(17)
    ]
    (lab.folder / "many.jsonl").write_text("".join(lines))
    done = run(lab, {}, "--events", "many.jsonl")
    assert (done.returncode, done.stdout) == (2, "") and "more than 1000000 pins" in done.stderr
