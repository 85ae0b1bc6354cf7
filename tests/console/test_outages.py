"""A gateway, a network or a request that fails: the page says so, and since when."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone

import pytest

from api.test_hooks import helper_of, spawner_of
from console.common import hung, locked_down
from netns_lab.api_client import PORT
from netns_lab.wait import until

pytestmark = pytest.mark.slow


def shown_time(page, selector):
    """In whole seconds since 1970."""
    title = page.await_true(
        "return document.querySelector(arguments[0])?.title", f"{selector} time"
    )
    return (
        datetime.strptime(title, "%Y-%m-%d %H:%M:%S UTC").replace(tzinfo=timezone.utc).timestamp()
    )


@contextmanager
def silently_cut(gateway):
    """The API's packets are dropped, inside the gateway's own namespace."""
    chain = f"type filter hook input priority 0; tcp dport {PORT} drop; tcp sport {PORT} drop;"
    gateway.run("nft", f"add table inet cut {{ chain input {{ {chain} }}; }}")
    try:
        yield
    finally:
        gateway.run("nft", "delete table inet cut")


def test_it_says_when_it_has_lost_the_gateway_and_follows_again_afterwards(page, api, launch):
    machine = launch("survivor")
    page.sign_in(api.token, "events?sandbox=survivor")
    page.see("registered", ".events")
    assert api.gateway.stop() == 0
    try:
        page.see("Lost the gateway")
        assert "registered" in page.text(".events")
    finally:
        api.gateway.start()
    machine.curl("http://afterwards.example.net/")
    page.see("afterwards.example.net", ".events")
    page.see_no("Lost the gateway")


def test_a_gateway_that_hangs_counts_as_lost(page, api):
    page.sign_in(api.token, "policies")
    with hung(api.gateway):
        page.see("Lost the gateway")
    page.see_no("Lost the gateway")


@pytest.mark.parametrize("view", ["events?sandbox=", "sandboxes/"])
def test_a_stream_that_is_never_answered_is_not_called_live(page, api, launch, view):
    name = f"mute-{view[0]}"
    machine = launch(name)
    page.sign_in(api.token, view + name)
    page.see("Following live")
    with page.unanswered("events/stream*"):
        with page.hidden():
            left = time.time()
            machine.curl("http://meanwhile.example.net/")
        page.see("Connecting")
        page.see("Not following")
        page.see("Out of date", ".banners")
        assert left - 10 <= shown_time(page, ".key[role=status]") <= left
        assert "meanwhile" not in page.text(".events") and "live" not in page.text(".sidebar")
        page.requests()
        until(lambda: any("stream" in url for url in page.requests()), "another attempt")
    page.see("meanwhile.example.net", ".events")
    page.see("Following live")
    page.see_no("Out of date")


def test_past_events_are_shown_even_if_no_stream_ever_opens(page, api, launch):
    launch("streamless")
    with page.unanswered("events/stream*"):
        page.sign_in(api.token, "events?sandbox=streamless")
        page.see("registered", ".events")
        assert "Not following" in page.text(".page-head")
    page.see("Following live")


@pytest.mark.parametrize("outage", [hung, silently_cut])
def test_a_stream_that_falls_silent_is_opened_again(page, api, launch, outage):
    name = outage.__name__.replace("_", "-")
    machine = launch(name)
    page.sign_in(api.token, f"events?sandbox={name}")
    page.see("Following live")
    with outage(api.gateway):
        page.see("Not following")
        for _ in range(2):  # the second shows that the first, which nothing answered, was given up
            page.requests()
            until(lambda: any("stream" in url for url in page.requests()), "another attempt")
        assert "Not following" in page.text(".page-head")
    machine.curl("http://resumed.example.net/")
    page.see("resumed.example.net", ".events")
    page.see("Following live")


def test_after_an_outage_in_a_hidden_tab_the_banner_has_the_time_of_the_screen(page, api, launch):
    launch("unwatched")
    page.sign_in(api.token, "sandboxes/unwatched")
    page.see("Following live")
    page.settle()
    with ExitStack() as afterwards:
        with page.hidden():
            left = time.time()
            api.call("POST", "/v1/sandboxes/unwatched/contain")
            # The shell goes on asking in a hidden tab, and so knows of more than the view does.
            api.call("POST", "/v1/lockdown")
            time.sleep(29)
            page.await_true("return document.querySelector('.sidebar .key.bad')")
            api.call("DELETE", "/v1/lockdown")
            assert api.gateway.stop() == 0
            afterwards.callback(api.gateway.start)
        page.see("Lost the gateway")
        assert "contained" not in page.text(".page-head")
        assert left - 10 <= shown_time(page, ".banners") <= left
        assert "It was locked down" in page.text(".banners")
        assert "Nothing crosses" not in page.text(".banners")
    page.see("contained", ".page-head")
    page.see("live", ".sidebar")


def test_one_request_without_an_answer_makes_its_view_out_of_date(page, api):
    page.sign_in(api.token, "incidents")
    page.settle()
    with page.unanswered("incidents*"):
        cut = time.time()
        page.see("Out of date", ".banners")
        assert cut - 10 <= shown_time(page, ".banners") <= cut + 1
        page.go("policies")
        page.see_no("Out of date")


def test_a_download_that_is_never_answered_ends(page, api, launch):
    launch("stalled")
    page.sign_in(api.token, "sandboxes/stalled")
    page.press("Packets")
    with page.unanswered("captures*"):
        page.press("Download")
        page.see("Working", "dialog")
        time.sleep(55)
        page.see("does not answer", "dialog [role=alert]")


def test_ports_that_are_down_get_a_banner(page, api, lab):
    page.sign_in(api.token, "policies")
    page.see("live", ".sidebar")
    with ExitStack() as cables:
        for switch in (lab.inner, lab.outer):
            switch.ip("link set gateway down")
            cables.callback(switch.ip, "link set gateway up")
        page.see("Both ports are down", ".banners")
        assert page.count(".sidebar .key.good") == 0
    page.see("live", ".sidebar")
    assert page.text(".banners") == ""


def test_a_gateway_that_can_run_no_hook_gets_a_banner(page, api):
    page.sign_in(api.token, "policies")
    for helper in (spawner_of(api.gateway), helper_of(api.gateway)):
        os.kill(helper, signal.SIGKILL)
    try:
        page.see("not healthy. No hook can run", ".banners")
    finally:
        api.gateway.stop()
        api.gateway.start()
    page.see("live", ".sidebar")


def limit_file_size(gateway, size):
    """As the gateway's own user, since root may lack the capability to limit another's process."""
    pid = gateway.daemon.process.pid
    owner = os.stat(f"/proc/{pid}")
    command = ["prlimit", f"--pid={pid}", f"--fsize={size}:"]
    subprocess.run(command, user=owner.st_uid, group=owner.st_gid, check=True)


def test_a_disk_that_takes_nothing_gets_a_banner(page, api, launch):
    launch("unstored")
    page.sign_in(api.token, "sandboxes/unstored")
    limit_file_size(api.gateway, 0)
    try:
        page.press("Contain")
        page.confirm("Contain")
        page.see("The state cannot be stored", ".banners")
        page.see("The journal cannot be written", ".banners")
        page.press("Release")
        page.press("Release")
        page.see("The gateway cannot write to its disk", "dialog")
    finally:
        limit_file_size(api.gateway, "unlimited")
    page.see("live", ".sidebar")


def test_the_banner_of_a_lockdown_follows_the_next_one(page, api):
    with locked_down(api, note="the first"):
        page.sign_in(api.token, "policies")
        page.see("the first", ".banners")
        page.press("Lift lockdown")
        with page.requests_blocked():
            api.call("DELETE", "/v1/lockdown")
            api.call("POST", "/v1/lockdown", {"note": "the second"})
        page.see("the second", ".banners")
        page.see("a new one has begun", "dialog")
        assert not page.control("Lift lockdown").is_enabled()
    page.see_no("Locked down", ".banners")


def test_many_windows_that_follow_events_leave_room_for_a_containment(page, api, launch):
    machine = launch("watched-by-all")
    page.sign_in(api.token, "sandboxes/watched-by-all")
    with ExitStack() as windows:
        for _ in range(6):
            windows.enter_context(page.new_window())
            page.sign_in(api.token, "sandboxes/watched-by-all")
            page.see("Following live")
        machine.curl("http://seen.example.net/")
        page.see("seen.example.net", ".events")
        page.press("Contain")
        page.confirm("Contain")
    assert api.get("/v1/sandboxes/watched-by-all")["contained"]
