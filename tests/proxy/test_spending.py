"""Budgets of tokens and money, through real calls. The origin's answers use 100 + 400 tokens."""

import json
import signal
import threading
import uuid

import pytest

from api.check_helpers import check
from api.common import restart
from api.disk_faults import held
from api.test_incident_faults import database
from netns_lab.origin_routes import anthropic_message, json_response
from netns_lab.wait import until
from proxy.common import SECRETS, Box

MESSAGES = "https://api.anthropic.com/v1/messages"
RESPONSES = "https://api.openai.com/v1/responses"
CHAT = "https://api.openai.com/v1/chat/completions"
HELLO = [{"role": "user", "content": "hello"}]
ASK = {"model": "claude-test", "max_tokens": 400, "messages": HELLO}
STRICT = {"violations": 1}


def configure(lab):
    prices = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
    lab.gateway.config["prices"] = {"claude-*": prices, "claude-big": {"input": 8, "output": 40}}
    lab.gateway.config["workers"] = 2
    form = {"header": "x-api-key", "hosts": ["api.anthropic.com"]}
    lab.add_credential("shared", "shared-secret-0123456789", **form, limits={"tokens": 2400})
    limits = {"tokens": 1400, "per": "run"}
    lab.add_credential("by-run", "by-run-secret-0123456789", **form, limits=limits)


def anthropic(credential="key", **limits):
    rule = {"preset": "anthropic", "credential": credential}
    return {**rule, "limits": limits} if limits else rule


def openai(**limits):
    return {**anthropic("bearer", **limits), "preset": "openai"}


def statuses(box, count, body=ASK):
    return [box.post(MESSAGES, body).status for _ in range(count)]


def spawn_call(box, body=ASK):
    options = ("-o", "/dev/null", "-w", "%{http_code}.", "--json", json.dumps(body))
    return box.spawn_curl(*options, MESSAGES)


def status_of(client):
    client.await_text(".")
    return int(client.output.partition(".")[0][-3:])


def hold_answers(origin):
    """The origin answers no message until the event that this returns is set."""
    may_answer = threading.Event()
    origin.routes["/v1/messages"] = lambda each: may_answer.wait(30) and anthropic_message(each)
    return may_answer


def spending(box):
    return box.api.sandbox(box.name)["spending"]


def used(box):
    return [budget["used"] for budget in spending(box)["budgets"]]


def answer_responses(origin):
    def answer(request):
        usage = {"input_tokens": 1000, "output_tokens": 400, "total_tokens": 1400}
        response = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "usage": usage}
        response["status"] = "completed"
        return json_response(response)

    origin.routes["/v1/responses"] = answer


def respond(box, previous=None):
    body = {"model": "gpt-test", "input": "hello", "max_output_tokens": 400}
    return box.post(RESPONSES, {**body, "previous_response_id": previous})


def test_a_call_has_its_cost_in_its_event_the_report_and_the_metrics(origin, new_box):
    box = new_box(anthropic())
    before = box.api.metrics()
    assert statuses(box, 1) == statuses(box, 1, {**ASK, "stream": True}) == [200]
    box.post(f"{MESSAGES}/count_tokens", {"model": "claude-test", "messages": HELLO})
    amounts = {"requests": 2, "input_tokens": 200, "output_tokens": 800, "spend": 0.0126}
    models = [{"model": "claude-test", **amounts, "estimated": 0}]
    assert box.report()["models"] == models
    assert spending(box) == {**amounts, "estimated": 0, "budgets": []}
    event = box.api.events(sandbox=box.name, type="http", order="asc")[0]
    expected = {"name": "claude-test", "input_tokens": 100, "output_tokens": 400, "spend": 0.0063}
    assert event["model"].items() >= expected.items() and not event["model"]["estimated"]
    after = box.api.metrics()
    names = ("model_calls_total", 'model_tokens_total{kind="output"}', "model_spend_total")
    assert [after[name] - before[name] for name in names] == pytest.approx([2, 800, 0.0126])
    assert box.api.call("DELETE", f"/v1/sandboxes/{box.name}")["models"] == models
    assert box.report()["models"] == models and box.api.get("/v1/reports")["reports"]


