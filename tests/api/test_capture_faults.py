"""Capture through a kill, a full disk and damage, and from a stopped gateway's folder."""

import os
import pwd
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from http.client import IncompleteRead
from pathlib import Path

import pytest

from api.common import await_contained, restart, skip_under_thread_sanitizer
from api.capture_export import (
    UDP_RULE,
    captured,
    command,
    export,
    send_datagrams,
    target,
    tool,
)
from api.disk_faults import held, small_disk
from live.common import exchange_files, violate
from netns_lab.wait import until
from support.replay import binary

LOST = 'capture_lost_packets_total{cause="%s"}'
FLUSH_DEADLINE = 1.0  # seconds


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_after_a_kill_the_folder_has_all_but_the_last_second(lab, gateway, start, box, neighbour):
    skip_under_thread_sanitizer(gateway)
    nobody = pwd.getpwnam("nobody")
    state = Path(gateway.config["state_dir"])
    lab.policy["allow"].append(UDP_RULE)
    gateway.config["user"] = nobody.pw_name
    api = start()
    api.register("box", 10)
    api.register("neighbour", 11)
    violate(neighbour)
    await_contained(api, "neighbour")
    [incident] = api.get("/v1/incidents")["incidents"]
    send_datagrams(lab, box, b"a second before the kill")
    time.sleep(FLUSH_DEADLINE)
    assert gateway.stop(signal.SIGKILL) == -signal.SIGKILL

    def offline(*options, folder=state):
        done = command(gateway, "--state-dir", folder, "-o", "out", *options)
        assert done.returncode == 0, done.stderr
        return tool("tcpdump", "-nAr", gateway.home / "out"), done.stderr

    before = snapshot(state)
    assert "no such packets" in offline("--flow", "1")[1]
    assert "cannot read ./capture" in command(gateway, "--state-dir", ".").stderr
    text, warnings = offline("--sandbox", "box")
    assert "a second before the kill" in text and "may have lost packets (crash)" in warnings
    text, _ = offline("--incident", incident["id"], "--since", "1h")
    assert "NXDomain" in text and "before the kill" not in text
    changed = {path for path, data in snapshot(state).items() if before.get(path) != data}
    assert {path.parent for path in changed} == {gateway.journal}
    owners = {path.stat().st_uid for path in state.rglob("*") if path.stem != "ca"}
    assert owners == {nobody.pw_uid}
    assert {path.stat().st_mode & 0o777 for path in (state / "capture").iterdir()} == {0o600}

    (gateway.home / "copy").mkdir()
    gateway.run("mount", "--bind", "-o", "ro", state, "copy")
    text, warnings = offline("--incident", incident["id"], folder="copy")
    assert "NXDomain" in text and "not recorded" in warnings

    gateway.start()
    assert b"a second before the kill" in captured(api, sandbox="box")
    cut = export(api, sandbox="box")
    assert cut.lost == 0 and "(crash)" in cut.headers["Sallyport-Losses"]
    audits = [each for each in api.events(type="audit") if each["action"] == "capture.export"]
    assert [(each["host"], each["audit"].get("peer")) for each in audits[:3]] == [
        ("gateway", "local user root")
    ] * 3
    numbers = [event["seq"] for event in gateway.events()]
    assert numbers == list(range(1, len(numbers) + 1))


def test_on_a_full_disk_capture_gives_way_and_says_so(lab, gateway, start, box, neighbour):
    state = small_disk(gateway)
    gateway.config["capture"] = {"scope": "all"}
    lab.policy["allow"].append(UDP_RULE)
    api = start()
    api.register("box", 10)
    api.register("neighbour", 11)
    send_datagrams(lab, neighbour, b"the neighbour's evidence")
    exchange_files(lab, box, size=10_000_000)

    cut = export(api, sandbox="box")
    assert cut.lost > 0 and "(disk)" in cut.headers["Sallyport-Losses"]
    assert api.metrics()[LOST % "disk"] > 0
    assert "the disk was full" in tool("capinfos", "-k", cut.file)
    done = command(gateway, "--token-file", state / "admin.token", "-o", "box.pcap")
    assert done.returncode == 0 and "warning: capture lost" in done.stderr
    assert "no such packets" not in done.stderr
    done = command(gateway, "--token-file", state / "admin.token", "-o", "none", "--flow", "1")
    assert done.returncode == 0 and "no such packets" in done.stderr
    assert b"the neighbour's evidence" in captured(api, sandbox="neighbour")
    assert export(api, sandbox="neighbour").lost == 0

    def free():
        return int(gateway.run("df", "--output=avail", "-B1", state).split()[1])

    for number in range(3):
        gateway.run("fallocate", "-l", "1M", state / f"filler-{number}")
        until(lambda: free() > 1_900_000, "capture to give space back")
    api.register("new", 12)
    assert "cannot write the journal" not in gateway.daemon.output

    gateway.attempt("dd", "if=/dev/zero", f"of={state}/filler", "bs=64k", "count=512")
    until(lambda: api.status_of("PUT", "/v1/policies/own", {}) < 300, "changes to be taken")


