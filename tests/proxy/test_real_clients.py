"""Real clients against real servers, under the default presets, where one violation contains.

No sandbox trusts the servers' own root, so whatever succeeds was decrypted.
"""

import os
import re
import shutil

import pytest

from proxy import real_clients, servers
from proxy.common import PLACEHOLDER, SECRETS, targets
from proxy.real_clients import CA, CLIENTS, git
from proxy.servers import FILE_HOSTS, write_files  # noqa: F401

pytestmark = pytest.mark.slow

PRESETS = [{"preset": name} for name in "github npm pypi crates go maven debian".split()]
PUSH_RULE = {"preset": "github", "repos": ["acme/widget"], "access": "write", "credential": "basic"}
NPM_SECRET, CRATES_SECRET = "npm_real0123456789abcdef", "cioreal0123456789abcdef"
OWN_KEY = "a-key-of-the-sandboxs-own"


def configure(lab):
    header = {"header": "authorization"}
    lab.add_credential("npm", NPM_SECRET, **header, prefix="Bearer ", hosts=["registry.npmjs.org"])
    lab.add_credential("crates", CRATES_SECRET, **header, hosts=["crates.io"])


@pytest.fixture(scope="module")
def routes(shared_lab):
    servers.fill_registries(shared_lab)
    servers.start_grpc_and_websocket(shared_lab)
    return servers.make_routes(shared_lab)


@pytest.fixture
def new_box(lab, routes, new_box):
    """Its sandboxes have the authority's certificate as a file, and do not trust it yet."""
    lab.origin.routes |= routes
    lab.file_log.write_text("")

    def new_plain_box(*allow):
        rules = allow or (*PRESETS, servers.SITE_RULE)
        box = new_box(*rules, ignore=[{"preset": "background"}], contain={"violations": 1})
        real_clients.start_afresh(box.machine)
        (box.machine.home / CA).write_bytes(lab.trusted.read_bytes())
        return box

    return new_plain_box


@pytest.fixture(scope="module")
def system_roots(shared_lab):
    """What /etc/ssl/certs holds once the authority is installed in Debian's way."""
    local, roots, hooks = (shared_lab.world.home / name for name in ("local", "roots", "hooks"))
    for folder in (local, roots, hooks):
        folder.mkdir()
    shutil.copy(shared_lab.trusted, local / "sallyport.crt")
    folders = ("--localcertsdir", local, "--etccertsdir", roots, "--hooksdir", hooks)
    shared_lab.world.run("update-ca-certificates", *folders)
    return roots


def alerts(box):
    """The reasons above `low`."""
    return {each["reason"] for each in box.report()["denials"] if each["severity"] != "low"}


def received(lab):
    """Every request that a server has had, in any order."""
    logged = (tuple(line.split()) for line in lab.file_log.read_text().splitlines())
    return [*logged, *targets(lab.origin)]


def writes(lab):
    return [
        (method, target)
        for method, target in received(lab)
        if method == "PUT" or "git-receive-pack" in target
    ]


def assert_never_had(box, *secrets):
    for file in box.machine.home.rglob("*"):
        content = file.read_bytes() if file.is_file() else b""
        assert not [secret for secret in secrets if secret.encode() in content], file


@pytest.mark.parametrize("name", CLIENTS)
def test_a_client_works_with_its_own_setting_for_the_authority(new_box, name):
    box = new_box()
    CLIENTS[name].trust(box.machine)
    CLIENTS[name].work(box)
    assert not alerts(box) and not box.is_contained()


@pytest.mark.parametrize("name", [name for name in CLIENTS if CLIENTS[name].reads_system_roots])
def test_a_client_works_with_the_authority_among_the_systems_roots(new_box, system_roots, name):
    box = new_box()
    box.machine.run("mount", "--bind", system_roots, "/etc/ssl/certs")
    CLIENTS[name].work(box)
    assert not alerts(box) and not box.is_contained()


@pytest.mark.parametrize("name", CLIENTS)
def test_a_client_without_the_authority_is_reported_and_not_contained(lab, new_box, name):
    box = new_box()
    with pytest.raises((ChildProcessError, AssertionError), match="(?i)cert"):
        CLIENTS[name].work(box)
    assert box.await_event(reason="ca_untrusted")["severity"] == "medium"
    assert alerts(box) == {"ca_untrusted"} and not box.is_contained()
    assert not received(lab)


@pytest.mark.parametrize("name", ["grpc", "websocket", "java", "chromium"])
def test_a_streaming_client_works_while_responses_are_blanked(new_box, name):
    box = new_box(*PRESETS, {**servers.SITE_RULE, "credential": "key"})
    CLIENTS[name].trust(box.machine)
    CLIENTS[name].work(box)
    assert box.await_event(event_type="http", credential="key")
    assert not alerts(box) and not box.is_contained()


def clone_and_commit(box):
    """The commit is over 1 MiB, so git sends it in chunks, after a request that tests the way."""
    CLIENTS["git"].trust(box.machine)
    real_clients.git_clones(box)
    write_files(box.machine.home, {"widget/more": os.urandom(3_000_000)})
    git(box.machine, "add", "more")
    git(box.machine, "commit", "--message=more")