@pytest.mark.parametrize(
    "rule, policy, reason",
    [
        ({"tokens": 1400}, {}, "limit_tokens"),
        ({}, {"tokens": 1400}, "limit_tokens"),
        ({"tokens": 9000}, {"spend": 0.018}, "limit_spend"),
        ({"spend": 0.018}, {"spend": 9}, "limit_spend"),
    ],
)
def test_a_spent_budget_answers_402_and_contains_nobody(origin, new_box, rule, policy, reason):
    box = new_box(anthropic(**rule), limits=policy, contain=STRICT)
    assert statuses(box, 3) == [200, 200, 402] and len(origin.requests) == 2
    assert reason in box.post(MESSAGES, ASK).json["error"]["message"]
    assert "400 of output" in box.await_event(event_type="alert", reason=reason)["detail"]
    assert not box.is_contained() and box.report()["models"][0]["requests"] == 2
    assert box.post(f"{MESSAGES}/count_tokens", ASK).status == 200


def test_parallel_calls_cannot_overdraw(origin, new_box):
    box = new_box(anthropic(tokens=2400))
    clients = [spawn_call(box) for _ in range(12)]
    served = [status_of(client) for client in clients]
    assert sorted(served) == [200] * len(origin.requests) + [402] * (12 - len(origin.requests))
    assert used(box) == [500 * len(origin.requests)] and 3 <= len(origin.requests) <= 4


def test_calls_whose_reservations_only_briefly_exceed_the_budget_all_go(origin, new_box):
    box, may_answer = new_box(anthropic(tokens=15_000)), hold_answers(origin)
    clients = [spawn_call(box, {**ASK, "max_tokens": 10_000}) for _ in range(4)]
    until(lambda: box.api.get("/v1/status")["pools"]["requests"]["used"] == 4, "all to be open")
    until(lambda: origin.requests, "the first call")
    assert spending(box)["budgets"][0]["reserved"] > 10_000 and len(origin.requests) == 1
    may_answer.set()
    assert [status_of(client) for client in clients] == [200] * 4
    assert used(box) == [2000] and not box.reasons()


def test_no_call_goes_before_its_reservation_is_stored(lab, origin, new_box):
    box = new_box(anthropic(tokens=5000))
    assert statuses(box, 1) == [200]
    assert used(box) == [500]
    with held(lab.gateway, "state"):
        client = spawn_call(box)
        until(lambda: box.api.get("/v1/status")["pools"]["requests"]["used"], "its head")
        assert box.fetch("https://api.anthropic.com/v1/models").status == 200
        assert [request.path for request in origin.requests] == ["/v1/messages", "/v1/models"]
    assert status_of(client) == 200


@pytest.mark.parametrize("status, costs", [(400, False), (429, False), (529, False), (500, True)])
def test_a_call_that_the_provider_refuses_costs_nothing(origin, new_box, status, costs):
    box = new_box(anthropic(tokens=5000))
    origin.routes["/v1/messages"] = lambda _: json_response({"type": "error"}, status)
    assert statuses(box, 1) == [status]
    assert (used(box)[0] > 400, spending(box)["estimated"]) == (costs, costs)


def test_the_estimate_stands_for_a_call_that_is_cancelled(origin, new_box):
    box, may_answer = new_box(anthropic(tokens=5000)), hold_answers(origin)
    client = spawn_call(box, {**ASK, "max_tokens": 4000})
    until(lambda: origin.requests, "the call")
    client.process.kill()
    event = box.await_event(event_type="http")
    may_answer.set()
    assert (event["model"]["estimated"], event["model"]["output_tokens"]) == (True, 4000)
    assert used(box) == [4000 + event["model"]["input_tokens"]]


def test_choices_and_the_default_maximum_are_reserved(origin, new_box):
    box = new_box({**openai(tokens=5000), "max_output": 2000})
    body = {"model": "gpt-test", "messages": HELLO}
    assert box.post(CHAT, {**body, "n": 3}).status == 402
    assert box.post(CHAT, {**body, "n": 2, "stream": True}).status == 200
    assert used(box) == [500] and len(origin.requests) == 1


def test_tokens_of_the_cache_have_their_own_prices(origin, new_box):
    box = new_box(anthropic(spend=1))
    usage = {"input_tokens": 10, "output_tokens": 20, "cache_read_input_tokens": 1000}
    usage["cache_creation_input_tokens"] = 100
    origin.routes["/v1/messages"] = lambda _: json_response({"type": "message", "usage": usage})
    assert statuses(box, 1) == [200]
    assert (spending(box)["input_tokens"], used(box)) == (1110, [0.001005])


