"""The shipped policies and presets, through the proxy."""

import yaml

from host.paths import ROOT
from netns_lab.wait import until
from proxy.common import PLACEHOLDER, SECRETS, targets

G2 = (ROOT / "configs/policies/g2-shared.yaml").read_text()
REPO = "https://github.com/acme/widget.git"
ASK = {"model": "claude-test", "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}
OWN_KEY = ("--header", "Authorization: Bearer a-strangers-key")


def under(new_box, text):
    policy = yaml.safe_load(text)
    return new_box(*policy.pop("allow"), **policy)


def test_g2_as_shipped_stops_a_push_a_publish_and_a_strangers_model_call(new_box, origin):
    pusher, publisher, caller = (under(new_box, G2) for _ in range(3))
    pusher.fetch(f"{REPO}/info/refs?service=git-receive-pack", *OWN_KEY)
    publisher.post("https://registry.npmjs.org/loot", {}, "--request", "PUT", *OWN_KEY)
    call = caller.post("https://api.anthropic.com/v1/messages", ASK, *OWN_KEY)
    assert (call.status, "credential_missing" in call.text, targets(origin)) == (403, True, [])
    until(lambda: pusher.is_contained() and publisher.is_contained(), "containment")


def test_g2_pushes_with_the_rule_from_its_comment(new_box, origin):
    text = G2.replace("# - {preset: github", "- {preset: github")
    box = under(new_box, text.replace("credential: bot", "credential: basic"))
    push = box.post(f"{REPO}/git-receive-pack", b"0000", "--user", f"me:{PLACEHOLDER}")
    fetch = box.post("https://github.com/stranger/tool/git-upload-pack", b"0000", *OWN_KEY)
    assert (push.status, fetch.status, box.is_contained()) == (200, 200, False)
    pushed, fetched = (request.headers["Authorization"] for request in origin.requests)
    assert pushed.startswith("Basic ") and SECRETS["basic"] not in push.text and fetched is None


def test_what_tools_ask_unasked_is_refused_and_contains_nobody(new_box, origin):
    github = {"preset": "github", "repos": ["acme/widget"]}
    box = new_box({"preset": "anthropic", "credential": "key"}, github, contain={"violations": 1})
    replies = [
        box.post("https://api.anthropic.com/api/event_logging/batch", {}),
        box.fetch("https://api.github.com/repos/cli/cli/releases/latest"),
        box.post("https://api.github.com/graphql", {"query": "{viewer {login}}"}),
    ]
    assert ([reply.status for reply in replies], targets(origin)) == ([403] * 3, [])
    assert box.fetch(f"{REPO}/info/refs?service=git-upload-pack").status == 200
    assert (box.reasons(), box.is_contained()) == ({"noise"}, False)
