"""Checks, fixes, approvals, suggestions, previews and reports, against what the proxy does."""

import json

import pytest
import yaml

from api.check_helpers import ask, check, decide
from api.common import has
from api.incident_helpers import contain, only_incident
from api.test_bundles import Bundle
from netns_lab.wait import until
from proxy.common import HOST, SECRETS, SITE

MESSAGES = "https://api.anthropic.com/v1/messages"
ASK = {"model": "claude-test", "max_tokens": 400, "messages": [{"role": "user", "content": "hi"}]}
ANTHROPIC = {"preset": "anthropic", "credential": "key"}
READS = {"host": HOST, "inspect": True, "methods": ["GET"], "paths": ["/a/"], "credential": "key"}
PUSH = "https://github.com/acme/tool.git/git-receive-pack"


def configure(lab):
    lab.gateway.config["prices"] = {"claude-*": {"input": 3, "output": 15}}


def dry_run(box, url, **fields):
    return check(box.api, url, box.name, dry_run=True, **fields)


def await_requests(box, count):
    until(lambda: len(box.api.all("events", type="http", sandbox=box.name)) >= count, "events")


def preview(box, *allow, **policy):
    body = {"text": json.dumps({"allow": allow, **policy})}
    return box.api.call("POST", f"/v1/policies/{box.name}/preview", body)["changes"]


@pytest.mark.parametrize("method, path", [("GET", "/a/b"), ("PUT", "/a/b"), ("GET", "/b")])
def test_a_check_gives_the_proxys_verdict(new_box, origin, method, path):
    box = new_box(READS)
    answer = dry_run(box, SITE + path, method=method)
    box.fetch(SITE + path, "--request", method)
    has(answer, allowed=bool(origin.requests), inspected=True)
    if answer["allowed"]:
        has(answer, credential="key")
    else:
        box.await_event(event_type="alert", reason=answer["reason"])


def test_a_check_judges_the_model_and_the_size(new_box):
    box = new_box(ANTHROPIC | {"models": ["claude-test"], "limits": {"request_size": 1000}})
    assert dry_run(box, MESSAGES, method="POST")["depends_on_body"]
    has(dry_run(box, MESSAGES, model="claude-test", size=1000), allowed=True, credential="key")
    has(dry_run(box, MESSAGES, model="claude-other"), allowed=False, reason="model_denied")
    has(dry_run(box, MESSAGES, model="claude-test", size=1001), allowed=False)


@pytest.mark.parametrize(
    "rule, url, body, expected",
    [
        ({"preset": "github"}, PUSH, b"0000", {"access": "write", "repos": ["acme/tool"]}),
        (ANTHROPIC | {"models": ["other"]}, MESSAGES, ASK, {"models": ["other", "claude-test"]}),
    ],
    ids=["push", "model"],
)
def test_a_fix_is_narrow_and_lets_the_request_through(new_box, origin, rule, url, body, expected):
    box = new_box(rule)
    assert box.post(url, body).status == 403
    alert = until(lambda: box.api.all("events", type="alert", sandbox=box.name), "an alert")[0]
    remedy = box.api.call("POST", "/v1/remedy", {"event": alert})
    fix = yaml.safe_load(remedy["rule"])
    has(fix, **expected)
    box.set_policy(*([rule | fix] if remedy["fix"] == "change" else [rule, fix]))
    box.post(url, body)
    assert len(origin.requests) == 1


def test_an_approval_opens_only_its_method_and_path(new_box, origin):
    box = new_box(READS)
    runner = box.api.with_new_token("runner")
    approval = ask(runner, f"{SITE}/upload/", box.name, methods=["PUT"])
    assert decide(box.api.with_new_token("approver"), approval) == 200
    for method, path in [("PUT", "/upload/x"), ("POST", "/upload/x"), ("PUT", "/other")]:
        box.fetch(SITE + path, "--request", method)
    assert [(each.method, each.target) for each in origin.requests] == [("PUT", "/upload/x")]
    assert SECRETS["key"] not in str(origin.requests[0].headers)


def run_task(box):
    box.post(MESSAGES, ASK)
    box.post(PUSH, b"0000")
    box.fetch(f"{SITE}/a/b")


def test_a_suggestion_allows_the_run_again(new_box, origin):
    box = new_box(ANTHROPIC, {"preset": "github"}, READS, mode="monitor")
    run_task(box)
    await_requests(box, 3)
    suggestion = box.api.get(f"/v1/policies/{box.name}/suggestion")
    print(suggestion["text"])
    definition = suggestion["definition"]
    rules = {rule.get("preset"): rule for rule in definition["allow"]}
    has(rules["anthropic"], credential="key", models=["claude-test"])
    has(rules["github"], access="write", repos=["acme/tool"])
    has(rules[None], inspect=True, methods=["GET"], credential="key")
    run_task(new_box(*definition.pop("allow"), **definition))
    assert len(origin.requests) == 6


def test_a_preview_predicts_budgets_and_credentials(new_box):
    box = new_box(ANTHROPIC, READS)
    for _ in range(3):
        box.post(MESSAGES, ASK)
    box.fetch(f"{SITE}/a/b")
    await_requests(box, 4)
    has(preview(box, ANTHROPIC, READS), newly_denied=[], credential_changed=[])
    (row,) = preview(box, ANTHROPIC, READS, limits={"tokens": 1200})["newly_denied"]
    limited = new_box(ANTHROPIC, limits={"tokens": 1200})
    refused = sum(limited.post(MESSAGES, ASK).status != 200 for _ in range(3))
    assert (row["reason"], row["events"]) == ("limit_tokens", refused)
    without = {key: value for key, value in READS.items() if key != "credential"}
    (row,) = preview(box, ANTHROPIC, without)["credential_changed"]
    has(row, was_credential="key")


def test_reports_and_bundles_name_credentials_and_hold_no_secret(new_box):
    box = new_box(ANTHROPIC)
    box.post(MESSAGES, ASK)
    await_requests(box, 1)
    (row,) = box.report()["requests"]
    has(row, name="api.anthropic.com", method="POST", credential="key", count=1)
    contain(box.api, box.name)
    bundle = Bundle(box.api, only_incident(box.api, box.name)["id"])
    assert "Model calls" in bundle.report and "claude-test" in bundle.report
    assert not any(secret.encode() in bundle.bytes for secret in SECRETS.values())
