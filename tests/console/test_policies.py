"""The policy editor."""

import pytest

from console.common import can_fetch
from netlab import plan

EDITOR = "The policy, as YAML"


@pytest.mark.slow
def test_a_change_is_checked_tried_and_previewed_before_it_is_saved(page, api, launch):
    api.call("PUT", "/v1/policies/edited", {"allow": [plan.FILES]})
    machine = launch("subject", "edited")
    assert can_fetch(machine)
    api.gateway.await_event(event_type="tls", sandbox="subject")
    page.sign_in(api.token, "policies/edited")
    page.type("URL", f"https://{plan.GIT}/")
    page.see("Denied.")

    page.type(EDITOR, "mode: enforce\nalow: []")
    page.see("Line 2", ".findings")
    assert "alow" in page.text(".marks .bad")
    page.type(EDITOR, f"allow: [{plan.GIT}]")
    page.see("Allowed.")
    page.driver.refresh()  # which loses no draft
    page.press("Review changes")
    page.see(plan.FILES, "table[aria-label='Newly denied']")
    assert can_fetch(machine)
    page.confirm("Save")
    assert can_fetch(machine, plan.GIT) and not can_fetch(machine)


@pytest.mark.slow
def test_a_monitored_run_becomes_a_policy(page, api, launch):
    api.call("PUT", "/v1/policies/watched", {"mode": "monitor"})
    machine = launch("explorer", "watched")
    assert can_fetch(machine)
    api.gateway.await_event(event_type="tls", sandbox="explorer")
    page.sign_in(api.token, "policies/watched")
    page.press("Suggest a policy")
    page.see(plan.FILES, "dialog pre")
    page.confirm("Replace the editor's text")

    api.call("PUT", "/v1/policies/watched", {"mode": "monitor", "reveal": False})
    page.press("Review changes")
    page.see("Someone has changed this policy", "dialog")
    page.confirm("Save")
    assert can_fetch(machine) and not can_fetch(machine, plan.GIT)


@pytest.mark.slow
def test_a_policy_is_created_and_removed(page, api):
    page.sign_in(api.token, "policies")
    page.press("New policy")
    page.type("Name", "lab")
    page.press("Open the editor")
    page.see("That name is taken")
    page.type("Name", "fresh")
    page.confirm("Open the editor")
    page.press("Review changes")
    page.confirm("Save")
    assert api.ask("GET", "/v1/policies/fresh").status == 200
    page.press("Remove")
    page.confirm("Remove")
    assert api.ask("GET", "/v1/policies/fresh").status == 404
