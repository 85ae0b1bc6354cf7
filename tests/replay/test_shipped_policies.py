"""Ordinary work under the policies in configs/ and in the manual."""

import json
import re
import subprocess
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from host.paths import ROOT
from support import dns, http

SEGMENT = 60_000  # as large as a frame can be, so that the script stays short
MIRROR = "mirror.corp.example"


def only_policy(text):
    [policy] = yaml.safe_load(text)["policies"].values()
    return policy


def starter():
    """With its line for a model taken out of the comment."""
    text = (ROOT / "configs/sallyport.yaml").read_text()
    return only_policy(text.replace("# - {preset: anthropic", "- {preset: anthropic"))


def grade(name):
    [path] = (ROOT / "configs/policies").glob(f"{name}-*.yaml")
    return yaml.safe_load(path.read_text())


def example(page, heading):
    text = (ROOT / page).read_text().split(f"# {heading}\n")[1]
    return re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1]


def use_example(lab, page, heading):
    """Gives the lab an example's policy, with the credentials and prices that it needs."""
    config = yaml.safe_load(example(page, heading))
    [policy] = config.pop("policies").values()
    lab.policy.update(policy)
    lab.config |= {key: config[key] for key in ("credentials", "prices") if key in config}


POLICIES = {
    "starter": starter(),
    "g0": grade("g0"),
    "g1": grade("g1"),
    "g2": grade("g2"),
    "manual": only_policy(example("docs/policies.md", "Policies")),
}


def upload(lab, name, sizes):
    """One connection that sends a request of each size, and gets a short reply to each."""
    lab.box.resolve(name)
    session = lab.box.session(name)
    for size in sizes:
        session.client.send(bytes(size), SEGMENT)
        session.server.send(bytes(100))
    return session


def assert_undisturbed(lab, session):
    assert (lab.alerts(), lab.contained, session.client.was_reset) == ({}, [], False)
    assert session.server.payload_bytes == len(session.client.written)


@pytest.mark.parametrize(
    "policy, turns",
    [
        ("starter", 60),
        *(pytest.param(p, 260, marks=pytest.mark.slow) for p in ("starter", "g1", "g2", "manual")),
    ],
)
def test_a_long_conversation_fits_on_one_connection(plain, policy, turns):
    """Each turn sends the context again, as it grows to 200,000 tokens. 260 turns are 104 MB."""
    if policy == "manual":
        use_example(plain, "docs/models.md", "Model APIs and budgets")
    else:
        plain.policy.update(POLICIES[policy])
    sizes = [800_000 * (turn + 1) // turns for turn in range(turns)]
    assert_undisturbed(plain, upload(plain, "api.anthropic.com", sizes))


@pytest.mark.parametrize("policy", POLICIES)
def test_a_large_install_fits_on_one_connection(plain, policy):
    """Two requests of 600 bytes for each of 5,000 packages, in batches, and then their audit."""
    plain.policy.update(POLICIES[policy])
    assert_undisturbed(plain, upload(plain, "registry.npmjs.org", [60_000] * 100 + [200_000]))


@pytest.mark.parametrize("policy", ["starter", "g0", "g1"])
def test_tools_that_the_policy_does_not_know_contain_nobody(plain, policy):
    plain.policy.update(POLICIES[policy])
    names = "huggingface.co datasets-server.huggingface.co s3.amazonaws.com api.github.com"
    for name in (names + " cafe.github.com safebrowsingohttpgateway.googleapis.com").split():
        plain.box.ask(name)
    plain.box.ask("_grpc_config.pypi.org", dns.TXT)
    assert ("lookup_denied" in plain.reasons(), plain.contained) == (True, [])


def test_the_starter_contains_at_the_tenth_name_or_the_first_connection(plain):
    plain.policy.update(POLICIES["starter"])
    nine = plain.register("nine", plain.local(20))
    for number in range(10):
        plain.box.ask(f"host{number}.example.net")
        nine.ask(f"host{number % 9}.example.net")
    plain.neighbour.dial(plain.stranger)
    assert plain.contained == ["box", "neighbour"]


def test_the_rule_for_azure_opens_one_resource(plain):
    use_example(plain, "docs/models.md", "Other providers")
    plain.box.resolve("mine.services.ai.azure.com")
    ours = plain.box.session("mine.services.ai.azure.com")
    theirs = plain.box.ask("theirs.services.ai.azure.com")
    assert (ours.result, theirs.result) == ("intact", "nxdomain")


@pytest.fixture
def npm_requests(tmp_path):
    """All that a real `npm install` sends to a registry, as if that were at MIRROR."""
    manifest = {"name": "@scope/a", "version": "1.0.0"}
    (tmp_path / "package.json").write_text(json.dumps(manifest))
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as archive:
        archive.add(tmp_path / "package.json", "package/package.json")
    requests = []

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self):
            host = self.headers["Host"]
            head = f"{self.requestline}\n{self.headers}".replace(host, MIRROR).replace("\n", "\r\n")
            requests.append(
                head.encode() + self.rfile.read(int(self.headers["Content-Length"] or 0))
            )
            version = {**manifest, "dist": {"tarball": f"http://{host}/@scope/a/-/a.tgz"}}
            listing = {**manifest, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
            body = json.dumps(listing if self.command == "GET" else {}).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write((tmp_path / "a.tgz").read_bytes() if ".tgz" in self.path else body)

        do_POST = do_GET

    (tmp_path / "project").mkdir()
    (tmp_path / "project/package.json").write_text("{}")
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever).start()
        registry = f"--registry=http://127.0.0.1:{server.server_port}/"
        command = ["npm", "install", "@scope/a", "--audit", registry, f"--cache={tmp_path}/cache"]
        try:
            subprocess.run([*command, "--noproxy=127.0.0.1"], cwd=tmp_path / "project", check=True)
        finally:
            server.shutdown()
    return requests


def test_the_mirror_recipe_carries_installs_and_no_publishing(plain, npm_requests):
    use_example(plain, "docs/deployment.md", "A package mirror")
    assert any(request.startswith(b"POST /-/npm/v1/security/") for request in npm_requests)
    for guest in (plain.box, plain.neighbour):
        guest.resolve(MIRROR)
    pip = [http.request(MIRROR, path) for path in ("/simple/six/", "/packages/ab/six-1.0.tar.gz")]
    sent = [plain.box.request(request) for request in npm_requests + pip]
    publish = plain.neighbour.request(http.request(MIRROR, "/a", method="PUT"))
    assert ({each.result for each in sent}, plain.alerts(sandbox="box")) == ({"intact"}, {})
    assert (publish.server.received, plain.contained) == (b"", ["neighbour"])
