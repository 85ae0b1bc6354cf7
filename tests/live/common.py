"""Steps and checks that several live tests share."""

import hashlib
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from socket import socket

import pytest

from netns_lab import address_plan as plan
from support import frames

SECRET = "marked-secret"


def sha256(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def random_file(path, size=300_000):
    """Returns its digest."""
    path.write_bytes(os.urandom(size))
    return sha256(path)


def exchange_files(lab, sandbox, site=f"https://{plan.FILES}", size=300_000, options=()):
    """Has curl download a file and upload it again, and checks both."""
    digest = random_file(lab.world.www / "data", size)
    curl = ("curl", "--silent", "--show-error", "--fail", *options)
    sandbox.run(*curl, "--output", "data", f"{site}/data")
    assert sha256(sandbox.home / "data") == digest
    assert sandbox.run(*curl, "--upload-file", "data", f"{site}/digest") == digest


def use_driver(gateway, driver):
    for port in gateway.config["ports"].values():
        port["driver"] = driver


def violate(sandbox):
    assert sandbox.curl(f"https://{plan.FORBIDDEN}/").returncode == 6


def is_cut_off(sandbox):
    """Whether an allowed request is refused, as opposed to served or left to time out."""
    pinned = f"{plan.FILES}:443:{plan.SERVER}"
    return sandbox.curl("--resolve", pinned, f"https://{plan.FILES}/").returncode == 7


def contained(gateway):
    return [event["sandbox"] for event in gateway.events(action="contained")]


def reasons(gateway):
    return {event["reason"] for event in gateway.events(event_type="alert")}


def assert_no_alarms(gateway, *seen):
    """Stops the gateway, whose journal must show each (event type, name) and no real alarm."""
    assert gateway.stop() == 0
    for event_type, name in seen:
        assert gateway.events(event_type=event_type, name=name, sandbox="box", verdict="allow")
    alerts = gateway.events(event_type="alert")
    assert [(a["reason"], a.get("name")) for a in alerts if a["severity"] != "low"] == []
    assert contained(gateway) == []


def recorded(tap):
    return [frames.parse(frame) for frame in tap.frames]


def tls_context(lab):
    return ssl.create_default_context(cafile=lab.world.certificate)


@dataclass
class Call:
    """Both ends of an open connection."""

    client: socket
    server: socket

    @classmethod
    def place(cls, lab, sandbox, name=plan.DATABASE, port=plan.DATABASE_PORT):
        address = sandbox.resolve(name)
        with lab.world.listen(address, port) as listener:
            return cls.between(sandbox.connect(address, port), listener)

    @classmethod
    def between(cls, client, listener):
        call = cls(client, listener.accept()[0])
        call.server.settimeout(call.client.gettimeout())
        call.assert_open()
        return call

    def assert_open(self):
        for sender, receiver in ((self.client, self.server), (self.server, self.client)):
            sender.sendall(b"still here")
            assert receiver.recv(100) == b"still here"

    def assert_reset(self):
        """Neither end sends anything, so the resets are the gateway's own doing."""
        for end in (self.client, self.server):
            with pytest.raises(ConnectionResetError):
                end.recv(1)


def status(task):
    """The fields of a process's or thread's status, given its folder in /proc."""
    lines = (task / "status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def thread_statuses(pid):
    """It leaves out a thread that ends meanwhile, as an API connection's may."""
    found = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            found.append(status(task))
    return found
