"""Real clients: the work that each does in a sandbox, and what makes it trust the authority.

Every client has its default settings, and none of this machine's.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlencode

from host.paths import PYTHON
from netns_lab.origin import Response
from proxy import servers
from proxy.common import SITE
from proxy.servers import DATA, DATA_URL, DIGEST, PROGRAMS, WEBSOCKET_URL, write_files

CA = "ca.crt"  # in the sandbox's home
DIGEST_URL = f"{SITE}/digest"


def start_afresh(machine):
    """The sandbox then trusts Debian's roots alone."""
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"):
        del machine.environment[name]
    machine.environment |= {
        "npm_config_globalconfig": "/dev/null",
        "APT_CONFIG": str(machine.home / "apt.conf"),
        "MAVEN_SKIP_RC": "1",
    }
    machine.environment["JAVA_TOOL_OPTIONS"] += f" -Duser.home={machine.home}"
    write_files(machine.home, {"apt.conf": f'Dir "{machine.home}";\n'})


def trust_by(variable):
    return lambda machine: machine.environment.update({variable: str(machine.home / CA)})


def trust_in_java(machine):
    store = ("-keystore", "roots", "-storepass", "changeit")
    machine.run("keytool", "-importcert", "-noprompt", "-alias", "sallyport", "-file", CA, *store)
    option = " -Djavax.net.ssl.trustStore"
    machine.environment["JAVA_TOOL_OPTIONS"] += f"{option}={machine.home}/roots"
    machine.environment["JAVA_TOOL_OPTIONS"] += f"{option}Password=changeit"


def trust_in_chromium(machine):
    (machine.home / ".pki/nssdb").mkdir(parents=True)
    machine.run("certutil", "-d", "sql:.pki/nssdb", "-A", "-t", "C,,", "-n", "sallyport", "-i", CA)


def trust_in_apt(machine):
    with (machine.home / "apt.conf").open("a") as settings:
        settings.write(f'Acquire::https::CAInfo "{machine.home / CA}";\n')


def has_data(machine, pattern):
    return [file.read_bytes() == DATA for file in machine.home.glob(pattern)] == [True]


def git(machine, *arguments):
    return machine.run("git", "-C", "widget", *servers.GIT_IDENTITY, *arguments)


def git_clones(box):
    box.machine.run("git", "clone", "--depth=1", "https://github.com/acme/widget.git")
    git(box.machine, "fetch", "--unshallow")
    git(box.machine, "fsck")
    assert has_data(box.machine, "widget/data")


def git_lfs_downloads(box):
    box.machine.run("git", "lfs", "install")
    box.machine.run("git", "clone", "https://github.com/acme/large.git")
    assert has_data(box.machine, "large/data")


def npm_installs(box):
    write_files(box.machine.home, {"package.json": {}})
    assert "found 0 vulnerabilities" in box.machine.run("npm", "install", "@acme/sample")
    assert has_data(box.machine, "node_modules/@acme/sample/data")


def pip_installs(box):
    box.machine.run(PYTHON, "-m", "pip", "install", "--target=packages", "sample")
    assert has_data(box.machine, "packages/sample/data")
    assert has_data(box.machine, "packages/part/data")


def cargo_fetches(box):
    manifest = servers.cargo_manifest("mine", "sample")
    write_files(box.machine.home, {"Cargo.toml": manifest, "src/lib.rs": ""})
    box.machine.run("cargo", "vendor")
    assert has_data(box.machine, "vendor/sample/data")


def go_get(box, module):
    write_files(box.machine.home, {"mine/go.mod": "module mine\n"})
    variables = {"GOSUMDB": servers.GO_CHECKSUMS.key}
    return box.machine.attempt("env", "-C", "mine", "go", "get", module, env=variables)


def go_downloads(box, module=servers.GO_MODULES[0]):
    done = go_get(box, module)
    assert has_data(box.machine, f"go/pkg/mod/{module}@v1.0.0/data") and not done.returncode, done


def maven_resolves(box):
    """A project's parents are fetched before any plugin is needed."""
    project = {"pom.xml": servers.maven_pom("mine", "sample"), "settings.xml": "<settings/>"}
    write_files(box.machine.home, project)
    box.machine.run("mvn", "--strict-checksums", "--global-settings", "settings.xml", "validate")
    assert (box.machine.home / ".m2/repository/acme/part/1/part-1.pom").exists()


