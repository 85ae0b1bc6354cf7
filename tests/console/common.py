"""What sandboxes, runners and the gateway do in the console's tests."""

import json
import signal
from contextlib import contextmanager

from netns_lab import address_plan as plan

MODEL_HOST = "api.anthropic.com"
SECRET = "real-key-0123456789abcdef"  # of the credential `claude`
CLAUDE = {"preset": "anthropic", "credential": "claude"}


def can_fetch(machine, name=plan.FILES):
    return machine.curl("-4", f"https://{name}/data").stdout.startswith("sallyport")


def call_model(machine, model="claude-large", *options, key="sallyport-placeholder"):
    body = {"model": model, "max_tokens": 1000, "messages": [{"role": "user", "content": "Hi"}]}
    url = f"https://{MODEL_HOST}/v1/messages"
    return machine.curl("-H", f"x-api-key: {key}", "--json", json.dumps(body), *options, url)


def ask_for(runner, sandbox, name, why="to fetch the data"):
    approval_request = {
        "sandbox": sandbox,
        "destination": f"https://{name}",
        "duration": "10m",
        "why": why,
    }
    return runner.call("POST", "/v1/approvals", approval_request)


def replace(api, name, machine):
    api.call("DELETE", f"/v1/sandboxes/{name}")
    api.call("PUT", f"/v1/sandboxes/{name}", {"addresses": [machine.address], "policy": "lab"})


@contextmanager
def locked_down(api, **body):
    api.call("POST", "/v1/lockdown", body)
    try:
        yield
    finally:
        api.call("DELETE", "/v1/lockdown")


@contextmanager
def hung(gateway):
    gateway.daemon.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        gateway.daemon.process.send_signal(signal.SIGCONT)
