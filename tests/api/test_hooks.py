"""Hooks, as a running gateway's containments set them off."""

import hmac
import fcntl
import itertools
import json
import os
import re
import shutil
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from api.clients import many_sandboxes
from api.common import has, look_up, refused_start, skip_under_thread_sanitizer
from api.hook_receiver import Receiver, make_certificate
from api.incident_helpers import await_stored, finished, kinds
from benchmarks import containment_latency
from host.paths import ROOT
from netns_lab import address_plan as plan
from netns_lab.gateway import children
from netns_lab.wait import until
from support.replay import binary

AT_REST = ["sallyport", *(f"sallyport-{each}" for each in ("hooks", "links", "proxy", "spawn"))]


def shell(name, script, **more):
    """A shell hook, which runs in the gateway's `home`."""
    return {"name": name, "command": ["sh", "-c", script], "timeout": "30s", **more}


def contain(api, name="box", number=10, **more):
    api.register(name, number, **more)
    return api.call("POST", f"/v1/sandboxes/{name}/contain")["incident"]


def results(api, incident, last):
    """The hooks' results by name, once the hook `last` has ended."""

    def ended():
        hooks = {each["name"]: each for each in api.get(f"/v1/incidents/{incident}")["hooks"]}
        return hooks if hooks.get(last, {}).get("finished_at") else None

    return until(ended, f"the hook {last}")


def spawner_of(gateway):
    [spawner] = children(gateway.daemon.process.pid, "sallyport-spawn")
    return spawner


def helper_of(gateway):
    """The hook helper, once those of earlier reloads have ended."""
    spawner = spawner_of(gateway)

    def helpers():
        return children(spawner, "sallyport-hooks")

    return until(lambda: len(found := helpers()) == 1 and found[0], "one helper")


def running_helpers(gateway):
    """The names of the processes in the gateway's namespace, but for its first and this look."""
    lines = gateway.run("sh", "-c", "cat /proc/[0-9]*/stat 2>/dev/null || :")
    found = re.findall(r"^\d+ \((.*)\) [^Z]", lines, re.M)
    return sorted(name for name in found if name not in ("cat", "sh"))


def test_commands_run_in_order_whatever_each_one_does(gateway, start, box):
    gateway.config["hooks"] = [
        {"name": "input", "command": "cat"},
        {"name": "words", "command": ["echo", "$HOME;", "*"]},
        {"name": "unchosen", "command": ["true"], "causes": ["budget", "operator"]},
        {"name": "missing", "command": ["no-such-program"]},
        shell("failing", r"printf 'a\377\0'; echo $SALLYPORT_ATTEMPT >&2; exit 3", retries=1),
        shell("flaky", "test $SALLYPORT_ATTEMPT = 2", retries=5, causes=["Violation"]),
        shell("crashing", "kill -KILL $$"),
        shell("hanging", "trap '' TERM; sleep 600 & sleep 600", timeout="300ms"),
        {"name": "flooding", "command": ["yes"], "timeout": "500ms"},
        shell("wordy", "head -c 1000000 /dev/zero"),
        shell("leaving", "sleep 600 & echo $SALLYPORT_HOOK $SALLYPORT_INCIDENT"),
        {"name": "descriptors", "command": ["ls", "/proc/self/fd"]},
        {"name": "signals", "command": ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]},
    ]
    api = start()
    api.register("box", 10, labels={"task": "$(touch owned)"})
    look_up(box, plan.FORBIDDEN)
    [incident] = until(lambda: api.all("incidents"), "an incident")
    found = results(api, incident["id"], "signals")

    assert list(found) == [h["name"] for h in gateway.config["hooks"] if h["name"] != "unchosen"]
    times = [each[key] for each in found.values() for key in ("started_at", "finished_at")]
    assert times == sorted(times)
    given = json.loads(found["input"]["output"])
    has(given, id=incident["id"], cause="violation", labels={"task": "$(touch owned)"})
    has(found["words"], status="ok", code=0, output="$HOME; *\n", truncated=False)
    has(found["missing"], error="cannot run no-such-program: No such file or directory")
    assert "hook 'missing' will fail: its program is not on PATH" in gateway.daemon.output
    has(found["failing"], status="failed", code=3, attempts=2, output="a\ufffd\ufffd2\n")
    has(found["flaky"], status="ok", attempts=2)
    has(found["crashing"], status="failed", error="killed by signal 9")
    has(found["hanging"], status="timeout", error="timed out after 0.3 s")
    has(found["flooding"], status="timeout", truncated=True, output="y\n" * 2048)
    has(found["wordy"], status="ok", truncated=True)
    has(found["leaving"], status="ok", output=f"leaving {incident['id']}\n")
    assert found["descriptors"]["output"].split() == ["0", "1", "2", "3"]  # the last is its own
    assert found["signals"]["output"].split()[1::2] == ["0" * 16] * 2
    until(lambda: running_helpers(gateway) == AT_REST, "the hooks' children")
    assert children(helper_of(gateway)) == []