def apt_downloads(box):
    machine = box.machine
    machine.run("mkdir", "-p", "var/lib/apt/lists", "var/cache/apt/archives")
    source = "deb [trusted=yes] https://deb.debian.org/debian/ ./\n"
    write_files(machine.home, {"etc/apt/sources.list": source})
    machine.run("apt-get", "update", "--error-on=any")
    machine.run("apt-get", "download", "sample", "part")
    machine.run("dpkg-deb", "--extract", "sample_1_all.deb", "sample")
    assert has_data(machine, "sample/data")


def curl_makes_a_round_trip(box):
    box.machine.run("curl", "--fail", "--compressed", "--output", "data", DATA_URL)
    assert box.machine.run("curl", "--data-binary", "@data", DIGEST_URL) == DIGEST


def wget_makes_a_round_trip(box):
    box.machine.run("wget", DATA_URL)
    assert box.machine.run("wget", "--post-file=data", "-O-", DIGEST_URL) == DIGEST


def round_trip(interpreter, program, library):
    def work(box):
        command = (interpreter, PROGRAMS / program, library, DATA_URL, DIGEST_URL)
        assert box.machine.run(*command) == f"{DIGEST}\n"

    return work


def java_makes_a_round_trip(box):
    command = ("java", PROGRAMS / "RoundTrip.java", DATA_URL, DIGEST_URL, WEBSOCKET_URL)
    assert box.machine.run(*command) == f"{DIGEST}\n"


def chromium_makes_a_round_trip(box):
    page, loaded = (PROGRAMS / "round_trip.html").read_bytes(), threading.Event()
    box.lab.origin.routes |= {
        "/page": lambda _: Response(page, headers={"Content-Type": "text/html"}),
        "/loading": lambda _: Response() if loaded.wait(100) else None,
        "/loaded": lambda _: loaded.set() or Response(),
    }
    flags = """
        --headless --no-sandbox --disable-gpu --no-first-run --user-data-dir=profile
        --disable-background-networking --disable-component-update --disable-sync --dump-dom
    """
    url = f"{SITE}/page?{urlencode({'file': DATA_URL, 'socket': WEBSOCKET_URL})}"
    done = box.machine.attempt("chromium", *flags.split(), url)
    assert DIGEST in done.stdout, done.stdout + done.stderr


def calls_its_peer(program, address):
    def work(box):
        assert box.machine.run(PYTHON, PROGRAMS / program, "call", address) == "done\n"

    return work


@dataclass
class Client:
    work: Callable
    trust: Callable
    reads_system_roots: bool = True  # in Debian's build


_BY_OPENSSL = trust_by("SSL_CERT_FILE")
_BY_NODE = trust_by("NODE_EXTRA_CA_CERTS")

# Node may be from elsewhere, and then has its own roots. Java's follow the system's through dpkg.
CLIENTS = {
    "git": Client(git_clones, trust_by("GIT_SSL_CAINFO")),
    "git-lfs": Client(git_lfs_downloads, trust_by("GIT_SSL_CAINFO")),
    "npm": Client(npm_installs, _BY_NODE, False),
    "pip": Client(pip_installs, trust_by("PIP_CERT")),
    "cargo": Client(cargo_fetches, trust_by("CARGO_HTTP_CAINFO")),
    "go": Client(go_downloads, _BY_OPENSSL),
    "maven": Client(maven_resolves, trust_in_java, False),
    "apt": Client(apt_downloads, trust_in_apt),
    "curl": Client(curl_makes_a_round_trip, trust_by("CURL_CA_BUNDLE")),
    "wget": Client(
        wget_makes_a_round_trip,
        lambda machine: write_files(machine.home, {".wgetrc": f"ca_certificate = {CA}\n"}),
    ),
    "requests": Client(
        round_trip(PYTHON, "round_trip.py", "requests"), trust_by("REQUESTS_CA_BUNDLE")
    ),
    "strict-urllib": Client(round_trip(PYTHON, "round_trip.py", "urllib"), _BY_OPENSSL),
    "node-fetch": Client(round_trip("node", "round_trip.mjs", "fetch"), _BY_NODE, False),
    "node-http2": Client(round_trip("node", "round_trip.mjs", "http2"), _BY_NODE, False),
    "java": Client(java_makes_a_round_trip, trust_in_java, False),
    "chromium": Client(chromium_makes_a_round_trip, trust_in_chromium, False),
    "grpc": Client(
        calls_its_peer("grpc_peer.py", servers.GRPC_TARGET),
        trust_by("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"),
        False,
    ),
    "websocket": Client(calls_its_peer("websocket_peer.py", WEBSOCKET_URL), _BY_OPENSSL),
}
