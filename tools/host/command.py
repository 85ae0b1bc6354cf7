"""Runs a command that a script cannot go on without."""

import subprocess
from pathlib import Path


def run(*command: str | Path, feed: str = "", folder: str | Path | None = None) -> str:
    """What it wrote to both streams. If it fails, that is shown and the script ends."""
    done = subprocess.run(
        command, input=feed, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode:
        raise SystemExit(f"{done.stdout}{' '.join(map(str, command))}: exit {done.returncode}")
    return done.stdout
