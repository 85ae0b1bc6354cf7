"""Keeps a lively cluster running, for a browser on this machine to look at."""

import time
from pathlib import Path

from netlab import api
from netlab.lab import Lab
from netlab.relay import Relay

from .cluster import Cluster

MINUTES, MINUTES_MAX = 60.0, 12 * 60


def serve(program: Path, minutes: float = MINUTES, port: int = 0) -> None:
    """A `port` of 0 is any that is free. Ctrl-C is an ordinary way to end it."""
    with Lab(program, {}) as lab, Relay(lab.gateway, api.PORT, port) as relay:
        cluster = Cluster(lab)
        print(f"Console  {relay.url}/")
        print(f"Token    {cluster.admin.token}")
        print(f"It stops by itself after {minutes:g} minutes, or at Ctrl-C.", flush=True)
        end = time.monotonic() + 60 * minutes
        try:
            while time.monotonic() < end:
                cluster.step()
                time.sleep(1)
        except KeyboardInterrupt:
            print()
    print("The cluster is gone.")