@pytest.mark.slow
def test_exports_are_bounded_and_state_what_happens_under_them(lab, gateway, start, box):
    folder = Path(gateway.config["state_dir"]) / "capture"
    gateway.config["capture"] = {"scope": "all"}
    api = start()
    api.register("box", 10)
    exchange_files(lab, box, size=20_000_000)

    def begin(client, connections):
        connection = connections.enter_context(closing(client.connection()))
        connection.request("GET", target(sandbox="box"), headers=client.credentials)
        return connection.getresponse()

    with ExitStack() as connections:
        revoked = begin(api.with_new_token("viewer"), connections)
        others = [begin(api, connections) for _ in range(2)]
        raw = connections.enter_context(api.dial())
        raw.sendall(api.head("GET", target(format="pcap")))
        assert b"(eviction)" not in raw.recv(4096)
        assert api.status_of("GET", target()) == 429

        api.call("DELETE", "/v1/tokens/viewer")
        time.sleep(0.1)  # how often an export looks at its token
        with pytest.raises(IncompleteRead):
            revoked.read()
        gateway.config["capture"]["max_size"] = "2MB"
        assert "reloaded" in gateway.reload()
        until(lambda: api.metrics()["capture_size_bytes"] <= 2e6, "the eviction")
        trailer = raw.makefile("rb").read().rpartition(b"\r\n0\r\n")[2]
        assert b"Sallyport-Losses:" in trailer and b"(eviction)" in trailer
        assert b"removed to make room" in others[0].read()[-1000:]

    restart(gateway, signal.SIGTERM)
    lost = export(api, sandbox="box").lost
    largest = max(folder.glob("*.seg"), key=lambda path: path.stat().st_size)
    with largest.open("r+b") as file:
        file.seek(5000)
        file.write(b"damage")
    damaged = export(api, sandbox="box")
    assert "(damage)" in damaged.headers["Sallyport-Losses"]
    assert api.metrics()[LOST % "damage"] == damaged.lost - lost > 0
    assert damaged.fields("frame.len")


@pytest.mark.slow
def test_a_stalled_disk_costs_only_the_noisy_sandboxs_packets(lab, gateway, start, box, neighbour):
    gateway.config["capture"] = {"scope": "all"}
    api = start()
    api.register("box", 10)
    api.register("neighbour", 11)
    with held(gateway, "capture"):
        exchange_files(lab, box, size=40_000_000)
        violate(neighbour)
        await_contained(api, "neighbour")

    until(lambda: api.metrics()[LOST % "tap"] > 0, "the loss to be counted")
    cut = export(api, sandbox="box")
    assert "(tap)" in cut.headers["Sallyport-Losses"]
    assert 0 < cut.lost <= api.metrics()[LOST % "tap"]
    whole = export(api, sandbox="neighbour")
    assert whole.lost == 0
    assert export(api, sandbox="neighbour", filter="arp[6:2] = 2", format="pcap").frames
    assert any("verdict=deny reason=" in comment for [comment] in whole.fields("frame.comment"))


def test_an_interrupted_export_leaves_no_file(tmp_path):
    (tmp_path / "out").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        environment = {**os.environ, "SALLYPORT_API": url, "SALLYPORT_TOKEN": "any"}
        words = [binary(), "export", "-o", tmp_path / "out/packets"]
        with subprocess.Popen(words, env=environment) as export_command, silent.accept()[0]:
            export_command.terminate()
            assert export_command.wait() == -signal.SIGTERM
    assert not list((tmp_path / "out").iterdir())
