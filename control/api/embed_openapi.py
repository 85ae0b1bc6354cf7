#!/usr/bin/python3
"""Writes the C source that holds the description as JSON: embed_openapi.py OUTPUT VERSION YAML...

Each file adds paths and components to the first, whose anchors it may use."""

import json
import sys
import textwrap
from pathlib import Path
from typing import Any

import yaml


def merge(whole: dict[str, Any], part: dict[str, Any]) -> None:
    for key, value in part.items():
        if key in whole:
            merge(whole[key], value)
        else:
            whole[key] = value


def main() -> None:
    output, version, *sources = sys.argv[1:]
    first, *others = (textwrap.indent(Path(name).read_text("utf-8"), "  ") for name in sources)
    description = yaml.load(f"-\n{first}", yaml.CSafeLoader)[0]
    for other in others:
        merge(description, yaml.load(f"-\n{first}-\n{other}", yaml.CSafeLoader)[1])
    description["info"]["version"] = version
    lines = json.dumps(description, indent=1).splitlines(keepends=True)
    # JSON's escapes for printable ASCII and newlines are C's as well.
    literal = "\n".join(map(json.dumps, lines))
    Path(output).write_text(f'const char openapi_text[] =\n{literal} "\\n";\n')


if __name__ == "__main__":
    main()
