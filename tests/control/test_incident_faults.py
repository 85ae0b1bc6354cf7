"""Incidents across crashes, on a full or stalled disk, in crowds, and as the journal ages."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from control.clients import crowd
from control.common import BOX, has, requests, restart
from control.incidents import Recorder, contain, finished, kinds, only_incident
from live.common import violate
from netlab.api import Api
from netlab.wait import until


def database(gateway):
    return closing(sqlite3.connect(gateway.token_file.with_name("state.db"), timeout=30))


def await_stored(api):
    until(lambda: api.metrics()["incidents_unstored"] == 0, "the incidents to be stored")


def test_hooks_without_a_result_run_again_after_a_crash(gateway, start):
    quick, slow = Recorder(gateway, "quick"), Recorder(gateway, "slow")
    slow.brake.touch()
    api = start()
    api.register("box", 10)
    incident = contain(api, "box")
    slow.await_runs(1)
    until(lambda: api.get(f"/v1/incidents/{incident}")["hooks"][0]["status"] == "ok", "a result")
    await_stored(api)
    api.call("DELETE", BOX)
    restart(gateway)
    assert [each["id"] for each in slow.await_runs(2)] == [incident] * 2
    slow.brake.unlink()
    done = finished(api, incident)
    assert [each["status"] for each in done["hooks"]] == ["ok", "ok"]
    assert len(quick.seen) == 1 and "restart" in kinds(done)


def test_a_stored_containment_without_an_incident_gets_one(gateway, start, box):
    hook = Recorder(gateway)
    api = start()
    api.register("box", 10)
    violate(box)
    before = only_incident(api, "box")
    assert gateway.stop() == 0
    with database(gateway) as state:
        state.executescript("DROP TABLE incidents; DROP TABLE incident_policies")
    gateway.start()
    kept = ("id", "opened_at", "summary", "violations")
    has(only_incident(api, "box"), **{key: before[key] for key in kept})
    assert len(hook.seen) == 2


def test_hooks_run_while_the_disk_is_full(gateway, start, box):
    state = Path(gateway.config["state_dir"])
    state.mkdir()
    gateway.run("mount", "-t", "tmpfs", "-o", "size=16m,mode=0750", "tmpfs", state)
    gateway.token_file = Path(f"/proc/{gateway.pid}/root{gateway.token_file}")
    hook = Recorder(gateway)
    api = start()
    api.register("box", 10)
    api.call("POST", "/v1/sandboxes", crowd(2))
    full = gateway.attempt("dd", "if=/dev/zero", f"of={state}/filler", "bs=4k", "count=8192")
    assert "No space left" in full.stderr

    violate(box)
    by_hand = contain(api, "crowd-00000")
    report = {"summary": "It scanned.", "sandbox": "crowd-00001"}
    assert api.status_of("POST", "/v1/incidents", report) == 507
    assert api.call("POST", "/v1/incidents", report | {"contain": True})["contained"]
    assert api.status_of("POST", f"/v1/incidents/{by_hand}/close", {"note": "x"}) == 507
    before = [finished(api, each["id"]) for each in api.all("incidents")]
    assert len(before) == len(hook.seen) == api.metrics()["incidents_unstored"] == 3

    gateway.run("rm", state / "filler")
    await_stored(api)
    restart(gateway)
    assert api.all("incidents") == before and len(hook.seen) == 3


def test_hooks_run_while_the_store_is_held_up(gateway, start, box):
    hook = Recorder(gateway)
    api = start()
    api.register("box", 10)
    with database(gateway) as state:
        state.execute("BEGIN IMMEDIATE")
        violate(box)
        [given] = hook.await_runs(1)
        has(finished(api, given["id"]), cause="violation")
        assert state.execute("SELECT count(*) FROM incidents").fetchone() == (0,)
    await_stored(api)


@pytest.mark.slow
def test_a_thousand_containments_at_once_all_get_incidents_and_hooks(gateway, start):
    gateway.config["hooks"] = [{"name": "echo", "command": ["cat"]}]
    gateway.config["capacity"] = {"sandboxes": 1000}
    api = start()
    api.put_policy("brief")
    api.call("POST", "/v1/sandboxes", crowd(1000, policy="brief"))
    api.put_policy("brief", limits={"runtime": "1ms"})
    until(lambda: api.metrics()['hook_runs_total{status="ok"}'] == 1000, "every hook")
    until(lambda: api.metrics()["incidents_awaiting_hooks"] == 0, "the last reports")
    await_stored(api)
    restart(gateway)
    found = Api(gateway).all("incidents", limit=300)
    assert sorted(each["sandbox"] for each in found) == [each["id"] for each in crowd(1000)]
    assert all(each["id"] in each["hooks"][0]["output"] for each in found)
    with database(gateway) as state:
        assert state.execute("SELECT count(*) FROM incident_policies").fetchone() == (1,)


@pytest.mark.slow
def test_an_open_incidents_events_outlive_the_journal(gateway, start, box, neighbour):
    gateway.config["journal"] = {"max_size": "1MiB"}
    api = start()
    api.register("box", 10)
    api.register("neighbour", 11)
    box.run(*requests(20))
    violate(box)
    incident = only_incident(api, "box")["id"]
    path = f"incidents/{incident}/events"

    def kept():
        events, query = [], {"limit": 7}
        while True:
            page = api.get(f"/v1/{path}", **query)
            events += page["events"]
            if page["next_cursor"] is None:
                return events
            query["cursor"] = page["next_cursor"]

    api.call("DELETE", BOX)
    until(lambda: api.events(sandbox="box", type="sandbox")[-1]["action"] == "removed", "removal")
    before = kept()
    assert before == api.all("events", sandbox="box") and len(before) > 20
    restart(gateway)
    for _ in range(20):
        if api.events(sandbox="box"):
            neighbour.run(*requests(1500))
    assert api.events(sandbox="box") == []
    assert kept() == before
    assert api.metrics()["incident_events_bytes"] > 0

    api.call("POST", f"/v1/incidents/{incident}/close", {"note": "seen"})
    folder = gateway.journal.with_name("incidents")
    until(lambda: not any(folder.iterdir()), "the kept events to go")


@pytest.mark.slow
def test_the_bounds_leave_room_for_containments(gateway, start):
    api = start()
    api.register("box", 10)
    report = {"summary": "It scanned.", "sandbox": "box"}
    first = api.call("POST", "/v1/incidents", report)["id"]
    api.register("gone", 11)
    cheap = finished(api, contain(api, "gone"))["id"]
    api.call("DELETE", "/v1/sandboxes/gone")
    assert gateway.stop() == 0
    copy = """
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT :count)
        INSERT INTO incidents SELECT NULL, :name || i, generation, sandbox, cause, NULL,
            flags & :mask, sequel, policy, document, NULL FROM incidents, n WHERE id = :model
    """
    with database(gateway) as state, state:
        state.execute(copy, {"count": 20_000, "name": "closed-", "model": first, "mask": 0})
        state.execute(copy, {"count": 9_999, "name": "seen-", "model": first, "mask": -1})
        state.execute(copy, {"count": 39_999, "name": "held-", "model": cheap, "mask": -1})
    gateway.start()
    assert api.metrics()["incidents_open"] == 50_000
    with ThreadPoolExecutor(2) as pool:
        refusals = pool.map(lambda _: api.status_of("POST", "/v1/incidents", report), range(2))
        assert list(refusals) == [409] * 2

    assert api.call("POST", "/v1/incidents", report | {"contain": True})["contained"]
    [closing_event] = until(
        lambda: [each for each in api.events(type="incident") if each["action"] == "closed"],
        "room to be made",
    )
    has(closing_event["incident"], id=cheap)
    has(closing_event["incident"]["review"], by="sallyport")
    has(api.metrics(), incidents_open=50_000, incidents_unreviewed_total=1)
    assert "unreviewed" in gateway.daemon.output
    until(lambda: api.status_of("GET", f"/v1/incidents/{cheap}") == 404, "the oldest to go")
    has(api.get(f"/v1/incidents/{first}"), status="open")
