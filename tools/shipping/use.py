"""The main job, done by what is installed in a clean system. Only the lab around it is the host's."""

import json
import re
import shlex
from pathlib import Path

from netlab import plan
from netlab.gateway import matching
from netlab.lab import Lab
from netlab.machines import Sandbox
from netlab.wait import until

from .root import Root

_API = "http://127.0.0.1:8470"


def expect(holds: object, claim: str, seen: object = "") -> None:
    if not holds:
        raise SystemExit(f"{seen}\nFAILED  {claim}")
    print("ok ", claim, flush=True)


def _files(root: Root, prefix: str) -> None:
    program, data = f"{prefix}/bin/sallyport", f"{prefix}/share/sallyport"
    for config in ("/etc/sallyport/sallyport.yaml", f"{data}/hooks/sallyport.yaml"):
        said = root.run(program, "check", "--config", config)
        expect(": ok: " in said, f"check accepts {config}", said)
    hooks = set(re.findall(r"\[(/etc/sallyport/hooks/[\w-]+)", (root / config).read_text()))
    started = [hook for hook in hooks if "usage:" in root.run(hook, "--help")]
    expect(hooks and len(started) == len(hooks), f"its {len(hooks)} example hooks start", started)
    client = root.run("python3", "-c", "import sallyport; print(sallyport.__file__)")
    expect(client.startswith(f"{prefix}/lib/"), "Python finds the client", client)
    for pattern in (
        "share/sallyport/presets/pypi.yaml",
        "share/sallyport/policies/g3-critical.yaml",
        "share/sallyport/sallyport.schema.json",
        "share/man/man1/sallyport.1*",
        "share/bash-completion/completions/sallyport",
        "share/doc/sallyport/docs/install.md",
        "share/doc/sallyport/NOTICE",
        "lib/systemd/system/sallyport-correlator.service",
    ):
        expect(list((root / prefix).glob(pattern)), f"{prefix}/{pattern} is there")


def _enter(lab: Lab, root: Root, prefix: str) -> None:
    """Makes the lab's gateway the installed one, with no more capabilities than its unit gives."""
    unit = (root / f"{prefix}/lib/systemd/system/sallyport.service").read_text()
    names = " ".join(re.findall(r"^CapabilityBoundingSet=(.*)", unit, re.MULTILINE)).split()
    bounds = ",".join(["-all", *(f"+{name.removeprefix('CAP_').lower()}" for name in names)])
    confined = ["setpriv", "--no-new-privs", f"--bounding-set={bounds}"]
    command = shlex.join(["chroot", str(root.path), *confined, f"{prefix}/bin/sallyport"])
    lab.gateway.binary = lab.folder / "sallyport"
    lab.gateway.binary.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    lab.gateway.binary.chmod(0o755)
    for folder in ("/proc", "/sys", str(lab.folder)):
        lab.gateway.run("mount", "--mkdir", "--bind", folder, root / folder)


def _traffic(lab: Lab, box: Sandbox, driver: str) -> None:
    gateway = lab.gateway
    for port in gateway.config["ports"].values():
        port["driver"] = driver
    gateway.start()
    curl = ["curl", "--silent", "--max-time", "30"]
    allowed = box.attempt(*curl, "--output", "/dev/null", f"https://{plan.FILES}/")
    expect(allowed.returncode == 0, f"on {driver}, run forwards what is allowed", allowed)
    denied = box.attempt(*curl, "--fail", f"http://{plan.STRANGER}/")
    expect(denied.returncode != 0, "and denies the rest", denied)
    page = gateway.run(*curl, "--fail", f"{_API}/")
    [script] = re.findall(r'<script[^>]* src="/?([^"]+)"', page)
    expect(gateway.run(*curl, "--fail", f"{_API}/{script}"), "it serves the console")


def _quarantine_hook(lab: Lab) -> Path:
    """Gives another user's folder to the hook, and returns where its outputs will go."""
    work, cell = lab.folder / "sandboxes", lab.folder / "quarantine"
    (work / "box/outputs").mkdir(parents=True)
    lab.gateway.run("chown", "--recursive", "65534", work)
    (work / "box").chmod(0o700)
    hook = ["/etc/sallyport/hooks/quarantine-outputs", "--by-id", f"--root={work}"]
    lab.gateway.config["hooks"] = [
        {"name": "quarantine", "command": [*hook, f"--into={cell}"], "timeout": "30s"}
    ]
    return cell


def _gateway(root: Root, prefix: str) -> None:
    with Lab(Path(), {"allow": [plan.FILES]}) as lab:
        gateway, box = lab.gateway, lab.add_sandbox("box", 10)
        _enter(lab, root, prefix)
        gateway.config |= {"user": "sallyport", "capture": {"scope": "all"}}
        cell = _quarantine_hook(lab)

        def sallyport(*arguments: str | Path) -> str:
            return gateway.run(gateway.binary, *arguments, "--config", gateway.file)

        _traffic(lab, box, "af_packet")
        expect(gateway.stop() == 0, "it stops in order", gateway.daemon.output)
        _traffic(lab, box, "af_xdp")
        sallyport("sandbox", "contain", "box")
        until(lambda: list(cell.glob("*/outputs")), "the hook to move the outputs")
        print("ok  a containment runs an example hook")
        capture, events = lab.folder / "box.pcap", lab.folder / "events.jsonl"
        sallyport("export", "--sandbox", "box", "--output", capture)
        expect(gateway.stop() == 0, "it stops in order", gateway.daemon.output)

        sallyport("replay", capture, "--events", events)
        replayed = matching(map(json.loads, events.read_text().splitlines()), {})
        for name, found in (("the journal", gateway.events()), ("a replay", replayed)):
            verdicts = {(event.get("dest_ip"), event.get("verdict")) for event in found}
            has_both = {(plan.SERVER, "allow"), (plan.STRANGER, "deny")} <= verdicts
            expect(has_both, f"{name} has both verdicts", verdicts)


def everything(root: Root, prefix: str) -> None:
    _files(root, prefix)
    _gateway(root, prefix)