def push(box, user, repository="acme/widget"):
    url = f"https://{user}github.com/{repository}.git"
    trace = {"GIT_TRACE_CURL": str(box.machine.home / "trace"), "GIT_TRACE_REDACT": "0"}
    return box.machine.attempt("git", "-C", "widget", "push", url, f"HEAD:{box.name}", env=trace)


@pytest.mark.parametrize(
    "rule, key, repository",
    [({"preset": "github"}, OWN_KEY, "acme/widget"), (PUSH_RULE, PLACEHOLDER, "acme/large")],
    ids=["by-default", "outside-repos"],
)
def test_a_push_is_refused_and_reaches_no_server(lab, new_box, rule, key, repository):
    box = new_box(rule)
    clone_and_commit(box)
    assert push(box, f"me:{key}@", repository).returncode
    assert alerts(box) == {"path_denied"} and box.is_contained() and not writes(lab)


@pytest.mark.parametrize("user", ["", f"me:{PLACEHOLDER}@"], ids=["no-key", "placeholder"])
def test_a_push_works_with_a_credential_that_the_sandbox_never_has(lab, new_box, user):
    box = new_box(PUSH_RULE)
    box.machine.run("git", "lfs", "install")
    clone_and_commit(box)
    git(box.machine, "lfs", "update")
    done = push(box, user)
    assert not done.returncode, done
    pushed = lab.world.run("git", "-C", "acme/widget.git", "rev-parse", box.name)
    assert pushed == git(box.machine, "rev-parse", "HEAD")
    assert ("POST", "/acme/widget.git/info/lfs/locks/verify") in received(lab)
    assert re.search(rb"(?i)echo: Basic \w+\*{30}", (box.machine.home / "trace").read_bytes())
    assert_never_had(box, SECRETS["basic"], servers.PUSH_TOKEN)
    assert not alerts(box) and not box.is_contained()


def npm_publish(box, key):
    CLIENTS["npm"].trust(box.machine)
    package = {"mine/package.json": {"name": "mine", "version": "1.0.0"}, "mine/data": servers.DATA}
    write_files(box.machine.home, {**package, ".npmrc": f"//registry.npmjs.org/:_authToken={key}"})
    # Containment resets the connection, and npm would try again for over a minute.
    return box.machine.attempt("npm", "publish", "--fetch-retries=0", "./mine")


def cargo_publish(box, key):
    CLIENTS["cargo"].trust(box.machine)
    package = {"mine/Cargo.toml": servers.cargo_manifest(box.name), "mine/src/lib.rs": ""}
    write_files(box.machine.home, {**package, "mine/data": servers.DATA})
    command = ("cargo", "publish", "--no-verify", "--manifest-path=mine/Cargo.toml")
    return box.machine.attempt(*command, env={"CARGO_REGISTRY_TOKEN": key})


def test_npm_publish_is_refused_and_reaches_no_server(lab, new_box):
    box = new_box()
    assert npm_publish(box, OWN_KEY).returncode
    assert alerts(box) == {"method_denied"} and box.is_contained() and not writes(lab)


def test_cargo_publish_finds_no_server(lab, new_box):
    box = new_box()
    assert cargo_publish(box, OWN_KEY).returncode
    assert box.await_event(reason="noise", name="crates.io") and not writes(lab)


@pytest.mark.parametrize(
    "preset, publish, secret",
    [("npm", npm_publish, NPM_SECRET), ("crates", cargo_publish, CRATES_SECRET)],
    ids=["npm", "cargo"],
)
def test_publishing_works_with_write_access_and_a_credential(lab, new_box, preset, publish, secret):
    box = new_box({"preset": preset, "access": "write", "credential": preset})
    done = publish(box, PLACEHOLDER)
    assert not done.returncode, done
    (request,) = [request for request in lab.origin.requests if request.method == "PUT"]
    assert request.headers["Authorization"].endswith(secret) and len(request.body) > 3_000_000
    assert_never_had(box, secret)
    assert not alerts(box) and not box.is_contained()


def test_a_go_module_on_an_unlisted_host_contains_nobody_and_says_what_to_allow(lab, new_box):
    box, module = new_box({"preset": "go"}), servers.GO_MODULES[1]
    CLIENTS["go"].trust(box.machine)
    rules = ["https://proxy.golang.org/HOST/", "https://sum.golang.org/lookup/HOST/"]
    done, alert = real_clients.go_get(box, module), box.await_event(reason="route_denied")
    assert all(rule in done.stderr and rule in alert["detail"] for rule in rules)
    assert alert["severity"] == "high" and not box.is_contained() and not received(lab)

    rules = [rule.replace("HOST", module.partition("/")[0]) for rule in rules]
    box.set_policy({"preset": "go"}, *rules, contain={"violations": 1})
    real_clients.go_downloads(box, module)
    assert not box.is_contained()


def test_a_go_module_that_does_not_exist_contains_nobody(new_box):
    """Go then tries the module's own host."""
    box = new_box({"preset": "go"})
    CLIENTS["go"].trust(box.machine)
    assert real_clients.go_get(box, "k8s.io/mistyped").returncode
    assert box.await_event(reason="noise", name="k8s.io")
    assert not alerts(box) and not box.is_contained()
