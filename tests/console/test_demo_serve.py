"""`tools/demo --serve`."""

import json
import re
import signal
import subprocess
import tempfile
from http.client import HTTPConnection
from pathlib import Path

import pytest

from demo_steps.sample_cluster import POLICIES
from host.paths import ROOT
from netns_lab.wait import TIMEOUT, until
from support.replay import binary

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("namespaces")]


@pytest.fixture
def folder():
    """A gateway with a credential gives up root, and so could not reach one of pytest's."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.parametrize("minutes", ["1", "0.05"], ids=["interrupted", "timed"])
def test_the_cluster_is_reached_from_the_host_and_leaves_nothing(folder, minutes):
    command = ["env", f"SALLYPORT={binary()}", f"TMPDIR={folder}", ROOT / "tools/demo", "--serve"]
    with subprocess.Popen([*command, "--minutes", minutes], stdout=subprocess.PIPE) as demo:
        address, token = (demo.stdout.readline().decode().split()[1] for _ in range(2))
        host = re.fullmatch(r"http://(127\.0\.0\.1:\d+)/", address)[1]

        def get(path):
            connection = HTTPConnection(host, timeout=TIMEOUT)
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            return json.load(connection.getresponse())

        if minutes == "1":
            until(lambda: get("/v1/events?type=tls")["events"], "traffic")
            until(lambda: get("/v1/approvals?status=pending")["approvals"], "an approval")
            until(lambda: get("/v1/credentials")["credentials"][0]["spending"]["spend"], "spending")
            assert get("/v1/events?type=http&name=github.com&verdict=allow")["events"]
            assert {each["policy"] for each in get("/v1/sandboxes")["sandboxes"]} == {*POLICIES}
            demo.send_signal(signal.SIGINT)
        assert demo.wait(TIMEOUT) == 0
    assert list(folder.iterdir()) == []
    with pytest.raises(ConnectionRefusedError):
        get("/healthz")