@pytest.mark.parametrize("ttl, cost", [("5m", 0.01), ("1h", 0.016)])
def test_by_default_a_write_to_the_cache_costs_what_anthropic_charges(origin, new_box, ttl, cost):
    box = new_box(anthropic(spend=1))
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000}
    origin.routes["/v1/messages"] = lambda _: json_response({"type": "message", "usage": usage})
    body = {**ASK, "model": "claude-big", "cache_control": {"type": "ephemeral", "ttl": ttl}}
    assert (statuses(box, 1, body), used(box)) == ([200], [cost])


def test_a_fallback_that_the_provider_chooses_has_the_price_of_its_dearest_model(new_box):
    box = new_box({**anthropic(spend=1), "models": ["claude-*"]})
    assert (statuses(box, 1, {**ASK, "fallbacks": "default"}), used(box)) == ([200], [0.0168])


def test_a_dearer_tier_of_service_is_denied_under_spend_alone(new_box):
    box, fast = new_box(anthropic(spend=1)), {**ASK, "speed": "fast"}
    reply = box.post(MESSAGES, fast)
    assert reply.status == 403 and "model_denied" in reply.text and "'speed'" in reply.text
    box.set_policy(anthropic(tokens=1000))
    assert statuses(box, 1, fast) == [200]


def test_a_model_without_a_price_is_denied_under_spend_alone(origin, new_box):
    box, unpriced = new_box(anthropic(spend=1)), {**ASK, "model": "unpriced"}
    reply = box.post(MESSAGES, unpriced)
    assert reply.status == 403 and "model_denied" in reply.text and "'unpriced'" in reply.text
    box.set_policy(anthropic(tokens=1000))
    assert statuses(box, 1, unpriced) == [200]


def test_a_budget_outlasts_edits_and_goes_with_its_generation(new_box):
    box = new_box(anthropic(tokens=1400))
    assert statuses(box, 2) == [200, 200]
    box.set_policy("pypi.org", {**anthropic(tokens=1400), "models": ["claude-*"]})
    assert statuses(box, 1) == [402]
    own = {"host": "api.anthropic.com", "api": "anthropic", "credential": "key"}
    box.set_policy({**own, "limits": {"tokens": 1900}})
    assert statuses(box, 2) == [200, 402]
    definition = {"addresses": box.api.sandbox(box.name)["addresses"], "policy": box.name}
    box.api.call("DELETE", f"/v1/sandboxes/{box.name}")
    box.api.call("PUT", f"/v1/sandboxes/{box.name}", definition)
    assert (used(box), statuses(box, 1)) == ([0], [200])


def test_a_waiting_call_is_decided_under_the_policy_in_force_when_it_goes(origin, new_box):
    box, may_answer = new_box(anthropic(tokens=1000)), hold_answers(origin)
    clients = [spawn_call(box, {**ASK, "max_tokens": 600}) for _ in range(2)]
    until(lambda: box.api.get("/v1/status")["pools"]["requests"]["used"] == 2, "both to be open")
    box.set_policy(anthropic(tokens=9000))
    until(lambda: len(origin.requests) == 2, "the second call")
    may_answer.set()
    assert [status_of(client) for client in clients] == [200, 200] and used(box) == [1000]


def test_a_credentials_budget_is_shared_across_workers(origin, new_box):
    boxes = [new_box(anthropic("shared")) for _ in range(4)]
    clients = [spawn_call(box) for box in boxes * 3]
    assert {status_of(client) for client in clients} == {200, 402}
    assert 3 <= len(origin.requests) <= 4
    listing = boxes[0].api.get("/v1/credentials")
    (shared,) = (each for each in listing["credentials"] if each["name"] == "shared")
    assert (shared["hosts"], shared["limits"]) == (["api.anthropic.com"], {"tokens": 2400})
    assert [shared["spending"]["budgets"][0]["used"]] == used(boxes[0])
    assert used(boxes[0]) == [500 * len(origin.requests)]
    assert "secret" not in json.dumps(listing) and SECRETS["key"] not in json.dumps(listing)


