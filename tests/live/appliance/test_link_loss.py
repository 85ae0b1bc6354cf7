"""A port that loses its link."""

import json
import signal
import time
from contextlib import closing

import pytest

from api.clients import Client
from live.common import Call, exchange_files, use_driver
from netns_lab.links import Tap
from netns_lab.metrics import metric
from netns_lab.wait import until


def has_link(machine, name):
    return "LOWER_UP" in json.loads(machine.run("ip", "-json", "link", "show", name))[0]["flags"]


def reports(gateway):
    events = gateway.events(event_type="audit")
    return [(e["action"], e["audit"]["subject"]) for e in events if e["action"].startswith("link.")]


def links(api):
    return [port["link"] for port in api.get("/v1/status")["ports"].values()]


def test_a_loss_is_reported_and_shown_and_the_host_stays_isolated(gateway, far, manager):
    gateway.start()
    api = Client(gateway)
    assert links(api) == [True, True]
    far.ip("link set out1 down")
    until(lambda: not has_link(far, "in1"), "the loss to be shown")
    until(lambda: links(api) == [False, False], "the status to show both")
    gateway.await_event(action="link.held")
    assert metric(api, "port_up") == 0 and metric(api, "port_held", port="sandbox") == 1
    assert "ports.world (out0) has no link" in gateway.daemon.output
    manager.await_line("STATUS=ports.world has no link")

    # With IPv6, a host greets a link as it comes up. The world side's greeting would be forwarded.
    far.sysctl("ipv6.conf.out1.disable_ipv6", 1)
    gateway.sysctl("ipv6.conf.in0.disable_ipv6", 0)
    gateway.ip("address add 192.0.2.1/24 dev in0")
    far.ip("address add 192.0.2.2/24 dev in1")
    with closing(Tap(far, "in1")) as tap:
        far.ip("link set out1 up")
        until(lambda: len(reports(gateway)) == 4, "both links")
        with far.new_socket(2) as client:
            client.settimeout(0.3)
            with pytest.raises(TimeoutError):
                client.connect(("192.0.2.1", 9))
        assert tap.frames == []
    there = [("link.down", "world"), ("link.held", "sandbox")]
    assert reports(gateway) == [*there, ("link.up", "world"), ("link.up", "sandbox")]
    assert links(api) == [True, True] and api.events(type="audit")
    assert "seal" not in gateway.daemon.output
    assert metric(api, "port_link_losses_total") == 1 and metric(api, "port_held") == 0


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["af_packet", "af_xdp"])
def test_a_connection_outlasts_a_flapping_link(lab, box, driver):
    gateway = lab.gateway
    use_driver(gateway, driver)
    gateway.config["user"] = "nobody"
    gateway.start()
    call = Call.place(lab, box)
    lab.inner.ip("link set gateway down")
    gateway.await_event(action="link.held")
    for _ in range(5):
        for state in ("up", "down"):
            lab.inner.ip(f"link set gateway {state}")
            time.sleep(0.25)
    assert not has_link(lab.outer, "gateway")
    lab.inner.ip("link set gateway up")
    until(lambda: ("link.up", "world") in reports(gateway), "both links")
    assert len(reports(gateway)) == 4
    call.assert_open()
    exchange_files(lab, box)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_no_port_stays_held_when_the_gateway_ends(gateway, far, how):
    gateway.start()
    far.ip("link del out1")
    gateway.await_event(action="link.held")
    gateway.stop(how)
    until(lambda: has_link(far, "in1"), "the port to be let go")


@pytest.mark.slow
def test_mirroring_can_be_turned_off_and_a_driver_may_lack_it(gateway, far):
    gateway.config["ports"]["mirror_link"] = False
    gateway.start()
    far.ip("link set out1 down")
    gateway.await_event(action="link.down")
    time.sleep(2)
    assert has_link(far, "in1") and links(Client(gateway)) == [True, False]
    far.ip("link set out1 up")
    gateway.config["ports"] |= {"mirror_link": True}
    assert "takes a restart" in gateway.reload()
    assert gateway.stop() == 0

    gateway.config["ports"]["sandbox"] = {"vdev": "net_null0,no-rx=1"}
    gateway.start()
    far.ip("link set out1 down")
    gateway.daemon.await_text("ports.sandbox (net_null0) cannot be taken down")
    assert not gateway.events(action="link.held")
