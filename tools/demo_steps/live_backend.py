"""Runs the demo's scenario with real clients and `sallyport run`."""

import errno
import os
import select
import socket
import ssl

from netns_lab.gateway import Json
from netns_lab.origin import Response
from netns_lab.proxy_lab import ProxyLab
from netns_lab.wait import TIMEOUT

from .scenario import SECRET


class LiveBackend:
    """The gateway's configuration may be added to until `start`."""

    def __init__(self, lab: ProxyLab) -> None:
        self.lab, self.box = lab, lab.add_sandbox("box", 10)
        self.sandboxes = {"box": self.box, "neighbour": lab.add_sandbox("neighbour", 11)}
        self.content = os.urandom(500_000).hex()
        lab.origin.routes["/data"] = lambda _: Response(self.content.encode())
        # Their policy decrypts nothing, so they trust the servers' own root.
        for sandbox in self.sandboxes.values():
            sandbox.environment["CURL_CA_BUNDLE"] = str(lab.root.certificate)

    def start(self) -> None:
        self.lab.gateway.start()
        self.tap = self.lab.tap(self.lab.outer)

    def fetch(self, sandbox: str, name: str) -> bool:
        return self.sandboxes[sandbox].curl(f"https://{name}/data").stdout == self.content

    def dial(self, address: str, port: int) -> bool:
        return self.box.curl(f"http://{address}:{port}/{SECRET}").returncode == 0

    def send_false_sni(self, name: str, address: str) -> bool:
        done = self.box.curl("--resolve", f"{name}:443:{address}", f"https://{name}/")
        return done.returncode == 0

    def hold(self, name: str) -> bool:
        context = ssl.create_default_context(cafile=self.lab.root.certificate)
        plain = self.box.connect(self.box.resolve(name), 443)
        self.held = context.wrap_socket(plain, server_hostname=name)
        self.held.sendall(f"HEAD /data HTTP/1.1\r\nHost: {name}\r\n\r\n".encode())
        return self.held.recv(4096).startswith(b"HTTP/1.1 200")

    def held_was_reset(self) -> bool:
        with self.held:
            select.select([self.held], [], [], TIMEOUT)
            return self.held.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == errno.ECONNRESET

    def await_event(self, **wanted: object) -> Json:
        return self.lab.gateway.await_event(**wanted)

    def frames_to_world(self) -> list[bytes]:
        return self.tap.frames
