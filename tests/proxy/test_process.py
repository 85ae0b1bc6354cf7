"""The proxy as a process: how it is confined, replaced and ended, and a host that cannot run it."""

import json
import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from api.clients import Client
from api.common import has, refused_start
from live.appliance.test_doctor import DoctorRun
from live.appliance.test_privileges import SETS, start_under, status
from netns_lab.gateway import children
from netns_lab.wait import until
from proxy.common import HOST, OTHER, SECRETS, SITE, Box

INSPECTED = {"host": HOST, "inspect": True}
HOOK_SECRET, OPERATOR_SECRET = "hook-secret-13579", "operator-secret-24680"


def configure(lab):
    gateway = lab.gateway
    secret = gateway.home / "hook.secret"
    secret.write_text(HOOK_SECRET)
    hook = {"name": "post", "url": "http://127.0.0.1:9/", "secret_file": str(secret)}
    gateway.config |= {"workers": 2, "hooks": [hook]}
    gateway.environment["OPERATOR_SECRET"] = OPERATOR_SECRET


def is_sanitized(gateway):
    program = Path(gateway.binary).read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


def found_in_memory(pid, texts):
    """Those of the texts that are in the process's private, writable memory."""
    found = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights, *_ = line.split()
            start, end = (int(each, 16) for each in span.split("-"))
            if rights == "rw-p" and end - start < 1 << 28:
                content = os.pread(memory.fileno(), end - start, start)
                found |= {text for text in texts if text.encode() in content}
    return found


