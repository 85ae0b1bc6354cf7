"""What follows the containment: a hook kills the sandbox's process, and an incident records it."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from host.paths import ROOT
from netns_lab.api_client import Api
from netns_lab.gateway import Gateway, Json
from netns_lab.machines import Sandbox
from netns_lab.namespace import Daemon
from netns_lab.wait import until

from netns_lab import cgroup

from .steps import Steps

_EXIT_SECONDS = 5


@contextmanager
def workload(gateway: Gateway, box: Sandbox) -> Iterator[Daemon | None]:
    """A process of the sandbox's, in a cgroup that the gateway is given a hook to kill."""
    with ExitStack() as parts:
        try:
            root = parts.enter_context(cgroup.scratch())
        except OSError as error:
            print(f"NO PROCESS WILL BE KILLED: cannot make a cgroup v2 here ({error}).")
            root = None
        yield _add_kill_hook(gateway, box, root) if root else None


def _add_kill_hook(gateway: Gateway, box: Sandbox, root: Path) -> Daemon:
    agent = box.spawn("sleep", "600")
    (root / box.name).mkdir()
    (root / box.name / "cgroup.procs").write_text(str(agent.process.pid))
    command = [str(ROOT / "configs/hooks/kill-cgroup"), "--root", cgroup.share(root, gateway)]
    gateway.config["hooks"] = [{"name": "kill", "command": command}]
    for entry in gateway.config["sandboxes"]:
        entry["labels"] = {"cgroup": entry["id"]}
    return agent


def await_incident(api: Api, sandbox: str) -> Json:
    """The sandbox's incident, once its hooks have ended."""
    expected = len(api.gateway.config.get("hooks", []))

    def settled() -> Json | None:
        for each in api.all("incidents", sandbox=sandbox):
            if sum(hook["finished_at"] is not None for hook in each["hooks"]) == expected:
                return api.get(f"/v1/incidents/{each['id']}")
        return None

    return until(settled, f"the incident of {sandbox}")


def show_kill(agent: Daemon | None) -> bool:
    """Prints whether the hook killed the process. Returns false if it should have and did not."""
    print("\nResponse")
    if agent is None:
        print("  NO PROCESS WAS KILLED, as no cgroup v2 could be made.")
        return True
    with suppress(subprocess.TimeoutExpired):
        agent.process.wait(_EXIT_SECONDS)
    status = agent.process.returncode
    is_killed = status == -signal.SIGKILL
    result = "still running" if status is None else f"ended with {status}"
    what = f"the sandbox's process {agent.process.pid}"
    Steps().show(what, "killed: SIGKILL" if is_killed else result, is_killed)
    return is_killed


def show(incident: Json) -> None:
    opened = datetime.fromisoformat(incident["opened_at"])
    print(f"\nIncident, from GET /v1/incidents/{incident['id']}")
    print(f"  {incident['status']}: {incident['summary']}")
    for each in incident["violations"]:
        method, _, path = each.get("request", "").partition(" ")
        cause = f"{method} {each['name'] or each['address'] or ''}{path}".strip()
        print(f"  cause    {cause:<49}{each['reason']}")
    for hook in incident["hooks"]:
        delay = (datetime.fromisoformat(hook["started_at"]) - opened).total_seconds()
        print(f"  hook     {hook['name']}, {delay * 1000:.1f} ms later: {hook['status']}")
        for line in f"{hook['output'] or ''}{hook['error'] or ''}".splitlines():
            print(f"           {line}")