def verifier():
    """The manual's own function."""
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/hooks.md").read_text(), re.S)
    exec(code, scope := {})
    return scope["is_genuine"]


def test_a_url_gets_a_signed_post(gateway, start):
    certificate, is_over = make_certificate(gateway.home), threading.Event()
    (gateway.home / "secret").write_text("\ufeffsign-with-this\r\n")
    (gateway.home / "token").write_text("t0ken\n")
    answers = {"/moved": (307, b""), "/flood": (200, b"x" * 10**7), "/down": (503, b"later")}
    plain = Receiver(gateway.listen("127.0.0.1", 0))
    secure = Receiver(gateway.listen("127.0.0.1", 0), certificate)
    plain.answer = (
        lambda r: is_over.wait(30) if r.path == "/hang" else answers.get(r.path, (204, b""))
    )
    files = {"secret_file": "secret", "token_file": "token", "ca_file": str(certificate[0])}
    gateway.environment |= {"http_proxy": plain.url, "https_proxy": plain.url}
    gateway.config["hooks"] = [
        {"name": "full", "url": f"{secure.url}/in?a=1", "headers": {"X-Team": "a b"}, **files},
        {"name": "untrusted", "url": f"{secure.url}/s3cr3t"},
        {"name": "bare", "url": f"{plain.url}/bare"},
        {"name": "moved", "url": f"{plain.url}/moved"},
        {"name": "flood", "url": f"{plain.url}/flood"},
        {"name": "down", "url": f"{plain.url}/down", "retries": 1},
        {"name": "hang", "url": f"{plain.url}/hang", "timeout": "300ms"},
    ]
    with plain, secure:
        api = start()
        incident = contain(api)
        found = results(api, incident, "hang")
        is_over.set()

    [request], is_genuine = secure.requests, verifier()
    assert request[:2] == ("POST", "/in?a=1") and json.loads(request.body)["id"] == incident
    expected = {"Authorization": "Bearer t0ken", "X-Team": "a b", "Sallyport-Incident": incident}
    has(request.headers, **expected, **{"Content-Type": "application/json"})
    stamp = request.headers["Sallyport-Timestamp"]
    digest = hmac.new(b"sign-with-this", f"{stamp}.".encode() + request.body, "sha256").hexdigest()
    assert request.headers["Sallyport-Signature"] == f"sha256={digest}"
    assert abs(int(stamp) - time.time()) < 120

    made, bare = gateway.token_file.with_name("hooks.secret"), plain.requests[0]
    assert made.stat().st_mode & 0o777 == 0o600
    assert is_genuine(made.read_bytes().strip(), bare.headers, bare.body)
    assert not is_genuine(made.read_bytes().strip(), bare.headers, bare.body + b" ")
    assert [r.path for r in plain.requests][:5] == ["/bare", "/moved", "/flood", "/down", "/down"]
    has(found["full"], status="ok", code=200, output="ok")
    assert "certificate" in found["untrusted"]["error"] and "s3cr3t" not in json.dumps(found)
    has(found["moved"], status="failed", code=307)
    has(found["flood"], status="ok", truncated=True)
    has(found["down"], status="failed", code=503, attempts=2, output="later")
    has(found["hang"], status="timeout")


