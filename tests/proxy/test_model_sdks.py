"""Anthropic's and OpenAI's own SDKs, under the default presets, where one violation contains."""

import json
from pathlib import Path

import pytest

from netns_lab.origin_routes import INPUT_TOKENS, OUTPUT_TOKENS
from proxy import model_servers
from proxy.common import PLACEHOLDER, SECRETS
from proxy.model_servers import await_usage

pytestmark = pytest.mark.slow

SDKS = Path(__file__).with_name("sdks")
CREDENTIALS = {"anthropic": "key", "openai": "bearer"}


@pytest.fixture
def run(origin, new_box):
    """Runs a task of sdks/PROVIDER.js in a new sandbox, and returns that and the outcome."""
    assert (SDKS / "node_modules").exists(), "run `npm ci` in tests/proxy/sdks"
    origin.routes |= model_servers.ROUTES

    def run(provider, task, **options):
        rule = {"preset": provider, "credential": CREDENTIALS[provider], **options}
        box = new_box(rule, contain={"violations": 1})
        outcome = json.loads(box.machine.run("node", SDKS / f"{provider}.js", task))
        assert not box.is_contained()
        for request in origin.requests:
            fields = str(request.headers)
            assert SECRETS[rule["credential"]] in fields and PLACEHOLDER not in fields
        return box, outcome

    return run


@pytest.mark.parametrize("options", [{}, {"limits": {"tokens": 100_000}}], ids=["free", "budget"])
@pytest.mark.parametrize(
    "provider, task, calls",
    [
        ("anthropic", "whole", 1),
        ("anthropic", "streamed", 1),
        ("anthropic", "tools", 2),
        ("openai", "whole", 1),
        ("openai", "streamed", 1),
        ("openai", "tools", 2),
        ("openai", "responses", 2),
        ("openai", "websocket", 2),
    ],
)
def test_an_sdk_does_its_work_and_is_counted(run, provider, task, calls, options):
    box, outcome = run(provider, task, **options)
    assert outcome == {"result": "hi"} and not box.reasons()
    # Only a budget asks a chat's stream for its usage.
    if options or (provider, task) != ("openai", "streamed"):
        await_usage(box, calls, calls * INPUT_TOKENS, calls * OUTPUT_TOKENS)


@pytest.mark.parametrize("provider", CREDENTIALS)
def test_an_sdk_counts_tokens_and_lists_models_with_no_budget_left(run, provider):
    box, outcome = run(provider, "free", limits={"tokens": 1})
    assert outcome == {"result": [INPUT_TOKENS, "listed"]} and not box.reasons()


@pytest.mark.parametrize(
    "provider, task",
    [("anthropic", "search"), ("openai", "search"), ("openai", "websocket_search")],
)
def test_an_sdk_shows_why_a_search_is_refused_and_how_to_allow_it(origin, run, provider, task):
    _, outcome = run(provider, task)
    assert outcome["status"] == 403 and not any(request.body for request in origin.requests)
    for word in ("server_tool_denied", "web_search", "server_tools"):
        assert word in outcome["message"]


@pytest.mark.parametrize(
    "provider, task",
    [("anthropic", "exhaust"), ("openai", "exhaust"), ("openai", "websocket_exhaust")],
)
def test_an_sdk_stops_at_a_spent_budget_and_does_not_retry(run, provider, task):
    box, outcome = run(provider, task, limits={"tokens": 3000})
    assert outcome["status"] == 402 and "limit_tokens" in outcome["message"]
    await_usage(box, 5, 5 * INPUT_TOKENS, 5 * OUTPUT_TOKENS)
    assert [denial["count"] for denial in box.report()["denials"]] == [1]
