"""Every view, filled with hostile text: it stays text, and the view is accessible."""

import re
import socket
from urllib.parse import quote

import pytest

from console.common import CLAUDE, MODEL_HOST, ask_for, call_model, can_fetch, locked_down
from host.paths import ROOT
from netns_lab import address_plan as plan
from netns_lab.wait import until
from support import dns

AXE = ROOT / "mgmt-ui/node_modules/axe-core/axe.min.js"
COLOUR_RULES = ["color-contrast", "link-in-text-block"]
MARKUP = "<img src=x onerror=alert(1)>"
HOSTILE = f"{MARKUP}\u202egpj.exe\u200b javascript:alert(1)"
SHOWN = f"{MARKUP}‹U+202E›gpj.exe‹U+200B›"
HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2066-\u2069]")


@pytest.fixture(scope="module")
def views(api, launch, with_new_token):
    """Each view, with what it must show. Presses follow a view's URL."""
    policy = {"allow": [{"host": plan.FILES, "why": HOSTILE}], "tools": [{"name": "run"}]}
    policy["tools"][0] |= {"approval": True, "parameters": {"code": {"free_text": True}, "n": {}}}
    api.call("PUT", "/v1/policies/hostile", policy)
    machine = launch("hostile", "hostile", labels={"note": HOSTILE})
    assert can_fetch(machine)
    machine.curl("-4", "--request-target", "/<script>alert(1)</script>", f"http://{plan.FILES}")
    with machine.new_socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
        client.sendto(dns.query(1, f"{MARKUP}\x1b.example.net", dns.A), (plan.RESOLVER, 53))
    api.gateway.await_event(event_type="alert", sandbox="hostile")
    runner = with_new_token("runner")
    approval = ask_for(runner, "hostile", plan.GIT, why=HOSTILE)["id"]
    call = {"tool": "run", "parameters": {"code": HOSTILE, "n": 2**53 + 1}}
    runner.call("POST", "/v1/sandboxes/hostile/tool-calls", call)

    launch("jailed", labels={"note": HOSTILE})
    detection = {"sandbox": "jailed", "summary": HOSTILE, "evidence": {HOSTILE: HOSTILE}}
    incident = runner.call("POST", "/v1/incidents", detection | {"contain": True})["id"]
    rules = [CLAUDE | {"limits": {"tokens": 9000}}, f"https://{plan.GIT}/public/"]
    policy = {"allow": rules, "record": ["headers", "bodies"], "contain": {"violations": 1}}
    api.call("PUT", "/v1/policies/decrypted", policy)
    machine = launch("decrypted", "decrypted", labels={"run": HOSTILE})
    call_model(machine, f"claude-large{MARKUP}", "--header", f"Note: {HOSTILE}")
    path = "/<script>alert(1)</script>" + "x" * 300
    machine.curl("--request-target", path, f"https://{plan.GIT}")
    refused = api.gateway.await_event(event_type="incident", sandbox="decrypted")["incident"]["id"]

    launch("bygone", labels={"note": HOSTILE})
    api.call("DELETE", "/v1/sandboxes/bygone")
    until(lambda: len(api.get("/v1/overview")["series"]) > 1, "something to chart")
    return [
        (["overview"], SHOWN),
        (["sandboxes?search=hostile"], "1 of 1 sandbox"),
        ([f"sandboxes?search=onerror&label=note={quote(HOSTILE)}"], "1 of 1 removed"),
        (["sandboxes/hostile"], "Refused 1×"),
        (["sandboxes/jailed", "Release"], SHOWN),
        (["events?sandbox=hostile", "onerror"], "What would allow it"),
        (["sandboxes/decrypted", "/v1/messages"], f"note: {MARKUP}â‹U+0080›®gpj.exe"),
        ([f"incidents/{refused}"], "GET /<script>alert(1)</script>xxx"),
        (["sandboxes/decrypted?requests=totals"], "Allowed reads are added up"),
        ([f"policies/decrypted?url={MODEL_HOST}/v1/messages&method=POST"], "is inspected, and"),
        (["credentials", "Authority's certificate"], "PEM file"),
        (["credentials/claude"], f"run={SHOWN}"),
        (["incidents"], SHOWN),
        ([f"incidents/{incident}"], "<b>seen</b>‹U+001B›[2J\nby the hook"),
        (["approvals?sandbox=hostile"], f'"code": "{SHOWN}'),
        ([f"approvals/{approval}", "Approve"], SHOWN),
        (["approvals?sandbox=hostile&status=all"], f'"n": {2**53 + 1}'),
        (["policies"], "hostile"),
        ([f"policies/hostile?url={plan.FILES}"], "Allowed."),
        (["policies/hostile", "Suggest a policy"], "Read every rule"),
        ([f"sandboxes/{quote(HOSTILE, safe='')}"], SHOWN),
        (["nowhere"], "no such view"),
    ]


def visit_views(page, views):
    for (view, *presses), shown in views:
        page.go(view)
        page.settle()
        for name in presses:
            page.press(name, partly=True)
        page.see(shown)
        page.settle()
        yield view
        if page.count("dialog"):
            page.confirm("Cancel")


def test_hostile_text_stays_text_and_fits_a_narrow_screen(page, api, views):
    page.sign_in(api.token, "nowhere")
    page.resize(380, 800)
    try:
        for view in visit_views(page, views):
            assert page.count("body :is(script, b, iframe, img:not([src='icon.svg']))") == 0, view
            assert page.count("a:not([href^='#/'])") == 0, view
            assert not HIDDEN.search(page.run("return document.documentElement.outerHTML")), view
            assert page.run("return document.documentElement.scrollWidth") <= 380, view
    finally:
        page.resize(1360, 900)


def violations(page):
    """What axe-core finds: under all of its rules in the light theme, and of colour in the dark."""
    script = """
        axe.run({resultTypes: ['violations'], ...arguments[0]}).then(({violations}) => arguments[1](
            violations.flatMap(({id, nodes}) => nodes.map((n) => [id, n.html, n.failureSummary]))));
    """
    found = []
    for theme, options in [("dark", {"runOnly": COLOUR_RULES}), ("light", {})]:
        page.prefer(theme)
        found += page.driver.execute_async_script(script, options)
    return found


def test_every_view_is_accessible_in_both_themes(page, api, views):
    assert AXE.exists(), "run `npm ci` in mgmt-ui"
    page.clear_storage()
    page.go("nowhere")
    page.field("Token")
    page.run(AXE.read_text())
    found = [["sign-in", *each] for each in violations(page)]
    page.type("Token", f"{api.token}\n")
    page.control("Sign out")
    found += [[view, *each] for view in visit_views(page, views) for each in violations(page)]
    assert not found, "\n".join(map(str, found))


@pytest.mark.slow
def test_banners_and_an_overtaken_dialog_are_accessible(page, api):
    page.sign_in(api.token, "events")
    page.run(AXE.read_text())
    page.press("Lock down")
    page.paste("Note", "x" * 2000)
    with locked_down(api, note=HOSTILE + "\nline" * 100):
        page.see("has been locked down since", "dialog")
        assert violations(page) == []
        page.confirm("Cancel")
        page.see(SHOWN, ".banners")
        assert violations(page) == []