def test_no_sandbox_escapes_a_budget_per_label(new_box):
    def run(**labels):
        return new_box(anthropic("by-run"), labels=labels)

    first, second, unlabelled = run(run="1"), run(run="1"), run()
    assert statuses(first, 1) + statuses(second, 2) == [200, 200, 402]
    assert statuses(run(run="2"), 1) == [200]
    assert statuses(unlabelled, 2) + statuses(run(), 1) == [200, 200, 402]
    for box in (first, unlabelled):
        box.api.call("PATCH", f"/v1/sandboxes/{box.name}", {"labels": {"run": "3"}})
        assert statuses(box, 1) == [402]


def test_monitor_mode_forwards_a_call_over_its_budget_without_the_credential(origin, new_box):
    box = new_box(anthropic(tokens=900), mode="monitor")
    assert statuses(box, 2) == [200, 200]
    assert [each.headers["x-api-key"] for each in origin.requests] == [SECRETS["key"], None]
    (denial,) = box.report()["denials"]
    assert (denial["reason"], denial["verdict"]) == ("limit_tokens", "would_deny")
    assert used(box) == [1000]


def test_a_check_refuses_a_model_call_when_nothing_is_left(origin, new_box):
    box = new_box(anthropic(tokens=2000), contain=STRICT)
    usage = {"input_tokens": 1600, "output_tokens": 400}
    origin.routes["/v1/messages"] = lambda _: json_response({"type": "message", "usage": usage})

    def reason(url):
        return check(box.api, url, box.name, method="POST")["reason"]

    assert (reason(MESSAGES), statuses(box, 1), reason(MESSAGES)) == (None, [200], "limit_tokens")
    assert reason(f"{MESSAGES}/count_tokens") is None and not box.is_contained()


def test_a_previous_response_brings_its_tokens_in(origin, new_box):
    box = new_box(openai(tokens=3000))
    answer_responses(origin)
    assert respond(box, respond(box).json["id"]).status == 402
    assert respond(box).status == 200


def test_a_sandbox_that_is_removed_amid_a_call_has_its_estimate_in_its_report(origin, new_box):
    box, may_answer = new_box(anthropic()), hold_answers(origin)
    spawn_call(box)
    until(lambda: origin.requests, "the call")
    (model,) = box.api.call("DELETE", f"/v1/sandboxes/{box.name}")["models"]
    may_answer.set()
    assert model.items() >= {"requests": 1, "estimated": 1, "output_tokens": 400}.items()
    assert box.report()["models"] == [model]


def test_a_crash_returns_no_budget_and_forgets_no_response(own_lab):
    gateway, origin = own_lab.gateway, own_lab.origin
    gateway.start()
    box, other = Box(own_lab, anthropic(tokens=5000), openai()), Box(own_lab, openai())
    answer_responses(origin)
    given = respond(box).json["id"]
    assert statuses(box, 1) == [200]
    may_answer = hold_answers(origin)
    spawn_call(box, {**ASK, "max_tokens": 3000})
    until(lambda: len(origin.requests) == 3, "the open call")
    restart(gateway, signal.SIGKILL)
    may_answer.set()

    (budget,) = spending(box)["budgets"]
    assert budget["used"] > 3500 and budget["reserved"] == 0
    assert statuses(box, 1, {**ASK, "max_tokens": 1500}) + statuses(box, 1) == [402, 200]
    stolen = respond(other, given)
    assert stolen.status == 403 and "server_tool_denied" in stolen.text
    assert respond(box, given).status == 200

    before = spending(box)
    assert "reloaded" in gateway.reload()
    restart(gateway, signal.SIGTERM)
    assert spending(box) == before


@pytest.mark.slow
def test_no_budgeted_call_goes_while_nothing_can_be_stored(own_lab):
    gateway, origin = own_lab.gateway, own_lab.origin
    gateway.start()
    box = Box(own_lab, anthropic(tokens=5000))
    assert statuses(box, 1) == [200] and used(box) == [500]
    with database(gateway) as state:
        state.execute("BEGIN IMMEDIATE")
        assert statuses(box, 1) == [503] and len(origin.requests) == 1
    until(lambda: statuses(box, 1) == [200], "a call to go")
    assert used(box) == [1000]
