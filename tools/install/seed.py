#!/usr/bin/python3
"""The last step of `meson install`: copies the starter and the example hooks to where they are
used, and leaves alone each one that is there already.

    seed.py DATA_DIR CONFIG_DIR
"""

import os
import sys
from pathlib import Path


def staged(path: Path) -> Path:
    return Path(f"{os.environ.get('DESTDIR', '')}{path}")


def plant(path: Path, text: str, mode: int) -> None:
    if not os.path.lexists(path):
        path.write_text(text)
        path.chmod(mode)


def seed(data: Path, config: Path) -> None:
    os.umask(0o022)
    staged(config / "hooks").mkdir(parents=True, exist_ok=True)
    for hook in staged(data / "hooks").iterdir():
        if hook.is_file() and hook.suffix != ".yaml":
            plant(staged(config / "hooks" / hook.name), hook.read_text(), hook.stat().st_mode)

    starter = staged(data / "sallyport.yaml").read_text()
    starter = starter.replace("\n# user: sallyport", "\nuser: sallyport  ")
    starter = starter.replace("/etc/sallyport/", f"{config}/").replace(" configs/", f" {data}/")
    schema = f"# yaml-language-server: $schema={data}/sallyport.schema.json\n"
    plant(staged(config / "sallyport.yaml"), schema + starter, 0o644)


if __name__ == "__main__":
    seed(*map(Path, sys.argv[1:]))
