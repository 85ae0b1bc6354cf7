"""A policy that the released version stored, and the two steps that the changelog gives for it."""

import json
import re
import tarfile

import pytest

from api.clients import Client
from api.old_state import STATES
from host.paths import ROOT
from proxy.common import Box, targets

POLICY = "watch"  # it has {preset: pypi}
INDEX = "https://pypi.org/simple/six/"
SECTION = (ROOT / "CHANGELOG.md").read_text().split("### Presets decrypt TLS")[1].split("\n### ")[0]
TRUST, LEAVE_UNDECRYPTED = re.findall(r"```sh\n(.*?)```", SECTION, re.DOTALL)


@pytest.fixture
def box(own_lab):
    """A sandbox under the stored policy, on a gateway that has just been upgraded."""
    gateway = own_lab.gateway
    with tarfile.open(STATES / "1/state.tar.gz") as archive:
        archive.extractall(gateway.config["state_dir"])
    old = json.loads((STATES / "1/setting.json").read_text())["config"]
    gateway.config["policies"] = old["policies"]
    gateway.start()
    api = Client(gateway)
    api.call("DELETE", "/v1/lockdown")
    for sandbox in api.all("sandboxes"):
        api.call("DELETE", f"/v1/sandboxes/{sandbox['id']}")
    box = Box(own_lab)
    api.call("PATCH", f"/v1/sandboxes/{box.name}", {"policy": POLICY})
    return box


def follow(gateway, step):
    environment = {
        "NAME": POLICY,
        "PATH": f"{gateway.binary.parent}:/usr/bin:/bin",
        "SALLYPORT_TOKEN_FILE": str(gateway.token_file),
    }
    gateway.run("bash", "-eo", "pipefail", "-c", step, env=environment)


def test_a_stored_preset_is_inspected_and_either_step_makes_its_clients_work(own_lab, box):
    gateway, usual_roots = own_lab.gateway, own_lab.root.certificate
    stored = box.api.get(f"/v1/policies/{POLICY}")
    assert stored["allow"] == [{"preset": "pypi"}]

    assert box.fetch(INDEX, trust=usual_roots).status == 0
    box.await_event(reason="ca_untrusted")
    assert targets(own_lab.origin) == []

    follow(gateway, TRUST)
    assert box.fetch(INDEX, trust=gateway.home / "sallyport-ca.crt").status == 200

    follow(gateway, LEAVE_UNDECRYPTED)
    assert box.fetch(INDEX, trust=usual_roots).status == 200
    changed = stored | {"allow": [{"preset": "pypi", "inspect": False}]}
    assert box.api.get(f"/v1/policies/{POLICY}") == changed