def test_the_helper_keeps_its_privileges_and_rereads_the_file_itself(gateway, start):
    skip_under_thread_sanitizer(gateway)
    gateway.config |= {"user": "nobody", "hooks": [{"name": "old", "command": ["id", "-u"]}]}
    api = start()
    has(results(api, contain(api, "a", 21), "old")["old"], output="0\n")
    held = {os.readlink(each) for each in Path(f"/proc/{helper_of(gateway)}/fd").iterdir()}
    sorts = {each.partition(":")[0] for each in held - {str(gateway.daemon.log)}}
    assert sorts == {"/dev/null", "socket", "anon_inode"} and len(held) == 4

    gateway.config["hooks"] = [{"name": "new", "command": ["true"]}]
    assert gateway.reload() == "sallyport: reloaded"
    assert list(results(api, contain(api, "b", 22), "new")) == ["new"]

    gateway.config["hooks"] = [{"name": "x", "url": "http://127.0.0.1:1", "secret_file": "s3cr3t"}]
    gateway.config["policies"]["added"] = {}
    assert "refused: cannot read the secret_file of hook 'x'" in gateway.reload()
    assert api.status_of("GET", "/v1/policies/added") == 404
    gateway.config["hooks"] = [{"name": "undone", "command": ["true"]}]
    lab_policy = gateway.config["policies"].pop("lab")
    assert "refused" in gateway.reload()
    gateway.config["policies"]["lab"] = lab_policy
    gateway.config["hooks"] = [{"name": "planted", "command": ["true"]}]
    shutil.chown(gateway.file, "nobody")
    assert "refused: user 'nobody' can write" in gateway.reload()
    assert list(results(api, contain(api, "c", 23), "new")) == ["new"]
    os.kill(helper_of(gateway), signal.SIGKILL)
    assert list(results(api, contain(api, "d", 24), "new")) == ["new"]
    assert "s3cr3t" not in gateway.daemon.output
    assert gateway.stop() == 0
    assert "user 'nobody' can write" in refused_start(gateway)

    del gateway.config["user"]
    gateway.file.chmod(0o666)
    start()
    assert gateway.reload() == "sallyport: reloaded"


def test_a_reload_lets_the_hooks_under_way_finish(gateway, start):
    gateway.config["hooks"] = [shell("old", "until test -e go; do sleep 0.02; done")]
    api = start()
    incident = contain(api)
    gateway.config["hooks"] = [shell("new", "true")]
    assert gateway.reload() == "sallyport: reloaded"
    assert list(results(api, contain(api, "b", 22), "new")) == ["new"]
    (gateway.home / "go").touch()
    assert [(h["name"], h["status"]) for h in finished(api, incident)["hooks"]] == [("old", "ok")]
    until(lambda: running_helpers(gateway) == AT_REST, "the old helper's end")
    assert "has died" not in gateway.daemon.output


@pytest.mark.parametrize(
    "how",
    [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)],
    ids=lambda how: how.name,
)
def test_hooks_end_with_the_gateway_and_run_at_its_next_start(gateway, start, how):
    gateway.config["hooks"] = [
        shell("first", "true"),
        shell("slow", "test -e began || { touch began; sleep 600; }"),
        shell("last", "echo once >> last"),
    ]
    api = start()
    incident = contain(api)
    until((gateway.home / "began").exists, "the slow hook")
    await_stored(api)
    os.killpg(gateway.daemon.process.pid, how)
    assert gateway.daemon.process.wait(30) == (0 if how == signal.SIGINT else -how)
    assert "has died" not in gateway.daemon.output

    found = results(start(), incident, "last")
    assert [each["status"] for each in found.values()] == ["ok"] * 3
    until(lambda: running_helpers(gateway) == AT_REST, "the old helper's end")
    assert (gateway.home / "last").read_text() == "once\n"


def test_a_dead_helper_is_replaced_and_its_work_is_kept(gateway, start):
    gateway.config["hooks"] = [
        shell("first", "echo once >> first"),
        shell("slow", "test -e began || { touch began; sleep 20; }"),
    ]
    api = start()
    spawner, helper = spawner_of(gateway), helper_of(gateway)
    for spared in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        os.kill(spawner, spared)
        os.kill(helper, spared)
    incident = contain(api, "a", 21)
    until((gateway.home / "began").exists, "the slow hook")
    assert helper_of(gateway) == helper
    os.kill(helper, signal.SIGKILL)
    done = finished(api, incident)
    assert [each["status"] for each in done["hooks"]] == ["ok"] * 2 and "restart" in kinds(done)
    assert (gateway.home / "first").read_text() == "once\n"
    assert "the hook helper has died" in gateway.daemon.output
    assert api.metrics()["hook_helper_up"] == 1 and api.status_of("GET", "/healthz") == 200

    for each in (spawner, helper_of(gateway)):
        os.kill(each, signal.SIGKILL)
    gateway.daemon.await_text("NO HOOK WILL RUN")
    assert api.metrics()["hook_helper_up"] == 0 and api.status_of("GET", "/healthz") == 503
    assert "restart the gateway" in gateway.reload()
    incident = contain(api, "b", 22)
    assert api.sandbox("b")["contained"] and gateway.stop() == 0
    has(results(start(), incident, "slow")["slow"], status="ok")


