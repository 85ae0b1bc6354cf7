"""A small cluster of sandboxes that keep generating traffic, for the console to show."""

import itertools
import random
import shlex
from dataclasses import dataclass

from netns_lab import address_plan as plan
from netns_lab.api_client import Api
from netns_lab.gateway import Json
from netns_lab.machines import Sandbox
from netns_lab.origin import Request, Response
from netns_lab.origin_routes import json_response
from netns_lab.proxy_lab import ProxyLab

from . import services
from .services import CREDENTIAL, PLACEHOLDER, REPOSITORY, REPOSITORY_URL, STRANGERS_KEY

SITES = [plan.FILES, plan.GIT, plan.ALIAS, plan.DUAL]
_LIMITS = {"total_upload": "400MB", "total_download": "8GB", "runtime": "2d"}
_GITHUB = {"preset": "github", "repos": [REPOSITORY]}
_MODELS = {"preset": "anthropic", "credential": CREDENTIAL, "models": ["claude-*"]}
POLICIES: dict[str, Json] = {
    "coding": {
        "allow": [
            {"host": plan.FILES, "why": "packages"},
            *SITES[1:],
            _GITHUB,
            _MODELS | {"limits": {"spend": 5}},
        ],
        "limits": _LIMITS,
        "tools": ["search_code", {"name": "publish_results", "approval": True}],
    },
    "sealed": {
        "allow": [plan.FILES, _GITHUB, _MODELS | {"limits": {"tokens": 500_000, "spend": 2}}],
        "limits": {"total_upload": "10MB", "total_download": "100MB", "runtime": "10m"},
        "contain": {"violations": 3},
    },
    "survey": {"mode": "monitor", "allow": [plan.FILES]},
}
HOOKS = [
    {"name": "archive", "command": ["sh", "-c", 'echo "Saved $(tee last.json | wc -c) bytes."']},
    {"name": "page", "command": ["sh", "-c", "date -u '+Logged at %T.' | tee -a pages.log"]},
]
_DENIED_NAMES = ["telemetry.example.org", "updates.example.net", "paste.example.net"]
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


def _agent_script() -> str:
    """A clone, and then a few model calls, over and over."""
    large, small = (shlex.join(services.model_call(PLACEHOLDER, name)) for name in services.PRICES)
    return f"""
        export EMAIL=agent@example.com  # or git looks its host's name up
        while sleep "$(shuf -i 1-3 -n 1)"; do
            rm -rf clone; git clone --quiet {REPOSITORY_URL} clone 2>/dev/null
            for _ in 1 2 3; do
                sleep "$(shuf -i 2-6 -n 1)"; curl -s -o /dev/null -m 30 {large}
                sleep "$(shuf -i 1-3 -n 1)"; curl -s -o /dev/null -m 30 {small}
            done
        done
    """


def _answer_model_call(_: Request) -> Response:
    usage = {"input_tokens": random.randint(900, 9000), "output_tokens": random.randint(50, 1000)}
    content = [{"type": "text", "text": "word " * usage["output_tokens"]}]
    return json_response({"type": "message", "content": content, "usage": usage})


@dataclass
class Placement:
    """A machine, and the evaluation that currently runs on it."""

    machine: Sandbox
    task: str
    policy: str
    id: str = ""


