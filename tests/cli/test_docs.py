"""Checks the manual's examples and tables against the program."""

import re
from pathlib import Path
from textwrap import indent

import pytest

ROOT = Path(__file__).parents[2]
SETTINGS = (ROOT / "docs/operations.md").read_text()
POLICY = (ROOT / "docs/policies.md").read_text()
DENIALS = (ROOT / "docs/denials.md").read_text()
PAGES = {
    str(path.relative_to(ROOT / "docs")): path.read_text() for path in (ROOT / "docs").rglob("*.md")
}
PRESETS = {path.stem: path.read_text() for path in (ROOT / "configs/presets").glob("*.yaml")}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


def rows(page, heading):
    """The cells of the first table after a heading that begins so."""
    lines = page.split(f"\n| {heading} |")[1].split("\n\n")[0].splitlines()[2:]
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]


PRESET_ROWS = rows(PAGES["presets.md"], "Preset")


def with_rule(rule):
    return (
        f"resolvers: [198.51.100.53]\npolicies:\n  p:\n    contain: {{violations: 1}}\n"
        f"    allow:\n    - {rule}\nsandboxes: [{{id: a, addresses: [192.0.2.10], policy: p}}]\n"
    )


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(example, id=f"{name}-{number}")
        for name, page in {**PAGES, "README.md": (ROOT / "README.md").read_text()}.items()
        for number, example in enumerate(blocks(page, "yaml"))
    ],
)
def test_every_example_is_valid_and_its_rules_can_work(run, example):
    if re.match("(allow|contain|tools|private_data|mode|limits):", example):
        example = f"resolvers: [198.51.100.53]\npolicies:\n  p:\n{indent(example, '    ')}"
    done = run("check", example)
    assert done.returncode == 0, done.stderr
    assert not re.search(
        "is denied|violation;|outgrows|opens nothing|refused|looked up", done.stderr
    )


@pytest.mark.parametrize("page", sorted(PAGES) + ["../README.md", "../CHANGELOG.md"])
def test_every_link_leads_somewhere(page):
    source = ROOT / "docs" / page
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", source.read_text()):
        target = source.parent / path if path else source
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings}


def test_the_error_is_as_shown(errors):
    config = blocks(SETTINGS, "yaml")[0].replace("allow:", "alow:")
    assert errors(config) == blocks(SETTINGS, "text")[0].splitlines()


def test_explain_answers_as_shown(run):
    sessions = blocks(DENIALS, "console")[0].split("$ sallyport explain --config sallyport.yaml ")
    assert len(sessions) > 1
    for session in sessions[1:]:
        arguments, output = session.split("\n", 1)
        assert run("explain", blocks(POLICY, "yaml")[0], *arguments.split()).stdout == output


@pytest.mark.parametrize("pattern, matching, other", rows(POLICY, "Pattern"))
def test_patterns_match_as_shown(run, pattern, matching, other):
    for names, status in ((matching, 0), (other, 1)):
        for name in re.findall(r"[\w.-]+", names):
            done = run("explain", with_rule(pattern), "--sandbox", "a", f"https://{name}")
            assert done.returncode == status


def test_every_preset_is_listed():
    assert sorted(row[0] for row in PRESET_ROWS) == sorted(PRESETS)


@pytest.mark.parametrize("name, uploads", [(row[0], row[2] == "yes") for row in PRESET_ROWS])
def test_a_preset_is_built_in_and_warns_only_of_its_uploads(warnings, name, uploads):
    assert ("\nuploads: true" in PRESETS[name]) == uploads
    found = [w for w in warnings(with_rule(f"{{preset: {name}}}")) if "meant for" not in w]
    assert found == []
    found = warnings(with_rule(f"{{preset: {name}, inspect: false}}"))
    assert sum("accept uploads" in warning for warning in found) == uploads


@pytest.mark.parametrize("name, writes", [(row[0], row[3] == "yes") for row in PRESET_ROWS])
def test_a_preset_takes_write_access_where_the_table_says_so(run, name, writes):
    repos = ", repos: [acme/widget]" if name == "github" else ""
    done = run("check", with_rule(f"{{preset: {name}, access: write{repos}}}"))
    assert (done.returncode == 0) == writes, done.stderr
