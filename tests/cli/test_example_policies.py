"""The example policies in configs/policies, pasted into a configuration."""

import textwrap
from pathlib import Path

import pytest

GRADES = sorted((Path(__file__).parents[2] / "configs/policies").glob("*.yaml"))


def site(path, own="[]"):
    return (
        f"resolvers: [198.51.100.53]\npolicies:\n  p:\n{textwrap.indent(path.read_text(), '    ')}"
        f"sandboxes: [{{id: a, addresses: [192.0.2.10], policy: p, allow: {own}}}]\n"
    )


def allowing(run, url, own="[]"):
    """The numbers of the grades that allow it."""
    arguments = ("--sandbox", "a", *url.split())
    codes = [run("explain", site(path, own), *arguments).returncode for path in GRADES]
    assert len(codes) == 4 and set(codes) <= {0, 1}
    return [grade for grade, code in enumerate(codes) if code == 0]


@pytest.mark.parametrize("path", GRADES, ids=lambda path: path.stem)
def test_it_has_no_warnings(warnings, path):
    assert warnings(site(path)) == []


@pytest.mark.parametrize(
    "url, grades",
    [
        ("https://pypi.org/simple/", [0, 1, 2]),
        ("--method POST https://api.anthropic.com/v1/messages", [1, 2]),
        ("--method POST https://api.anthropic.com/v1/files", []),
        ("--method PUT https://registry.npmjs.org/a", []),
        ("--method POST https://github.com/a/b.git/git-upload-pack", [2]),
        ("--method POST https://github.com/a/b.git/git-receive-pack", []),
        ("github.com:22", []),
        ("https://pastebin.com", []),
        ("203.0.113.9:443", []),
    ],
)
def test_what_each_grade_reaches(run, url, grades):
    assert allowing(run, url) == grades


@pytest.mark.parametrize(
    "url, own, grades",
    [
        ("https://gist.github.com", "[gist.github.com]", [0, 1]),
        ("https://a.example", "[a.example]", [0, 1, 2]),
        ("203.0.113.9:443", "[{cidr: 203.0.113.9}]", [0, 1, 2]),
        ("[2001:db8::9]:443", '[{cidr: "2001:db8::9"}]', [0, 1, 2]),
    ],
)
def test_a_sandbox_cannot_open_what_its_grade_denies(run, url, own, grades):
    assert allowing(run, url, own) == grades
