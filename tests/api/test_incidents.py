"""Incidents: how they open, what they say, who may close them, and the command line."""

from concurrent.futures import ThreadPoolExecutor

from api.clients import many_sandboxes
from api.common import BOX, has, look_up, restart, upload
from api.incident_helpers import Recorder, contain, finished, kinds, only_incident
from api.test_cli_commands import Shell
from live.common import is_cut_off, violate
from netns_lab import address_plan as plan

INCIDENTS = "/v1/incidents"


def test_each_cause_opens_one_incident_and_runs_its_hooks(gateway, start, box, neighbour):
    hook = Recorder(gateway)
    api = start()
    presets = [{"preset": "pypi"}, {"preset": "pypi", "access": "write"}]
    api.put_policy("strict", allow=presets, contain={"violations": 2})
    api.put_policy("small", allow=[plan.FILES], limits={"total_upload": "10kB"})
    api.put_policy("brief", limits={"runtime": "1ms"})
    api.put_policy("toolless", contain={"tool_violations": 1})
    api.register("box", 10, "strict", labels={"run": 'ü"7'}, allow=[plan.GIT])
    api.register("neighbour", 11, "small")
    for number, (name, policy) in enumerate({"late": "brief", "agent": "toolless"}.items()):
        api.register(name, 20 + number, policy)
    api.call("POST", "/v1/sandboxes", many_sandboxes(3))
    api.call("POST", "/v1/lockdown")
    api.call("DELETE", "/v1/lockdown")

    names = [f"{n}.{plan.FORBIDDEN}" for n in (1, 2, 3)]
    for name in names:
        box.attempt("dig", "+tries=1", "+time=1", name)
    assert not upload(neighbour, 100_000)
    api.call("POST", "/v1/sandboxes/agent/tool-calls", {"tool": "shell"})
    by_hand = contain(api.with_new_token("runner", "ci"), "crowd-00000", note="odd uploads")
    assert contain(api, "crowd-00000", note="again") == by_hand
    report = {"summary": "It scanned.", "sandbox": "crowd-00001", "contain": True}
    api.call("POST", INCIDENTS, report)

    causes = {
        "box": "violation",
        "neighbour": "budget",
        "late": "runtime",
        "agent": "tool",
        "crowd-00000": "operator",
        "crowd-00001": "detector",
    }
    found = {name: only_incident(api, name) for name in causes}
    for name, incident in found.items():
        sandbox = api.sandbox(name)
        has(incident, cause=causes[name], contained=True, status="open", gateway="gateway")
        has(incident, **{key: sandbox[key] for key in ("generation", "policy", "labels")})
        has(sandbox["containment"], cause=causes[name], at=incident["opened_at"])
        has(incident["hooks"][0], name="record", status="ok", code=0, output="noted\n")
        assert kinds(incident)[-2:] == ["containment", "hook"]
    assert len(api.all("incidents")) == len(causes)
    assert {each["id"]: each["summary"] for each in hook.seen} == {
        each["id"]: each["summary"] for each in found.values()
    }
    api.contract.validate_as("Incident", hook.seen[0])

    assert [each["name"] for each in found["box"]["violations"]] == names[:2]
    first, second, containment, _ = (each["at"] for each in found["box"]["timeline"])
    assert first < second == containment
    assert found["box"]["summary"] == (
        f"box was contained after 2 violations, in the last of which it looked up {names[1]}"
        " (no rule allows this name to be looked up)."
    )
    has(found["agent"]["violations"][0], reason="tool_denied", name="shell", address=None)
    has(found["neighbour"]["violations"][0], reason="limit_total_upload")
    assert found["late"]["summary"] == "late was contained because the sandbox's time is up."
    has(found["crowd-00000"], id=by_hand, note="odd uploads", violations=[])
    has(found["crowd-00000"]["timeline"][0], by="ci")

    api.put_policy("strict")
    definitions = api.get(f"{INCIDENTS}/{found['box']['id']}/definitions")
    has(definitions["sandbox"], id="box", allow=[plan.GIT])
    has(definitions["policy"], name="strict", contain={"violations": 2})
    assert {"pypi.org", "upload.pypi.org"} <= set(definitions["policy"]["presets"]["pypi"])
    assert "api.osv.dev" in definitions["policy"]["preset_ignore"]["pypi"]

    metrics = api.metrics()
    assert all(metrics[f'incidents_total{{cause="{cause}"}}'] == 1 for cause in causes.values())
    assert metrics['hook_runs_total{status="ok"}'] == metrics["incidents_open"] == len(causes)
    assert [each["sandbox"] for each in api.all("incidents", cause="tool")] == ["agent"]
    assert api.all("incidents", limit=4) == api.all("incidents")


