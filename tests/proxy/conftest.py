"""Live tests of inspected requests. A file's tests share one lab and one running gateway.

Each test makes its own sandboxes, each with its own policy, by `new_box`. A file changes the
gateway's configuration by defining `configure(lab)`, has more names certified by NAMES, and has
nginx serve files for FILE_HOSTS. A test that stops, kills or reloads the gateway takes `own_lab`
instead.
"""

from contextlib import closing, contextmanager

import pytest

pytest.register_assert_rewrite(
    "api.clients", "api.openapi_contract", "proxy.common", "proxy.real_clients"
)

from live.conftest import namespaces  # noqa: E402, F401
from netns_lab.origin_routes import ROUTES  # noqa: E402
from netns_lab.proxy_lab import ProxyLab  # noqa: E402
from proxy import peers  # noqa: E402
from proxy.common import Box, add_credentials  # noqa: E402
from support.replay import binary  # noqa: E402


@contextmanager
def open_lab(module):
    names, file_hosts = (getattr(module, name, ()) for name in ("NAMES", "FILE_HOSTS"))
    with ProxyLab(binary(), {"allow": []}, names, file_hosts) as lab:
        gateway = lab.gateway
        gateway.config["capacity"] = {"sandboxes": 250, "flows": 20000, "pins": 20000}
        add_credentials(lab)
        getattr(module, "configure", lambda _: None)(lab)
        yield lab
        # One that ended unnoticed by the test has crashed.
        unnoticed = gateway.runs and gateway.daemon.process.returncode is None
        status = gateway.stop() if unnoticed else 0
        for run in gateway.runs:
            print(run.output)
        assert not gateway.sanitizer_reports()
        assert status == 0


@pytest.fixture
def own_lab(namespaces, request):  # noqa: F811
    """Its gateway is not started."""
    with open_lab(request.module) as lab:
        yield lab


@pytest.fixture(scope="module")
def shared_lab(namespaces, request):  # noqa: F811
    with open_lab(request.module) as lab:
        lab.gateway.start()
        yield lab


@pytest.fixture
def lab(shared_lab):
    """The file's lab, with an origin that has received nothing. The proxy must survive the test."""
    shared_lab.origin.requests.clear()
    shared_lab.origin.routes = dict(ROUTES)
    daemon = shared_lab.gateway.daemon
    before = len(daemon.output)
    yield shared_lab
    said = daemon.output[before:]
    print(said)
    assert shared_lab.gateway.running and "the proxy is down" not in said


@pytest.fixture
def origin(lab):
    return lab.origin


@pytest.fixture
def new_box(lab):
    """Call it with a policy's `allow` rules and its other keys."""
    boxes = []

    def new_box(*allow, **policy):
        boxes.append(Box(lab, *allow, **policy))
        return boxes[-1]

    yield new_box
    for box in boxes:
        for alert in box.events(event_type="alert")[:20]:
            print(box.name, *(alert.get(key) for key in ("reason", "count", "name", "detail")))


@pytest.fixture
def server(lab):
    """One that the test itself drives, for a sandbox that has `peers.RULE`."""
    with closing(peers.Server(lab)) as server:
        yield server


@pytest.fixture(scope="module")
def shared_box(shared_lab):
    """For tests that use `server` and look at no alert. Any path but these three is denied."""
    limits = {"connections_per_host": 10000, "connection_rate": 10000}
    return Box(shared_lab, {**peers.RULE, "paths": ["/a", "/b", "/v1/"]}, limits=limits)