# Notes whether another run of the hook has its lock. The first run waits until it may end.
EXCLUSIVE = """
exec 9>>guard; flock -n 9 || echo overlapped >>runs
echo run >>runs
if mkdir began; then until test -e may-end; do sleep 0.02; done; fi
"""


def test_a_command_ends_with_its_helper_and_does_not_run_beside_its_repeat(gateway, start):
    gateway.config["hooks"] = [shell("slow", EXCLUSIVE)]
    api = start()
    incident = contain(api)
    until((gateway.home / "began").exists, "the hook")
    os.kill(helper_of(gateway), signal.SIGKILL)
    has(results(api, incident, "slow")["slow"], status="ok")
    assert (gateway.home / "runs").read_text() == "run\nrun\n"


def test_a_hook_waits_for_the_same_hook_of_a_gateway_that_crashed(gateway, start):
    gateway.config["hooks"] = [shell("slow", EXCLUSIVE)]
    api = start()
    incident = contain(api)
    until((gateway.home / "began").exists, "the hook")
    old = helper_of(gateway)
    await_stored(api)
    # Stopped, it stays as long as a helper whose incident had not been stored.
    os.kill(old, signal.SIGSTOP)
    gateway.stop(signal.SIGKILL)
    api = start()
    until(lambda: api.get(f"/v1/incidents/{incident}")["hooks"], "the hook's submission")
    time.sleep(0.3)
    (gateway.home / "may-end").touch()
    os.kill(old, signal.SIGCONT)
    has(results(api, incident, "slow")["slow"], status="ok")
    assert (gateway.home / "runs").read_text() == "run\nrun\n"


def test_a_url_is_retried_no_sooner_than_its_retry_after(gateway, start):
    answers, times = [(429, b"", ("Retry-After", "1")), (200, b"")], []
    with Receiver(gateway.listen("127.0.0.1", 0)) as server:
        server.answer = lambda _: times.append(time.monotonic()) or answers.pop(0)
        gateway.config["hooks"] = [{"name": "tracker", "url": server.url, "retries": 1}]
        api = start()
        has(results(api, contain(api), "tracker")["tracker"], status="ok", attempts=2)
    assert times[1] - times[0] >= 1


def test_hooks_that_hang_hold_up_no_other_sandbox_of_their_burst(gateway, start):
    gateway.config["hooks"] = [shell("a", "if grep -q hangs; then sleep 600; fi", timeout="10m")]
    api = start()
    api.put_policy("brief")
    many = many_sandboxes(100, policy="brief")
    for each in many[:50] + many[51:]:
        each["labels"] = {"it": "hangs"}
    api.call("POST", "/v1/sandboxes", many)
    api.put_policy("brief", limits={"runtime": "1ms"})

    def states():
        return Counter(hook["status"] for each in api.all("incidents") for hook in each["hooks"])

    until(lambda: states() == {"running": 99, "ok": 1}, "every hook to start")


def count_statuses(api):
    return Counter(hook["status"] for each in api.all("incidents") for hook in each["hooks"])


def test_a_backlog_does_not_hold_up_a_new_incident(gateway, start):
    os.mkfifo(gateway.home / "turns")
    gateway.config["hooks"] = [shell("a", "read turn < turns", concurrency=4, timeout="10m")]
    api = start()
    with open(gateway.home / "turns", "r+b", buffering=0) as turns:
        for number in range(20, 40):
            contain(api, f"early-{number}", number)
        late = contain(api, "late", 40)
        until(lambda: count_statuses(api) == {"running": 4, "pending": 17}, "the backlog")
        for ended in (1, 2):
            turns.write(b"\n")
            wanted = {"ok": ended, "running": 4, "pending": 17 - ended}
            until(lambda: count_statuses(api) == wanted, "the next start")
        assert api.get(f"/v1/incidents/{late}")["hooks"][0]["status"] != "pending"