def test_an_incident_follows_its_sandbox_until_it_is_reviewed(gateway, start, box):
    Recorder(gateway)
    gateway.config["hooks"].append({"name": "broken", "command": ["false"]})
    api = start()
    viewer, runner, approver = map(api.with_new_token, ("viewer", "runner", "approver"))
    api.register("box", 10, labels={"run": "7"})
    violate(box)
    first = only_incident(api, "box")
    assert [each["status"] for each in first["hooks"]] == ["ok", "failed"]
    api.call("POST", f"{BOX}/release", {"note": "a typo"})
    second = finished(api, contain(runner, "box"))
    assert second["id"] != first["id"]

    close = f"{INCIDENTS}/{second['id']}/close"
    assert [who.status_of("POST", close, {"note": "x"}) for who in (viewer, runner)] == [403] * 2
    for body in (None, {}, {"note": " \r\n"}, {"note": 1}, {"note": "x" * 4097}):
        has(approver.ask("POST", close, body).json, field="note")
    closed = approver.call("POST", close, {"note": "harmless"})
    has(closed, status="closed", closed_at=closed["review"]["at"])
    has(closed["review"], note="harmless", by="approver")
    assert api.status_of("POST", close, {"note": "twice"}) == 409
    assert api.status_of("POST", f"{INCIDENTS}/none/close", {"note": "x"}) == 404
    assert is_cut_off(box)

    restart(gateway)
    api.call("DELETE", BOX)
    later, earlier = viewer.all("incidents")
    assert kinds(earlier) == ["violation", "containment", "hook", "hook", "release", "removal"]
    has(earlier["timeline"][4], by="admin", text="The sandbox was released: a typo")
    assert kinds(later) == ["containment", "hook", "hook", "review", "removal"]
    assert viewer.all("incidents", status="open") == [earlier]
    incident_events = [
        each for each in api.events(type="incident") if each["incident"]["id"] == later["id"]
    ]
    assert [each["action"] for each in incident_events] == ["opened", "hooks_finished", "closed"]
    has(incident_events[1]["incident"], hooks={"record": "ok", "broken": "failed"})
    has(incident_events[2], sandbox="box", generation=later["generation"], labels={"run": "7"})
    [audit] = [each for each in api.events(type="audit") if each["action"] == "incident.close"]
    has(audit["audit"], token="approver", subject=later["id"], note="harmless")


