"""A sandbox's counts of violations, denied lookups and refused tool calls."""

import signal

from api.check_helpers import call, check
from api.common import BOX, has, restart
from api.incident_helpers import only_incident


def look_up(api, *labels):
    return [check(api, f"https://{label}.example/")["contained"] for label in labels]


def test_denied_lookups_are_counted_apart_until_a_release(api):
    api.put_policy("own", deny=["bad.example"], contain={"violations": 2, "denied_lookups": 3})
    api.register("box", 10, "own")
    assert look_up(api, "a", "bad", "b", "a") == [False] * 4
    restart(api.gateway, signal.SIGTERM)
    has(api.sandbox()["usage"], violations=1, denied_lookups=2)
    assert look_up(api, "bad", "b", "c") == [False, False, True]
    incident = only_incident(api, "box")
    has(incident, cause="violation")
    assert [each["name"][0] for each in incident["violations"]] == ["a", "b", "c"]
    assert "after 3 denied lookups, in the last of which it looked up c.ex" in incident["summary"]
    has(api.call("POST", f"{BOX}/release")["usage"], violations=0, denied_lookups=0)


def test_counts_are_kept_without_contain_and_hold_once_it_is_added(api):
    api.put_policy("own")
    api.register("box", 10, "own")
    look_up(api, "a", "b", "a")
    check(api, "203.0.113.9:22"), call(api, "shell")
    restart(api.gateway, signal.SIGTERM)
    has(api.sandbox()["usage"], violations=3, denied_lookups=2, tool_violations=1)
    api.put_policy("own", contain={"violations": 2})
    has(api.sandbox(), contained=False)
    assert look_up(api, "a") == [True]
    summary = only_incident(api, "box")["summary"]
    assert "after 3 violations, in the last of which it looked up a.example" in summary


def test_counts_of_monitor_mode_are_shown_but_never_contain(api):
    contain = {"violations": 2, "tool_violations": 2}
    api.put_policy("own", mode="monitor", contain=contain)
    api.register("box", 10, "own")
    assert look_up(api, "a", "b", "c") == [False] * 3
    call(api, "shell"), call(api, "shell")
    restart(api.gateway, signal.SIGTERM)
    has(api.sandbox()["usage"], violations=3, tool_violations=2)
    api.put_policy("own", contain=contain)
    has(api.sandbox()["usage"], violations=0, denied_lookups=0, tool_violations=0)
    assert look_up(api, "c", "a") == [False, True]
    assert [each["name"][0] for each in only_incident(api, "box")["violations"]] == ["c", "a"]


def test_an_incident_names_the_denied_requests_without_their_queries(api):
    api.put_policy("own", allow=["https://*.example.com/public/"], contain={"violations": 3})
    api.register("box", 10, "own")
    check(api, f"https://a.example.com/{'x' * 500}", method="PUT")
    check(api, "203.0.113.9:22")
    restart(api.gateway, signal.SIGTERM)
    check(api, "https://b.example.com/private?token=1", method="POST")
    incident = only_incident(api, "box")
    requests = [each.get("request") for each in incident["violations"]]
    assert requests == [f"PUT /{'x' * 152}...", None, "POST /private"]
    assert "tried to send POST /private to b.example.com on port 443" in incident["summary"]
