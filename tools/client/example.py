#!/usr/bin/python3
"""Wraps an evaluation in Sallyport: sets it up under one policy, runs it under another, and prints
its report. It exits 1 if a step failed or the sandbox was contained.

The token is in SALLYPORT_TOKEN, and SALLYPORT_API may name the gateway."""

import argparse
import json
import os
import shlex
import subprocess
import sys

from sallyport import Gateway, SallyportError


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("id")
    parser.add_argument("address", help="the sandbox's")
    parser.add_argument("--cacert", metavar="FILE", help="the certificates to trust for https")
    for phase in ("setup", "task"):
        about = "COMMAND starts that phase inside the sandbox, as `docker exec` does"
        parser.add_argument(
            f"--{phase}", nargs=2, required=True, metavar=("POLICY", "COMMAND"), help=about
        )
    return parser.parse_args()


def succeeds(command: str) -> bool:
    """The evaluation never gets the runner's token."""
    environment = {key: value for key, value in os.environ.items() if key != "SALLYPORT_TOKEN"}
    return subprocess.run(shlex.split(command), env=environment, stdout=sys.stderr).returncode == 0


def main() -> bool:
    arguments = parse()
    (setup_policy, setup), (task_policy, task) = arguments.setup, arguments.task
    token = os.environ.get("SALLYPORT_TOKEN") or sys.exit("example: SALLYPORT_TOKEN is not set")
    url = os.environ.get("SALLYPORT_API", "http://127.0.0.1:8470")
    gateway = Gateway(token, url, arguments.cacert)

    # Should the runner die, the ttl still ends the sandbox's access.
    with gateway.sandbox(arguments.id, [arguments.address], setup_policy, ttl="4h") as sandbox:
        went_well = succeeds(setup)
        if went_well:
            sandbox.change_phase(task_policy)
            went_well = succeeds(task)
    report = sandbox.remove()
    print(json.dumps(report, indent=2))
    return went_well and not report["contained"]


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except (SallyportError, OSError) as error:
        sys.exit(f"example: {error}")
