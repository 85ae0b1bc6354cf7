"""The machines on either side of the gateway."""

import subprocess
from pathlib import Path

from host.paths import PYTHON

from . import address_plan as plan
from .namespace import Daemon, Namespace, Word
from .wait import until


class World(Namespace):
    """The sandboxes' router, their resolver and every server. It has no route beyond them."""

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name, folder)
        self.www = self.home / "www"
        self.www.mkdir()
        self.certificate, self.key = self.home / "certificate.pem", self.home / "key.pem"
        self.sysctl("ipv6.conf.default.accept_dad", 0)

    def add_addresses(self) -> None:
        on_link = (f"{plan.ROUTER}/24", f"{plan.ROUTER6}/64", f"{plan.ROUTER_LINK_LOCAL}/64")
        remote = (plan.RESOLVER, plan.SERVER, plan.STRANGER)
        remote6 = (plan.RESOLVER6, plan.SERVER6, plan.STRANGER6)
        self.ip(
            *(f"address add {each} dev eth0" for each in on_link),
            *(f"address add {each} dev lo" for each in remote + remote6),
        )

    def serve_dns(self, wildcard: str = "") -> Daemon:
        """A name that the address plan lacks has the address `wildcard`, or else does not exist."""
        zones = [*plan.ADDRESSES] if wildcard else ["example.com", "example.net", "example.org"]
        resolver = self.spawn(
            *"dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts".split(),
            *("--local-ttl=60", f"--local=/{'/'.join(zones)}/"),
            *([f"--address=/#/{wildcard}", "--local=/#/"] if wildcard else []),
            *(f"--host-record={name},{','.join(at)}" for name, at in plan.ADDRESSES.items()),
            *(f"--cname={alias},{name}" for alias, name in plan.CNAMES.items()),
        )
        resolver.await_text("started")
        return resolver

    def make_certificate(self) -> None:
        names = ",".join(f"DNS:{name}" for name in (*plan.ADDRESSES, *plan.CNAMES))
        self.run(
            *"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(),
            *("-subj", "/CN=lab", "-addext", f"subjectAltName={names}"),
            *("-keyout", self.key, "-out", self.certificate),
        )

    def serve_web(self) -> Daemon:
        """Starts the server of `www`, which has come up once it says `listening`."""
        self.make_certificate()
        program = Path(__file__).with_name("web_server.py")
        return self.spawn(PYTHON, "-I", program, self.www, self.certificate, self.key)

    def await_port(self, protocol: str, port: int) -> None:
        query = ("ss", "-Hln", f"--{protocol}", f"sport = {port}")
        until(lambda: self.run(*query), f"a server on {protocol} port {port}")


class Sandbox(Namespace):
    def __init__(self, name: str, folder: Path, number: int, trusted: Path) -> None:
        super().__init__(name, folder)
        self.address, self.address6 = plan.sandbox_addresses(number)
        self.environment |= {
            "SSL_CERT_FILE": str(trusted),
            "CURL_CA_BUNDLE": str(trusted),
            "GIT_SSL_CAINFO": str(trusted),
            "NODE_EXTRA_CA_CERTS": str(trusted),
            "JAVA_TOOL_OPTIONS": "-XX:-UsePerfData",  # or it writes to the host's /tmp
            "GIT_CONFIG_NOSYSTEM": "1",
            "PIP_CONFIG_FILE": "/dev/null",
            "SYSTEM_WGETRC": "/dev/null",
        }
        self.override_file("/etc/resolv.conf", f"nameserver {plan.RESOLVER}\n")
        self.override_file("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
        self.override_file("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n")

    def add_addresses(self) -> None:
        self.ip(
            f"address add {self.address}/24 dev eth0",
            f"address add {self.address6}/64 dev eth0",
            *(f"route add {each} via {plan.ROUTER}" for each in plan.REMOTE_RANGES),
            f"route add {plan.REMOTE_RANGE6} via {plan.ROUTER_LINK_LOCAL} dev eth0",
        )

    def curl(self, *arguments: Word) -> "subprocess.CompletedProcess[str]":
        return self.attempt("curl", "--silent", "--show-error", "--max-time", "30", *arguments)

    def resolve(self, name: str) -> str:
        """The first address that the C library finds."""
        return self.run("getent", "ahosts", name).split()[0]