def has_ended(pid):
    try:
        return status(Path(f"/proc/{pid}"))["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_every_thread_has_a_user_of_its_own_no_privileges_and_a_filter(lab):
    process = Path(f"/proc/{lab.gateway.proxy_pid}")
    uid = status(process)["Uid"].split()[0]
    assert uid not in (
        "0",
        status(Path(f"/proc/{lab.gateway.daemon.process.pid}"))["Uid"].split()[0],
    )
    assert {each.pw_name for each in pwd.getpwall() if each.pw_uid == int(uid)} <= {
        "sallyport-proxy"
    }
    threads = [status(task) for task in (process / "task").iterdir()]
    assert len(threads) >= 3
    for thread in threads:
        assert thread["Uid"].split() == [uid] * 4 and "0" not in thread["Gid"].split()
        assert {name: int(thread[name], 16) for name in SETS} == dict.fromkeys(SETS, 0)
        assert (thread["Groups"], thread["NoNewPrivs"], thread["Seccomp"]) == ("", "1", "2")
    assert (process / "mem").stat().st_uid == 0  # as in every process that is not dumpable


def test_its_network_has_nothing_but_the_workers_devices(lab):
    def ip(what):
        command = ("nsenter", f"--net=/proc/{lab.gateway.proxy_pid}/ns/net", "ip", "-json", what)
        return json.loads(subprocess.check_output(command))

    addresses = {
        link["ifname"]: [each["local"] for each in link["addr_info"]]
        for link in ip("address")
        if "UP" in link["flags"]
    }
    assert addresses == {"worker0": ["198.18.0.1"], "worker1": ["198.18.2.1"]}
    routes = [(route["dst"], route["dev"], route["metrics"]) for route in ip("route")]
    cubic = [{"congestion": "cubic"}]
    assert routes == [("198.18.0.0/23", "worker0", cubic), ("198.18.2.0/23", "worker1", cubic)]


def test_it_has_no_file_but_its_log(lab, new_box):
    if is_sanitized(lab.gateway):
        pytest.skip("a sanitizer needs files; tools/test runs this on the optimised build")
    assert new_box({"host": HOST, "credential": "key"}).fetch(SITE).status == 200
    process = Path(f"/proc/{lab.gateway.proxy_pid}")
    for folder in ("root", "cwd"):
        for path in (".", "etc", "..", "../etc"):
            with pytest.raises((FileNotFoundError, ProcessLookupError)):
                os.listdir(f"{process}/{folder}/{path}")
    opened = {os.readlink(each) for each in (process / "fd").iterdir() if each.exists()}
    files = {each for each in opened if not each.startswith(("socket:", "anon_inode:"))}
    assert files == {"/dev/null", str(lab.gateway.daemon.log)}


def test_each_process_has_only_its_own_secrets_in_memory(lab, new_box):
    gateway = lab.gateway
    if is_sanitized(gateway):
        pytest.skip("a sanitizer maps too much to search; tools/test runs the optimised build")
    assert new_box({"host": HOST, "credential": "key"}).fetch(f"{SITE}/echo").status == 200
    key = gateway.ca_file.with_name("ca.key").read_text().splitlines()[-3]
    texts = {SECRETS["key"], key, HOOK_SECRET, OPERATOR_SECRET}
    assert found_in_memory(gateway.proxy_pid, texts) - {key} == {SECRETS["key"]}
    assert found_in_memory(gateway.daemon.process.pid, texts) == {OPERATOR_SECRET}


def test_while_it_is_down_nothing_looks_healthy_and_other_rules_still_connect(own_lab):
    gateway, root = own_lab.gateway, own_lab.root.certificate
    gateway.start()
    box = Box(own_lab, {"host": HOST, "credential": "key"}, OTHER, contain={"violations": 1})
    api, [spawner] = box.api, children(gateway.daemon.process.pid, "sallyport-spawn")
    has(api.get("/v1/status")["proxy"], up=True, needed=True, restarts=0, error=None)
    stream = box.spawn_curl(f"{SITE}/drip?100")
    stream.await_text("data: 0")

    # The next proxy cannot start while its device is hidden.
    gateway.run("mount", "-t", "tmpfs", "tmpfs", "/dev/net")
    os.kill(gateway.proxy_pid, signal.SIGKILL)
    assert stream.process.wait(30) != 0
    gateway.daemon.await_text("cannot open /dev/net/tun")
    assert "the proxy is down, so inspected rules pass nothing" in gateway.daemon.output
    assert "the proxy is down" in api.ask("GET", "/healthz").json["error"]
    assert "/dev/net/tun" in api.get("/v1/status")["proxy"]["error"]
    has(api.metrics(), proxy_up=0, proxy_needed=1, proxy_restarts_total=0)
    assert "NOT WORKING" in gateway.run(gateway.binary, "status", "--config", gateway.file)
    own_lab.origin.requests.clear()
    assert box.fetch(SITE).status == box.fetch(SITE, trust=root).status == 0
    assert not own_lab.origin.requests
    assert box.fetch(f"https://{OTHER}/", trust=root).status == 200

    own_lab.add_credential("key", "rotated-while-down", header="x-api-key", hosts=[HOST])
    assert gateway.reload() == "sallyport: reloaded"
    gateway.run("umount", "/dev/net")
    gateway.daemon.await_text("the proxy is up")
    assert box.fetch(SITE).status == 200 == api.status_of("GET", "/healthz")
    assert own_lab.origin.requests[-1].headers["x-api-key"] == "rotated-while-down"
    has(api.get("/v1/status")["proxy"], up=True, restarts=1, error=None)
    assert not box.is_contained() and len(children(spawner, "sallyport-proxy")) == 1

    assert gateway.stop() == 0
    audits = (event["audit"] for event in gateway.events(event_type="audit"))
    *downs, up = (each for each in audits if each["action"].startswith("proxy."))
    assert up["action"] == "proxy.up" and [each["action"] for each in downs] == ["proxy.down"] * 2
    assert "signal 9" in downs[0]["note"]


@pytest.mark.slow
def test_restarts_leave_no_descriptor_behind(own_lab):
    gateway = own_lab.gateway
    gateway.start()
    box, pid = Box(own_lab, INSPECTED), gateway.daemon.process.pid

    def descriptors():
        return [len(os.listdir(f"/proc/{each}/fd")) for each in (pid, *children(pid))]

    before = descriptors()
    for restarts in range(1, 6):
        os.kill(gateway.proxy_pid, signal.SIGKILL)
        gateway.daemon.await_text("the proxy is up", restarts)
        assert box.fetch(SITE).status == 200
    assert box.api.metrics()["proxy_restarts_total"] == 5
    until(lambda: all(now <= old for now, old in zip(descriptors(), before)), "the old count")


@pytest.mark.slow
def test_a_hung_proxy_is_replaced_and_an_idle_one_is_not(own_lab):
    gateway = own_lab.gateway
    gateway.start()
    box, hung = Box(own_lab, INSPECTED), gateway.proxy_pid
    os.kill(hung, signal.SIGSTOP)
    gateway.daemon.await_text("the proxy is up")
    assert "it has stopped responding" in gateway.daemon.output
    until(lambda: has_ended(hung), "the hung proxy's end")
    assert box.fetch(f"{SITE}/drip?2,13").text == "data: 0\n\ndata: 1\n\n"
    assert box.api.metrics()["proxy_restarts_total"] == 1


@pytest.mark.parametrize("is_hung", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_it_ends_with_a_gateway_that_is_killed(own_lab, is_hung):
    gateway = own_lab.gateway
    gateway.start()
    proxy = gateway.proxy_pid
    if is_hung:
        os.kill(proxy, signal.SIGSTOP)
    gateway.stop(signal.SIGKILL)
    until(lambda: has_ended(proxy), "the proxy's end")


@pytest.mark.slow
def test_it_keeps_off_the_workers_cpus(own_lab):
    gateway, cpus = own_lab.gateway, os.sched_getaffinity(0)
    if len(cpus) < 2:
        pytest.skip("this takes two CPUs")
    del gateway.config["workers"]
    gateway.config["cores"] = [max(cpus)]
    gateway.start()
    assert os.sched_getaffinity(gateway.proxy_pid) == cpus - {max(cpus)}


def without_inspection(gateway):
    for key in ("inspection", "credentials", "hooks"):
        del gateway.config[key]


def test_without_its_device_only_a_gateway_with_inspected_rules_complains(own_lab):
    gateway = own_lab.gateway
    without_inspection(gateway)
    gateway.run("mount", "-t", "tmpfs", "tmpfs", "/dev/net")
    assert "/dev/net/tun" in DoctorRun(gateway).said("warning", "proxy")
    gateway.start()
    box = Box(own_lab, HOST)
    assert box.fetch(SITE, trust=own_lab.root.certificate).status == 200
    assert box.api.status_of("GET", "/healthz") == 200 and gateway.reload() == "sallyport: reloaded"
    has(box.api.get("/v1/status")["proxy"], up=False, needed=False)
    box.set_policy(INSPECTED)
    assert box.api.status_of("GET", "/healthz") == 503
    box.set_policy(HOST)
    assert box.api.status_of("GET", "/healthz") == 200

    cause = "cannot inspect TLS: the proxy cannot open /dev/net/tun"
    own_lab.policy["allow"].append(INSPECTED)
    assert cause in gateway.reload() and gateway.stop() == 0
    assert cause in refused_start(gateway)
    assert "modprobe tun" in DoctorRun(gateway).said("FAULT", "proxy")


@pytest.mark.slow
def test_a_gateway_that_root_has_not_started_says_why_it_cannot_inspect(own_lab):
    gateway = own_lab.gateway
    without_inspection(gateway)
    gateway.binary = shutil.copy(gateway.binary, gateway.home)
    gateway.journal.parent.mkdir()
    shutil.chown(gateway.journal.parent, "nobody")
    given = "+net_admin,+net_raw"
    ids = ("--reuid=65534", "--regid=65534", "--clear-groups")
    start_under(gateway, *ids, f"--inh-caps={given}", f"--ambient-caps={given}")
    api = Client(gateway)
    assert api.status_of("GET", "/healthz") == 200
    assert "that root has started" in api.ask("GET", "/v1/ca").json["error"]
    own_lab.policy["allow"].append(INSPECTED)
    assert "cannot inspect TLS: the proxy needs a gateway that root" in gateway.reload()
