"""Keeps the sample cluster running, and serves its console to a browser on this machine."""

import time
from pathlib import Path

from netns_lab import address_plan as plan
from netns_lab import api_client
from netns_lab.port_forward import PortForward
from netns_lab.proxy_lab import ProxyLab

from .sample_cluster import Cluster

MINUTES, MINUTES_MAX = 60.0, 12 * 60


def serve(program: Path, minutes: float = MINUTES, port: int = 0) -> None:
    """A `port` of 0 is any that is free. Ctrl-C is an ordinary way to end it."""
    lab = ProxyLab(program, {}, [plan.EDGE])
    with lab, PortForward(lab.gateway, api_client.PORT, port) as forward:
        cluster = Cluster(lab)
        print(f"Console  {forward.url}/")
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