def test_a_program_that_blocks_in_exec_holds_up_no_other_sandbox(gateway, start):
    program = gateway.home / "program"
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    gateway.config["hooks"] = [
        shell("first", "true"),
        {"name": "blocked", "command": [str(program)], "timeout": "10m"},
    ]
    api = start()
    # Like a hung file system, a lease blocks whoever opens the file. SIGURG does nothing.
    with program.open() as leased:
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        contain(api, "a", 21)
        until(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the exec")
        contain(api, "b", 22)
        until(lambda: count_statuses(api) == {"ok": 2, "running": 2}, "the other sandbox's hooks")
    until(lambda: count_statuses(api) == {"ok": 4}, "the blocked hooks")


def test_a_program_of_no_known_format_is_not_given_to_a_shell(gateway, start):
    program = gateway.home / "program"
    program.write_text("true\n")
    program.chmod(0o755)
    gateway.config["hooks"] = [{"name": "text", "command": [str(program)]}]
    api = start()
    found = results(api, contain(api), "text")
    has(found["text"], status="failed", error=f"cannot run {program}: Exec format error")


def test_hooks_that_hang_or_retry_delay_no_other_sandbox_by_default(gateway, start):
    script = "case $(cat) in *hangs*) sleep 600;; *fails*) exit 1;; esac"
    gateway.config["hooks"] = [
        {"name": "a", "command": ["sh", "-c", script], "retries": 10, "timeout": "10m"},
        {"name": "b", "command": ["true"]},
    ]
    api = start()
    for number in range(20, 30):
        contain(api, f"{'hangs' if number % 2 else 'fails'}-{number}", number)
    until(lambda: count_statuses(api) == {"running": 10, "pending": 10}, "the first attempts")
    found = results(api, contain(api), "b")
    assert [each["status"] for each in found.values()] == ["ok", "ok"]
    assert count_statuses(api) == {"running": 10, "pending": 10, "ok": 2}


def test_a_burst_runs_only_32_attempts_that_need_a_processor(gateway, start):
    spin = "timeout 20 nice sh -c 'until test -e may-end; do :; done'"
    gateway.config["hooks"] = [shell("a", spin)]
    api = start()
    api.put_policy("brief")
    api.call("POST", "/v1/sandboxes", many_sandboxes(60, policy="brief"))
    api.put_policy("brief", limits={"runtime": "1ms"})
    until(lambda: count_statuses(api).total() == 60, "every incident")
    time.sleep(0.7)
    running = count_statuses(api)["running"]
    (gateway.home / "may-end").touch()
    assert 0 < running <= 40  # a few may be seen asleep while they start
    until(lambda: count_statuses(api) == {"ok": 60}, "every hook")


@pytest.mark.slow
def test_a_thousand_containments_at_once_all_get_their_hooks(lab, gateway, start):
    lab.policy["limits"] = {"runtime": "1s"}
    gateway.config["capacity"]["sandboxes"] = 1000
    gateway.config["hooks"] = [
        shell("a", "echo 1 >> load; sleep 0.05; echo -1 >> load; echo $SALLYPORT_INCIDENT >> a"),
        shell("b", "grep -qx $SALLYPORT_INCIDENT a"),
    ]
    gateway.config["sandboxes"] = [
        {"id": f"e{n}", "addresses": [f"198.18.{n >> 8}.{n & 255}"], "policy": "lab"}
        for n in range(1000)
    ]
    api = start()

    def succeeded():
        time.sleep(0.5)
        hooks = (hook for each in api.all("incidents", limit=1000) for hook in each["hooks"])
        return sum(hook["status"] == "ok" for hook in hooks) == 2000

    until(succeeded, "every hook")
    ran = (gateway.home / "a").read_text().split()
    assert len(ran) == len(set(ran)) == 1000
    changes = map(int, (gateway.home / "load").read_text().split())
    assert 1 < max(itertools.accumulate(changes)) <= 256


@pytest.mark.slow
def test_no_packet_crosses_after_the_offending_one(namespaces):
    measured = containment_latency.run_round(binary(), 20)
    assert (measured.before, measured.after) == (20, 0)
    assert len(measured.delays) == 20 and min(measured.delays) > 0 and measured.megabits > 0