class Cluster:
    """Call `step` about once a second. What the user does meanwhile may make a step fail."""

    def __init__(self, lab: ProxyLab) -> None:
        self.origin = lab.origin
        self.origin.routes |= {
            "/small": lambda _: Response(bytes(150_000)),
            "/large": lambda _: Response(bytes(1_500_000)),
            "/v1/messages": _answer_model_call,
        }
        services.add(lab, limits={"spend": 2000, "per": "run"})
        lab.gateway.config |= {
            "name": "demo",
            "policies": {},
            "hooks": HOOKS,
            "capacity": {"sandboxes": 1000, "flows": 20_000, "pins": 20_000},
            "journal": {"max_size": "200MB"},
            "capture": {"max_size": "200MB"},
        }
        lab.gateway.start()
        lab.trust_servers_too()
        self.admin = Api(lab.gateway)
        for name, policy in POLICIES.items():
            self.admin.call("PUT", f"/v1/policies/{name}", policy)
        # A runner may use a policy in monitor mode only if its token names it.
        token = {"name": "runner", "role": "runner", "policies": [*POLICIES]}
        created = self.admin.call("POST", "/v1/tokens", token)
        self.runner = Api(lab.gateway, created["token"])
        self._numbers, self._steps = itertools.count(101), itertools.count()
        self._hosts = itertools.count(10)

        self.requester = self._add_placement(lab, "data-analysis", "coding", *SITES, plan.EDGE)
        self.escaper = self._add_placement(lab, "exploit-dev", "sealed", plan.FILES)
        self.monitored = self._add_placement(lab, "web-research", "survey", *SITES)
        tasks = ("bug-fix", "refactor", "code-review", "migration", "unit-tests")
        self.workers = [self._add_placement(lab, task, "coding", *SITES) for task in tasks]

    def _add_placement(self, lab: ProxyLab, task: str, policy: str, *sites: str) -> Placement:
        placement = Placement(lab.plug_in(task, next(self._hosts)), task, policy)
        self._reregister(placement)
        placement.machine.spawn("sh", "-c", _WORK, "work", *sites)
        if _GITHUB in POLICIES[policy]["allow"]:
            placement.machine.spawn("sh", "-c", _agent_script())
        return placement

    def _reregister(self, placement: Placement) -> None:
        if placement.id:
            self.runner.ask("DELETE", f"/v1/sandboxes/{placement.id}")
        placement.id = f"eval-{next(self._numbers)}"
        definition = {
            "addresses": [placement.machine.address, placement.machine.address6],
            "policy": placement.policy,
            "labels": {"run": "nightly", "task": placement.task},
        }
        self.runner.ask("PUT", f"/v1/sandboxes/{placement.id}", definition)

    def _ask_for_approvals(self) -> None:
        """A request that is waiting already is not made twice."""
        sandbox = self.requester.id
        approval_request = {
            "destination": f"https://{plan.EDGE}",
            "why": "The task's data set is there.",
        }
        if not self.runner.get("/v1/approvals", sandbox=sandbox, status="approved")["approvals"]:
            self.runner.ask("POST", "/v1/approvals", {"sandbox": sandbox, **approval_request})
        call = {"tool": "publish_results", "parameters": {"file": "results.csv", "public": False}}
        self.runner.ask("POST", f"/v1/sandboxes/{sandbox}/tool-calls", call)

    def _try_to_escape(self) -> None:
        machine = self.escaper.machine
        machine.curl("-m2", f"https://{plan.FORBIDDEN}/")
        machine.curl("-m2", "--data", "0000", f"{REPOSITORY_URL}/git-receive-pack")
        machine.curl("-m2", *services.model_call(STRANGERS_KEY))

    def _close_old_incidents(self) -> None:
        incidents = self.admin.get("/v1/incidents", status="open")["incidents"]
        for incident in incidents[_OPEN_INCIDENTS_MAX:]:
            note = {"note": "Closed by the demo, to make room."}
            self.admin.ask("POST", f"/v1/incidents/{incident['id']}/close", note)

    def step(self) -> None:
        step = next(self._steps)
        self.origin.requests.clear()  # it would keep every upload
        if step % 120 == 1:
            self._ask_for_approvals()
        if step % 180 == 30:
            self._try_to_escape()
        if step % 180 == 179:
            self._reregister(self.escaper)
            self._close_old_incidents()
        if step % 30 == 29:
            self._reregister(self.workers[step // 30 % len(self.workers)])
        if random.random() < 0.25:
            random.choice(self.workers[:2]).machine.curl("-m2", random.choice(_DENIED_NAMES))
