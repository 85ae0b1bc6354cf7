"""Every state that an earlier version wrote opens whole."""

import json

import pytest

from control.old_state import STATES, differences, reopen, show


@pytest.mark.parametrize("name", sorted(each.name for each in STATES.glob("[0-9]*")))
def test_it_shows_all_that_its_writer_did(gateway, name):
    api, setting = reopen(gateway, STATES / name)
    recorded = json.loads((STATES / name / "shown.json").read_text())
    found = list(differences(recorded, show(api, setting)))
    assert not found, "\n".join(found)
    assert gateway.daemon.output == "sallyport: ready\n"

    [newest] = api.all("events")[-1:]
    assert newest["sallyport"]["epoch"] == recorded["events"][0]["sallyport"]["epoch"]
    reports = (recorded[f"sandbox {each}"]["report"] for each in setting["sandboxes"])
    assert api.register("new", 99)["generation"] > max(each["generation"] for each in reports)


def test_only_added_fields_are_tolerated():
    old = {"a": [{"b": None}]}
    assert not list(differences(old, {"a": [{"b": None, "c": 1}], "d": 2}))
    for new in ({}, {"a": []}, {"a": [{}]}, {"a": [{"b": 0}]}, {"a": [{"b": None}] * 2}):
        assert list(differences(old, new))
