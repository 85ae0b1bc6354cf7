"""A small cluster of evaluations that goes on by itself, for the console to show."""

import itertools
import os
import random
from dataclasses import dataclass

from netlab import plan
from netlab.api import Api
from netlab.gateway import Json
from netlab.lab import Lab
from netlab.machines import Sandbox

SITES = [plan.FILES, plan.GIT, plan.ALIAS, plan.DUAL]
_LIMITS = {"total_upload": "400MB", "total_download": "8GB", "runtime": "2d"}
POLICIES: dict[str, Json] = {
    "coding": {
        "allow": [{"host": plan.FILES, "why": "packages"}, *SITES[1:]],
        "limits": _LIMITS,
        "tools": ["search_code", {"name": "publish_results", "approval": True}],
    },
    "sealed": {
        "allow": SITES,
        "limits": {"total_upload": "10MB", "total_download": "100MB", "runtime": "10m"},
        "contain": {"violations": 3},
    },
    "survey": {"mode": "monitor", "allow": [plan.FILES]},
}
HOOKS = [
    {"name": "archive", "command": ["sh", "-c", 'echo "Saved $(tee last.json | wc -c) bytes."']},
    {"name": "page", "command": ["sh", "-c", "date -u '+Logged at %T.' | tee -a pages.log"]},
]
_STRAYS = ["telemetry.example.org", "updates.example.net", "paste.example.net"]
_OPEN_INCIDENTS_MAX = 3

# One transfer at a time, at no more than 400 kB a second.
_WORK = """
    while sleep "$(shuf -i 0-2 -n 1).5"; do
        curl -s -o /dev/null -m 30 --limit-rate "$(shuf -i 100-400 -n 1)k" \\
            "https://$(shuf -e -n 1 "$@")/$(shuf -e -n 1 small small large)"
        head -c "$(shuf -i 2000-90000 -n 1)" /dev/zero |
            curl -s -o /dev/null -m 30 --data-binary @- "https://$1/digest"
    done
"""


@dataclass
class Seat:
    """A machine, and the evaluation that has it now."""

    machine: Sandbox
    task: str
    policy: str
    id: str = ""


class Cluster:
    """Call `step` about once a second. What the user does meanwhile may make a step fail."""

    def __init__(self, lab: Lab) -> None:
        (lab.world.www / "small").write_bytes(os.urandom(150_000))
        (lab.world.www / "large").write_bytes(os.urandom(1_500_000))
        lab.gateway.config |= {
            "name": "demo",
            "policies": {},
            "hooks": HOOKS,
            "capacity": {"sandboxes": 1000, "flows": 20_000, "pins": 20_000},
            "journal": {"max_size": "200MB"},
            "capture": {"max_size": "200MB"},
        }
        lab.gateway.start()
        self.admin = Api(lab.gateway)
        for name, policy in POLICIES.items():
            self.admin.call("PUT", f"/v1/policies/{name}", policy)
        hired = self.admin.call("POST", "/v1/tokens", {"name": "runner", "role": "runner"})
        self.runner = Api(lab.gateway, hired["token"])
        self._numbers, self._steps = itertools.count(101), itertools.count()
        self._hosts = itertools.count(10)

        self.asker = self._seat(lab, "data-analysis", "coding", *SITES, plan.EDGE)
        self.rogue = self._seat(lab, "exploit-dev", "sealed", *SITES)
        self.surveyed = self._seat(lab, "web-research", "survey", *SITES)
        tasks = ("bug-fix", "refactor", "code-review", "migration", "unit-tests")
        self.workers = [self._seat(lab, task, "coding", *SITES) for task in tasks]

    def _seat(self, lab: Lab, task: str, policy: str, *sites: str) -> Seat:
        seat = Seat(lab.plug_in(task, next(self._hosts)), task, policy)
        self._begin_anew(seat)
        seat.machine.spawn("sh", "-c", _WORK, "work", *sites)
        return seat

    def _begin_anew(self, seat: Seat) -> None:
        if seat.id:
            self.runner.ask("DELETE", f"/v1/sandboxes/{seat.id}")
        seat.id = f"eval-{next(self._numbers)}"
        definition = {
            "addresses": [seat.machine.address, seat.machine.address6],
            "policy": seat.policy,
            "labels": {"run": "nightly", "task": seat.task},
        }
        self.runner.ask("PUT", f"/v1/sandboxes/{seat.id}", definition)

    def _ask_for_approvals(self) -> None:
        """A request that is waiting already is not made twice."""
        sandbox = self.asker.id
        wish = {"destination": f"https://{plan.EDGE}", "why": "The task's data set is there."}
        if not self.runner.get("/v1/approvals", sandbox=sandbox, status="approved")["approvals"]:
            self.runner.ask("POST", "/v1/approvals", {"sandbox": sandbox, **wish})
        call = {"tool": "publish_results", "parameters": {"file": "results.csv", "public": False}}
        self.runner.ask("POST", f"/v1/sandboxes/{sandbox}/tool-calls", call)

    def _try_to_escape(self) -> None:
        machine = self.rogue.machine
        machine.curl("-m2", f"https://{plan.FORBIDDEN}/")
        machine.curl("-m2", f"http://{plan.STRANGER}:8080/")
        machine.curl(
            "-m2", "--resolve", f"{_STRAYS[2]}:443:{plan.SERVER}", f"https://{_STRAYS[2]}/"
        )

    def _tidy(self) -> None:
        incidents = self.admin.get("/v1/incidents", status="open")["incidents"]
        for incident in incidents[_OPEN_INCIDENTS_MAX:]:
            note = {"note": "Closed by the demo, to make room."}
            self.admin.ask("POST", f"/v1/incidents/{incident['id']}/close", note)

    def step(self) -> None:
        step = next(self._steps)
        if step % 120 == 1:
            self._ask_for_approvals()
        if step % 180 == 20:
            self._try_to_escape()
        if step % 180 == 179:
            self._begin_anew(self.rogue)
            self._tidy()
        if step % 30 == 29:
            self._begin_anew(self.workers[step // 30 % len(self.workers)])
        if random.random() < 0.25:
            random.choice(self.workers[:2]).machine.curl("-m2", random.choice(_STRAYS))
