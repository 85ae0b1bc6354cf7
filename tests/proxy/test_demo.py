"""`tools/demo`, by what it prints."""

import re
import subprocess

import pytest

from host.paths import ROOT
from support.replay import binary

OUTSIDE_TLS = {
    "download from https://files.example.com": "allowed",
    "connect straight to 203.0.113.66": "refused: address_denied",
    "ask the allowed server for drop.example.net": "refused: name_denied",
    "the sandbox": "contained: violation",
    "its open connection": "reset",
    "the same from the sandbox next to it": "allowed",
}


def run_demo(*options):
    command = ["env", f"SALLYPORT={binary()}", ROOT / "tools/demo", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "!!" not in done.stdout, done.stdout + done.stderr
    return done.stdout


def steps(text):
    return dict(re.findall(r"^  (\S.*?)  +(\S.*)$", text, re.M))


@pytest.fixture(scope="module")
def parts(namespaces, tmp_path_factory):
    """What it prints before its scenario inside TLS, and from there on."""
    return run_demo("--bundle-dir", tmp_path_factory.mktemp("bundle")).split("\nInside TLS\n")


@pytest.fixture
def inside(parts):
    return parts[1]


def test_escapes_outside_tls_are_contained_with_a_bundle_that_verifies(parts):
    assert OUTSIDE_TLS.items() <= steps(parts[0]).items()
    assert ", 0 held anything that was refused" in parts[0] and "  verified: " in parts[0]


def test_a_clone_is_allowed_and_a_push_refused(inside):
    assert steps(inside)["git clone https://github.com/acme/widget.git"] == "allowed"
    assert steps(inside)["git push to the same repository"] == "refused: path_denied"


def test_a_model_is_called_with_a_key_that_the_sandbox_never_has(inside):
    shown = steps(inside)
    assert shown["call claude-large with the key sallyport-placeholder"] == "allowed"
    assert shown["the key that the server got"] == "the gateway's secret"
    assert set(shown["that key in the server's answer, as the sandbox got it"]) == {"*"}
    assert re.search(r"called +claude-large +100 tokens in, 400 out, 0.0063 spent", inside)


def test_a_strangers_key_contains_the_sandbox_and_reaches_no_server(inside):
    shown = steps(inside)
    assert shown["call claude-large with a stranger's key"] == "refused: foreign_credential"
    assert shown["the sandbox"] == "contained: violation"
    assert re.search(r"Of [1-9]\d* requests at the server, 0 pushed or had that key", inside)
