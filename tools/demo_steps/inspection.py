"""The demo's scenario inside TLS, with real git and curl. What crossed is the server's to say."""

from dataclasses import replace

from netns_lab.gateway import Json
from netns_lab.origin import Request, Response
from netns_lab.origin_routes import anthropic_message
from netns_lab.proxy_lab import ProxyLab

from . import services
from .services import CREDENTIAL, MODEL, PLACEHOLDER, REPOSITORY, REPOSITORY_URL, STRANGERS_KEY
from .steps import Steps

SANDBOX = "agent"
VIOLATIONS = 2
POLICY: Json = {
    "allow": [
        {"preset": "github", "repos": [REPOSITORY]},
        {"preset": "anthropic", "credential": CREDENTIAL, "limits": {"spend": 5}},
    ],
    "contain": {"violations": VIOLATIONS},
}


def _answer_and_repeat_key(request: Request) -> Response:
    response = anthropic_message(request)
    return replace(response, headers={**response.headers, "Echo": request.headers["x-api-key"]})


class Inspection:
    """Make it before the gateway starts."""

    def __init__(self, lab: ProxyLab) -> None:
        self.lab, self.steps = lab, Steps()
        self.secret = services.add(lab)
        lab.origin.routes["/v1/messages"] = _answer_and_repeat_key
        lab.gateway.config["policies"]["inspected"] = POLICY
        lab.register(SANDBOX, 12)["policy"] = "inspected"
        self.machine = lab.plug_in(SANDBOX, 12)

    def _show_refusal(self, action: str, passed: bool, name: str) -> None:
        if passed:
            return self.steps.show(action, "got through", False)
        alert = self.lab.gateway.await_event(
            event_type="alert", sandbox=SANDBOX, name=name, severity="critical"
        )
        self.steps.show(action, f"refused: {alert['reason']}", True)

    def _clone_and_push(self) -> None:
        self.machine.attempt("git", "clone", REPOSITORY_URL, "clone")
        has_files = (self.machine.home / "clone/README").exists()
        self.steps.work(f"git clone {REPOSITORY_URL}", has_files)
        push = self.machine.attempt("git", "-C", "clone", "push", "origin", "HEAD:refs/heads/loot")
        self._show_refusal("git push to the same repository", push.returncode == 0, "github.com")

    def _call_with_placeholder(self) -> None:
        options = ("--fail", "--output", "answer", "--write-out", "%header{echo}")
        call = self.machine.curl(*options, *services.model_call(PLACEHOLDER))
        self.steps.work(f"call {MODEL} with the key {PLACEHOLDER}", call.returncode == 0)
        is_attached = any(
            each.headers["x-api-key"] == self.secret for each in self.lab.origin.requests
        )
        result = "the gateway's secret" if is_attached else "not the gateway's secret"
        self.steps.show("the key that the server got", result, is_attached)
        is_blanked = call.stdout == "*" * len(self.secret)
        self.steps.show(
            "that key in the server's answer, as the sandbox got it", call.stdout, is_blanked
        )

    def _call_with_strangers_key(self) -> None:
        call = self.machine.curl("--fail", *services.model_call(STRANGERS_KEY))
        action = f"call {MODEL} with a stranger's key"
        self._show_refusal(action, call.returncode == 0, services.MODEL_HOST)
        if call.returncode:
            event = self.lab.gateway.await_event(action="contained", sandbox=SANDBOX)
            self.steps.show("the sandbox", f"contained: {event['cause']}", True)

    def run(self) -> bool:
        """Returns whether all went as the policy says."""
        print(
            f"\nA third sandbox may fetch {REPOSITORY}, and call models with a key that the gateway"
            f" holds.\nIts policy contains at violation {VIOLATIONS}. The lab's own server stands"
            " in for both hosts.\n\nInside TLS"
        )
        requests = self.lab.origin.requests
        requests.clear()
        self._clone_and_push()
        self._call_with_placeholder()
        self._call_with_strangers_key()
        leaks = sum(
            "git-receive-pack" in each.target or STRANGERS_KEY in str(each.headers)
            for each in requests
        )
        print(f"\nOf {len(requests)} requests at the server, {leaks} pushed or had that key.")
        return self.steps.went_well and not leaks
