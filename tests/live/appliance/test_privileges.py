"""Which privileges the gateway and its helpers keep under `user`."""

import json
import os
from pathlib import Path

import pytest

from live.common import exchange_files, status, thread_statuses, use_driver
from netns_lab.api_client import Api
from netns_lab.wait import until

SETS = ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")
NOBODY = 65534
CAP_NET_ADMIN = 1 << 12


def assert_unprivileged(pid, uid=NOBODY, sets=SETS):
    threads = thread_statuses(pid)
    assert {"worker-0", "watchdog"} < {thread["Name"] for thread in threads}
    assert any("intr" in thread["Name"] for thread in threads)  # DPDK's, from before the drop
    for thread in threads:
        assert thread["Uid"].split() == thread["Gid"].split() == [str(uid)] * 4
        assert {name: int(thread[name], 16) for name in sets} == dict.fromkeys(sets, 0)
        assert (thread["Groups"], thread["NoNewPrivs"], thread["Seccomp"]) == ("", "1", "2")


def start_under(gateway, *options):
    gateway.file.write_text(json.dumps(gateway.config))
    command = ("setpriv", *options, gateway.binary, "run", "--config", gateway.file)
    gateway.runs.append(gateway.spawn(*command))
    gateway.daemon.await_text("sallyport: ready")
    return gateway.daemon.process.pid


def test_no_thread_keeps_anything_and_hooks_still_run_without_the_managers_socket(gateway, manager):
    gateway.config["policies"] = {"none": {"allow": []}}
    gateway.config["sandboxes"] = [{"id": "box", "addresses": ["192.0.2.10"], "policy": "none"}]
    script = "(id -u; env) > draft; mv draft seen"
    gateway.config["hooks"] = [{"name": "look", "command": ["sh", "-c", script]}]
    pid = start_under(gateway, "--groups=0,4", "--inh-caps=+net_raw", "--ambient-caps=+net_raw")
    assert gateway.reload() == "sallyport: reloaded"
    Api(gateway).call("POST", "/v1/sandboxes/box/contain")
    until((gateway.home / "seen").exists, "the hook")
    seen = (gateway.home / "seen").read_text()
    assert seen.startswith("0\n") and "NOTIFY_SOCKET" not in seen and "WATCHDOG" not in seen
    assert_unprivileged(pid)

    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    helpers = {each["Name"]: each for each in (status(Path("/proc", pid)) for pid in children)}
    link_helper = helpers["sallyport-links"]
    assert [int(link_helper[name], 16) for name in SETS] == [0, CAP_NET_ADMIN, CAP_NET_ADMIN, 0, 0]
    assert link_helper["Seccomp"] == "2"


@pytest.mark.slow
def test_capabilities_go_even_where_the_user_does_not_change(gateway):
    gateway.config["user"] = "root"
    assert_unprivileged(start_under(gateway, "--groups=4"), uid=0)
    assert gateway.stop() == 0

    gateway.config |= {"user": "nobody", "state_dir": str(gateway.home / "own" / "state")}
    (gateway.home / "own").mkdir()
    os.chown(gateway.home / "own", NOBODY, NOBODY)
    given = "+net_admin,+net_raw,+dac_read_search"
    ids = (f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
    pid = start_under(gateway, *ids, f"--inh-caps={given}", f"--ambient-caps={given}")
    assert_unprivileged(pid, sets=set(SETS) - {"CapBnd"})


@pytest.mark.slow
def test_af_xdp_forwards_reloads_and_stops_when_confined(lab, box):
    use_driver(lab.gateway, "af_xdp")
    lab.gateway.config["user"] = "nobody"
    lab.gateway.start()
    assert lab.gateway.reload() == "sallyport: reloaded"
    exchange_files(lab, box)
    assert_unprivileged(lab.gateway.daemon.process.pid)