def test_a_detection_opens_once_for_its_key(gateway, start, box):
    hook = Recorder(gateway)
    api = start()
    runner = api.with_new_token("runner")
    old = api.register("box", 10, labels={"run": "6"})["generation"]
    api.call("DELETE", BOX)
    new = api.register("box", 10)["generation"]
    report = {
        "summary": "It beacons.",
        "sandbox": "box",
        "detector": "beaconing",
        "related": [{"gateway": "other", "sandbox": "twin", "generation": 9}],
        "evidence": {"sallyport": {"seq": 1}, "periods": [5, 5]},
    }
    seen = runner.call("POST", INCIDENTS, report | {"key": "seen"})
    has(seen, **report, generation=new, contained=False, hooks_finished=True)
    stale = runner.call("POST", INCIDENTS, report | {"generation": old, "contain": True})
    has(stale, generation=old, contained=False, labels={"run": "6"})
    assert not api.sandbox()["contained"] and hook.seen == []

    containing = report | {"key": "grave", "contain": True}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: runner.ask("POST", INCIDENTS, containing), range(6)))
    assert sorted(each.status for each in answers) == [200] * 5 + [201]
    [held] = {each.json["id"] for each in answers}
    has(finished(api, held), cause="detector", contained=True, key="grave")
    assert is_cut_off(box) and [each["id"] for each in hook.seen] == [held]
    api.call("POST", f"{BOX}/release")
    more = [{"sandbox": "third"}, *report["related"]]
    runner.call("POST", INCIDENTS, report | {"key": "seen", "related": more})
    restart(gateway)
    has(api.get(f"{INCIDENTS}/{seen['id']}"), related=more[::-1])
    for key, incident in (("seen", seen["id"]), ("grave", held)):
        again = runner.ask("POST", INCIDENTS, containing | {"key": key})
        assert (again.status, again.json["id"]) == (200, incident)
    assert not api.sandbox()["contained"]

    assert api.with_new_token("viewer").status_of("POST", INCIDENTS, report) == 403
    other = api.register("other", 11)["generation"]
    for unknown in ({"sandbox": "nobody"}, {"generation": other}, {"generation": other + 1}):
        assert runner.status_of("POST", INCIDENTS, report | unknown | {"contain": True}) == 404
    for field, value in (
        ("summary", None),
        ("summary", "x" * 1025),
        ("sandbox", 7),
        ("key", ""),
        ("generation", 0),
        ("generation", "1"),
        ("contain", "yes"),
        ("related", [{"sandbox": "a", "more": 1}]),
        ("related", [{"sandbox": "a"}] * 65),
        ("evidence", []),
        ("colour", "red"),
    ):
        answer = runner.ask("POST", INCIDENTS, report | {field: value})
        assert answer.status == 400 and answer.json.get("field", "").startswith(field), answer.text
    assert len(api.all("incidents")) == 3


def test_a_sandbox_that_a_network_has_only_just_made_gets_its_incident(gateway, start, box):
    hook = Recorder(gateway)
    address = plan.sandbox_addresses(10)[0]
    gateway.config["networks"] = [{"name": "lan", "cidr": f"{address}/32", "policy": "lab"}]
    api = start()
    look_up(box, plan.FORBIDDEN)
    [given] = hook.await_runs(1)
    has(given, sandbox=f"lan-{address}", addresses=[address], cause="violation", policy="lab")
    has(only_incident(api, f"lan-{address}"), id=given["id"])


def test_the_command_line(api):
    shell = Shell(api)
    api.register("box", 10)
    opened = shell("incidents open box --contain --key k --summary", "It \x1b[31mhid.")
    incident = opened.split()[1]
    assert shell("incidents open box --key k --summary again") == opened
    shown = shell(f"incidents show {incident}")
    assert "\x1b" not in shown and "[31mhid." in shown and "The sandbox was cut off." in shown
    assert incident in shell("incidents list --status open --cause detector")
    assert "--note" in shell.refusal(f"incidents close {incident}")
    assert "no incident" in shell.refusal("incidents show none")
    assert "number" in shell.refusal("incidents open box --summary x --generation one")
    assert shell(f"incidents close {incident} --note fine") == f"closed {incident}\n"
    assert incident not in shell("incidents list --status open")
    has(shell.json("Incident", f"incidents show {incident}"), status="closed")


def test_a_head_of_the_events_corrupts_no_later_answer(api):
    api.register("box", 10)
    for path in ("/v1/events/stream", f"/v1/incidents/{contain(api, 'box')}/events"):
        with api.dial() as line:
            line.sendall(api.head("HEAD", path) + api.head("GET", "/healthz", "Connection: close"))
            head, _, rest = line.makefile("rb").read().partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200")
        assert rest.startswith(b"HTTP/1.1 200") or b"Connection: close" in head
