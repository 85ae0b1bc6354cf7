"""`policy diff` knows every row of LIMITS, the table in dataplane/policy/limits.h."""

import json
import runpy
from pathlib import Path

import pytest

from support.lab import ALLOWED, Lab
from support.replay import sallyport

ROOT = Path(__file__).parents[2]
LIMITS = runpy.run_path(str(ROOT / "tools/install/c_lists.py"))["rows"]("LIMITS")
# The lowest value of each unit, which the recorded run exceeds.
LOWEST = {"SIZE": 1, "SIZE_RATE": 1, "COUNT": 0, "COUNT_RATE": 1, "DURATION": "1ms"}
LOWEST |= {"TOKENS": 0, "MONEY": 0}
# The events do not show when each packet was sent, so the diff only says that it cannot tell.
REPORTED_AS_GAP = {"upload_rate"}
CASES = [
    pytest.param(key, reason.lower(), LOWEST[unit], place, id=f"{key}-{place}")
    for key, reason, unit, scope, *_ in LIMITS
    for place in (["policy", "rule"] if scope == "RULE" else ["policy"])
]
# Only a wildcard allows the name, so that `lookups` counts it.
RULE = {"host": f"*.{ALLOWED.partition('.')[2]}"}
# The limits that count requests, and a rule that reads the recorded ones.
OF_REQUESTS = {"request_size", "request_rate", "tokens", "spend"}
MODEL_RULE = {"host": ALLOWED, "inspect": True, "api": "openai"}


def model_call(hello):
    """The event of an inspected call on the connection of a `tls` event. Replay has no proxy."""
    event = {key: value for key, value in hello.items() if key != "tls"}
    http = {"hostname": ALLOWED, "url": "/v1/chat/completions", "http_method": "POST"}
    request = {"size": 100, "sent": True, "complete": True, "writes": False, "body_read": True}
    model = {"name": "small", "input_estimate": 30, "max_output": 50, "choices": 1}
    model |= {"input_tokens": 25, "output_tokens": 40}
    own = event["sallyport"] | {"inspected": True, "request": request, "model": model}
    return event | {"event_type": "http", "http": http, "sallyport": own}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A run that uses some of all that a limit bounds. A new limit may need more traffic here."""
    lab = Lab(tmp_path_factory.mktemp("run"))
    lab.policy["allow"] = [RULE]
    lab.config["prices"] = {"small": {"input": 3, "output": 15}}
    lab.box.resolve()
    for _ in range(3):
        lab.box.session().exchange(bytes(3000), bytes(3000))
    lab.wait(1)
    lab.box.resolve()
    assert lab.output.events and not lab.reasons()
    with open(lab.folder / "events.jsonl", "r+") as file:
        events = [json.loads(line) for line in file]
        file.seek(0)
        for event in events:
            print(json.dumps(event), file=file)
            if event["event_type"] == "tls":
                print(json.dumps(model_call(event)), file=file)
    return lab


@pytest.mark.parametrize("key, reason, value, place", CASES)
def test_a_draft_with_the_limit_at_its_lowest_is_reported(lab, key, reason, value, place):
    limits = {"limits": {key: value}}
    rule = MODEL_RULE if key in OF_REQUESTS else RULE
    draft = {"allow": [rule]} | (limits if place == "policy" else {"allow": [rule | limits]})
    (lab.folder / "draft").write_text(json.dumps(draft))
    files = ("--events", "events.jsonl", "--config", "config.yaml")
    done = sallyport(lab.folder, "policy", "diff", "draft", "--json", *files)
    assert (done.returncode, done.stderr) == (0, "")
    result = json.loads(done.stdout)

    if key in REPORTED_AS_GAP:
        assert any(f"'{key}'" in gap for gap in result["gaps"])
    else:
        rows = result["newly_denied"] + result["newly_contained"]
        assert reason in {row["reason"] for row in rows}, f"advice/diff/ does not predict {key}"
