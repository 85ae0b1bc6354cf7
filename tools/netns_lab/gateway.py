"""The gateway's host, and `sallyport run` on it."""

import json
import os
import re
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .namespace import Daemon, Namespace
from .wait import TIMEOUT, until

Json = dict[str, Any]

_SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def matching(events: Iterable[Json], wanted: Json) -> list[Json]:
    """The events with the `wanted` values. Fields of `sallyport`, but `flow`, are at the top."""
    flat = ({**event["sallyport"], **event} for event in events)
    return [event for event in flat if wanted.items() <= event.items()]


def children(pid: int, name: str = "") -> list[int]:
    """The children of a process's main thread, or those of them that have this name."""
    found = []
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with suppress(FileNotFoundError, ProcessLookupError):
            if name in ("", Path(f"/proc/{child}/comm").read_text().strip()):
                found.append(int(child))
    return found


class Gateway(Namespace):
    """Change `config`, then `start` or `reload`. Its data ports are in0 and out0."""

    def __init__(self, name: str, folder: Path, binary: Path) -> None:
        super().__init__(name, folder)
        self.binary, self.file = binary, self.home / "sallyport.yaml"
        self.journal = self.home / "state" / "journal"
        self.token_file = self.journal.with_name("admin.token")
        self.ca_file = self.journal.with_name("ca.crt")
        self.config: Json = {
            "name": name,
            "state_dir": str(self.journal.parent),
            "ports": {"sandbox": {"interface": "in0"}, "world": {"interface": "out0"}},
        }
        self.runs: list[Daemon] = []
        self.environment |= {k: v for k, v in os.environ.items() if k.endswith("SAN_OPTIONS")}
        self.sysctl("ipv6.conf.default.disable_ipv6", 1)

    @property
    def daemon(self) -> Daemon:
        return self.runs[-1]

    @property
    def running(self) -> bool:
        return bool(self.runs) and self.daemon.process.poll() is None

    @property
    def proxy_pid(self) -> int:
        [spawner] = children(self.daemon.process.pid, "sallyport-spawn")
        return until(lambda: children(spawner, "sallyport-proxy"), "the proxy")[-1]

    def launch(self) -> Daemon:
        self.file.write_text(json.dumps(self.config, indent=1))
        self.runs.append(self.spawn(self.binary, "run", "--config", self.file))
        return self.daemon

    def start(self) -> None:
        self.launch().await_text("sallyport: ready")

    def reload(self, text: str = "") -> str:
        """Has it read `config`, or else `text`. Returns the line that says how that went."""

        def result_lines() -> list[str]:
            return re.findall(r"^(sallyport: reload(?:ed| refused).*)\n", self.daemon.output, re.M)

        before = len(result_lines())
        self.file.write_text(text or json.dumps(self.config, indent=1))
        self.daemon.process.send_signal(signal.SIGHUP)
        return until(lambda: result_lines()[before:], "the outcome of a reload")[0]

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Returns the exit status. After an orderly stop the journal is complete."""
        self.daemon.process.send_signal(how)
        return self.daemon.process.wait(TIMEOUT)

    def sanitizer_reports(self) -> list[str]:
        return [run.output for run in self.runs if _SANITIZER_REPORT.search(run.output)]

    def events(self, **wanted: object) -> list[Json]:
        segments = sorted(self.journal.glob("*.jsonl"))
        lines = (line for each in segments for line in each.read_bytes().split(b"\n")[:-1])
        return matching(map(json.loads, lines), wanted)

    def await_event(self, **wanted: object) -> Json:
        return until(lambda: self.events(**wanted), f"an event with {wanted}")[0]
